import { sendParent, setup } from "xstate";
import type { Fault } from "../ending.ts";
import { type Bound, input, task } from "../task.ts";
import type { EntryNews, SessionNews } from "./queue.ts";

export interface OperationInput extends Bound {
  readonly id: string;
  /** False for one that only needs the lease, such as looking for the backlog. */
  readonly needsTurn: boolean;
}

const CLOSED: Fault = { type: "fault", code: "closed", message: "The runtime was closed." };

/** Something that the host asks of a session, other than a run: a reset, a branch, a deletion. It is not stored. */
export const operationMachine = setup({
  types: {} as { input: OperationInput; context: OperationInput; events: SessionNews | { type: "performed" } | Fault },
  actors: { perform: task<OperationInput>("perform") },
  guards: { needsTurn: ({ context }) => context.needsTurn },
  actions: {
    tellSession: sendParent((_, news: EntryNews) => news),
    /** For the runtime to provide: rejects the host's promise. */
    reject: (_, _fault: Fault) => {},
  },
}).createMachine({
  id: "operation",
  context: ({ input }) => input,
  initial: "awaitingLease",
  states: {
    awaitingLease: {
      initial: "waiting",
      states: {
        waiting: { on: { stop: "givingUp" } },
        givingUp: {
          description: "The runtime is closing. A lease that is free still comes in time.",
          after: { 250: { target: "#done", actions: { type: "reject", params: CLOSED } } },
        },
      },
      on: {
        "lease.held": [
          { guard: "needsTurn", target: "queued" },
          {
            target: "performing",
            actions: { type: "tellSession", params: ({ context }) => ({ type: "entry.dequeued", id: context.id }) },
          },
        ],
        "lease.failed": { target: "done", actions: { type: "reject", params: ({ event }) => event.fault } },
      },
    },
    queued: {
      entry: { type: "tellSession", params: ({ context }) => ({ type: "entry.queued", id: context.id }) },
      on: {
        "turn.granted": "performing",
        "lease.lost": { target: "done", actions: { type: "reject", params: ({ event }) => event.fault } },
      },
    },
    performing: {
      invoke: { src: "perform", input },
      on: { performed: "done", fault: { target: "done", actions: { type: "reject", params: ({ event }) => event } } },
    },
    done: { id: "done", type: "final" },
  },
});
