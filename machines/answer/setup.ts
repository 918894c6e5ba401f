// The vocabulary of the answer chart: its work, its questions and its bookkeeping. chart.ts says how they connect.
import { assertEvent, assign, enqueueActions, setup } from "xstate";
import { backoffMs } from "../backoff.ts";
import { COOLING_REASONS } from "../cooldown.ts";
import { ABORTED, DONE, type Ending, failed } from "../ending.ts";
import type { Failure, FailureReason } from "../failure.ts";
import { task } from "../task.ts";
import {
  type AnswerContext,
  type AnswerEvent,
  type AnswerInput,
  type AnswerOutput,
  type CompactionCause,
  charge,
  type Recovery,
  spentBudget,
  type Trims,
} from "./context.ts";
import {
  afterSuccess,
  afterWait,
  mayDropField,
  mayRedirect,
  mayRetry,
  mayWait,
  modelOf,
  nextLevel,
  nextModel,
  noteReset,
  type Route,
  redirected,
  startRoute,
} from "./route.ts";

type CallFailed = Extract<AnswerEvent, { type: "call.failed" }>;

const TRIM_FOR: Partial<Record<FailureReason, keyof Trims>> = {
  context_overflow: "toolResults",
  invalid_request: "reasoning",
};
const MAX_OVERFLOW_COMPACTIONS = 3;
const MAX_CONTINUATIONS = 2;
const MAX_REPAIRS = 2;
/** Timers may fire a moment early, and a wait must not end before the cooldown does. */
const WAIT_MARGIN_MS = 10;
const RETRY = { firstMs: 400, maxMs: 60_000, jitter: 0.5 };

const failedFor = (event: AnswerEvent, ...reasons: FailureReason[]): event is CallFailed =>
  event.type === "call.failed" && reasons.includes(event.failure.reason);

const recovery = (kind: Recovery["kind"], route: Route, from?: string, to?: string) =>
  ({ type: "recovery", kind, reason: route.failure?.reason, from, to }) as const;

const ended = (ending: Ending): { output: AnswerOutput } => ({ output: { type: "answer.ended", ending } });

