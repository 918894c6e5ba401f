// The one place where a provider's error becomes a reason: by its code, then its wording, then its status.
import { type Failure, type FailureReason, THINK_LEVELS, type ThinkLevel } from "../../machines/failure.ts";
import { REASON_BY_CODE } from "./error-codes.ts";
import { RULES } from "./error-rules.ts";
import { codesIn, plainWords, readable, statusIn } from "./error-text.ts";
import { DAILY_QUOTA, LASTING, OUT_OF_MONEY } from "./error-wording/limits.ts";
import { BUSY } from "./error-wording/service.ts";
import { delayIn, type Headers, resetTime } from "./reset-time.ts";

const LONGEST_MESSAGE = 4000;

/** A "quota" that is back within this time is a rate limit. */
const BRIEF_MS = 120_000;

const REASON_BY_STATUS: Readonly<Record<number, FailureReason>> = {
  401: "auth",
  402: "quota",
  403: "auth",
  404: "model_not_found",
  408: "timeout",
  409: "overloaded",
  410: "model_not_found",
  413: "context_overflow",
  424: "overloaded",
  451: "content_filter",
  498: "overloaded",
  499: "timeout",
  504: "timeout",
  522: "timeout",
  524: "timeout",
};

/** Why a model call failed. Give it the provider's error, never what the assistant said. */
export function classifyFailoverReason(errorText: string, status?: number): FailureReason {
  return classify(readable(String(errorText ?? "")), status);
}

export function isContextOverflowError(errorText: string): boolean {
  return classifyFailoverReason(errorText) === "context_overflow";
}

/** The reason, with what else the error says: when to come back, or which thinking levels would do. */
export function describeFailure(error: {
  readonly text: string;
  readonly status?: number;
  readonly headers?: Headers;
  readonly now: number;
}): Failure {
  const { status, headers = {}, now } = error;
  const text = readable(error.text);
  const words = plainWords(text);
  const reason = classify(text, status);
  // Google suggests retrying within the minute even when the day's quota is gone.
  const believable = reason === "quota" && DAILY_QUOTA.test(words) && (delayIn(text) ?? 0) < BRIEF_MS ? "" : text;
  const resetAt = reason === "rate_limit" || reason === "quota" ? resetTime(believable, headers, now) : undefined;
  const levels = reason === "thinking_unsupported" ? levelsIn(words) : [];
  return {
    reason,
    // Cut between words, so that no half of a key escapes redaction.
    message: error.text.length > LONGEST_MESSAGE ? `${cutAtWord(error.text)}…` : error.text,
    ...(status !== undefined && { status }),
    ...(resetAt !== undefined && { resetAt }),
    ...(levels.length > 0 && { levels }),
  };
}

function classify(text: string, given: number | undefined): FailureReason {
  // An error inside a stream comes with a 200.
  const status = given !== undefined && given >= 400 ? given : statusIn(text);
  const words = plainWords(text);
  const byCode = codesIn(text)
    .map((code) => REASON_BY_CODE.get(code))
    .find(Boolean);
  const said = byCode ?? RULES.find(([, fits]) => fits(words, status))?.[0];
  if (said === "quota" && isBrief(text, words)) return "rate_limit";
  // Resellers put that code on every 429.
  if (byCode === "rate_limit" && BUSY.test(words)) return "overloaded";
  if (said && (byCode || status !== 402)) return said;

  if (status === undefined) return "unknown";
  return REASON_BY_STATUS[status] ?? (status >= 500 ? "overloaded" : "invalid_request");
}

function isBrief(text: string, words: string): boolean {
  if (LASTING.test(words)) return false;
  // Alibaba gives its limit of tokens a minute OpenAI's code and words for an empty account. Only the link differs.
  if (text.includes("error-code#token-limit")) return true;
  return (delayIn(text) ?? Infinity) < BRIEF_MS && !DAILY_QUOTA.test(words) && !OUT_OF_MONEY.test(words);
}

/** The setting itself is refused, whatever its value, so there is no point in stepping down through the levels. */
const NO_THINKING =
  /(not|doesnt) support (extended |parameter )?(thinking|reasoning( ?effort)?)(?! ?\w)|(unsupported|unknown|unrecognized) (parameter|request argument supplied):? (reasoning|thinking)/;

/** The list after "supported values are" and the like, not the level that was refused. */
function levelsIn(words: string): ThinkLevel[] {
  const lead =
    /(?<!un|in|not )(?:supported|valid|allowed|accepted|available) (?:\w{1,12} ){0,2}(?:values|levels|efforts|options|types)|one of|should be|must be|\buse\b/;
  const start = words.search(lead);
  if (start < 0) return NO_THINKING.test(words) && !/\b(minimal|low|medium|x?high)\b/.test(words) ? ["off"] : [];
  const [list = ""] = words.slice(start, start + 160).split(/\.\s|[;}]|\b(?:got|but|received|not)\b/, 1);
  const named = list.replace(/\b(none|disabled)\b/g, "off").split(/\W+/);
  return THINK_LEVELS.filter((level) => named.includes(level));
}

function cutAtWord(text: string): string {
  const head = text.slice(0, LONGEST_MESSAGE);
  return head.slice(0, Math.max(head.lastIndexOf(" "), head.lastIndexOf('"'), 0));
}
