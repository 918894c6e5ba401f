import { and, assign, enqueueActions, raise } from "xstate";
import type { AnswerInput } from "../answer/context.ts";
import { ABORTED, DONE, failed } from "../ending.ts";
import { input } from "../task.ts";
import { runSetup } from "./setup.ts";

/** For a wait before the message is stored: a run that is stopped meanwhile waits only a moment more. */
const UNLESS_STOPPED = {
  initial: "waiting",
  states: {
    waiting: { always: { guard: "isStopped", target: "givingUp" } },
    givingUp: { after: { acceptGrace: "#refused" } },
  },
} as const;

/** The steps of `preparing`, of which a run takes only those that it needs. */
const START = [{ guard: "wasFound", target: "#recovering" }, { target: "#storingMessage" }] as const;
const FROM_THE_LANE_ON = [{ guard: "needsLane", target: "#awaitingLane" }, ...START] as const;

/**
 * One message, from `send` until the host has its replies and its result. Its children are the answer
 * (../answer/chart.ts), while the model works, and the delivery (../delivery/chart.ts), all along. The host is the
 * program that uses the library.
 *
 * What a crash costs depends on what is stored by then:
 *
 *   before `accepting` ends   nothing is promised. The host sends it again, and the same `messageId` is the same run
 *   until `recording` ends    the run is spawned again, and `recovering` reads from the transcript how far it had got.
 *                             The model is asked to go on from the stored replies. A tool whose start was stored is not
 *                             run again: the model is told that its outcome is unknown. Other calls are made, or asked
 *                             about, as if for the first time
 *   while it is `parked`      nothing: it is only rows
 *   until it is `settled`     it is spawned again with its result, and `redelivering` offers what was not confirmed
 *
 * A lost lease is a crash that the process lives to see: it goes by `abandoning`, and the next holder does as above.
 *
 * The promise `run.result` resolves as `settling` calls onResult, at `owing`, or in any final state but `parked`, which
 * leaves it pending. In `leftInStore` it may say `suspended` or `lease_lost`, and onResult gets the true result later.
 */
