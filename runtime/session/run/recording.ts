// The run chart's actors from the end of the answer on.
import { ABORTED, type Ending, failed } from "../../../machines/ending.ts";
import type { RunEvent } from "../../../machines/run/context.ts";
import { exactText } from "../../../streams/exact-text.ts";
import { timeout } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import { contextLimits } from "../../context/window.ts";
import type { RunResult } from "../../stores/run.ts";
import type { EntryBody } from "../../stores/transcript.ts";
import { readOutput } from "../answer/typed-output.ts";
import { approvalOf } from "../approvals/approvals.ts";
import { awaitsAnswer, mediaMark, partialEntry, unrecordedText } from "../transcript/entries.ts";
import type { RunStep } from "./accepting.ts";
import type { LiveRun } from "./live-run.ts";
import { failureOf, faultOf, mergedResult, owedReplies, resultOf, wasCutShort } from "./result.ts";

export async function flush(run: LiveRun, { context: { ending }, signal }: RunStep): Promise<RunEvent> {
  if (!run.prepared) run.outbox.resume();
  if (ending?.status === "failed" && ending.code === "truncated") run.prepared?.stream.finish();
  else run.prepared?.stream.cutSeenText();
  await run.prepared?.stream.passed(signal);
  const fault = await timeout(run.outbox.flush(signal), { signal });
  if (fault) return fault;
  run.bindings.onFlush?.();
  return { type: "replies.delivered" };
}

export async function askApproval(run: LiveRun, _step: RunStep): Promise<RunEvent> {
  const { record, host } = run.session;
  const asked = run.tools.approvals;
  await windDown(run, { status: "awaitingApproval" });
  if (asked.length > 0) await record.store.approvals.ask(record.lease, asked);
  await run.uncountStart();
  run.feed.ask(asked.map(approvalOf));
  host.onAsked?.(asked);
  return { type: "approvals.stored" };
}

export async function record(run: LiveRun, { context }: RunStep): Promise<RunEvent> {
  const { record, host } = run.session;
  let ending = context.ending ?? ABORTED;
  if (ending.status !== "suspended") run.prepared?.stream.cutSeenText();
  await windDown(run, ending);
  // A suspended run ties up its loose ends when it is resumed.
  if (ending.status === "suspended") await run.uncountStart();
  else if (ending.status !== "done" && run.hasBegun && record.isOpen) {
    ending = await record.append(looseEnds(run, ending)).then(() => ending, unlessLeaseLost(failureOf));
  }
  const result = resultFor(run, ending);
  run.result = result;
  if (result.status === "suspended") return { type: "run.recorded", ending, owesReplies: false };

  // A process that has lost the session must neither report to a parent nor abort subagents: the run goes on elsewhere.
  if (run.request.announce || result.meta.aborted) await record.checkLease().catch(unlessLeaseLost(() => {}));
  if (!run.compaction) await host.afterRun?.(run.request, result);
  // With nothing left to deliver, settling need not wait for a commit of its own.
  const isAllDelivered = owedReplies(result) === 0 && !host.onResult && !run.bindings.deliveryEnds;
  const storing = ending.status === "done" && isAllDelivered ? run.settle() : run.storeResult();
  // The host is told all the same, and storing it is tried again before the run is settled.
  await storing.catch(unlessLeaseLost((error) => run.outbox.warn(`Its result was not stored: ${messageOf(error)}`)));
  // Only the runtime's callback outlives a run.
  return { type: "run.recorded", ending, owesReplies: !run.bindings.onBlockReply && owedReplies(result) > 0 };
}

export async function stopWork(run: LiveRun, { context }: RunStep): Promise<RunEvent> {
  await windDown(run, ABORTED);
  // A result that was not stored is not the run's: the next holder of the lease will give it one.
  if (!context.hasResult) run.result = resultFor(run, context.ending ?? ABORTED);
  return { type: "work.stopped" };
}

