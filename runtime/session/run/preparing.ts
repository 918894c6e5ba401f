// The run chart's actors from the run's turn to its first model call.
import type { AnswerInput } from "../../../machines/answer/context.ts";
import { MAX_STARTS, type RunEvent } from "../../../machines/run/context.ts";
import { MAX_TIMER_MS, timeout } from "../../async/timeout.ts";
import type { ModelSpec } from "../../models/model.ts";
import { openPiAgent, type PiAgent } from "../../pi/pi-agent.ts";
import type { Workspace } from "../../sandbox/workspace.ts";
import { modelChain } from "../agents/model-chain.ts";
import { Answerer } from "../answer/answerer.ts";
import { Compactor } from "../answer/compactor.ts";
import { ModelCaller } from "../answer/model-caller.ts";
import { ReplyStream } from "../answer/reply-stream.ts";
import { RunBriefings } from "../answer/run-briefings.ts";
import { unrecordedText, userEntry } from "../transcript/entries.ts";
import { closeOpenCalls } from "../transcript/open-calls.ts";
import { brokenEnding, progressOf, takenInBy } from "../transcript/resumption.ts";
import type { RunStep } from "./accepting.ts";
import type { LiveRun, Prepared } from "./live-run.ts";
import { goBack } from "./redo.ts";
import { queueModeOf } from "./run-messages.ts";

export async function recover(run: LiveRun, { context }: RunStep): Promise<RunEvent> {
  const type = "run.recovered";
  const { record } = run.session;
  await run.countStart();
  // Giving up has itself ended in a crash, so not even the transcript is opened.
  if (context.crashes > MAX_STARTS) return { type, progress: "unfinished" };
  await open(run);

  const other = await takenInBy(run);
  if (other?.result || other?.approvals) {
    run.mergedInto = other;
    return other.result
      ? { type, progress: "ended", ending: { status: "done" } }
      : { type, progress: "awaitingApproval" };
  }
  const progress = progressOf(record.conversation, run);
  if (progress !== "unasked") run.messages.rejoin();
  else if (!run.request.resumable) await record.append([userEntry(run.request)]);
  if (progress === "partial") return { type, progress: "ended", ending: brokenEnding(record.conversation) };
  if (progress !== "whole") return { type, progress: "unfinished" };
  return { type, progress: "answered", isDelivered: run.outbox.undelivered.length === 0 };
}

export async function prepare(run: LiveRun, { context, signal }: RunStep): Promise<RunEvent> {
  await run.countStart();
  const workspace = await open(run);
  const { request, feed, bindings, messages, compaction: manual } = run;
  const { record } = run.session;
  const asks =
    !manual &&
    request.redo?.kind !== "regenerate" &&
    (!run.stored || progressOf(record.conversation, run) === "unasked");
  if (run.stored) {
    signal.throwIfAborted();
    run.outbox.resume();
    await run.tools.resume();
  }

  const chain = await timeout(
    modelChain(bindings.agent, request.model, (text) => feed.warn(text)),
    { signal },
  );
  record.pi ??= await openPi(run, workspace, chain[0], signal);
  const { hooks } = record.pi;
  const prepared = assemble(run, workspace, record.pi);
  run.prepared = prepared;
  if (asks && !(await messages.screen(signal))) return { type: "message.handled" };

  const briefing = await prepared.briefings.for(chain[0], signal);
  const roomy = await prepared.briefings.largeEnough(chain, briefing, messages.input.prompt, signal);
  const hooked =
    hooks && !manual ? await timeout(hooks.beforeStart(messages.input, briefing.systemPrompt), { signal }) : undefined;
  prepared.systemPrompt = hooked?.systemPrompt;
  if (asks) await messages.store(hooked?.entries ?? [], briefing, signal);
  if (!manual && queueModeOf(run) === "collect" && !run.tools.hasCallsToMake) await messages.merge("collect", signal);
  for (const warning of feed.bus.takeWarnings()) feed.warn(warning);
  const deadline = (context.timeoutMs ? run.startedAt : run.stopwatch.turnBeganAt) + context.turnLimitMs;
  return { type: "run.prepared", answer: { ...planOf(run, roomy), deadline } };
}

/** Opens the workspace and the transcript, and gives a result to any call that another run left without one. */
async function open(run: LiveRun): Promise<Workspace> {
  const { request, feed, bindings } = run;
  const { record } = run.session;
  const workspace = await bindings.agent.toolbox.workspace(record.key, bindings.workspaceDir, request.familyRoot);
  if (!run.hasBegun) await goBack(run);
  for (const repair of await record.open(workspace.root, bindings.sessionId)) feed.warn(repair);
  run.hasBegun = true;
  await closeOpenCalls(record, request.id);
  return workspace;
}

function openPi(run: LiveRun, { root }: Workspace, model: ModelSpec, signal: AbortSignal): Promise<PiAgent> {
  const { extensions, stateDir, settings } = run.bindings.agent;
  const { warn } = run.feed.bus;
  const transcript = run.session.mirror();
  const timeoutMs = Math.min(settings.extensionTimeoutSeconds * 1000, MAX_TIMER_MS);
  const opening = openPiAgent({ cwd: root, model, transcript, extensions, stateDir, timeoutMs, warn });
  return timeout(opening, { signal }).catch((error) => {
    opening.then(({ hooks }) => hooks?.close()).catch(() => {});
    throw error;
  });
}

function assemble(run: LiveRun, workspace: Workspace, pi: PiAgent): Prepared {
  const seen = unrecordedText(run.session.record.conversation, run.request.id, run.outbox.replies);
  const caller = new ModelCaller(run);
  const stream = new ReplyStream(run, workspace, seen);
  const briefings = new RunBriefings(run, workspace, stream);
  return {
    workspace,
    caller,
    stream,
    briefings,
    compactor: new Compactor(run, caller),
    answerer: new Answerer(run, pi),
  };
}

function planOf(run: LiveRun, chain: readonly ModelSpec[]): Omit<AnswerInput, "bindings" | "deadline"> {
  const { settings, models } = run.bindings.agent;
  const { caller } = run.ready;
  const summariser = settings.compaction.model;
  const plan = {
    chain: caller.candidates(chain),
    summaryChain: caller.candidates(summariser ? [models.resolve(summariser)] : []),
    thinkLevel: run.request.thinkLevel ?? settings.thinkingDefault,
    budget: settings.budget,
    failoverOnContentFilter: settings.failoverOnContentFilter,
  };
  return { plan, purpose: run.compaction ? "compact" : "answer", spent: caller.spent };
}
