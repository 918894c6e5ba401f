// The session chart's actors.
import { ABORTED } from "../../machines/ending.ts";
import type { OperationInput } from "../../machines/session/operation.ts";
import type { SessionContext, SessionEvent } from "../../machines/session/setup.ts";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { ReactorError } from "../config/error.ts";
import type { StoredRun } from "../stores/stores.ts";
import type { LiveSession } from "./live-session.ts";
import type { Step } from "./task.ts";
import { begunRuns } from "./transcript/resumption.ts";

type SessionStep = Step<SessionContext, SessionEvent>;

export interface Operation extends Pick<PromiseWithResolvers<void>, "resolve" | "reject"> {
  work(): Promise<unknown>;
}

/** One reading at a time in a session: an older one would bring back a run that a newer one has seen to its end. */
const reading = new KeyedMutex<LiveSession>();

export async function acquire({ record }: LiveSession, { signal }: SessionStep): Promise<SessionEvent> {
  return { type: "lease.acquired", changed: await record.acquire(signal) };
}

export async function loadBacklog(session: LiveSession, _step: SessionStep): Promise<SessionEvent> {
  await addBacklog(session);
  return { type: "backlog.loaded" };
}

export async function release({ record }: LiveSession, _step: SessionStep): Promise<SessionEvent> {
  // A lease that cannot be given back runs out by itself.
  await record.release().catch(() => {});
  return { type: "lease.released" };
}

export async function perform(operation: Operation, _step: Step<OperationInput, { type: "performed" }>) {
  await operation.work().then(() => operation.resolve(), operation.reject);
  return { type: "performed" } as const;
}

/** Adds the stored runs that are not settled, ahead of any message sent since. */
export function addBacklog(session: LiveSession): Promise<void> {
  return session.host.loadBacklog?.(session.address) ?? reading.run(session, () => addPending(session));
}

async function addPending(session: LiveSession): Promise<void> {
  const { store, lease } = session.record;
  // One that ends while the store is being read must not be taken for one that was left behind.
  const admitted = new Set(session.runs.filter((run) => run.isAdmitted).map(({ request }) => request.id));
  const pending = await store.inbox.pending(lease);
  const { agent, isDeleting } = session;
  if (!agent.isCustom && pending.some(needsAgent)) {
    if (isDeleting) return;
    const remedy = `Call runtime.agent(${JSON.stringify(agent.id)}, options) first, or delete the session.`;
    throw new ReactorError("needs_agent", `The session has runs to finish that need its agent's options. ${remedy}`);
  }
  const begun = await begunRuns(pending, store.transcript);
  for (const stored of pending) {
    const { id } = stored.request;
    if (admitted.has(id)) continue;
    const run = session.addStored(stored, begun.has(id) ? "begun" : "waiting");
    if (isDeleting) run?.stop(ABORTED);
  }
  await session.parked.endThoseGone();
}

/** One that has ended, or was aborted while it waited for an approval, calls no model and no tool. */
function needsAgent({ request, result, approvals }: StoredRun): boolean {
  return request.needsAgent === true && !result && !approvals?.some(({ decision }) => decision?.aborted);
}
