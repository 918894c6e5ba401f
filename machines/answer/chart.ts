import { enqueueActions } from "xstate";
import { input } from "../task.ts";
import { type AnswerOutput, startAnswer } from "./context.ts";
import { answerSetup } from "./setup.ts";

/**
 * How a run gets its answer. This chart owns every retry, and what it retries is one model call on top of the recorded
 * history: never the run. States with no work of their own leave by `after: 0`, since one left by `always` never shows
 * in a snapshot.
 */
export const answerMachine = answerSetup.createMachine({
  id: "answer",
  context: ({ input }) => startAnswer(input),
  entry: [
    "follow",
    enqueueActions(({ check, enqueue }) => {
      if (check("isManualCompaction")) enqueue({ type: "beginCompaction", params: "manual" });
    }),
  ],
  output: ({ context }) => context.output as AnswerOutput,
  initial: "choosingProfile",
  on: {
    abort: { target: ".stopped", actions: "stop" },
    // A local fault blames no key or model, so nothing is retried.
    fault: { target: ".stopped", actions: "stop" },
  },
  states: {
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
          { guard: "isOverBudget", target: "ended", actions: "failForBudget" },
          { guard: "hasProfileFailed", target: "choosingProfile" },
          { actions: "grantCall" },
        ],
        "call.refused": { target: "ended", actions: "failForRefusal" },
        "call.redirected": [
          { guard: "mayRedirect", target: "choosingProfile", actions: "takeNamedModel" },
          { target: "failingOver", actions: "passOverModel" },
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
          invoke: { id: "attempt", src: "attempt", input },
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
              { guard: "hitOutputLimit", target: "#ended", actions: ["noteFailure", "failForLength"] },
              { guard: "mayRepair", target: "#repairing", actions: "noteFailure" },
              { guard: "isWrongOutput", target: "#ended", actions: ["noteFailure", "failForModel"] },
              { guard: "hasFlooded", target: "#ended", actions: ["noteFailure", "failForModel"] },
              { guard: "isFiltered", target: "#ended", actions: ["noteFailure", "failForModel"] },
            ],
            "tools.billed": { actions: "noteBill" },
            "approval.needed": { target: "#awaitingApproval", actions: "awaitApproval" },
            "answer.finished": { target: "#ended", actions: "finish" },
          },
        },

        compacting: {
          description: "Summarises the older history, in as many calls as it takes.",
          invoke: { id: "compact", src: "compact", input },
          on: {
            "call.failed": [
              { guard: "mayShrinkSummary", target: "#choosingProfile", actions: ["noteFailure", "countRetry"] },
              { guard: "isFiltered", target: "#keepingHistory", actions: "noteFailure" },
            ],
            "compaction.succeeded": [
              { guard: "isManualCompaction", target: "#ended", actions: "finish" },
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

    repairing: {
      id: "repairing",
      description: "Sends an answer that does not fit the host's schema back, with what is wrong in it.",
      after: { 0: { target: "choosingProfile", actions: "countRepair" } },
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
          { target: "ended", actions: "failForModel" },
        ],
      },
    },

    keepingHistory: {
      id: "keepingHistory",
      description: "No summary came of it, so the history stays as it was.",
      entry: "stopCompactingAhead",
      after: {
        0: [
          { guard: "isManualCompaction", target: "ended", actions: "endUncompacted" },
          { guard: "mayTrim", target: "trimming", actions: "endCompaction" },
          { guard: "hadOverflowed", target: "failingOver", actions: "endCompaction" },
          { target: "choosingProfile", actions: "endCompaction" },
        ],
      },
    },

    awaitingApproval: {
      id: "awaitingApproval",
      type: "final",
      description: "After the decision a new actor makes the call, or tells the model why not, and goes on.",
    },
    ended: { id: "ended", type: "final", description: "The answer is whole, or nothing is left to try." },
    stopped: { type: "final" },
  },
});
