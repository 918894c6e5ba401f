import { assertEvent, assign, sendParent, setup } from "xstate";
import { backoffMs } from "../backoff.ts";
import type { Fault } from "../ending.ts";
import { type Bound, input, task } from "../task.ts";

export interface DeliveryInput extends Bound {
  /** With no `onBlockReply`, a reply counts as taken once it has been emitted. */
  readonly hasCallback: boolean;
  /** The host has an `onResult`. */
  readonly wantsResult: boolean;
  /** How long one call of either may take. */
  readonly timeoutMs: number;
}

export interface DeliveryContext extends DeliveryInput {
  /** How many of the run's replies are stored, how many of those the host has taken, and of how many the store knows it. */
  readonly stored: number;
  readonly taken: number;
  readonly confirmed: number;
  /** Nothing is offered until `resume`. After a failure that keeps a gap from opening in the answer. */
  readonly paused: boolean;
  readonly fault?: Fault;
  /** Set once the run has ended, until the next wait. Without `owesReplies`, those not yet taken are dropped. */
  readonly ended?: { readonly owesReplies: boolean };
  readonly failures: number;
}

export type DeliveryEvent =
  | { type: "replies.stored"; count: number }
  /** Those that an earlier process stored. The first that it did not confirm may be offered twice, under one id. */
  | { type: "replies.found"; count: number; confirmed: number }
  | { type: "reply.taken" }
  | { type: "replies.confirmed"; count: number }
  /** From the run, as it stops its work. */
  | { type: "pause" }
  /** From the run, when it has a turn in which to offer what is stored. */
  | { type: "resume" }
  | { type: "run.ended"; owesReplies: boolean }
  | { type: "result.taken" }
  | { type: "run.settled" }
  /** The retry that was due could not be made. */
  | { type: "postpone" }
  | Fault;

/**
 * What the delivery tells its run. It sends only the store's faults. A failure of onBlockReply is kept in the context,
 * and fails the run when that next waits for its replies: before a tool, and in `delivering`.
 */
export type DeliveryNews = { type: "delivery.postponed"; willRetry: boolean } | { type: "delivery.due" } | Fault;

/** After this many, what is owed stays in the store for `resume()`, or for the session to be loaded again. */
const MAX_TRIES = 12;
const RETRY = { firstMs: 500, maxMs: 60_000 };

/**
 * Takes one run's stored replies to the host, one at a time and in order, and then its result. It runs in the process
 * that has the host's callbacks: beside the run, or in a cluster on the caller.
 */
