// A tool's question about an image. It gets an answer chart of its own, and so the same recovery as any other call.
import { createActor, waitFor } from "xstate";
import { answerMachine } from "../../../machines/answer/chart.ts";
import { type AnswerEvent, NOTHING_SPENT } from "../../../machines/answer/context.ts";
import { modelChoice } from "../../config/agent-settings.ts";
import type { ModelSpec } from "../../models/model.ts";
import type { Question } from "../../pi/ask.ts";
import type { AgentServices } from "../agents/agent-services.ts";
import type { LiveRun } from "../run/live-run.ts";
import { task } from "../task.ts";
import { type AnswerStep, ModelCaller, Unanswered } from "./model-caller.ts";
import { noticeOf } from "./notices.ts";

const TIME_LIMIT_MS = 300_000;

interface Asking {
  readonly caller: ModelCaller;
  readonly question: Question;
  answer?: string;
}

async function attempt(asking: Asking, step: AnswerStep): Promise<AnswerEvent | undefined> {
  try {
    asking.answer = await asking.caller.ask(step, "image", asking.question);
    return { type: "answer.finished" };
  } catch (error) {
    if (error instanceof Unanswered) return undefined;
    throw error;
  }
}

const logic = answerMachine.provide({
  actors: {
    chooseProfile: task(({ caller }: Asking, step: AnswerStep) => caller.chooseProfile(step)),
    retireProfile: task(({ caller }: Asking, step: AnswerStep) => caller.retireProfile(step)),
    attempt: task(attempt),
    compact: task(async (_: Asking, _step: AnswerStep) => ({ type: "compaction.fruitless" }) as const),
  },
});

/** `imageModel` if it is set, else the run's own model. */
export function visionModels({ settings: { imageModel }, models }: AgentServices, own: ModelSpec): ModelSpec[] {
  const { primary, fallbacks = [] } = modelChoice(imageModel);
  const refs = primary ? [primary, ...fallbacks] : fallbacks;
  const chain =
    refs.length > 0 ? refs.map((ref) => models.resolve(ref)) : [own].filter(({ input }) => input.includes("image"));
  if (chain.length === 0) throw new Error(`${own.ref} cannot see images, and agents.defaults.imageModel is not set.`);
  return chain;
}

export async function askAside(run: LiveRun, models: ModelSpec[], question: Question, signal: AbortSignal) {
  signal.throwIfAborted();
  const asking: Asking = { caller: new ModelCaller(run), question };
  const chain = asking.caller.candidates(models);
  const plan = { chain, summaryChain: [], thinkLevel: "off", budget: {}, failoverOnContentFilter: false } as const;
  const deadline = Date.now() + TIME_LIMIT_MS;
  const input = { plan, purpose: "answer", spent: NOTHING_SPENT, deadline, bindings: () => asking } as const;
  const actor = createActor(logic, { input });
  actor.on("recovery", (recovery) => run.feed.emit({ type: "notice", notice: noticeOf(recovery) }));
  const ended = waitFor(actor.start(), ({ status }) => status === "done", { signal, timeout: TIME_LIMIT_MS });
  const { output } = await ended.finally(() => actor.stop());
  if (asking.answer !== undefined) return asking.answer;
  const ending = output && "ending" in output ? output.ending : output;
  throw new Error(`The vision model did not answer (${ending && "code" in ending ? ending.code : "aborted"}).`);
}
