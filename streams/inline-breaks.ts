import { matchAt } from "./construct.ts";
import { graphemeStart } from "./graphemes.ts";

const SPACED_STOPS = ".!?…؟।";
const WIDE_STOPS = "。！？｡";
const CLOSERS = "\"'”’»)\\]*_」』）】》";
const WIDE_PAUSES = "，、；：";
const SPACES = " \t\r\n\u3000";

const NOT_A_STOP = "(?<!(?:(?:^|\\n)[ \\t>#*]{0,12}\\d{1,9}|\\b(?:[A-Z]|e\\.g|i\\.e|Mrs?|Ms|Dr|Prof|St|vs|cf))\\.)";
/** Matches, with no width, just after a sentence. The wide stops need no space after them. */
const SENTENCE_END = new RegExp(
  `(?<=[${SPACED_STOPS}]${NOT_A_STOP}[${CLOSERS}]{0,4})(?=[${SPACES}])|` +
    `(?<=[${WIDE_STOPS}][${CLOSERS}]{0,4})(?=[^${WIDE_STOPS}${CLOSERS}!?])`,
  "y",
);
const ANY_BREAK = new RegExp(`[${SPACES}${WIDE_STOPS}${WIDE_PAUSES}]`);
/** At the start of a block this would open a fence that the text does not have. */
const FENCE_MARKER = /\s{0,64}(?:```|~~~)/y;

const ENDS_SENTENCE = 1;
const IS_SPACE = 2;
const IS_PAUSE = 4;
const TRAITS = new Uint8Array(0x10000);
for (const [characters, trait] of [
  [SPACED_STOPS + WIDE_STOPS + CLOSERS.replace("\\", ""), ENDS_SENTENCE],
  [SPACES, IS_SPACE],
  [WIDE_STOPS + WIDE_PAUSES, IS_PAUSE],
] as const) {
  for (const character of characters) TRAITS[character.charCodeAt(0)] = traits(character.charCodeAt(0)) | trait;
}

function traits(code: number): number {
  return TRAITS[code] ?? 0;
}

/** Whether a sentence may end between these two UTF-16 units. */
export function mayEndSentence(before: number, after: number): boolean {
  if ((traits(before) & ENDS_SENTENCE) === 0) return false;
  return (traits(after) & IS_SPACE) !== 0 || (traits(after) & ENDS_SENTENCE) === 0;
}

export function endsSentence(text: string, at: number): boolean {
  return mayEndSentence(text.charCodeAt(at - 1), text.charCodeAt(at)) && matchAt(SENTENCE_END, text, at) !== null;
}

/** Whether the UTF-16 unit parts words: white space, or the punctuation of scripts that have none. */
export function partsWords(code: number): boolean {
  return (traits(code) & (IS_SPACE | IS_PAUSE)) !== 0;
}

export function endsWord(text: string, at: number): boolean {
  const before = traits(text.charCodeAt(at - 1));
  const after = traits(text.charCodeAt(at));
  return (after & IS_SPACE) !== 0 ? (before & IS_SPACE) === 0 : (before & IS_PAUSE) !== 0 && after === 0;
}

/** Whether a cut at `at`, which drops a space that follows, leaves every grapheme whole and opens no fence. */
export function isCleanCut(text: string, at: number): boolean {
  let next = at;
  while (text[next] === " ") next++;
  return graphemeStart(text, at) === at && graphemeStart(text, next) === next && !matchAt(FENCE_MARKER, text, at);
}

/** The last clean cut in `[from, to]` that `isBreak` accepts. It is asked in ascending order. */
export function lastBreak(
  text: string,
  [from, to]: readonly [number, number],
  isBreak: (text: string, at: number) => boolean,
): number | undefined {
  if (!ANY_BREAK.test(text.slice(Math.max(from - 5, 0), to + 1))) return undefined;
  const found: number[] = [];
  for (let at = from; at <= to; at++) if (isBreak(text, at)) found.push(at);
  return found.findLast((at) => isCleanCut(text, at));
}
