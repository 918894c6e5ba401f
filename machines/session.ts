import type { SnapshotFrom } from "xstate";
import { NO_RUN, type RunState } from "./run-state.ts";
import { sessionSetup } from "./session-setup.ts";

const input = ({ context }: { context: RunState }) => context;

/**
 * One session, one run at a time. The chart owns every retry, and what it retries is one model call on top of the
 * recorded history: never the run. States with no work of their own leave by `after: 0`, since one left by `always`
 * never shows in a snapshot.
 */
export const sessionMachine = sessionSetup.createMachine({
  id: "session",
  context: NO_RUN,
  initial: "idle",
  states: {
    idle: {
      entry: "forgetRun",
      on: { "run.started": { target: "running", actions: "beginRun" } },
    },

    running: {
      initial: "preparing",
      after: { deadline: { target: "recording", actions: "failForDeadline" } },
      on: {
        abort: { target: "recording", actions: { type: "end", params: "aborted" } },
        suspend: { target: "recording", actions: { type: "end", params: "suspended" } },
        // A local fault blames no key or model, so nothing is retried.
        fault: { target: "recording", actions: "failForFault" },
      },
      states: {
        preparing: {
          description: "Waits for a lane, stores the message and settles the plan.",
          invoke: { src: "prepare", input },
          on: {
            "run.prepared": [
              {
                guard: "isManualCompaction",
                target: "choosingProfile",
                actions: ["adoptPlan", { type: "beginCompaction", params: "manual" }],
              },
              { target: "choosingProfile", actions: "adoptPlan" },
            ],
            // The answer was already whole when the last process died.
            "answer.finished": { target: "delivering", actions: { type: "end", params: "done" } },
          },
        },

        choosingProfile: {
          id: "choosingProfile",
          description: "Asks for a key that is not cooling down.",
          invoke: { src: "chooseProfile", input },
          on: {
            "profile.chosen": [
              { guard: "isSummarising", target: "calling.compacting", actions: "takeProfile" },
              { target: "calling.attempting", actions: "takeProfile" },
            ],
            "profile.unavailable": { target: "failingOver", actions: "noteNoProfile" },
          },
        },

        calling: {
          description: "What holds for any model call, for an answer or for a summary.",
          initial: "attempting",
          on: {
            "call.requested": [
              { guard: "isOverBudget", target: "delivering", actions: "failForBudget" },
              { guard: "hasProfileFailed", target: "choosingProfile" },
            ],
            "call.succeeded": { actions: "noteSuccess" },
            "call.failed": [
              { guard: "isProfileAtFault", target: "rotatingAuth", actions: "noteFailure" },
              { guard: "isWorthRetrying", target: "backingOff", actions: ["noteFailure", "countRetry"] },
              { guard: "hasOtherLevel", target: "loweringThinking", actions: "noteFailure" },
              { guard: "mayDropField", target: "droppingField", actions: "noteFailure" },
              { guard: "isFirstRunaway", target: "backingOff", actions: ["noteFailure", "noteRunaway", "countRetry"] },
              { target: "failingOver", actions: "noteFailure" },
            ],
          },
          states: {
            attempting: {
              description: "pi runs the model and its tools until the answer is whole or a call fails.",
              invoke: { src: "attempt", input },
              on: {
                "call.requested": {
                  guard: "isTimeToCompact",
                  target: "#choosingProfile",
                  actions: { type: "beginCompaction", params: "threshold" },
                },
                "call.failed": [
                  {
                    guard: "mayCompact",
                    target: "#choosingProfile",
                    actions: ["noteFailure", { type: "beginCompaction", params: "overflow" }],
                  },
                  { guard: "mayTrim", target: "#trimming", actions: "noteFailure" },
                  { guard: "mayContinue", target: "#choosingProfile", actions: ["noteFailure", "countContinuation"] },
                  { guard: "hitOutputLimit", target: "#delivering", actions: ["noteFailure", "failForLength"] },
                  { guard: "isFiltered", target: "#delivering", actions: ["noteFailure", "failForModel"] },
                ],
                "tools.billed": { actions: "noteBill" },
                "answer.finished": { target: "#delivering", actions: { type: "end", params: "done" } },
              },
            },

            compacting: {
              description: "Summarises the older history, in as many calls as it takes.",
              invoke: { src: "compact", input },
              on: {
                "call.failed": [
                  { guard: "mayShrinkSummary", target: "#choosingProfile", actions: ["noteFailure", "countRetry"] },
                  { guard: "isFiltered", target: "#keepingHistory", actions: "noteFailure" },
                ],
                "compaction.succeeded": [
                  { guard: "isManualCompaction", target: "#delivering", actions: { type: "end", params: "done" } },
                  { target: "#choosingProfile", actions: "endCompaction" },
                ],
                "compaction.fruitless": "#keepingHistory",
              },
            },
          },
        },

        rotatingAuth: {
          description: "Refreshes a refused OAuth token once, or else cools the profile.",
          invoke: { src: "retireProfile", input },
          on: {
            "profile.refreshed": { target: "choosingProfile", actions: "keepRefreshedProfile" },
            "profile.cooled": { target: "choosingProfile", actions: "dropProfile" },
          },
        },

        loweringThinking: {
          description: "Takes the next untried thinking level.",
          after: { 0: { target: "choosingProfile", actions: "takeNextLevel" } },
        },

        droppingField: {
          description: "Leaves out an optional field of the request that the server does not support.",
          after: { 0: { target: "choosingProfile", actions: "dropField" } },
        },

        trimming: {
          id: "trimming",
          description: "Leaves old reasoning, or the bulk of oversized tool results, out of the request.",
          after: { 0: { target: "choosingProfile", actions: "trim" } },
        },

        backingOff: {
          description: "Waits out a passing fault, or a rate limit that is about to end.",
          after: { backoff: "choosingProfile" },
        },

        failingOver: {
          description: "This model cannot answer: takes the next, waits, or gives up.",
          after: {
            0: [
              { guard: "hasNextModel", target: "choosingProfile", actions: "takeNextModel" },
              { guard: "isResetNear", target: "backingOff", actions: "awaitReset" },
              { guard: "isSummarising", target: "keepingHistory" },
              { target: "delivering", actions: "failForModel" },
            ],
          },
        },

        keepingHistory: {
          id: "keepingHistory",
          description: "No summary came of it, so the history stays as it was.",
          entry: "stopCompactingAhead",
          after: {
            0: [
              { guard: "isManualCompaction", target: "delivering", actions: "endUncompacted" },
              { guard: "mayTrim", target: "trimming", actions: "endCompaction" },
              { guard: "hadOverflowed", target: "failingOver", actions: "endCompaction" },
              { target: "choosingProfile", actions: "endCompaction" },
            ],
          },
        },

        delivering: {
          id: "delivering",
          description: "Waits until the host has every reply.",
          invoke: { src: "deliver", input },
          on: { "replies.delivered": "#recording" },
        },
      },
    },

    recording: {
      id: "recording",
      description: "Lets stopped work wind down, and stores how the run ended.",
      invoke: { src: "record", input },
      on: { "run.recorded": "idle" },
    },
  },
});

export type SessionSnapshot = SnapshotFrom<typeof sessionMachine>;

type Leaf<Value> = Value extends string ? Value : Leaf<Value[keyof Value]>;

/** The name of the innermost state. */
export type SessionState = Leaf<SessionSnapshot["value"]>;

export function stateOf({ value }: Pick<SessionSnapshot, "value">): SessionState {
  let leaf: unknown = value;
  while (typeof leaf !== "string") leaf = Object.values(leaf as object)[0];
  return leaf as SessionState;
}