export const deliveryMachine = setup({
  types: {} as { input: DeliveryInput; context: DeliveryContext; events: DeliveryEvent },
  actors: {
    offer: task<DeliveryContext>("offer"),
    confirm: task<DeliveryContext>("confirm"),
    report: task<DeliveryContext>("report"),
    settle: task<DeliveryContext>("settle"),
  },
  delays: {
    callbackLimit: ({ context }) => context.timeoutMs,
    redelivery: ({ context }) => backoffMs(RETRY, context.failures),
  },
  guards: {
    isUnconfirmed: ({ context }) => context.confirmed < context.taken,
    hasReplyToOffer: ({ context }) => context.taken < context.stored && !context.paused,
    isResultDue: ({ context }) => context.ended !== undefined && context.wantsResult,
    owesReplies: ({ context }) => context.ended?.owesReplies === true && context.taken < context.stored,
    hasEnded: ({ context }) => context.ended !== undefined,
    isOutOfTries: ({ context }) => context.failures >= MAX_TRIES,
  },
  actions: {
    tellRun: sendParent((_, news: DeliveryNews) => news),
    /** For the runtime to provide: tells the host's log. */
    warn: (_, _fault: Fault) => {},
    noteFault: assign((_, fault: Fault) => ({ fault, paused: true })),
    noteStored: assign(({ context: { hasCallback, taken }, event }) => {
      assertEvent(event, "replies.stored");
      return { stored: event.count, taken: hasCallback ? taken : event.count };
    }),
    noteFound: assign(({ event }) => {
      assertEvent(event, "replies.found");
      return { stored: event.count, taken: event.confirmed, confirmed: event.confirmed, paused: true };
    }),
    resume: assign(({ context: { hasCallback, stored, taken } }) => ({
      paused: false,
      fault: undefined,
      taken: hasCallback ? taken : stored,
    })),
  },
}).createMachine({
  id: "delivery",
  context: ({ input }) => ({ ...input, stored: 0, taken: 0, confirmed: 0, paused: false, failures: 0 }),
  initial: "waiting",
  on: {
    "replies.stored": { actions: "noteStored" },
    "replies.found": { actions: "noteFound" },
    "run.ended": { actions: assign({ ended: ({ event }) => ({ owesReplies: event.owesReplies }) }) },
    pause: { actions: assign({ paused: true }) },
    resume: { actions: "resume" },
  },
  states: {
    waiting: {
      description: "For a reply to be stored, or for the run to end.",
      always: [
        { guard: "isUnconfirmed", target: "confirming" },
        { guard: "hasReplyToOffer", target: "offering" },
        { guard: "isResultDue", target: "reporting" },
        { guard: "owesReplies", target: "backingOff" },
        { guard: "hasEnded", target: "settling" },
      ],
      on: { postpone: "backingOff" },
    },

    offering: {
      description:
        "Awaits onBlockReply for the next reply. After a crash or a lost lease here or in `confirming`, that one " +
        "reply is offered again, under the same id.",
      invoke: { src: "offer", input },
      after: {
        callbackLimit: {
          target: "waiting",
          actions: { type: "noteFault", params: ({ context }) => tooLate("onBlockReply", context) },
        },
      },
      on: {
        "reply.taken": { target: "confirming", actions: assign({ taken: ({ context }) => context.taken + 1 }) },
        fault: { target: "waiting", actions: { type: "noteFault", params: ({ event }) => event } },
        pause: { target: "waiting", actions: assign({ paused: true }) },
      },
    },

    confirming: {
      description: "Stores that the host has it, before the next is offered.",
      invoke: { src: "confirm", input },
      on: {
        "replies.confirmed": { target: "waiting", actions: assign({ confirmed: ({ event }) => event.count }) },
        fault: {
          target: "waiting",
          actions: [
            // The next confirmation, or settling, makes up for it.
            assign({ confirmed: ({ context }) => context.taken }),
            { type: "noteFault", params: ({ event }) => event },
            { type: "tellRun", params: ({ event }) => event },
          ],
        },
      },
    },

    reporting: {
      description: "Awaits onResult. After a crash it is called again.",
      invoke: { src: "report", input },
      after: {
        callbackLimit: {
          target: "backingOff",
          actions: { type: "warn", params: ({ context }) => tooLate("onResult", context) },
        },
      },
      on: {
        "result.taken": { target: "waiting", actions: assign({ wantsResult: false }) },
        fault: { target: "backingOff", actions: { type: "warn", params: ({ event }) => event } },
      },
    },

    settling: {
      description: "Stores that nothing is owed, so that no restart takes the run up again.",
      invoke: { src: "settle", input },
      on: {
        "run.settled": "settled",
        fault: {
          target: "backingOff",
          actions: [
            { type: "warn", params: ({ event }) => event },
            { type: "tellRun", params: ({ event }) => event },
          ],
        },
      },
    },

    backingOff: {
      description: "The host or the store failed. What is owed is tried again, twelve times in all.",
      entry: [
        assign({ failures: ({ context }) => context.failures + 1, ended: undefined, paused: true }),
        {
          type: "tellRun",
          params: ({ context }) => ({ type: "delivery.postponed", willRetry: context.failures < MAX_TRIES }),
        },
      ],
      always: { guard: "isOutOfTries", target: "outOfTries" },
      after: { redelivery: { target: "waiting", actions: { type: "tellRun", params: { type: "delivery.due" } } } },
      on: { resume: { target: "waiting", actions: "resume" } },
    },

    outOfTries: {
      description: "What is owed stays in the store.",
      on: { resume: { target: "waiting", actions: "resume" } },
    },

    settled: { type: "final" },
  },
});

function tooLate(callback: string, { timeoutMs }: DeliveryContext): Fault {
  return { type: "fault", code: "delivery", message: `${callback} failed: it did not return within ${timeoutMs} ms.` };
}
