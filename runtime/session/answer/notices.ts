import type { Recovery } from "../../../machines/answer/context.ts";
import type { FailureReason } from "../../../machines/failure.ts";
import type { Notice } from "../../diagnostics/runtime-event.ts";

const CAUSES: Record<FailureReason, string> = {
  rate_limit: "is rate-limited",
  quota: "is out of quota",
  auth: "was refused",
  overloaded: "is overloaded",
  timeout: "is not responding",
  empty_reply: "gave an empty answer",
  unknown: "failed",
  context_overflow: "has too small a window",
  thinking_unsupported: "does not accept the thinking level",
  model_not_found: "was not found",
  invalid_request: "rejected the request",
  length: "hit its output limit",
  content_filter: "filtered the content",
  unsupported_field: "does not support a part of the request",
  loop: "kept repeating itself",
  response_too_large: "sent too large an answer",
  invalid_output: "gave an answer that does not fit the schema",
};

/** A recovery of the chart's, with the sentence that tells of it. */
export function noticeOf({ kind, reason, from, to }: Recovery): Notice {
  const cause = reason ? CAUSES[reason] : "is cooling down";
  const sentences: Record<Recovery["kind"], string> = {
    rotated: `The profile ${from} ${cause}; using ${to}.`,
    refreshed: `The token of ${from} was refused, and has been refreshed.`,
    fell_back: `${from} ${cause}; falling back to ${to}.`,
    lowered_thinking: `The model does not accept the thinking level ${from}; using ${to}.`,
    dropped_tools: `${from} does not support tools; going on without them.`,
    retrying: from === to ? `${from} ${cause}; trying again.` : `Waiting for the rate limit of ${to} to run out.`,
    continued: "The answer hit the output limit; carrying on.",
    repairing: "The answer does not fit the schema; asking again.",
    redirected: `beforeModelCall named ${to} in the place of ${from}.`,
    shortened:
      reason === "context_overflow"
        ? "The context is too large; shortening long tool results."
        : "The request was rejected; trying without earlier reasoning.",
  };
  return { kind, ...(reason && { reason }), ...(from && { from, to }), text: sentences[kind] };
}

export function ignoredKeysWarning(paths: readonly string[]): string {
  return `These configuration keys are ignored: ${paths.join(", ")}.`;
}
