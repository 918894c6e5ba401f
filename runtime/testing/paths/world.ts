// A model of all that surrounds the chart. It says which events can really come next, so that a path can be acted out.
import { getNextTransitions, type SnapshotFrom } from "xstate";
import type { answerMachine } from "../../../machines/answer/chart.ts";
import {
  type AnswerContext,
  type AnswerEvent,
  type AnswerInput,
  NOTHING_SPENT,
  type Plan,
} from "../../../machines/answer/context.ts";
import { modelOf } from "../../../machines/answer/route.ts";
import { COOLING_REASONS } from "../../../machines/cooldown.ts";
import { type FailureReason, THINK_LEVELS } from "../../../machines/failure.ts";
import { stateOf } from "../../../machines/state.ts";
import {
  type Incident,
  PROVIDER,
  RETRY_AFTER_SECONDS,
  reasonOf,
  type Situation,
  SUMMARY_INCIDENTS,
  THINK_LEVEL,
  TOOL_ROUNDS,
} from "./situations.ts";

export type AnswerSnapshot = SnapshotFrom<typeof answerMachine>;

export interface World {
  readonly situation: Situation;
  readonly now: number;
  /** How far the model call has got. */
  readonly call: "none" | "open" | "answered";
  readonly cooldowns: readonly { profileId?: string; model?: string; reason: FailureReason; until: number }[];
  readonly lastGoodProfile?: string;
  readonly toolsRan?: boolean;
  readonly compacted: boolean;
}

/** One thing that can happen next. */
export interface Move {
  readonly event: AnswerEvent | { readonly type: `xstate.after.${string}` };
  /** Unset for what happens when all goes well. */
  readonly label?: string;
  /** Set where it is the provider's answer to a request. */
  readonly answer?: Incident | "ok";
  readonly changes?: Partial<World>;
}

const HOUR = 3_600_000;
const BILL = { tokens: 0, cost: 0 };

export function worldOf(situation: Situation): World {
  return { situation, now: 0, call: "none", cooldowns: [], compacted: false };
}

export function inputOf(situation: Situation): AnswerInput {
  return { plan: planOf(situation), purpose: situation.job, spent: NOTHING_SPENT, deadline: HOUR, bindings: () => {} };
}

/** The first move is the one that happens when all goes well. */
export function movesFrom(snapshot: AnswerSnapshot, world: World): Move[] {
  const state = stateOf(snapshot);
  const interruptions: [string, Move["event"]][] = [
    ["abort", { type: "abort" }],
    ["fault", { type: "fault", code: "storage", message: "The disk is full." }],
  ];
  return [
    ...workMoves(snapshot, world),
    ...interruptions.map(([name, event]) => ({ event, label: `${name} in ${state}` })),
  ];
}

function workMoves(snapshot: AnswerSnapshot, world: World): Move[] {
  const { context } = snapshot;
  switch (stateOf(snapshot)) {
    case "choosingProfile":
      return [{ event: profileChoice(context, world), changes: { call: "none" } }];
    case "attempting":
    case "compacting":
      return callMoves(context, world);
    case "rotatingAuth":
      return retirements(context, world);
    default: {
      const timer = getNextTransitions(snapshot).find(({ eventType }) => eventType.startsWith("xstate.after."));
      const waited = stateOf(snapshot) === "backingOff" ? (context.waitMs ?? 0) : 0;
      return [{ event: { type: timer?.eventType as `xstate.after.${string}` }, changes: { now: world.now + waited } }];
    }
  }
}

function planOf({ models, failoverOnContentFilter }: Situation): Plan {
  return {
    chain: models.map(({ id, contextWindow }) => ({ ref: `${PROVIDER}/${id}`, contextWindow, levels: THINK_LEVELS })),
    summaryChain: [],
    thinkLevel: THINK_LEVEL,
    budget: { toolRounds: TOOL_ROUNDS },
    failoverOnContentFilter,
  };
}

