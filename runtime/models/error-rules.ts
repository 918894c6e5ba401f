// Which wording counts for more, when an error has several.
import type { FailureReason } from "../../machines/failure.ts";
import { ACCOUNT_CLOSED, BAD_CREDENTIAL, NOT_PERMITTED } from "./error-wording/account.ts";
import { FILTERED } from "./error-wording/filter.ts";
import { COUNTS_INPUT, OUTPUT_CAP, OVERSIZED_PART, TOO_LONG, TOO_MANY_TOKENS } from "./error-wording/length.ts";
import {
  ALLOWANCE_USED_UP,
  ASKS_FOR_MONEY,
  DAILY_QUOTA,
  MONEY,
  OUT_OF_MONEY,
  SOME_LIMIT,
  TOO_FAST,
  TOO_MANY,
} from "./error-wording/limits.ts";
import { MODEL_UNAVAILABLE, NO_SUCH_MODEL, NOT_IN_PLAN, NOT_THE_MODEL } from "./error-wording/model.ts";
import { BAD_PART, BAD_TOOL, MALFORMED } from "./error-wording/request.ts";
import {
  BUSY,
  CHECKER_DOWN,
  CONNECTION_LOST,
  CRASHED,
  OWN_FAULT,
  SAID_NOTHING,
  SERVER_FAULT,
  SOCKET_ERROR,
  TIMED_OUT,
  TRY_LATER,
} from "./error-wording/service.ts";
import { NOT_THE_LEVEL, REFUSED, THINKING_SETTING } from "./error-wording/thinking.ts";

type Test = (words: string, status: number | undefined) => boolean;

const says = (pattern: RegExp, unless?: RegExp) => (words: string) => pattern.test(words) && !unless?.test(words);

/** For vague wording, which gives way to a status that says the request was understood and refused. */
const unlessRefused =
  (pattern: RegExp): Test =>
  (words, status) =>
    (status === undefined || status >= 500) && pattern.test(words);

const withoutStatus =
  (pattern: RegExp): Test =>
  (words, status) =>
    status === undefined && pattern.test(words);

const isOverflow: Test = (words) =>
  (TOO_LONG.test(words) || TOO_MANY_TOKENS.test(words)) &&
  !OVERSIZED_PART.test(words) &&
  !CRASHED.test(words) &&
  (!OUTPUT_CAP.test(words) || COUNTS_INPUT.test(words));

const isOfThinking = says(THINKING_SETTING, NOT_THE_LEVEL);

/** The first that fits decides. */
export const RULES: readonly (readonly [FailureReason, Test])[] = [
  ["invalid_request", says(BAD_TOOL)],
  ["overloaded", unlessRefused(CHECKER_DOWN)],
  // Cloudflare's page for this goes on to guess at an overload.
  ["timeout", (_, status) => status === 524],
  ["content_filter", (words) => FILTERED.test(words) && !ACCOUNT_CLOSED.test(words)],

  // Limits come before length, since both are put in tokens. A rate limit may go on to offer more for money.
  ["quota", says(OUT_OF_MONEY, /(?<!\w )rate limit (reached|exceeded)/)],
  ["quota", says(DAILY_QUOTA)],
  ["overloaded", says(BUSY, /rate[ -]limit(ed| reached| exceeded)/)],
  ["rate_limit", says(TOO_FAST)],
  ["quota", says(ALLOWANCE_USED_UP)],
  ["quota", says(ASKS_FOR_MONEY)],
  ["rate_limit", says(TOO_MANY)],
  ["model_not_found", says(NOT_IN_PLAN)],
  ["rate_limit", (_, status) => status === 429],
  ["context_overflow", isOverflow],
  ["rate_limit", says(/rate ?limit/)],

  // What was refused, from the narrowest: a setting, the model, the key.
  ["overloaded", says(CRASHED)],
  ["thinking_unsupported", (words, status) => status !== 401 && isOfThinking(words) && REFUSED.test(words)],
  ["model_not_found", says(NO_SUCH_MODEL, NOT_THE_MODEL)],
  ["model_not_found", (words, status) => (status ?? 400) < 500 && says(MODEL_UNAVAILABLE, NOT_THE_MODEL)(words)],
  ["auth", (words) => BAD_CREDENTIAL.test(words) || ACCOUNT_CLOSED.test(words)],
  ["quota", (words, status) => (status === 403 || status === 412) && MONEY.test(words)],
  // In a request that was turned down, naming the setting is complaint enough.
  ["thinking_unsupported", (words, status) => (status === 400 || status === 422) && isOfThinking(words)],

  ["overloaded", says(OWN_FAULT)],
  ["timeout", unlessRefused(TIMED_OUT)],
  ["invalid_request", (words, status) => ![401, 403, 413].includes(status ?? 0) && BAD_PART.test(words)],
  // With these two, it is the provider's gateway that has lost its connection.
  ["overloaded", (_, status) => status === 502 || status === 503],
  ["timeout", says(SOCKET_ERROR, /image|download/)],
  ["timeout", unlessRefused(CONNECTION_LOST)],

  // Hints, for when there is no status to fall back on.
  ["auth", withoutStatus(NOT_PERMITTED)],
  ["empty_reply", withoutStatus(SAID_NOTHING)],
  ["overloaded", withoutStatus(SERVER_FAULT)],
  ["rate_limit", withoutStatus(SOME_LIMIT)],
  ["invalid_request", withoutStatus(MALFORMED)],
  ["overloaded", withoutStatus(TRY_LATER)],
];
