// The run chart's actors up to the run's beginning: storing the message, and the waits before it is answered.
import { setTimeout as sleep } from "node:timers/promises";
import { ABORTED } from "../../../machines/ending.ts";
import { type Accepted, MAX_STARTS, type RunContext, type RunEvent } from "../../../machines/run/context.ts";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { StoredRun } from "../../stores/stores.ts";
import { approvalOf } from "../approvals/approvals.ts";
import type { Step } from "../task.ts";
import { hasBegun } from "../transcript/resumption.ts";
import type { LiveRun } from "./live-run.ts";
import { isSameMessage, otherMessage } from "./request.ts";
import { faultOf, owedReplies } from "./result.ts";
import { queueModeOf } from "./run-messages.ts";
import { transformRequest } from "./transform-input.ts";

export type RunStep = Step<RunContext, RunEvent>;

/** However fast messages keep coming, `collect` waits no more than this many pauses. */
const MAX_PAUSES = 5;

const transforming = new KeyedMutex<object>();

/** One at a time in a session, so that messages are stored in the order in which they were sent. */
export async function transform(run: LiveRun, { signal }: RunStep): Promise<RunEvent> {
  const { session, bindings, feed } = run;
  run.request = await transforming.run(session, () =>
    transformRequest(bindings.agent, run.request, feed.origin, signal),
  );
  return { type: "message.transformed" };
}

export async function accept(run: LiveRun, _step: RunStep): Promise<RunEvent> {
  const { session, feed, bindings } = run;
  try {
    if (run.readUnder && run.readUnder !== session.record.lease) await readAgain(run);
    if (!run.isStoredBySender) run.stored ??= await run.inbox?.accept(session.record.lease, run.request);
    if (run.stored && !isSameMessage(run.stored.request, run.request)) throw otherMessage(run.request);
  } catch (error) {
    // That code promises that the next holder has the message.
    const refusal = faultOf(error).code === "lease_lost" ? new ReactorError("storage", messageOf(error)) : error;
    run.stored = undefined;
    feed.accepted.reject(refusal);
    throw refusal;
  }
  const { stored } = run;
  feed.quiet = stored?.settled === true;
  if (stored) run.adopt(stored);
  const found = stored && standingOf(stored);
  const crashes = stored?.starts ?? 0;
  // A crash counts against every run under way, so last tries go one at a time: the one to blame takes no other along.
  const { lanes } = session.host;
  run.slot = crashes === MAX_STARTS - 1 ? lanes.slotAlone() : lanes.slotFor(run.request, bindings.agent.settings);

  feed.accepted.resolve();
  if (found === "awaitingApproval") feed.ask((stored?.approvals ?? []).filter((a) => !a.decision).map(approvalOf));
  else if (!run.result && !run.compaction) feed.emit({ type: "run_queued", trigger: feed.origin.trigger });
  const mode = run.compaction ? undefined : queueModeOf(run);
  return {
    type: "message.accepted",
    found,
    crashes,
    resumable: run.request.resumable,
    mode: mode === "interrupt" || (mode === "collect" && run.cameMidRun) ? mode : undefined,
    needsLane: run.slot !== undefined,
    owesReplies: run.result !== undefined && !bindings.onBlockReply && owedReplies(run.result) > 0,
    ending: !run.result && stored?.approvals?.some(({ decision }) => decision?.aborted) ? ABORTED : undefined,
  };
}

/** Between the two leases another process may have carried the run on, ended it or erased it. */
async function readAgain(run: LiveRun): Promise<void> {
  run.stored = await run.inbox?.get(run.request.id);
  if (!run.stored) throw new ReactorError("aborted", "Another process has deleted the session.");
}

function standingOf(stored: StoredRun): Accepted["found"] {
  if (stored.result) return stored.settled ? "settled" : "ended";
  if (stored.parked) return "awaitingApproval";
  return hasBegun(stored) ? "begun" : "waiting";
}

export async function awaitPause(run: LiveRun, { signal }: RunStep): Promise<RunEvent> {
  const { debounceMs } = run.bindings.agent.config.messages.queue;
  const latest = Date.now() + MAX_PAUSES * debounceMs;
  for (;;) {
    const rest = Math.min(run.session.lastMessageAt + debounceMs, latest) - Date.now();
    if (rest <= 0) return { type: "pause.ended" };
    await sleep(rest, undefined, { signal });
  }
}

export async function enterLane(run: LiveRun, { signal }: RunStep): Promise<RunEvent> {
  await run.slot?.take(signal);
  return { type: "lane.entered" };
}