function profileChoice({ route }: AnswerContext, { situation, cooldowns, now, lastGoodProfile }: World): AnswerEvent {
  const cooling = cooldowns.filter(({ model = modelOf(route), until }) => model === modelOf(route) && until > now);
  const barred = [...route.failedProfiles, ...cooling.map(({ profileId }) => profileId)];
  const profileId = [route.profileId ?? lastGoodProfile, ...situation.profiles].find(
    (id) => id && !barred.includes(id),
  );
  if (profileId) return { type: "profile.chosen", profileId };
  const resets = cooling.filter(({ reason }) => reason === "rate_limit").map(({ until }) => until);
  if (resets.length > 0)
    return { type: "profile.unavailable", reason: "rate_limit", resetAt: Math.min(...resets), now };
  return { type: "profile.unavailable", reason: cooling[0]?.reason ?? "auth", now };
}

function callMoves(context: AnswerContext, world: World): Move[] {
  const { compaction, route } = context;
  const { history, incidents, hasHook } = world.situation;
  if (world.call === "answered") {
    if (!compaction) return [{ event: { type: "answer.finished" } }];
    return [{ event: { type: "compaction.succeeded" }, changes: { compacted: true } }];
  }
  if (world.call === "open") {
    const answers = (["ok", ...(compaction ? SUMMARY_INCIDENTS : incidents)] as const).map((answer) => ({
      answer,
      label: answer === "ok" ? undefined : compaction ? `summary ${answer}` : answer,
      ...outcomeOf(answer, context, world),
    }));
    return [...answers, ...(hasHook ? verdicts(context) : [])];
  }
  if (compaction && history === "none") return [{ event: { type: "compaction.fruitless" } }];
  const contextFull = history === "full" && !world.compacted && !compaction;
  const cooldown = { profileId: route.profileId, reason: "quota", until: HOUR } as const;
  const billed: Move = {
    event: { type: "tools.billed", ...BILL },
    label: "tool asks a model",
    changes: { toolsRan: false },
  };
  return [
    { event: { type: "call.requested", profileFailed: false, contextFull }, changes: { call: "open" } },
    {
      event: { type: "call.requested", profileFailed: true, contextFull: false },
      label: "key cooled by another session",
      changes: { cooldowns: [...world.cooldowns, cooldown] },
    },
    ...(world.toolsRan && !compaction
      ? [billed, { event: { type: "approval.needed" }, label: "tool needs approval" } as const]
      : []),
  ];
}

/** This host is never content: whichever of its two models is to be called, it may name the other. */
function verdicts({ route }: AnswerContext): Move[] {
  const ref = `${PROVIDER}/${modelOf(route).endsWith("cheap") ? "dear" : "cheap"}`;
  const model = { ref, contextWindow: 200_000, levels: THINK_LEVELS };
  return [
    { event: { type: "call.refused", message: "Over the quota." }, label: "host refuses" },
    { event: { type: "call.redirected", model }, label: "host names a model" },
  ];
}

function outcomeOf(answer: Incident | "ok", { route, spent }: AnswerContext, { now, situation }: World): Move {
  if (answer === "ok" || answer === "tool call") {
    const callsTools = answer === "tool call";
    const changes = {
      call: callsTools ? "none" : "answered",
      lastGoodProfile: route.profileId,
      toolsRan: callsTools,
    } as const;
    return { event: { type: "call.succeeded", callsTools, ...BILL }, changes };
  }
  const wait = RETRY_AFTER_SECONDS[answer];
  const failure = {
    reason: reasonOf(answer),
    message: answer,
    ...(wait && { resetAt: now + wait * 1000 }),
    ...(answer === "thinking_unsupported" && { levels: ["off"] as const }),
    ...(answer === "unsupported_field" && { field: "tools" }),
    ...(answer === "flood" && { hasFlooded: true }),
  };
  const { history } = situation;
  const trimmable = { reasoning: history === "reasoned", toolResults: history === "long" && spent.toolRounds > 0 };
  return { event: { type: "call.failed", failure, trimmable, now, ...BILL } };
}

function retirements({ route }: AnswerContext, { cooldowns }: World): Move[] {
  const { profileId = "", failure, refreshedProfiles } = route;
  const reason = COOLING_REASONS.find((cooling) => cooling === failure?.reason) ?? "auth";
  const model = reason === "auth" ? undefined : modelOf(route);
  const cooldown = { profileId, model, reason, until: failure?.resetAt ?? HOUR };
  const cooled: Move = { event: { type: "profile.cooled" }, changes: { cooldowns: [...cooldowns, cooldown] } };
  if (reason !== "auth" || refreshedProfiles.includes(profileId)) return [cooled];
  return [cooled, { event: { type: "profile.refreshed" }, label: "token refreshed" }];
}
