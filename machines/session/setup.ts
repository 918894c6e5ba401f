// The vocabulary of the session chart: its children, its questions and its bookkeeping. chart.ts says how they connect.
import { assertEvent, assign, enqueueActions, setup } from "xstate";
import { backoffMs } from "../backoff.ts";
import { type Fault, SUSPENDED } from "../ending.ts";
import { runMachine } from "../run/chart.ts";
import type { RunInput } from "../run/context.ts";
import { type Bound, task } from "../task.ts";
import { type OperationInput, operationMachine } from "./operation.ts";
import {
  admissible,
  type EntryNews,
  idsOf,
  interruptedBy,
  nextUp,
  place,
  type Queue,
  type QueueEntry,
  type SessionNews,
  update,
} from "./queue.ts";

export interface SessionContext extends Bound {
  readonly queue: Queue;
  /** The store may hold unsettled runs that have no actor here. */
  readonly mayHaveBacklog: boolean;
  /** How many more times it is to ask for a lease that it lost, in case nobody else has taken up its runs. */
  readonly triesLeft: number;
}

export type SessionEvent =
  | EntryNews
  /** A message from the host, or with `backlog` a run from the store. */
  | ({ type: "run.added"; input: RunInput } & Pick<QueueEntry, "kind" | "backlog">)
  /** A message that is waiting for the lease has turned out to be in the backlog. */
  | ({ type: "run.found"; id: string } & Pick<QueueEntry, "backlog">)
  | { type: "operation.added"; kind: "operation" | "delete"; input: OperationInput }
  | { type: "runs.merged"; ids: readonly string[]; into: string }
  /** With `changed`, another process may have written the session since this one last held it. */
  | { type: "lease.acquired"; changed: boolean }
  | { type: "backlog.loaded" }
  | { type: "lease.released" }
  | { type: "suspend" }
  | { type: `xstate.done.actor.${string}` | `xstate.error.actor.${string}`; actorId: string }
  | Fault;

const RETRY = { firstMs: 500, maxMs: 60_000 };
const MAX_TRIES = 12;

const needsLease = (queue: Queue) => queue.some(({ status }) => status !== "owing");

type Sender = { sendTo(id: string, news: SessionNews): void };

function tell(enqueue: unknown, ids: readonly string[], news: SessionNews): void {
  for (const id of ids) (enqueue as Sender).sendTo(id, news);
}

