import { expect, test } from "vitest";
import { classifyFailoverReason, describeFailure, isContextOverflowError } from "../../../runtime/models/classify.ts";

test.each([
  // A free allowance does not come back within the minute, as a paid allocation does.
  ["quota", 429, "Your free allocated quota exceeded."],
  ["rate_limit", 429, "Allocated quota exceeded for this workspace."],
  // A broken transport, though a gateway calls it an upstream error.
  ["timeout", undefined, "Upstream error: h2 protocol violation"],
  ["timeout", undefined, "Upstream error: failed to read the response body"],
  // The levels alone can show which setting is meant.
  ["thinking_unsupported", 422, "Expected 'medium', 'high' or 'xhigh'"],
  ["invalid_request", 422, "Expected 'auto', 'low' or 'high'"],
  // A code comes before the wording and the status.
  ["quota", 429, '{"error":{"code":"insufficient_quota","message":"Slow down."}}'],
  ["rate_limit", 413, '{"error":{"code":"rate_limit_exceeded","message":"Request too large."}}'],
  ["quota", 429, '{"error":{"message":"{\\"code\\":\\"1308\\"}"}}'],
  // The wording comes before the status, and before a broad code.
  ["overloaded", 429, '{"type":"rate_limit_error","message":"We are overloaded."}'],
  ["quota", 429, '{"type":"rate_limit_error","message":"Weekly usage limit hit."}'],
  ["quota", 400, "Your balance is too low."],
  ["quota", 403, "See billing."],
  ["quota", 429, "\\u4f59\\u989d\\u4e0d\\u8db3"],
  ["auth", 400, "That API key has expired."],
  ["context_overflow", 500, "The prompt exceeds the context size."],
  ["context_overflow", 400, "Got 9000 tokens, above the allowed 8000."],
  ["content_filter", 400, "Blocked by our content policy."],
  ["model_not_found", 400, "The model old-thinking has been retired."],
  ["thinking_unsupported", 400, "reasoningEffort is not supported here."],
  // Lookalikes.
  ["rate_limit", 429, "Too many tokens."],
  ["rate_limit", undefined, "9000 input tokens per minute exceeded; shorten the prompt. https://a.test/billing"],
  ["rate_limit", 429, "Quota exceeded for RequestsPerMinute."],
  ["rate_limit", 429, "Quota exceeded. Retry in 20s."],
  ["quota", 429, "Quota exceeded for RequestsPerDay. Retry in 20s."],
  ["quota", 402, "Ask for fewer tokens: the prompt is too long for what you can pay."],
  ["invalid_request", 400, "Invalid signature in a thinking block."],
  ["invalid_request", 400, "temperature must be 1 when thinking."],
  ["invalid_request", 400, "max_tokens is too large: this model supports at most 4096."],
  ["invalid_request", 400, "Invalid schema for function 'get_rate_limit'."],
  ["invalid_request", 400, "The tool get_balance is listed twice."],
  ["invalid_request", 400, "Timeout while fetching the image."],
  ["invalid_request", 422, '{"msg":"Field required","input":"my credit balance is too low"}'],
  ["overloaded", 502, "<html><title>Bad gateway</title><p>Invalid API key? Rate limit?</p></html>"],
  ["rate_limit", 429, "Quota exceeded for requests_per_base_model."],
  ["auth", 403, "This account is suspended for violating the usage policy."],
  ["auth", 403, "Permission 'predict' denied on resource 'models/a' (or it may not exist)."],
  ["overloaded", 500, "The runner process has terminated."],
  ["thinking_unsupported", 400, "Give a thinking budget or a level, not both."],
  ["invalid_request", 400, "Verify first to get reasoning summaries."],
  // The name of a status stands for it.
  ["auth", undefined, "AccessDeniedException: Ask your administrator."],
  ["invalid_request", undefined, "ValidationException: Compiling the grammar timed out."],
  ["auth", undefined, "[gateway.error] 403 Go away."],
  ["invalid_request", undefined, 'APIConnectionError: LocalException - {"error":"illegal base64 data"}'],
  ["invalid_request", undefined, 'Request failed: 400 {"message":"No."}'],
  ["auth", 401, "Invalid API key (request: reasoning_effort=high)."],
  // With no status.
  ["timeout", undefined, "read ECONNRESET"],
  ["timeout", undefined, "terminated"],
  ["overloaded", 200, "Internal server error"],
  ["rate_limit", undefined, "429 status code (no body)"],
  ["auth", undefined, "Some API error (401): no"],
  // Digits alone mean nothing.
  ["unknown", undefined, "Request 429 of job 503 went wrong at column 401."],
  ["unknown", undefined, "500 tokens were odd"],
  ["unknown", undefined, ""],
  // The status alone.
  ["auth", 403, ""],
  ["model_not_found", 404, ""],
  ["context_overflow", 413, ""],
  ["timeout", 504, ""],
  ["overloaded", 529, ""],
  ["invalid_request", 418, ""],
])("%s: %s %s", (reason, status, text) => {
  expect(classifyFailoverReason(text, status)).toBe(reason);
});

