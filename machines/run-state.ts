// What the session chart knows and what it is told. All of it is plain JSON: profile ids, never keys.
import type { Failure, FailureReason, ThinkLevel } from "./failure.ts";
import { type Candidate, type Route, startRoute } from "./route.ts";

export interface Spend {
  readonly toolRounds: number;
  readonly tokens: number;
  readonly cost: number;
}

/** What a run may use, settled once before its first call. */
export interface Plan {
  readonly chain: readonly Candidate[];
  /** Tried for summaries ahead of `chain`. */
  readonly summaryChain: readonly Candidate[];
  readonly thinkLevel: ThinkLevel;
  readonly budget: Partial<Spend>;
  readonly failoverOnContentFilter: boolean;
}

export type Ending =
  | { readonly status: "done" | "aborted" | "suspended" }
  /** `code` is a failure reason if no model could answer. */
  | { readonly status: "failed"; readonly code: string; readonly message: string; readonly blamesHistory?: boolean };

export type CompactionCause = "manual" | "threshold" | "overflow";

export interface RunState {
  readonly runId: string;
  /** The latest time that an event has told of, and the run's deadline, in epoch milliseconds. */
  readonly now: number;
  readonly deadline: number;
  readonly plan: Plan;
  readonly spent: Spend;
  /** The route of the call to be made next: the summary's while compacting, else the answer's. */
  readonly route: Route;
  /** Set while a summary is being made. It keeps the answer's route to come back to. */
  readonly compaction?: { readonly cause: CompactionCause; readonly answerRoute: Route };
  readonly overflowCompactions: number;
  /** Compacting ahead of overflow is `done` until the next answer call succeeds, and `useless` for good. */
  readonly compactingAhead: "possible" | "done" | "useless";
  /** What could still be taken out of the request that last failed, and what has been. */
  readonly trimmable: Trims;
  readonly trimmed: Trims;
  /** How often the answer has been carried on past the output limit. */
  readonly continuations: number;
  /** How long to back off, when it is for a rate limit to run out. */
  readonly waitMs?: number;
  readonly ending?: Ending;
}

export interface Trims {
  readonly reasoning: boolean;
  readonly toolResults: boolean;
}

type Billed = Pick<Spend, "tokens" | "cost">;

export type SessionEvent =
  | { type: "run.started"; runId: string; now: number; deadline: number }
  | { type: "run.prepared"; plan: Plan; job: "answer" | "compact" }
  | { type: "profile.chosen"; profileId: string }
  | { type: "profile.unavailable"; reason: FailureReason; resetAt?: number; now: number }
  | { type: "profile.cooled" }
  | { type: "profile.refreshed" }
  /** Asks leave for a model call. The chart refuses by leaving the state. */
  | { type: "call.requested"; profileFailed: boolean; contextFull: boolean }
  /** The run's tools have made model calls of their own. */
  | ({ type: "tools.billed" } & Billed)
  | ({ type: "call.succeeded"; callsTools: boolean } & Billed)
  | ({ type: "call.failed"; failure: Failure; trimmable: Trims; now: number } & Billed)
  | { type: "compaction.succeeded" }
  | { type: "compaction.fruitless" }
  | { type: "answer.finished" }
  | { type: "replies.delivered" }
  | { type: "run.recorded" }
  /** Something local went wrong: the disk, a lock, the configuration, the host's callback. */
  | { type: "fault"; code: string; message: string }
  | { type: "abort" }
  | { type: "suspend" };

/** A recovery, as the chart reports it to whoever listens. */
export interface Recovery {
  readonly kind:
    | "rotated"
    | "refreshed"
    | "fell_back"
    | "lowered_thinking"
    | "dropped_tools"
    | "shortened"
    | "retrying"
    | "continued";
  readonly reason?: FailureReason;
  readonly from?: string;
  readonly to?: string;
}

export const NO_TRIMS: Trims = { reasoning: false, toolResults: false };

export const NO_RUN: RunState = {
  runId: "",
  now: 0,
  deadline: 0,
  plan: { chain: [], summaryChain: [], thinkLevel: "off", budget: {}, failoverOnContentFilter: false },
  spent: { toolRounds: 0, tokens: 0, cost: 0 },
  route: startRoute([], "off"),
  compaction: undefined,
  overflowCompactions: 0,
  compactingAhead: "possible",
  trimmable: NO_TRIMS,
  trimmed: NO_TRIMS,
  continuations: 0,
  waitMs: undefined,
  ending: undefined,
};

/** The first part of the budget that is used up. */
export function spentBudget({ plan, spent }: RunState): keyof Spend | undefined {
  return (["toolRounds", "tokens", "cost"] as const).find((part) => spent[part] >= (plan.budget[part] ?? Infinity));
}

export function charge(spent: Spend, call: Billed & { callsTools?: boolean }): Spend {
  return {
    toolRounds: spent.toolRounds + (call.callsTools ? 1 : 0),
    tokens: spent.tokens + call.tokens,
    cost: spent.cost + call.cost,
  };
}