export async function redeliver(run: LiveRun, { signal }: RunStep): Promise<RunEvent> {
  // A result that an earlier process left may be what killed it.
  if (run.stored?.result) await run.countStart().catch(() => {});
  run.outbox.resume();
  await run.outbox.flush(signal);
  return { type: "replies.delivered" };
}

export async function writeOff(run: LiveRun, _step: RunStep): Promise<RunEvent> {
  run.outbox.warn("It was given up on: the process kept dying in its onBlockReply or onResult.");
  await run.outbox.settle();
  return { type: "run.settled" };
}

export async function uncountStart(run: LiveRun, _step: RunStep): Promise<RunEvent> {
  await run.uncountStart();
  return { type: "start.uncounted" };
}

function unlessLeaseLost<T>(handle: (error: unknown) => T) {
  return (error: unknown): T => {
    if (faultOf(error).code === "lease_lost") throw error;
    return handle(error);
  };
}

async function windDown(run: LiveRun, ending: Ending): Promise<void> {
  run.slot?.leave();
  run.outbox.pause();
  run.prepared?.stream.stop();
  run.prepared?.compactor.close();
  if (wasCutShort(ending)) run.tools.stop();
  await run.outbox.stored();
  if (run.answer) await run.session.record.pi?.hooks?.settled(wasCutShort(ending));
}

function lastModel({ answer, prepared }: LiveRun) {
  const route = answer?.compaction?.answerRoute ?? answer?.route;
  return route && prepared && { route, model: prepared.caller.model(route) };
}

/** Leaves the transcript valid and true for a run that did not finish. */
function looseEnds(run: LiveRun, ending: Ending): EntryBody[] {
  const { conversation } = run.session.record;
  const { id } = run.request;
  const { replies, undelivered } = run.outbox;
  const results = run.tools.missingResults();
  const reached = ending.status === "aborted" ? replies.slice(0, replies.length - undelivered.length) : replies;
  const seen = unrecordedText(conversation, id, reached);
  // Left open, a request that was called off would be carried out along with the next one.
  const calledOff = ending.status === "aborted" && !ending.interrupted && awaitsAnswer(conversation, id);
  if (!seen && !calledOff) return results;
  const mark = { ...run.messages.mark(), ...mediaMark(conversation, id, reached) };
  const code = ending.status === "failed" ? ending.code : undefined;
  return [...results, partialEntry(seen, lastModel(run)?.model, mark, code)];
}

/** A typed answer is read from the replies, so it holds only what the host's operator let pass, and outlives a crash. */
function withOutput({ request, outbox }: LiveRun, ending: Ending): { ending: Ending; output?: unknown } {
  if (!request.output || ending.status !== "done" || outbox.replies.length === 0) return { ending };
  const read = readOutput(exactText(outbox.replies), request.output);
  if ("value" in read) return { ending, output: read.value };
  return { ending: failed("invalid_output", `transformReplies left an answer that does not fit: ${read.problem}.`) };
}

export function resultFor(run: LiveRun, ending: Ending): RunResult {
  const { feed, startedAt, bindings, outbox, prepared, mergedInto } = run;
  if (mergedInto?.result) return mergedResult(feed.origin, startedAt, mergedInto.result);
  const last = lastModel(run);
  return resultOf(feed.origin, {
    ...withOutput(run, ending),
    startedAt,
    replies: outbox.replies,
    undelivered: outbox.undelivered,
    calls: run.calls,
    timings: { ...run.stopwatch.timings },
    sent: prepared?.stream,
    agentMeta: {
      sessionId: run.session.record.sessionId,
      compactionCount: prepared?.compactor.count ?? 0,
      ...(last && {
        provider: last.model.provider,
        model: last.model.id,
        thinkLevel: { asked: last.route.askedLevel, used: last.route.level },
        contextTokens: prepared?.answerer.contextTokens,
        contextWindow: contextLimits(last.model, bindings.agent.settings).window,
      }),
    },
  });
}
