import type { Chunking, ReplySettings } from "./reply.ts";

const DEFAULTS: Chunking = { minChars: 800, maxChars: 1200, breakPreference: "paragraph" };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Throws a `TypeError` or `RangeError` that names the option which cannot work. */
export function checkReplySettings(settings: ReplySettings): void {
  resolveChunking(settings.chunking);
  checkChoice("enforceFinalTag", settings.enforceFinalTag, [true, false]);
  checkChoice("finalAnswerOnly", settings.finalAnswerOnly, [true, false]);
  checkChoice("blockReplyBreak", settings.blockReplyBreak, ["text_end", "message_end"]);
  checkChoice("reasoningLevel", settings.reasoningLevel, ["off", "on", "stream"]);
  checkChoice("verboseLevel", settings.verboseLevel, ["off", "on", "full"]);
  checkChoice("toolResultFormat", settings.toolResultFormat, ["markdown", "plain"]);
  checkWholeNumber("coalesceDelayMs", settings.coalesceDelayMs, 0, LONGEST_TIMER_MS);
}

/** Fills in what is left out. A lone bound that the other's default would contradict moves that one in proportion. */
export function resolveChunking(chunking: Partial<Chunking> = {}): Chunking {
  if (typeof chunking !== "object" || chunking === null) {
    throw new TypeError(`chunking must be an object such as { maxChars: 2000 }, not ${show(chunking)}.`);
  }
  checkWholeNumber("chunking.minChars", chunking.minChars, 0);
  // One character can take two UTF-16 units.
  checkWholeNumber("chunking.maxChars", chunking.maxChars, 2);
  checkChoice("chunking.breakPreference", chunking.breakPreference, ["paragraph", "newline", "sentence"]);

  const ratio = DEFAULTS.maxChars / DEFAULTS.minChars;
  const wanted = chunking.minChars ?? 0;
  const maxChars = chunking.maxChars ?? (wanted < DEFAULTS.maxChars ? DEFAULTS.maxChars : Math.ceil(wanted * ratio));
  const minChars = chunking.minChars ?? Math.min(DEFAULTS.minChars, Math.floor(maxChars / ratio));
  if (minChars > maxChars) {
    throw new RangeError(`chunking.minChars (${minChars}) must not be above chunking.maxChars (${maxChars}).`);
  }
  return { minChars, maxChars, breakPreference: chunking.breakPreference ?? DEFAULTS.breakPreference };
}

function checkWholeNumber(name: string, value: unknown, least: number, most = Number.POSITIVE_INFINITY): void {
  if (value === undefined) return;
  if (typeof value !== "number") throw new TypeError(`${name} must be a number, not ${show(value)}.`);
  if (!Number.isInteger(value) || value < least || value > most) {
    const range = Number.isFinite(most) ? `from ${least} to ${most}` : `of at least ${least}`;
    throw new RangeError(`${name} must be a whole number ${range}, not ${value}.`);
  }
}

function checkChoice(name: string, value: unknown, choices: readonly unknown[]): void {
  if (value === undefined || choices.includes(value)) return;
  throw new TypeError(`${name} must be one of ${choices.map(show).join(", ")}, not ${show(value)}.`);
}

function show(value: unknown): string {
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}
