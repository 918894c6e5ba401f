import { expect, test } from "vitest";
import { classifyFailoverReason } from "../../../runtime/models/classify.ts";

const reads = (kind: string, rows: [string, number | undefined, string][]) =>
  test.each(rows)(`${kind}: %s from %s %s`, (reason, status, text) => {
    expect(classifyFailoverReason(text, status)).toBe(reason);
  });

reads("a subject and a complaint, in either order", [
  ["auth", 400, "The key in OUR_API_KEY is not set."],
  ["auth", 400, "Revoked session token."],
  ["auth", undefined, "This workspace has been frozen."],
  ["quota", 400, "Your wallet is empty."],
  ["quota", 403, "You have used up all compute units."],
  ["quota", 400, "Not enough budget."],
  ["quota", 429, "You have used the allowance for today."],
  ["rate_limit", undefined, "At most 5 calls in 2 minutes."],
  ["context_overflow", 400, "The body is 9000 bytes, over the 8000 allowed."],
  ["content_filter", 400, "A safeguard declined this."],
  ["timeout", undefined, "Lost the TLS session."],
]);

reads("words in different sentences or fields are no pair", [
  ["invalid_request", 400, "Checked the API key. The seed is wrong."],
  ["invalid_request", 400, '{"note":"checked the API key","seed":"wrong"}'],
]);

reads("a model that this key may not use leaves the key alone", [
  ["model_not_found", 403, "This key has no access to the model big-1."],
  ["model_not_found", 403, "Your group does not support the requested model."],
  ["model_not_found", 451, "The model is unavailable in your country."],
  ["model_not_found", 403, "令牌无权使用模型 big-1"],
  ["model_not_found", 401, "The free preview has ended."],
  ["overloaded", 503, "The model is not available right now."],
  ["invalid_request", 400, "Ending on a model turn is not supported."],
]);

reads("a provider's trouble under a status that blames the caller", [
  ["overloaded", 400, "The engine crashed."],
  ["overloaded", 429, "Our upstream is temporarily unavailable."],
  ["overloaded", 429, '{"code":"rate_limit_exceeded","message":"All backends are busy."}'],
  ["timeout", 400, "Proxy said: ECONNRESET"],
  ["timeout", 400, '{"error":"terminated"}'],
  ["invalid_request", 400, "The image could not be had: ECONNRESET"],
]);

reads("a bad request under a status that blames the server", [
  ["invalid_request", 500, "A system message must come first."],
  ["invalid_request", 404, "No endpoints found that support audio."],
  ["overloaded", 500, "invalid character in the upstream's answer"],
]);

reads("a checker that is down has found nothing", [
  ["overloaded", 500, "Could not verify the API key: database error."],
  ["overloaded", 500, "The content moderation service is down."],
  ["overloaded", 503, "There is no auth available in the pool."],
]);

reads("only what a shorter history would cure is an overflow", [
  ["invalid_request", 400, "The size of the input image exceeds 5 MB."],
  ["invalid_request", 400, "max_tokens is larger than the context window."],
  ["context_overflow", 400, "max_tokens and the prompt are larger than the context window."],
  ["thinking_unsupported", 400, "budget_tokens: Input should be greater than 1023."],
  ["timeout", undefined, "The request took too long."],
]);

reads("an offer to sell more does not make a rate limit a quota", [
  ["rate_limit", 429, "Only 3 requests per minute. Buy credits for more."],
  ["rate_limit", 429, "并发过高，请充值升级"],
  ["quota", 429, "Please buy credits."],
  ["quota", 429, "You get 100 calls per month. Upgrade for higher rate limits."],
]);

reads("a short wait turns only a vague quota into a rate limit", [
  ["quota", 429, "The weekly quota is used up (reset after 30s)"],
  ["quota", 429, "That was your weekly rate limit (reset after 30s)"],
  ["quota", 403, "Out of credits (reset after 30s)"],
  ["rate_limit", 429, '{"code":"insufficient_quota","message":"See https://a.test/error-code#token-limit"}'],
]);

reads("what surrounds the error is not the error", [
  ["invalid_request", 400, "The function 'update_credentials' is invalid."],
  ["invalid_request", 400, "Odd seed. Received Model Group=a, context_window_fallbacks exceeded"],
  ["invalid_request", 400, "Odd seed.\n    at rateLimit (/app/gateway.js:1:2)"],
  ["invalid_request", undefined, "Upstream request failed: a tool_result has no tool_use."],
  ["overloaded", undefined, "Upstream request failed"],
  ["model_not_found", undefined, "NotFoundError"],
  ["timeout", undefined, "The socket closed with code 1008."],
]);

reads("the complaint is left to the reader", [
  ["context_overflow", 400, "This needs 9000 tokens, but our context limit is 8000."],
  ["context_overflow", 400, "Please compact the conversation."],
  ["overloaded", 500, "Out of memory. Reduce the context size."],
  ["model_not_found", undefined, "Llama 2 was retired in May."],
  ["quota", 429, "Every key is cooling down: the usage limit was hit."],
  ["rate_limit", undefined, "Every key is cooling down."],
]);
