// Takes an error apart, to tell what the provider says from what it only quotes.
import { sentencesOf } from "./error-phrases.ts";

export interface ErrorParts {
  /** The status that the text states, in digits or by name. */
  status?: number;
  /** The values of the body's `code` and `type` fields and their like, in lower case. */
  readonly codes: string[];
  /** All that the messages say, some of which a user, a tool or the model may have written. */
  readonly all: string[];
  /** What the provider itself says: how each message opens, less all names and quotations. */
  readonly own: string[];
}

/** Providers say what is wrong at the start, and Google says which limit and for how long at the end. */
const HEAD_CHARS = 3000;
const TAIL_CHARS = 1500;

export const bounded = (text: string) =>
  text.length > HEAD_CHARS + TAIL_CHARS ? `${text.slice(0, HEAD_CHARS)} ${text.slice(-TAIL_CHARS)}` : text;

/** From here on, an error repeats the request, the model's output or LiteLLM's routes. */
const ECHO =
  /["']input["']: ?["'{[]|input_value=|failed_generation|flagged_input|raw=['"]|messages = \[|(?:No fallback|Received) model group/i;

/** Any other link may be one that the request held. */
const HELP_LINK = /(?<=visit |Error fetching from )https?:\/\/\S*[^\s.:,]/g;

/** Links, stack frames, and the end of a model's name such as `kimi-k2-thinking`. */
const NOISE =
  /https?:\/\/[^\s"']*[^\s"'.:,)]| at (?:async )?[\w.<>$]{1,80} \([^()]{1,300}:\d+\)|(?<=\w)-(?:thinking|reasoning)\b/g;

/** What clients and gateways add about the call itself: its address and its model. */
const CALL_DETAILS =
  /, url: https?:[^\s"']*|(?<=request) to https?:[^\s"']*\/v1\b[^\s"']*(?= failed)|, model_name: [^\s,]*, body(?=: )/g;

export const beforeEcho = (text: string) => bounded(text).split(ECHO, 1)[0] ?? "";

export function partsOf(text: string): ErrorParts {
  const parts: ErrorParts = { codes: [], all: [], own: [] };
  const head = beforeEcho(text).replace(CALL_DETAILS, "");
  const page = head.search(/<(!doctype html|html)/i);
  const title = /<(?:title|h1)[^<>]{0,100}>([^<]{0,200})/i.exec(head)?.[1] ?? "";
  readMessage(page < 0 ? head : head.slice(0, page) + title, parts, true);
  parts.status ??= STATUS_NAMES.find(([, name]) => parts.own.some((sentence) => name.test(sentence)))?.[0];
  return parts;
}

/** The statuses that blame the key. */
export const OF_THE_KEY = [401, 402, 403, 429];

/** A message may end in a body, in JSON or as Python prints it, whose messages may end in bodies again. */
function readMessage(text: string, parts: ErrorParts, trusted: boolean): void {
  const start = text.search(/\{\s*["']?\w+["']?\s*:/);
  const prose = (start < 0 ? text : text.slice(0, start)).replace(/\\u[\da-f]{4}/gi, unescaped);
  const { opening, onlyLabels } = openingOf(prose.replace(HELP_LINK, ""));
  parts.all.push(...sentencesOf(prose.replace(NOISE, "").replace(TOOL_NAME, "")));
  if (trusted) {
    parts.own.push(...sentencesOf(opening));
    parts.status ??= statusIn(opening);
    parts.codes.push(...Array.from(opening.matchAll(/(?:\[|\bcode:? )(1\d{3})\b/g), ([, code = ""]) => code));
  }
  // Some other status blames no key, so it may come from anywhere.
  const status = statusIn(prose);
  if (status !== undefined && !OF_THE_KEY.includes(status)) parts.status ??= status;
  if (start >= 0) readBody(text.slice(start), parts, trusted && onlyLabels);
}

const FIELD = /(\w+)["']?\s*:\s*\[?\s*(?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*)|(\d+))/g;
const CODE_FIELD = /^(?:(?:error|status|http)_?)?(?:code|type|status|reason)$/i;
const MESSAGE_FIELD = /(?:message|msg|details?|errors?|raw|description|title|body)$/i;

function readBody(body: string, parts: ErrorParts, trusted: boolean): void {
  // Pydantic's path to the field at fault.
  for (const [, path = ""] of body.matchAll(/\bloc["']: ?[[(]([^\])]*)/g)) parts.all.push(...sentencesOf(path));
  for (const [, name = "", double, single, number] of body.matchAll(FIELD)) {
    const value = unescaped(double ?? single ?? number ?? "");
    if (!CODE_FIELD.test(name)) {
      readMessage(value, parts, trusted && MESSAGE_FIELD.test(name));
      continue;
    }
    // These two come with errors of every kind.
    if (value !== "invalid_request_error" && value !== "INVALID_ARGUMENT") parts.all.push(...sentencesOf(value));
    if (!trusted) continue;
    if (/^[45]\d\d$/.test(value)) parts.status ??= Number(value);
    parts.codes.push(value.toLowerCase());
    parts.own.push(...sentencesOf(value));
  }
}

export const unescaped = (text: string) =>
  text.replace(/\\(?:u([\da-f]{4})|(.))/gi, (_, hex?: string, char = "") =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : char.replace(/[nrt]/, " "),
  );

const QUOTED = /(?<!\w)(?:"[^"]*"?|'.*?(?:'(?!\w)|$)|`[^`]*`?|“[^”]*”?|‘[^’]*’?)/g;
const TOOL_NAME = /(?<=\b(?:tool|function|function call):? )(?:["'`][\w.:-]+["'`]|\w+_\w+)/gi;

/** `list_overdue_invoices`, `getCreditBalance` and `out-of-credits.txt`, but not `authentication_error`. */
const NAME = /(?<![\w.-])(?![\w.]*(?:[Ee]rror|Exception)\b)(?:\w+_\w+|[a-z]+(?:[A-Z][a-z]+)+|\w+(?:-\w+){2,})\b/g;

/** An error that has come to speak of one of these may go on to quote it. */
const PARTS = [
  "tool|function|argument|param|field|propert|value|enum|variant|role|name|schema",
  "https?:|url|link|download|fetch(?!ing from)|attach|media|image|picture|audio|video|file|document|pdf",
  "content|text|string|(?:input|output|prompt)s?\\b(?! tokens)|messages?[.[ ]?\\d|(?:invalid|in|the|your|user) messages?\\b",
  "pars[ei]|decod|tokeni[sz]|json|template|grammar|regex|syntax|validation (?:error|fail)|near\\b|unexpected (?!status|error)",
];
const PART_OF_REQUEST = new RegExp(`\\b(?:${PARTS.join("|")})`, "i");

/** What SDKs and gateways put before a provider's words: `429`, `BadRequestError`, `LLM request rejected`. */
const LABEL =
  /^\W*[\w.-]*\W*$|error|exception|fail|rejected|denied|request\W*$|\b[45]\d\d\b|\b(?:code|status)\b|cooling down|错误|失败/i;

/** The labels and the statement after them. What follows that statement's colon is taken for a quotation. */
function openingOf(prose: string): { opening: string; onlyLabels: boolean } {
  // Alone, a name is the error's code.
  if (/^[\d ]*\w+$/.test(prose)) return { opening: prose, onlyLabels: true };
  const [own = "", ...rest] = prose.replace(QUOTED, "").split(PART_OF_REQUEST);
  const clauses = own.split(/(?<=: |：| - )/);
  const statement = clauses.findIndex((clause) => !LABEL.test(clause));
  const opening = clauses.slice(0, statement < 0 ? undefined : statement + 1).join("");
  return {
    opening: opening.replace(NAME, (name) => (/^[A-Z_]+$|^(x-)?api.?[kK]ey$/.test(name) ? name : "")),
    onlyLabels: statement < 0 && rest.length === 0,
  };
}

/** Only digits that are labelled as a status, or that open the text as the SDKs put it, are one. */
const STATUS_FORMS = [
  /(?:^|(?:error|exception|failed|returned)[\])]?:? (?:- )?)[<[(]?([45]\d\d)(?:[>\]):]|$| (?!tokens|ms\b|char|bytes))/i,
  /\b(?:status|http|code)(?:[ _]?(?:code|error|status)|\/[\d.]{1,3})?[:= ]{0,3}\(?([45]\d\d)\b(?![.,]\d| tokens)/i,
  /\b([45]\d\d):? (?:Bad |Unauthorized|Payment|Forbidden|Not Found|Unprocessable|Too Many|Internal|Service|Gateway)/,
];

function statusIn(text: string): number | undefined {
  const digits = STATUS_FORMS.map((form) => form.exec(text)?.[1]).find(Boolean);
  return digits === undefined ? undefined : Number(digits);
}

/** The names that SDKs, gRPC and AWS give to statuses. An error in a stream often has only that. */
const STATUS_NAMES: readonly (readonly [number, RegExp])[] = [
  [401, /authentication error|^unauthenticated|unrecognized client/],
  [403, /^permission denied|permission (denied )?error|access denied exception/],
  [429, /rate limit error|throttling exception|^resource exhausted/],
  [404, /not found (error|exception)|^not found$/],
  [400, /bad request|validation exception|invalid (argument|parameter|request error)/],
  [500, /internal server (error|exception)|^(internal|unavailable|server error)$|service unavailable/],
];
