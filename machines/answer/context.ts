// What the answer chart knows and what it is told. All of it is plain JSON: profile ids, never keys.
import type { Ending, Fault } from "../ending.ts";
import type { Failure, FailureReason, ThinkLevel } from "../failure.ts";
import type { Bound } from "../task.ts";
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

export type CompactionCause = "manual" | "threshold" | "overflow";

export interface AnswerInput extends Bound {
  readonly plan: Plan;
  /** To `compact` is to make a summary and no answer. */
  readonly purpose: "answer" | "compact";
  /** By the run so far, which is nothing unless it has waited for an approval. */
  readonly spent: Spend;
  /** The run's, in epoch milliseconds. No wait for a rate limit goes past it. */
  readonly deadline: number;
}

/** What the run is told as the answer ends. */
export type AnswerOutput = { type: "answer.ended"; ending: Ending } | { type: "stop"; ending: Ending } | Fault;

export interface AnswerContext extends AnswerInput {
  /** The latest time that an event has told of. */
  readonly now: number;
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
  /** How often a typed answer has been sent back as wrong. */
  readonly repairs: number;
  /** How long to back off, when it is for a rate limit to run out. */
  readonly waitMs?: number;
  readonly output?: AnswerOutput;
}

export interface Trims {
  readonly reasoning: boolean;
  readonly toolResults: boolean;
}

type Billed = Pick<Spend, "tokens" | "cost">;

export type AnswerEvent =
  | { type: "profile.chosen"; profileId: string }
  | { type: "profile.unavailable"; reason: FailureReason; resetAt?: number; now: number }
  | { type: "profile.cooled" }
  | { type: "profile.refreshed" }
  /** Asks leave for a model call, which is made only on the answer `call.granted`. */
  | { type: "call.requested"; profileFailed: boolean; contextFull: boolean }
  /** The host's `beforeModelCall` has stopped the call that was granted, or wants it made with another model. */
  | { type: "call.refused"; message: string; userMessage?: string }
  | { type: "call.redirected"; model: Candidate }
  /** The run's tools have made model calls of their own. */
  | ({ type: "tools.billed" } & Billed)
  | ({ type: "call.succeeded"; callsTools: boolean } & Billed)
  | ({ type: "call.failed"; failure: Failure; trimmable: Trims; now: number } & Billed)
  | { type: "compaction.succeeded" }
  | { type: "compaction.fruitless" }
  | { type: "answer.finished" }
  /** A tool call of the last message needs a person's decision. The others have run. */
  | { type: "approval.needed" }
  /** An extension has stopped pi's loop. */
  | { type: "abort" }
  | Fault;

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
    | "continued"
    | "repairing"
    | "redirected";
  readonly reason?: FailureReason;
  readonly from?: string;
  readonly to?: string;
}

export const NO_TRIMS: Trims = { reasoning: false, toolResults: false };

export const NOTHING_SPENT: Spend = { toolRounds: 0, tokens: 0, cost: 0 };

export function startAnswer(input: AnswerInput): AnswerContext {
  return {
    ...input,
    now: 0,
    route: startRoute(input.plan.chain, input.plan.thinkLevel),
    overflowCompactions: 0,
    compactingAhead: "possible",
    trimmable: NO_TRIMS,
    trimmed: NO_TRIMS,
    continuations: 0,
    repairs: 0,
  };
}

/** The first part of the budget that is used up. */
export function spentBudget({ plan, spent }: AnswerContext): keyof Spend | undefined {
  return (["toolRounds", "tokens", "cost"] as const).find((part) => spent[part] >= (plan.budget[part] ?? Infinity));
}

export function charge(spent: Spend, call: Billed & { callsTools?: boolean }): Spend {
  return {
    toolRounds: spent.toolRounds + (call.callsTools ? 1 : 0),
    tokens: spent.tokens + call.tokens,
    cost: spent.cost + call.cost,
  };
}
