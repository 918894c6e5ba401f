/** Why a model call failed. The chart has one answer for each. */
export const FAILURE_REASONS = [
  "rate_limit",
  "quota",
  "auth",
  "overloaded",
  "timeout",
  "empty_reply",
  "unknown",
  "context_overflow",
  "thinking_unsupported",
  "model_not_found",
  "invalid_request",
  "length",
  "content_filter",
  "unsupported_field",
  "loop",
  "response_too_large",
  "invalid_output",
] as const;

export type FailureReason = (typeof FAILURE_REASONS)[number];

/** From least to most. */
export const THINK_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export type ThinkLevel = (typeof THINK_LEVELS)[number];

/** A failed model call, classified once where pi reports it. */
export interface Failure {
  readonly reason: FailureReason;
  /** The provider's own words, with secrets removed. For hosts and logs, never for a chat user. */
  readonly message: string;
  readonly status?: number;
  /** When the provider said to come back, in epoch milliseconds. */
  readonly resetAt?: number;
  /** The thinking levels that the provider said it accepts. */
  readonly levels?: readonly ThinkLevel[];
  /** For `unsupported_field`: the optional field of the request that the server does not know, such as `store`. */
  readonly field?: string;
  /** For `response_too_large`: much of it has reached the chat, so another try would only send as much again. */
  readonly hasFlooded?: boolean;
  /** The cause may lie in earlier messages, so that a new conversation could help. */
  readonly blamesHistory?: boolean;
}
