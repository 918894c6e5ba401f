// The vocabulary of the session chart: its work, its questions and its bookkeeping. session.ts says how they connect.
import { assertEvent, assign, type EventObject, enqueueActions, fromCallback, setup } from "xstate";
import { COOLING_REASONS } from "./cooldown.ts";
import type { Failure, FailureReason } from "./failure.ts";
import {
  afterSuccess,
  afterWait,
  backoffMs,
  mayDropField,
  mayRetry,
  mayWait,
  modelOf,
  nextLevel,
  nextModel,
  noteReset,
  type Route,
  startRoute,
} from "./route.ts";
import {
  type CompactionCause,
  charge,
  type Ending,
  NO_RUN,
  type Recovery,
  type RunState,
  type SessionEvent,
  spentBudget,
  type Trims,
} from "./run-state.ts";

type CallFailed = Extract<SessionEvent, { type: "call.failed" }>;

const TRIM_FOR: Partial<Record<FailureReason, keyof Trims>> = {
  context_overflow: "toolResults",
  invalid_request: "reasoning",
};
const MAX_OVERFLOW_COMPACTIONS = 3;
const MAX_CONTINUATIONS = 2;
/** Timers may fire a moment early, and a wait must not end before the cooldown does. */
const WAIT_MARGIN_MS = 10;

/** Work reports what happened by sending the chart events, and is stopped when the chart leaves its state. */
const work = (name: string) =>
  fromCallback<EventObject, RunState>(() => {
    throw new Error(`The session chart has no "${name}" actor: pass one to provide().`);
  });

const failedFor = (event: SessionEvent, ...reasons: FailureReason[]): event is CallFailed =>
  event.type === "call.failed" && reasons.includes(event.failure.reason);

const recovery = (kind: Recovery["kind"], route: Route, from?: string, to?: string) =>
  ({ type: "recovery", kind, reason: route.failure?.reason, from, to }) as const;

const failed = (code: string, message: string): { ending: Ending } => ({ ending: { status: "failed", code, message } });

export const sessionSetup = setup({
  types: {} as { context: RunState; events: SessionEvent; emitted: Recovery & { type: "recovery" } },

  actors: {
    prepare: work("prepare"),
    chooseProfile: work("chooseProfile"),
    attempt: work("attempt"),
    compact: work("compact"),
    retireProfile: work("retireProfile"),
    deliver: work("deliver"),
    record: work("record"),
  },

  delays: {
    deadline: ({ context }) => Math.max(0, context.deadline - context.now),
    backoff: ({ context }) => context.waitMs ?? backoffMs(context.route.retries, Math.random()),
  },

  guards: {
    isManualCompaction: ({ context, event }) =>
      event.type === "run.prepared" ? event.job === "compact" : context.compaction?.cause === "manual",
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
    isFiltered: ({ context, event }) => failedFor(event, "content_filter") && !context.plan.failoverOnContentFilter,
    hitOutputLimit: ({ event }) => failedFor(event, "length"),
    mayContinue: ({ context, event }) => failedFor(event, "length") && context.continuations < MAX_CONTINUATIONS,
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
    beginRun: assign(({ event }) => {
      assertEvent(event, "run.started");
      return { runId: event.runId, now: event.now, deadline: event.deadline };
    }),
    forgetRun: assign(NO_RUN),
    adoptPlan: assign(({ event }) => {
      assertEvent(event, "run.prepared");
      return { plan: event.plan, route: startRoute(event.plan.chain, event.plan.thinkLevel) };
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

    end: assign((_, status: "done" | "aborted" | "suspended") => ({ ending: { status } })),
    failForModel: assign(({ context: { route } }) => {
      const { reason = "unknown", message = "No model answered.", blamesHistory } = route.failure ?? {};
      return { ending: { status: "failed", code: reason, message, ...(blamesHistory && { blamesHistory }) } };
    }),
    // With no failed call behind it, there was simply nothing to gain.
    endUncompacted: assign(({ context: { route } }) =>
      route.failure ? failed(route.failure.reason, route.failure.message) : { ending: { status: "done" } },
    ),
    failForBudget: assign(({ context }) => {
      const part = spentBudget(context) ?? "toolRounds";
      return failed("budget", `The run used up agents.defaults.budget.${part} (${context.plan.budget[part]}).`);
    }),
    failForLength: assign(failed("truncated", "The answer was still cut off by the model's output limit.")),
    failForDeadline: assign(failed("deadline", "The run did not finish within its time limit.")),
    failForFault: assign(({ event }) => {
      assertEvent(event, "fault");
      return failed(event.code, event.message);
    }),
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
function summaryRoute({ plan, route }: RunState): Route {
  const others = route.chain.slice(route.index).filter(({ ref }) => !plan.summaryChain.some((own) => own.ref === ref));
  return startRoute([...plan.summaryChain, ...others], "off");
}
