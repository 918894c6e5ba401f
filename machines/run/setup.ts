// The vocabulary of the run chart: its work, its questions and its bookkeeping. chart.ts says how they connect.
import { assertEvent, assign, sendParent, sendTo, setup } from "xstate";
import { answerMachine } from "../answer/chart.ts";
import { deliveryMachine } from "../delivery/chart.ts";
import { ABORTED, type Ending, failed } from "../ending.ts";
import type { EntryNews } from "../session/queue.ts";
import { task } from "../task.ts";
import { MAX_STARTS, type RunContext, type RunEvent, type RunInput } from "./context.ts";

const TOO_LATE = failed("deadline", "The run did not finish within its time limit.");

const progressOf = (event: RunEvent) => (event.type === "run.recovered" ? event : undefined);

/** The ending that an event brings with it. The first reason to stop stands, but a failure replaces a finished answer's. */
function endingAfter({ ending, resumable }: RunContext, event: RunEvent): Ending | undefined {
  if (event.type === "fault") return failed(event.code, event.message);
  if (event.type === "lease.failed" || event.type === "lease.lost")
    return failed(event.fault.code, event.fault.message);
  if (ending && ending.status !== "done" && ending.status !== "awaitingApproval") return ending;
  if (!("ending" in event)) return TOO_LATE;
  // Nobody would come back for a run that cannot be resumed.
  return event.ending?.status === "suspended" && !resumable ? ABORTED : event.ending;
}

export const runSetup = setup({
  types: {} as { input: RunInput; context: RunContext; events: RunEvent },

  actors: {
    answer: answerMachine,
    delivery: deliveryMachine,
    transform: task<RunContext>("transform"),
    accept: task<RunContext>("accept"),
    awaitPause: task<RunContext>("awaitPause"),
    enterLane: task<RunContext>("enterLane"),
    recover: task<RunContext>("recover"),
    prepare: task<RunContext>("prepare"),
    flush: task<RunContext>("flush"),
    askApproval: task<RunContext>("askApproval"),
    record: task<RunContext>("record"),
    stopWork: task<RunContext>("stopWork"),
    redeliver: task<RunContext>("redeliver"),
    writeOff: task<RunContext>("writeOff"),
    uncountStart: task<RunContext>("uncountStart"),
  },

  delays: {
    turnLimit: ({ context }) => context.turnLimitMs,
    /** A free lease and a quick hook come well within this, so a run that is stopped at once is still recorded. */
    acceptGrace: 250,
    closingGrace: 500,
  },

  guards: {
    isStopped: ({ context }) => context.ending !== undefined,
    isClosing: ({ context }) => context.isClosing,
    hasResult: ({ context }) => context.hasResult,
    transforms: ({ context }) => context.transforms,
    isSettled: ({ event }) => event.type === "message.accepted" && event.found === "settled",
    awaitsDecision: ({ event }) => event.type === "message.accepted" && event.found === "awaitingApproval",
    /** A run that was given up on has used its starts, and gets as many again for its result. */
    resultKeepsCrashing: ({ context }) => context.hasResult && context.crashes >= 2 * MAX_STARTS,
    collects: ({ context }) => context.mode === "collect",
    needsLane: ({ context }) => context.needsLane,
    wasFound: ({ context }) => context.found !== undefined,

    hadEnded: ({ event }) => progressOf(event)?.progress === "ended",
    waitsWithOtherRun: ({ event }) =>
      event.type === "merge.ended"
        ? event.ending.status === "awaitingApproval"
        : progressOf(event)?.progress === "awaitingApproval",
    cannotResume: ({ context }) => !context.resumable,
    keepsCrashing: ({ context, event }) => {
      const found = progressOf(event);
      return context.crashes >= MAX_STARTS && !(found?.progress === "answered" && found.isDelivered);
    },
    wasAnswered: ({ event }) => progressOf(event)?.progress === "answered",

    needsApproval: ({ event }) => event.type === "answer.ended" && event.ending.status === "awaitingApproval",
    isLeaseLost: ({ event }) => event.type === "fault" && event.code === "lease_lost",
    isSuspended: ({ event }) => event.type === "run.recorded" && event.ending.status === "suspended",
    willRetry: ({ context }) => context.retry !== undefined && !context.isClosing,
    isRetryDue: ({ context }) => context.retry === "due",
  },

  actions: {
    /** For the runtime to provide: shows the run's states to the host. */
    follow: (_) => {},
    tellSession: sendParent(({ context }, type: "entry.owing" | "entry.due"): EntryNews => ({ type, id: context.id })),
    joinQueue: sendParent(
      ({ context: { id, found, mode, ending } }): EntryNews => ({
        type: "entry.queued",
        id,
        isBegun: found === "begun" || found === "ended",
        interrupts: mode === "interrupt" && !found && !ending,
      }),
    ),
    leaveQueue: sendParent(({ context: { id, ending } }): EntryNews => ({ type: "entry.dequeued", id, ending })),
    reportLostLease: sendParent(({ event }): EntryNews => {
      assertEvent(event, "fault");
      return { type: "lease.lost", fault: event };
    }),
    endDelivery: sendTo("delivery", ({ context }) => ({ type: "run.ended", owesReplies: context.owesReplies })),
    postponeDelivery: sendTo("delivery", { type: "postpone" }),

    noteAccepted: assign(({ context, event }) => {
      assertEvent(event, "message.accepted");
      const { type: _type, ending, ...accepted } = event;
      const stopped = context.ending ?? ending;
      const noted = { ...context, ...accepted, ending: undefined, hasResult: accepted.found === "ended" };
      return { ...noted, ending: stopped && endingAfter(noted, { type: "stop", ending: stopped }) };
    }),
    notePlan: assign(({ event }) => {
      assertEvent(event, "run.prepared");
      return { answer: event.answer };
    }),
    noteEnding: assign(({ context, event }) => ({
      ending: endingAfter(context, event),
      isClosing: context.isClosing || (event.type === "stop" && event.ending.status === "suspended"),
    })),
    end: assign((_, ending: Ending) => ({ ending })),
    giveUp: assign(({ context }) => ({
      ending: failed("crashed", `The process died ${context.crashes} times while answering this message.`),
    })),
    noteResult: assign(({ event }) => {
      assertEvent(event, "run.recorded");
      return { ending: event.ending, owesReplies: event.owesReplies, hasResult: true };
    }),
  },
});
