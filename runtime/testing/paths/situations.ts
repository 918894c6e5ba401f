// The circumstances that a run is put in, and what the provider may do to it in each.
import { FAILURE_REASONS, type FailureReason } from "../../../machines/failure.ts";

/** A failure reason, a variation on one, or a tool call, which is no failure but moves the run on. */
export type Incident = FailureReason | "brief rate_limit" | "cut mid-answer" | "flood" | "tool call";

export interface Situation {
  readonly name: string;
  readonly profiles: readonly string[];
  readonly models: readonly { readonly id: string; readonly contextWindow: number }[];
  /** What came before: nothing, a turn with reasoning, enough to summarise, or enough to fill the window. */
  readonly history: "none" | "reasoned" | "long" | "full";
  readonly job: "answer" | "compact";
  readonly failoverOnContentFilter: boolean;
  /** What may happen to a call for the answer. */
  readonly incidents: readonly Incident[];
  /** The host has a `beforeModelCall`, which may refuse any call or name another model. */
  readonly hasHook?: boolean;
}

export const PROVIDER = "scripted";
export const THINK_LEVEL = "high";
export const TOOL_ROUNDS = 2;
export const RETRY_AFTER_SECONDS: Partial<Record<Incident, number>> = { rate_limit: 600, "brief rate_limit": 1 };

/** What may happen to a call for a summary: one reason for each way that the chart can take it. */
export const SUMMARY_INCIDENTS: readonly Incident[] = [
  "rate_limit",
  "overloaded",
  "context_overflow",
  "model_not_found",
  "content_filter",
];

const MAIN = { id: "main", contextWindow: 200_000 };

const usual = {
  profiles: [`${PROVIDER}:first`, `${PROVIDER}:second`],
  models: [MAIN, { id: "spare", contextWindow: 400_000 }],
  history: "none",
  job: "answer",
  failoverOnContentFilter: false,
  incidents: [],
} as const;

export const SITUATIONS: readonly Situation[] = [
  {
    ...usual,
    name: "new conversation",
    incidents: [
      ...FAILURE_REASONS.filter((reason) => reason !== "invalid_output"),
      "cut mid-answer",
      "flood",
      "tool call",
    ],
  },
  {
    ...usual,
    name: "one key, one model",
    profiles: [usual.profiles[0]],
    models: [MAIN],
    incidents: ["brief rate_limit"],
  },
  { ...usual, name: "filter failover on", failoverOnContentFilter: true, incidents: ["content_filter"] },
  { ...usual, name: "earlier reasoning", history: "reasoned", incidents: ["invalid_request"] },
  { ...usual, name: "long conversation", history: "long", incidents: ["context_overflow", "tool call"] },
  { ...usual, name: "full window", history: "full" },
  { ...usual, name: "compaction by hand", history: "long", job: "compact" },
  { ...usual, name: "typed output", incidents: ["invalid_output", "overloaded", "tool call"] },
  { ...usual, name: "host's hook", hasHook: true, incidents: ["model_not_found", "overloaded"] },
];

export function reasonOf(incident: Exclude<Incident, "tool call">): FailureReason {
  if (incident === "flood") return "response_too_large";
  return incident === "brief rate_limit" ? "rate_limit" : incident === "cut mid-answer" ? "timeout" : incident;
}