export const answerSetup = setup({
  types: {} as {
    input: AnswerInput;
    output: AnswerOutput;
    context: AnswerContext;
    events: AnswerEvent;
    emitted: Recovery & { type: "recovery" };
  },

  actors: {
    chooseProfile: task<AnswerContext>("chooseProfile"),
    attempt: task<AnswerContext>("attempt"),
    compact: task<AnswerContext>("compact"),
    retireProfile: task<AnswerContext>("retireProfile"),
  },

  delays: {
    backoff: ({ context }) => context.waitMs ?? backoffMs(RETRY, context.route.retries),
  },

  guards: {
    isManualCompaction: ({ context }) => context.purpose === "compact",
    isSummarising: ({ context }) => context.compaction !== undefined,

    isOverBudget: ({ context }) => spentBudget(context) !== undefined,
    hasProfileFailed: ({ event }) => event.type === "call.requested" && event.profileFailed,
    isTimeToCompact: ({ context, event }) =>
      event.type === "call.requested" &&
      event.contextFull &&
      context.compactingAhead === "possible" &&
      spentBudget(context) === undefined,

    isProfileAtFault: ({ event }) => failedFor(event, ...COOLING_REASONS),
    isWorthRetrying: ({ context, event }) =>
      failedFor(event, "overloaded", "timeout", "empty_reply", "unknown") && mayRetry(context.route),
    hasOtherLevel: ({ context, event }) =>
      failedFor(event, "thinking_unsupported") && nextLevel(context.route, event.failure.levels) !== undefined,
    mayDropField: ({ context, event }) =>
      failedFor(event, "unsupported_field") && mayDropField(context.route, event.failure.field),
    isFirstRunaway: ({ context, event }) => failedFor(event, "loop", "response_too_large") && !context.route.hasRunAway,
    hasFlooded: ({ event }) => failedFor(event, "response_too_large") && event.failure.hasFlooded === true,
    isFiltered: ({ context, event }) => failedFor(event, "content_filter") && !context.plan.failoverOnContentFilter,
    hitOutputLimit: ({ event }) => failedFor(event, "length"),
    mayContinue: ({ context, event }) => failedFor(event, "length") && context.continuations < MAX_CONTINUATIONS,
    isWrongOutput: ({ event }) => failedFor(event, "invalid_output"),
    mayRepair: ({ context, event }) => failedFor(event, "invalid_output") && context.repairs < MAX_REPAIRS,
    mayRedirect: ({ context, event }) => event.type === "call.redirected" && mayRedirect(context.route, event.model),
    mayCompact: ({ context, event }) =>
      failedFor(event, "context_overflow") && context.overflowCompactions < MAX_OVERFLOW_COMPACTIONS,
    mayShrinkSummary: ({ context, event }) =>
      failedFor(event, "context_overflow") && context.route.retries < MAX_OVERFLOW_COMPACTIONS,
    mayTrim: ({ context, event }) =>
      event.type === "call.failed"
        ? trimFor(event.failure, event.trimmable, context.trimmed) !== undefined
        : trimFor(context.compaction?.answerRoute.failure, context.trimmable, context.trimmed) !== undefined,
    hadOverflowed: ({ context }) => context.compaction?.cause === "overflow",

    hasNextModel: ({ context }) => nextModel(context.route) !== undefined,
    isResetNear: ({ context }) => mayWait(context.route, context.now, context.deadline),
  },

  actions: {
    /** For the runtime to provide: shows the answer's states and recoveries to the host. */
    follow: (_) => {},
    grantCall: enqueueActions(({ context, enqueue }) => {
      enqueue.sendTo(context.compaction ? "compact" : "attempt", { type: "call.granted" });
    }),

    noteSuccess: assign(({ context, event }) => {
      assertEvent(event, "call.succeeded");
      const noted = { spent: charge(context.spent, event), route: afterSuccess(context.route) };
      if (context.compaction) return noted;
      const compactingAhead = context.compactingAhead === "useless" ? "useless" : "possible";
      return { continuations: 0, compactingAhead, ...noted };
    }),
    noteBill: assign(({ context, event }) => {
      assertEvent(event, "tools.billed");
      return { spent: charge(context.spent, event) };
    }),
    noteFailure: assign(({ context, event }) => {
      assertEvent(event, "call.failed");
      return {
        now: event.now,
        spent: charge(context.spent, event),
        route: { ...context.route, failure: event.failure },
        trimmable: context.compaction ? context.trimmable : event.trimmable,
      };
    }),

    takeProfile: enqueueActions(({ context: { route }, event, enqueue }) => {
      assertEvent(event, "profile.chosen");
      if (route.profileId !== undefined && route.profileId !== event.profileId) {
        const reason = profileFailure(route)?.reason;
        enqueue.emit({ ...recovery("rotated", route, route.profileId, event.profileId), reason });
      }
      enqueue.assign({ route: { ...route, profileId: event.profileId } });
    }),
    dropProfile: assign(({ context: { route } }) => ({
      route: { ...route, failedProfiles: [...route.failedProfiles, route.profileId ?? ""] },
    })),
    keepRefreshedProfile: enqueueActions(({ context: { route }, enqueue }) => {
      enqueue.emit(recovery("refreshed", route, route.profileId, route.profileId));
      enqueue.assign({ route: { ...route, refreshedProfiles: [...route.refreshedProfiles, route.profileId ?? ""] } });
    }),
    noteNoProfile: assign(({ context: { route }, event }) => {
      assertEvent(event, "profile.unavailable");
      const { reason, resetAt, now } = event;
      const cooling = { reason, resetAt, message: `Every profile for ${modelOf(route)} is cooling down (${reason}).` };
      return { now, route: noteReset({ ...route, failure: profileFailure(route) ?? cooling }, resetAt) };
    }),

    takeNextLevel: enqueueActions(({ context: { route }, enqueue }) => {
      const next = nextLevel(route, route.failure?.levels) ?? route;
      enqueue.emit(recovery("lowered_thinking", route, route.level, next.level));
      enqueue.assign({ route: next });
    }),
    dropField: enqueueActions(({ context: { route }, enqueue }) => {
      const field = route.failure?.field ?? "";
      // The other fields make no difference that anyone would notice.
      if (field === "tools") enqueue.emit(recovery("dropped_tools", route, modelOf(route), modelOf(route)));
      enqueue.assign({ route: { ...route, without: [...route.without, field] } });
    }),
    noteRunaway: assign(({ context: { route } }) => ({ route: { ...route, hasRunAway: true } })),
    takeNextModel: enqueueActions(({ context: { route }, enqueue }) => {
      const next = nextModel(route) ?? route;
      enqueue.emit(recovery("fell_back", route, modelOf(route), modelOf(next)));
      enqueue.assign({ route: next });
    }),
    takeNamedModel: enqueueActions(({ context: { route }, event, enqueue }) => {
      assertEvent(event, "call.redirected");
      enqueue.emit({ type: "recovery", kind: "redirected", from: modelOf(route), to: event.model.ref });
      enqueue.assign({ route: redirected(route, event.model) });
    }),
    passOverModel: assign(({ context: { route } }) => ({
      route: { ...route, failure: route.failure ?? route.earlierFailure },
    })),
    countRepair: enqueueActions(({ context, enqueue }) => {
      enqueue.emit(recovery("repairing", context.route));
      enqueue.assign({ repairs: context.repairs + 1, continuations: 0 });
    }),
    countRetry: enqueueActions(({ context: { route }, enqueue }) => {
      enqueue.emit(recovery("retrying", route, modelOf(route), modelOf(route)));
      enqueue.assign({ route: { ...route, retries: route.retries + 1 }, waitMs: undefined });
    }),
    awaitReset: enqueueActions(({ context: { route, now }, enqueue }) => {
      const next = afterWait(route);
      enqueue.emit({ ...recovery("retrying", route, modelOf(route), modelOf(next)), reason: "rate_limit" });
      enqueue.assign({ route: next, waitMs: Math.max(0, (route.resets[0]?.at ?? now) - now) + WAIT_MARGIN_MS });
    }),
    countContinuation: enqueueActions(({ context, enqueue }) => {
      enqueue.emit(recovery("continued", context.route));
      enqueue.assign({ continuations: context.continuations + 1 });
    }),
    trim: enqueueActions(({ context: { route, trimmable, trimmed }, enqueue }) => {
      const part = trimFor(route.failure, trimmable, trimmed);
      enqueue.emit(recovery("shortened", route));
      if (part) enqueue.assign({ trimmed: { ...trimmed, [part]: true } });
    }),

    beginCompaction: assign(({ context }, cause: CompactionCause) => ({
      compaction: { cause, answerRoute: context.route },
      route: summaryRoute(context),
      overflowCompactions: context.overflowCompactions + (cause === "overflow" ? 1 : 0),
      compactingAhead: context.compactingAhead === "possible" ? "done" : context.compactingAhead,
    })),
    endCompaction: assign(({ context }) => ({
      route: context.compaction?.answerRoute ?? context.route,
      compaction: undefined,
    })),
    stopCompactingAhead: assign({ compactingAhead: "useless" }),

    finish: assign(ended(DONE)),
    awaitApproval: assign(ended({ status: "awaitingApproval" })),
    failForModel: assign(({ context: { route } }) => {
      const { reason = "unknown", message = "No model answered.", blamesHistory } = route.failure ?? {};
      return ended({ ...failed(reason, message), ...(blamesHistory && { blamesHistory }) });
    }),
    // With no failed call behind it, there was simply nothing to gain.
    endUncompacted: assign(({ context: { route } }) =>
      ended(route.failure ? failed(route.failure.reason, route.failure.message) : DONE),
    ),
    failForBudget: assign(({ context }) => {
      const part = spentBudget(context) ?? "toolRounds";
      return ended(failed("budget", `The run used up agents.defaults.budget.${part} (${context.plan.budget[part]}).`));
    }),
    failForRefusal: assign(({ event }) => {
      assertEvent(event, "call.refused");
      return ended({ ...failed("call_refused", event.message), userMessage: event.userMessage });
    }),
    failForLength: assign(ended(failed("truncated", "The answer was still cut off by the model's output limit."))),
    stop: assign({ output: ({ event }) => (event.type === "fault" ? event : { type: "stop", ending: ABORTED }) }),
  },
});

/** The last failure, if it cost the route its profile. Otherwise the profile was cooled by some other call. */
function profileFailure({ failure, failedProfiles, profileId = "" }: Route): Failure | undefined {
  return failedProfiles.includes(profileId) ? failure : undefined;
}

/** The part of the request that is worth leaving out after this failure, and is still in. */
function trimFor(failure: Failure | undefined, trimmable: Trims, trimmed: Trims): keyof Trims | undefined {
  const part = failure && TRIM_FOR[failure.reason];
  return part && trimmable[part] && !trimmed[part] ? part : undefined;
}

/** Summaries start on their own model if one is set, then on the model that the answer has got to. */
function summaryRoute({ plan, route }: AnswerContext): Route {
  const others = route.chain.slice(route.index).filter(({ ref }) => !plan.summaryChain.some((own) => own.ref === ref));
  return startRoute([...plan.summaryChain, ...others], "off");
}