test.each([
  "request_too_large",
  "context length exceeded",
  "input exceeds the maximum number of tokens",
  "input token count exceeds the maximum number of input tokens",
  "input is too long for the model",
  "ollama error: context length exceeded",
])("%s is an overflow", (text) => {
  expect(isContextOverflowError(text)).toBe(true);
});

const now = Date.parse("2030-01-01T00:00:00Z");

test.each<[string, Record<string, string>, number | undefined]>([
  ["", { "Retry-After": "7" }, 7000],
  ["", { "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT" }, 60_000],
  ["", { "retry-after": "1", "retry-after-ms": "250" }, 250],
  ["", { "retry-after": "soon" }, undefined],
  ["", { "retry-after": "-1" }, undefined],
  ["", { "x-ratelimit-reset": String(now + 5000) }, 5000],
  ["", { "x-ratelimit-reset": String(now / 1000 + 5) }, 5000],
  [
    "",
    {
      "x-ratelimit-remaining-requests": "99",
      "x-ratelimit-reset-requests": "9h",
      "x-ratelimit-remaining-tokens": "0",
      "x-ratelimit-reset-tokens": "1m2.5s",
    },
    62_500,
  ],
  ["", { "a-ratelimit-tokens-remaining": "0", "a-ratelimit-tokens-reset": "2030-01-01T00:00:09Z" }, 9000],
  ["", { "x-ratelimit-remaining-requests": "99", "x-ratelimit-reset-requests": "9h" }, undefined],
  ["Try again in 20ms.", {}, 20],
  ["Wait 2 hours 5 minutes before the next.", {}, 7_500_000],
  ["Usage limit hit. Try again in ~90 min.", {}, 5_400_000],
  ['{"retryDelay": "26s"}', {}, 26_000],
  ['{"type":"usage_limit_reached","resets_in_seconds":600}', {}, 600_000],
  ["Usage limit hit. You regain access on 2030-01-02 at 00:00 UTC.", {}, 86_400_000],
  ["Usage limit hit. It will reset at 2030-01-01 08:00:00", {}, undefined],
  ["Quota exceeded for RequestsPerDay. Retry in 20s.", {}, undefined],
])("the reset time of %j %j is %s ms away", (text, headers, delay) => {
  expect(describeFailure({ text, status: 429, headers, now }).resetAt).toBe(delay && now + delay);
});

test.each([
  ["Unsupported value: 'xhigh' for effort. Supported values are: 'none', 'low' and 'high'.", ["off", "low", "high"]],
  ['level "minimal" not supported, valid levels: low, medium', ["low", "medium"]],
  ["reasoning_effort must be one of low, high, got minimal", ["low", "high"]],
  ["effort 'off' unsupported; use low|medium", ["low", "medium"]],
  ["Thinking level high is not supported.", undefined],
  ["This model does not support thinking.", ["off"]],
  ["This model does not support thinking level minimal.", undefined],
])("the levels in %j", (text, levels) => {
  expect(describeFailure({ text, status: 400, now })).toEqual({
    reason: "thinking_unsupported",
    message: text,
    status: 400,
    levels,
  });
});

test.each(["\\", "model ", "1", "input tokens ", "<html", "quota "])("megabytes of %j are cut short", (piece) => {
  const failure = describeFailure({ text: piece.repeat(2e6), status: 429, now });
  expect(failure.reason).toBe("rate_limit");
  expect(failure.message.length).toBeLessThan(4002);
});
