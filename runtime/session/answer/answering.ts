// The answer chart's actors.
import type { AnswerEvent } from "../../../machines/answer/context.ts";
import { timeout } from "../../async/timeout.ts";
import { imagesOfTurn } from "../../attachments/recent-images.ts";
import { resizeImage } from "../../pi/resize-image.ts";
import type { LiveRun } from "../run/live-run.ts";
import type { AnswerStep } from "./model-caller.ts";

export function chooseProfile(run: LiveRun, step: AnswerStep): Promise<AnswerEvent> {
  return run.ready.caller.chooseProfile(step);
}

export function retireProfile(run: LiveRun, step: AnswerStep): Promise<AnswerEvent> {
  return run.ready.caller.retireProfile(step);
}

export async function attempt(run: LiveRun, step: AnswerStep): Promise<AnswerEvent | undefined> {
  const { answerer, workspace, briefings, caller, systemPrompt } = run.ready;
  const { signal } = step;
  const briefing = await briefings.for(caller.model(step.context.route), signal);
  const { address, record, host } = run.session;
  const request = { id: run.messages.regenerated ?? run.request.id, files: run.request.files };
  const finding = imagesOfTurn({
    ...run.messages.input,
    ...{ request, model: briefing.model, workspace, resize: resizeImage },
    ...{ address, entries: record.conversation.entries, stores: host.stores },
  });
  const images = await timeout(finding, { signal });
  return answerer.attempt(step, { ...briefing, systemPrompt: systemPrompt ?? briefing.systemPrompt }, images);
}

export async function compact(run: LiveRun, step: AnswerStep): Promise<AnswerEvent | undefined> {
  const { briefings, caller, compactor } = run.ready;
  const { answerRoute = step.context.route, cause = "manual" } = step.context.compaction ?? {};
  return compactor.compact(step, await briefings.for(caller.model(answerRoute), step.signal), cause);
}
