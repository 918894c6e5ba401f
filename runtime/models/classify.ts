// The one place where a provider's error becomes a reason: by its code, then its wording, then its status.
import { type Failure, type FailureReason, THINK_LEVELS, type ThinkLevel } from "../../machines/failure.ts";
import { echoedOpenings } from "./echoed-words.ts";
import { REASON_BY_CODE } from "./error-codes.ts";
import { anyOf, sentencesOf } from "./error-phrases.ts";
import { BUSY, BY_THE_MINUTE, DAILY, LASTING, OUT_OF_MONEY, RULES } from "./error-rules.ts";
import { bounded, OF_THE_KEY, partsOf } from "./error-text.ts";
import { delayIn, type Headers, resetTime } from "./reset-time.ts";
import { unsupportedField } from "./unsupported-field.ts";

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

/** These take a key out of use for every session, so nothing that an error only quotes may lead to them. */
const BLAMES_THE_KEY: readonly FailureReason[] = ["auth", "quota", "rate_limit"];

const rules = RULES.map(({ reason, when = () => true, says, unless = [] }) => ({
  reason,
  when,
  says: says ? anyOf(says) : () => true,
  unless: anyOf(unless),
}));
const isBusy = anyOf(BUSY);
const isDaily = anyOf(DAILY);
const isByTheMinute = anyOf(BY_THE_MINUTE);
const isLasting = anyOf(LASTING);
const isOutOfMoney = anyOf(OUT_OF_MONEY);

/** Why a model call failed. Give it the provider's error, never what the assistant said. */
export function classifyFailoverReason(errorText: string, status?: number): FailureReason {
  return classify(String(errorText ?? ""), status);
}

export function isContextOverflowError(errorText: string): boolean {
  return classifyFailoverReason(errorText) === "context_overflow";
}

/** Servers refuse a field under any status: llama.cpp with a 500, OpenRouter with a 404. */
const MAY_BE_A_FIELD: readonly FailureReason[] = ["invalid_request", "model_not_found", "overloaded", "unknown"];

/** The reason, with what else the error says: when to come back, which thinking levels would do, or what to leave out. */
export function describeFailure(error: {
  readonly text: string;
  readonly status?: number;
  readonly headers?: Headers;
  /** The optional fields that the request had. */
  readonly fields?: readonly string[];
  /** The messages of the request and of the answer so far. */
  readonly conversation?: unknown;
  readonly now: number;
}): Failure {
  const { status, headers = {}, fields = [], now } = error;
  const text = bounded(error.text).replaceAll("\\", "");
  const said = classify(error.text, status);
  const isEcho = BLAMES_THE_KEY.includes(said) && onlyEchoes(error.text, status, error.conversation);
  const reason = isEcho ? (status && status < 500 ? "invalid_request" : "unknown") : said;
  // Google suggests retrying within the minute even when the day's quota is gone.
  const believable = reason === "quota" && isDaily(sentencesOf(text)) && (delayIn(text) ?? 0) < BRIEF_MS ? "" : text;
  const resetAt = reason === "rate_limit" || reason === "quota" ? resetTime(believable, headers, now) : undefined;
  const levels = reason === "thinking_unsupported" ? levelsIn(sentencesOf(text).join(". ")) : [];
  const field = MAY_BE_A_FIELD.includes(reason) ? unsupportedField(error.text, fields) : undefined;
  return {
    ...(field ? { reason: "unsupported_field", field } : { reason }),
    // Cut between words, so that no half of a key escapes redaction.
    message: error.text.length > LONGEST_MESSAGE ? `${cutAtWord(error.text)}…` : error.text,
    ...(status !== undefined && { status }),
    ...(resetAt !== undefined && { resetAt }),
    ...(levels.length > 0 && { levels }),
  };
}

function classify(text: string, given: number | undefined): FailureReason {
  const { status: stated, codes, all, own } = partsOf(text);
  // An error inside a stream comes with a 200.
  const status = given !== undefined && given >= 400 ? given : stated;
  // Under these the status itself has blamed the key, and the words only say how.
  const blaming = status === 401 || status === 402 || status === 403 ? all : own;
  // SDKs give every 429 this name, that of an empty account too, so it counts only as a status does.
  const ofTheKey = blaming.map((sentence) => sentence.replaceAll("rate limit error", "429 error"));
  const fits = ({ reason, when, says, unless }: (typeof rules)[number]) =>
    when(status) && says(BLAMES_THE_KEY.includes(reason) ? ofTheKey : all) && !unless(all);
  const byCode = codes.map((code) => REASON_BY_CODE.get(code)).find(Boolean);
  const said = byCode ?? rules.find(fits)?.reason;
  if (said === "quota" && isBrief(bounded(text), own)) return "rate_limit";
  // Resellers put that code on every 429.
  if (byCode === "rate_limit" && isBusy(all)) return "overloaded";
  if (said && (byCode || status !== 402)) return said;

  if (status === undefined) return "unknown";
  return REASON_BY_STATUS[status] ?? (status >= 500 ? "overloaded" : "invalid_request");
}

/** Whether the words that blame the key are the conversation's, and no status or code backs them. */
function onlyEchoes(text: string, status = 0, conversation: unknown): boolean {
  const { codes, own } = partsOf(text);
  if (OF_THE_KEY.includes(status) || codes.some((code) => REASON_BY_CODE.has(code) || OF_THE_KEY.includes(+code)))
    return false;
  return echoedOpenings(own, conversation).some((opening) => BLAMES_THE_KEY.includes(classify(opening, undefined)));
}

function isBrief(text: string, own: readonly string[]): boolean {
  const details = sentencesOf(text);
  if (isLasting(details) || isDaily(details)) return false;
  // Alibaba gives its limit of tokens a minute OpenAI's code and words for an empty account. Only the link differs.
  if (text.includes("error-code#token-limit")) return true;
  return !isOutOfMoney(own) && (isByTheMinute(details) || (delayIn(text) ?? Infinity) < BRIEF_MS);
}

/** The setting itself is refused, whatever its value, so there is no point in stepping down through the levels. */
const NO_THINKING =
  /not support (extended |parameter )?(thinking|reasoning( ?effort)?)(?! ?\w)|(unsupported|unknown|unrecognized) (parameter|request argument supplied) (reasoning|thinking)/;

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
