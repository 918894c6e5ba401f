import { assign, not, type SnapshotFrom } from "xstate";
import { type Bound, input } from "../task.ts";
import { interruptedBy } from "./queue.ts";
import { sessionSetup } from "./setup.ts";

/**
 * One conversation. It holds the lease, which is the right to write the session's store, and the queue, and has a child
 * actor for each run (../run/chart.ts) and each operation. One of them has its turn at a time.
 *
 * No actor is stored. After a crash nothing happens until some process wants the session: for `resume()`, a message, an
 * operation or a decision. That one reads the backlog, which is the runs that are not settled, and spawns each again
 * ahead of any new message.
 *
 * A lease passes on when its holder has died or stood still. Nobody is told: each write checks it, the start of a tool
 * too, and the first that fails brings `lease.lost`.
 */
export const sessionMachine = sessionSetup.createMachine({
  id: "session",
  context: ({ input }) => ({
    bindings: (input as Bound | undefined)?.bindings ?? (() => undefined),
    queue: [],
    mayHaveBacklog: true,
    triesLeft: 0,
  }),
  initial: "idle",
  on: {
    "run.added": { actions: "spawnRun" },
    "run.found": { actions: "moveToBacklog" },
    "operation.added": { actions: "spawnOperation" },
    "entry.queued": [
      {
        guard: "interrupts",
        actions: [
          {
            type: "passOnMessages",
            params: ({ context, event }) => ({ from: interruptedBy(context.queue, event.id), to: event.id }),
          },
          "interrupt",
          "enqueue",
        ],
      },
      { actions: "enqueue" },
    ],
    "entry.dequeued": { actions: "dequeue" },
    "entry.owing": { actions: "noteOwing" },
    "entry.due": { actions: "moveToBacklog" },
    // From the run under way, as it takes waiting messages in.
    "runs.merged": { actions: "merge" },
    "xstate.done.actor.*": { actions: "forgetEntry" },
    "xstate.error.actor.*": { actions: "forgetEntry" },
    // The runtime's `close()` has run out of time. Runs stop, and stay in the store.
    suspend: { actions: "suspendAll" },
  },
  states: {
    idle: {
      description:
        "Holds no lease, so any process may take the session. The actor may be stopped here and lose nothing.",
      always: { guard: "needsLease", target: "acquiring" },
    },

    acquiring: {
      description: "Waits until the session's holder, if any, gives it back, dies or stands still.",
      invoke: { src: "acquire", input },
      always: { guard: "isLeaseUnwanted", target: "releasing" },
      on: {
        "lease.acquired": [
          { guard: "wasHeldElsewhere", target: "loadingBacklog", actions: "supersedeOwing" },
          { guard: "mayHaveBacklog", target: "loadingBacklog" },
          { target: "holding" },
        ],
        fault: { target: "releasing", actions: "turnAway" },
      },
    },

    loadingBacklog: {
      description: "Adds a run for each message that is stored and not settled, and that waits for no approval.",
      tags: "leased",
      invoke: { src: "loadBacklog", input },
      on: {
        "backlog.loaded": { target: "holding", actions: assign({ mayHaveBacklog: false, triesLeft: 0 }) },
        fault: { target: "releasing", actions: "turnAway" },
      },
    },

    holding: {
      description: "Lets new messages be stored, and gives each run and operation its turn.",
      tags: "leased",
      always: [
        { guard: "hasArrivals", actions: "admit" },
        { guard: "isNextReady", actions: "grantTurn" },
        { guard: not("needsLease"), target: "releasing" },
      ],
      on: { "lease.lost": { target: "displaced", actions: "announceLoss" } },
    },

    displaced: {
      description:
        "Another process took the lease while this one stood still. Every run here stops, and writes nothing.",
      tags: "leased",
      always: { guard: "haveAllStopped", target: "releasing" },
      // From a run that was still accepting when the others were told.
      on: { "lease.lost": { actions: "announceLoss" } },
    },

    releasing: {
      description: "Gives the lease back.",
      tags: "leased",
      invoke: { src: "release", input },
      on: { "lease.released": [{ guard: "hasTriesLeft", target: "backingOff" }, { target: "idle" }] },
    },

    backingOff: {
      description: "Waits, then asks for the lost lease again, in case nobody else has taken up its runs.",
      always: [
        { guard: "needsLease", target: "acquiring" },
        { guard: not("hasTriesLeft"), target: "idle" },
      ],
      after: { leaseRetry: "acquiring" },
    },
  },
});

export type SessionSnapshot = SnapshotFrom<typeof sessionMachine>;