export const sessionSetup = setup({
  types: {} as { context: SessionContext; events: SessionEvent },

  actors: {
    run: runMachine,
    operation: operationMachine,
    acquire: task<SessionContext>("acquire"),
    loadBacklog: task<SessionContext>("loadBacklog"),
    release: task<SessionContext>("release"),
  },

  delays: { leaseRetry: ({ context }) => backoffMs(RETRY, MAX_TRIES - context.triesLeft + 1) },

  guards: {
    needsLease: ({ context }) => needsLease(context.queue),
    isLeaseUnwanted: ({ context }) => !needsLease(context.queue) && context.triesLeft === 0,
    hasTriesLeft: ({ context }) => context.triesLeft > 0,
    wasHeldElsewhere: ({ event }) => event.type === "lease.acquired" && event.changed,
    mayHaveBacklog: ({ context }) => context.mayHaveBacklog,
    interrupts: ({ event }) => event.type === "entry.queued" && event.interrupts === true,
    hasArrivals: ({ context }) => admissible(context.queue).length > 0,
    isNextReady: ({ context }) => nextUp(context.queue) !== undefined,
    haveAllStopped: ({ context }) => idsOf(context.queue, "admitted", "queued", "current", "aside").length === 0,
  },

  actions: {
    /** What is still owed from earlier runs goes out ahead of the new one's replies. */
    spawnRun: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "run.added");
      const { input, kind, backlog } = event;
      enqueue.spawnChild("run", { id: input.id, input });
      enqueue.assign({ queue: place(queue, { id: input.id, kind, backlog, status: "awaitingLease" }) });
      tell(enqueue, idsOf(queue, "owing"), { type: "delivery.due" });
    }),
    spawnOperation: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "operation.added");
      const { input, kind } = event;
      enqueue.spawnChild("operation", { id: input.id, input });
      enqueue.assign({ queue: place(queue, { id: input.id, kind, status: "awaitingLease" }) });
    }),
    forgetEntry: enqueueActions(({ context: { queue }, event, enqueue }) => {
      if (!("actorId" in event)) return;
      enqueue.stopChild(event.actorId);
      enqueue.assign({ queue: queue.filter(({ id }) => id !== event.actorId) });
    }),
    moveToBacklog: assign(({ context: { queue }, event }) => {
      assertEvent(event, ["run.found", "entry.due"]);
      const entry = queue.find(({ id }) => id === event.id);
      const backlog = event.type === "run.found" ? event.backlog : "begun";
      return { queue: entry ? place(queue, { ...entry, backlog, status: "awaitingLease" }) : queue };
    }),

    admit: enqueueActions(({ context: { queue }, enqueue }) => {
      const ids = admissible(queue);
      enqueue.assign({ queue: update(queue, ids, { status: "admitted" }) });
      tell(enqueue, ids, { type: "lease.held" });
    }),
    enqueue: assign(({ context: { queue }, event }) => {
      assertEvent(event, "entry.queued");
      const entry = queue.find(({ id }) => id === event.id);
      const moved = entry && event.isBegun && !entry.backlog ? place(queue, { ...entry, backlog: "begun" }) : queue;
      return { queue: update(moved, [event.id], { status: "queued" }) };
    }),
    interrupt: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "entry.queued");
      tell(enqueue, interruptedBy(queue, event.id), { type: "stop", ending: { status: "aborted", interrupted: true } });
    }),
    /** For the runtime to provide: the model is still to see the messages that were interrupted. */
    passOnMessages: (_, _runs: { from: readonly string[]; to: string }) => {},
    grantTurn: enqueueActions(({ context: { queue }, enqueue }) => {
      const ids = [nextUp(queue)?.id ?? ""];
      enqueue.assign({ queue: update(queue, ids, { status: "current" }) });
      tell(enqueue, ids, { type: "turn.granted" });
    }),
    merge: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "runs.merged");
      enqueue.assign({ queue: update(queue, event.ids, { status: "aside", mergedInto: event.into }) });
      tell(enqueue, event.ids, { type: "merged" });
    }),
    dequeue: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "entry.dequeued");
      const merged = queue.filter(({ mergedInto }) => mergedInto === event.id).map(({ id }) => id);
      enqueue.assign({ queue: update(queue, [event.id], { status: "aside" }) });
      if (event.ending) tell(enqueue, merged, { type: "merge.ended", ending: event.ending });
    }),
    noteOwing: assign(({ context: { queue }, event }) => {
      assertEvent(event, "entry.owing");
      return { queue: update(queue, [event.id], { status: "owing" }) };
    }),

    supersedeOwing: enqueueActions(({ context: { queue }, enqueue }) => {
      tell(enqueue, idsOf(queue, "owing", "awaitingLease"), { type: "superseded" });
      enqueue.assign({ mayHaveBacklog: true });
    }),
    turnAway: enqueueActions(({ context: { queue, triesLeft }, event, enqueue }) => {
      assertEvent(event, "fault");
      enqueue.assign({ triesLeft: Math.max(0, triesLeft - 1) });
      tell(enqueue, idsOf(queue, "awaitingLease"), { type: "lease.failed", fault: event });
    }),
    announceLoss: enqueueActions(({ context: { queue }, event, enqueue }) => {
      assertEvent(event, "lease.lost");
      enqueue.assign({ mayHaveBacklog: true, triesLeft: MAX_TRIES });
      tell(enqueue, idsOf(queue, "admitted", "queued", "current", "aside"), event);
    }),
    suspendAll: enqueueActions(({ context: { queue }, enqueue }) => {
      enqueue.assign({ triesLeft: 0 });
      for (const { id } of queue) tell(enqueue, [id], { type: "stop", ending: SUSPENDED });
    }),
  },
});