export const runMachine = runSetup.createMachine({
  id: "run",
  context: ({ input }) => ({
    ...input,
    crashes: 0,
    resumable: true,
    needsLane: false,
    hasResult: false,
    owesReplies: false,
    isClosing: false,
  }),
  entry: [
    "follow",
    enqueueActions(({ context: { timeoutMs }, enqueue }) => {
      if (timeoutMs) enqueue.raise({ type: "deadline" }, { delay: timeoutMs });
    }),
  ],
  invoke: {
    id: "delivery",
    src: "delivery",
    input: ({ context }) => context.delivery,
    onDone: ".settled",
    onError: { target: ".abandoning", actions: { type: "end", params: ({ event }) => chartError(event.error) } },
  },
  initial: "awaitingLease",
  on: {
    // An abort, an interrupt or `close()`. A state that cannot be left at once only notes why the run is to stop.
    stop: { actions: "noteEnding" },
    deadline: { actions: "noteEnding" },
    "delivery.due": { actions: assign({ retry: "due" }) },
    // A write has found the lease gone. The session passes that on to all its runs, this one too, as `lease.lost`.
    fault: { guard: "isLeaseLost", actions: "reportLostLease" },
    "lease.lost": { target: ".abandoning", actions: "noteEnding" },
  },
  states: {
    awaitingLease: {
      description: "For the lease, without which nothing is stored. A retry comes back here, with its result.",
      ...UNLESS_STOPPED,
      on: {
        "lease.held": [
          { guard: "hasResult", target: "queued" },
          { guard: "transforms", target: "transforming" },
          { target: "accepting" },
        ],
        "lease.failed": [
          { guard: "hasResult", target: "owing", actions: "postponeDelivery" },
          { target: "refused", actions: "noteEnding" },
        ],
        superseded: { guard: "hasResult", target: "leftInStore" },
      },
    },

    transforming: {
      description: "Awaits the host's transformInput, so that the original text is stored nowhere.",
      ...UNLESS_STOPPED,
      invoke: { src: "transform", input },
      on: {
        "message.transformed": "accepting",
        fault: { target: "refused", actions: "noteEnding" },
        // It goes on to `accepting`, whose write fails, and is refused.
        "lease.lost": {},
      },
    },

    accepting: {
      description: "Stores the message and syncs it, or finds it stored. Only then does `accepted` resolve.",
      invoke: { src: "accept", input },
      on: {
        // A message that was already stored goes on from where its run stands.
        "message.accepted": [
          { guard: "isSettled", target: "settled", actions: "noteAccepted" },
          { guard: "awaitsDecision", target: "parked", actions: "noteAccepted" },
          { target: "queued", actions: "noteAccepted" },
        ],
        fault: { target: "refused", actions: "noteEnding" },
        // If the write came in time, the message is accepted and left to the next holder. If not, it is refused.
        "lease.lost": { actions: "noteEnding" },
      },
    },

    queued: {
      description: "Waits for its turn. In the modes `collect` and `steer`, the run under way may take its message in.",
      entry: "joinQueue",
      always: [
        { guard: and(["isStopped", "hasResult"]), target: "settling" },
        { guard: "isStopped", target: "recording" },
      ],
      on: {
        "turn.granted": [
          { guard: "resultKeepsCrashing", target: "writingOff" },
          { guard: "hasResult", target: "redelivering" },
          { guard: "collects", target: "#collecting" },
          ...FROM_THE_LANE_ON,
        ],
        merged: "merged",
      },
    },

    merged: {
      description:
        "Another run answers this message along with its own, and this one ends or is parked as that one does.",
      always: { guard: "isStopped", target: "recording" },
      on: {
        "merge.ended": [
          { guard: "waitsWithOtherRun", target: "parked" },
          { target: "recording", actions: "noteEnding" },
        ],
      },
    },

    running: {
      description: "It has the session's turn.",
      tags: "turn",
      initial: "preparing",
      after: { turnLimit: { target: "recording", actions: "noteEnding" } },
      on: {
        stop: { target: "recording", actions: "noteEnding" },
        deadline: { target: "recording", actions: "noteEnding" },
        fault: [
          { guard: "isLeaseLost", actions: "reportLostLease" },
          { target: "recording", actions: "noteEnding" },
        ],
      },
      states: {
        preparing: {
          initial: "storingMessage",
          states: {
            collecting: {
              id: "collecting",
              description: "Waits for a pause in the messages.",
              invoke: { src: "awaitPause", input },
              on: { "pause.ended": FROM_THE_LANE_ON },
            },
            awaitingLane: {
              id: "awaitingLane",
              description: "Waits for a place among the runs of all sessions.",
              invoke: { src: "enterLane", input },
              on: { "lane.entered": START },
            },
            recovering: {
              id: "recovering",
              description: "Counts a start, and reads how far it had got before a crash, a `close()` or an approval.",
              invoke: { src: "recover", input },
              on: {
                "run.recovered": [
                  { guard: "hadEnded", target: "#recording", actions: "noteEnding" },
                  { guard: "waitsWithOtherRun", target: "#awaitingApproval" },
                  { guard: "cannotResume", target: "#recording", actions: { type: "end", params: ABORTED } },
                  { guard: "keepsCrashing", target: "#recording", actions: "giveUp" },
                  { guard: "wasAnswered", target: "#delivering", actions: { type: "end", params: DONE } },
                  { target: "storingMessage" },
                ],
              },
            },
            storingMessage: {
              id: "storingMessage",
              description:
                "Counts a start, puts the message in the transcript unless it is there, and plans the answer.",
              invoke: { src: "prepare", input },
              on: {
                "run.prepared": { target: "#answering", actions: "notePlan" },
                "message.handled": { target: "#delivering", actions: { type: "end", params: DONE } },
              },
            },
          },
        },

        answering: {
          id: "answering",
          description: "The model and its tools work. Each reply is stored, and then passes to the delivery.",
          invoke: {
            id: "answer",
            src: "answer",
            input: ({ context: { answer, bindings } }) => ({ ...answer, bindings }) as AnswerInput,
            onDone: { actions: raise(({ event }) => event.output) },
            onError: { target: "#recording", actions: { type: "end", params: ({ event }) => chartError(event.error) } },
          },
          on: {
            "answer.ended": [
              { guard: "needsApproval", target: "#awaitingApproval" },
              { target: "delivering", actions: "noteEnding" },
            ],
          },
        },

        delivering: {
          id: "delivering",
          description: "Waits until the host has every reply. If it fails to take one, so does the run.",
          invoke: { src: "flush", input },
          on: { "replies.delivered": "#recording" },
        },
      },
    },

    awaitingApproval: {
      id: "awaitingApproval",
      description: "Stores what is asked, takes its start back and gives up its lane. The waiting is done in `parked`.",
      entry: { type: "end", params: { status: "awaitingApproval" } },
      invoke: { src: "askApproval", input },
      on: {
        "approvals.stored": "parked",
        // The time limit begins afresh after the decision.
        deadline: {},
        fault: [
          { guard: "isLeaseLost", actions: "reportLostLease" },
          { target: "recording", actions: "noteEnding" },
        ],
      },
    },

    recording: {
      id: "recording",
      description:
        "Stops the work, keeps in the transcript what the user saw, and stores the result. Replies that were not " +
        "offered are dropped after an abort, and still owed after a failure. A suspended run stores no result.",
      invoke: { src: "record", input },
      on: {
        "run.recorded": [
          { guard: "isSuspended", target: "leftInStore", actions: ["noteResult", "leaveQueue"] },
          { target: "settling", actions: "noteResult" },
        ],
        fault: [
          { guard: "isLeaseLost", actions: "reportLostLease" },
          { target: "abandoning", actions: "noteEnding" },
        ],
      },
    },

    redelivering: {
      description: "It has its result. In a turn of its own it offers the replies that are owed, and calls no model.",
      tags: "turn",
      invoke: { src: "redeliver", input },
      always: { guard: "isStopped", target: "settling" },
      on: { "replies.delivered": "settling" },
    },

    writingOff: {
      description: "The process keeps dying in the host's callbacks, so they are not called again.",
      invoke: { src: "writeOff", input },
      on: { "run.settled": "settled", fault: "leftInStore" },
    },

    settling: {
      description: "The delivery gives the host the result, and stores that nothing is owed.",
      entry: ["leaveQueue", "endDelivery"],
      initial: "waiting",
      on: {
        "delivery.postponed": {
          target: "postponing",
          actions: assign({ retry: ({ event }) => (event.willRetry ? "planned" : undefined) }),
        },
      },
      states: {
        waiting: { always: { guard: "isClosing", target: "closing" } },
        closing: { after: { closingGrace: "#postponing" } },
      },
    },

    postponing: {
      id: "postponing",
      description: "The host failed, not the process, so this try must not count as a crash.",
      invoke: { src: "uncountStart", input },
      on: { "start.uncounted": [{ guard: "willRetry", target: "owing" }, { target: "leftInStore" }] },
    },

    owing: {
      description: "Holds no lease while the delivery backs off. A new message makes the retry due at once.",
      entry: { type: "tellSession", params: "entry.owing" },
      always: [
        { guard: "isClosing", target: "leftInStore" },
        {
          guard: "isRetryDue",
          target: "awaitingLease",
          actions: [assign({ retry: undefined, ending: undefined }), { type: "tellSession", params: "entry.due" }],
        },
      ],
      on: { superseded: "leftInStore" },
    },

    abandoning: {
      description: "The lease is lost, or a chart has thrown. Stops the work, and writes nothing.",
      invoke: { src: "stopWork", input },
      on: { "work.stopped": { target: "leftInStore", actions: "leaveQueue" }, "lease.lost": {} },
    },

    refused: { id: "refused", type: "final", description: "The message was not stored, and `accepted` rejects." },
    parked: {
      type: "final",
      entry: "leaveQueue",
      description:
        "Waits with no actor, timer or lease, while the session answers others. Once every call is decided or has " +
        "expired, it is backlog again. An abort, a reset or a deletion is stored as a refusal, and it ends as aborted.",
    },
    leftInStore: {
      type: "final",
      description: "Not settled: whoever next loads the session's backlog goes on with it.",
    },
    settled: { type: "final", description: "The store says that nothing is owed, so it is never taken up again." },
  },
});

/** A guard or a delay of the host's has thrown. */
function chartError(error: unknown) {
  return failed("internal", error instanceof Error ? error.message : String(error));
}
