import type { FailureReason } from "../../machines/failure.ts";
import type { ScriptedAnswer, ScriptedError, ScriptedRequest } from "./script.ts";

type ErrorReason = Exclude<
  FailureReason,
  "timeout" | "empty_reply" | "length" | "content_filter" | "loop" | "response_too_large" | "invalid_output"
>;
type Errors = Record<ErrorReason, [status: number, code: string | undefined, message: string]>;

const anthropicErrors = ({ model }: ScriptedRequest, tokens: number, window: number): Errors => ({
  rate_limit: [
    429,
    "rate_limit_error",
    "This request would exceed the rate limit for your organization of 50 requests per minute.",
  ],
  quota: [
    400,
    "invalid_request_error",
    "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
  ],
  auth: [401, "authentication_error", "invalid x-api-key"],
  overloaded: [529, "overloaded_error", "Overloaded"],
  unknown: [200, "other_error", "Something odd happened."],
  context_overflow: [400, "invalid_request_error", `prompt is too long: ${tokens} tokens > ${window} maximum`],
  thinking_unsupported: [400, "invalid_request_error", `'${model}' does not support thinking.`],
  model_not_found: [404, "not_found_error", `model: ${model}`],
  invalid_request: [400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block"],
  unsupported_field: [400, "invalid_request_error", `${model} does not support tools`],
});

const openAiErrors = ({ model, key }: ScriptedRequest, tokens: number, window: number): Errors => ({
  rate_limit: [
    429,
    "rate_limit_exceeded",
    `Rate limit reached for ${model} on requests per min (RPM): Limit 3, Used 3.`,
  ],
  quota: [429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details."],
  auth: [401, "invalid_api_key", `Incorrect API key provided: ${key}.`],
  overloaded: [503, undefined, "The engine is currently overloaded, please try again later."],
  unknown: [200, "other_error", "Something odd happened."],
  context_overflow: [
    400,
    "context_length_exceeded",
    `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`,
  ],
  thinking_unsupported: [
    400,
    "unsupported_parameter",
    "Unsupported parameter: 'reasoning_effort' is not supported with this model.",
  ],
  model_not_found: [404, "model_not_found", `The model \`${model}\` does not exist or you do not have access to it.`],
  invalid_request: [400, "invalid_value", "Invalid value for 'messages[1].content': expected a string, got null."],
  unsupported_field: [400, undefined, `${model} does not support tools`],
});

/** Spells out an answer's `fail` as what a provider of the request's format would do. */
export function spellOutFailure(answer: ScriptedAnswer, request: ScriptedRequest, window: number): ScriptedAnswer {
  switch (answer.fail) {
    case undefined:
    case "empty_reply":
      return answer;
    case "timeout":
      return { end: "cut", ...answer };
    case "length":
      return { text: "This answer stops in the mid", ...answer, finish: "length" };
    case "content_filter":
      return { ...answer, finish: "refusal" };
    case "invalid_output":
      return { text: "This is no JSON.", ...answer };
    case "loop":
      return { deltaSize: 200, ...answer, text: answer.text ?? "I will get to that in a moment. ".repeat(200) };
    case "response_too_large":
      return { toolCalls: Array.from({ length: 2000 }, () => ({ name: "again" })), ...answer };
    default: {
      const errors = request.api === "anthropic-messages" ? anthropicErrors : openAiErrors;
      const [status, code, message] = errors(request, Math.max(request.tokens, window + 1), window)[answer.fail];
      const { retryAfterSeconds: wait } = answer;
      const headers = wait === undefined ? undefined : { "retry-after": String(wait) };
      return { ...answer, error: { status, code, message, headers } };
    }
  }
}

export function badRequest(message: string): ScriptedError {
  return { status: 400, code: "invalid_request_error", message };
}
