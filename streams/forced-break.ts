import type { Draft, Row } from "./draft.ts";
import { graphemeStart } from "./graphemes.ts";
import { endsSentence, endsWord, lastBreak, partsWords } from "./inline-breaks.ts";
import { closingLine, continuesFence, isFenced } from "./line.ts";

/** The choice depends on whether something fits a block of its own. Ask again at its end, or at `length`. */
export interface Wait {
  readonly forEndOf: "rows" | "word";
  readonly length: number;
}

/** Positions in the draft between which the block should end, the size of any block, and whether text may follow. */
interface Bounds {
  readonly least: number;
  readonly most: number;
  readonly maxChars: number;
  readonly ended: boolean;
}

/** Enough to see the whole character, or line ending, that follows a full block. */
export const LOOK_PAST = 2;

const MARKERS = /^(?:[\s>]|(?:[-+*]|\d{1,9}[.)]) ){0,40}/;
const MAY_OPEN_FENCE = /^[\s>*+\-\d.)]{0,40}[`~]{0,2}$/;

/** Where to end a block that has outgrown its room with no preferred break. Undefined if not even a grapheme fits. */
export function forcedBreak(draft: Draft, bounds: Bounds): number | Wait | undefined {
  const { text } = draft;
  const { least, most, maxChars, ended } = bounds;
  const rows = draft.allRows();
  const overflowing = rows.findIndex((row) => {
    const limit = most - closingRoom(row);
    return row.end > limit && text.slice(Math.max(row.start, limit), row.end).trim() !== "";
  });
  const lastWhole = rows.at(-2);
  const endsInBlankLines = lastWhole?.line.kind === "blank" && text.slice(lastWhole.start).trim() === "";
  if (overflowing < 0 && endsInBlankLines) return draft.contentEnd(text.length);
  const index = overflowing >= 0 ? overflowing : rows.length - 1;
  const row = rows[index] ?? draft.openRow();
  const isOpen = (at: number) => !ended && at === rows.length - 1;
  /** Whether row `at` and the one before it are of one fence or table, or may yet be. */
  const joins = (at: number) => {
    const [above, below] = [rows[at - 1], rows[at]];
    if (!above || !below) return false;
    if (above.line.fence && isOpen(at) && /^[\s>]*$/.test(text.slice(below.start))) return true;
    return continuesFence(below.line) || below.continuesTable || (above.piped && isOpen(at));
  };
  const before = (at: number) => draft.contentEnd(rows[at]?.start ?? 0);

  for (let at = index; at > 0 && (rows[at]?.start ?? 0) > least; at--) {
    if (joins(at)) continue;
    if (before(at) >= Math.max(least, 1)) return before(at);
    break;
  }

  let first = index;
  let last = index;
  while (joins(first)) first--;
  while (joins(last + 1)) last++;
  const start = rows[first]?.start ?? 0;
  const isGroup = first < last || isFenced(row.line);
  const mayBecomeGroup = isOpen(last) && (row.piped || MAY_OPEN_FENCE.test(text.slice(row.start)));
  if (before(first) > 0 && (isGroup || mayBecomeGroup)) {
    const length = start + maxChars + LOOK_PAST;
    if (isOpen(last) && text.length < length) return { forEndOf: "rows", length };
    if (isGroup && sizeAlone(draft, start, rows[last] ?? row) <= maxChars) return before(first);
  }
  if (isGroup) {
    const fitting = rows.slice(first, index);
    const preferred = isFenced(row.line) ? withCodeOnBothSides(text, [...fitting, row]) : fitting;
    const found = breakBetweenRows(draft, preferred, most) ?? (before(first) || breakBetweenRows(draft, fitting, most));
    if (found !== undefined) return found;
  }
  return breakInRow(draft, row, bounds);
}

function sizeAlone(draft: Draft, start: number, { end, line }: Row): number {
  return draft.contentEnd(end) - start + (line.fence ? closingLine(line.fence).length + 1 : 0);
}

/** The rows after which a cut leaves neither block with an empty fence. */
function withCodeOnBothSides(text: string, rows: readonly Row[]): readonly Row[] {
  const hasText = ({ line, start, end }: Row) => line.kind !== "open" && /[^\s>`~]/.test(text.slice(start, end));
  return rows.some(hasText) ? rows.slice(rows.findIndex(hasText), rows.findLastIndex(hasText)) : [];
}

/** In a fence or table that is too long: after the last row that fits, but not straight after the opening line. */
function breakBetweenRows(draft: Draft, rows: readonly Row[], most: number): number | undefined {
  const row = rows.findLast((row) => row.line.kind !== "open" && row.start <= most - closingRoom(row));
  if (!row) return undefined;
  // Only white space can stand beyond the limit.
  const end = Math.min(draft.text[row.end - 1] === "\r" ? row.end - 1 : row.end, most - closingRoom(row));
  return end > 0 ? end : undefined;
}

function closingRoom({ line: { fence } }: Row): number {
  return fence ? closingLine(fence).length + 1 : 0;
}

/** After a sentence, else a word, else a grapheme. A word that fits a block of its own, such as a URL, is not cut. */
function breakInRow(draft: Draft, row: Row, { least, most, maxChars, ended }: Bounds): number | Wait | undefined {
  const { text } = draft;
  const to = Math.min(most - closingRoom(row), text.length);
  // A row's own markers are no place to stop: `> - ` says nothing.
  const from = row.start + (MARKERS.exec(text.slice(row.start, row.end))?.[0].length ?? 0) + 1;
  const range = [Math.max(from, least), to] as const;
  const inProse = (isBreak: typeof endsWord) =>
    lastBreak(text, range, (text, at) => isBreak(text, at) && !draft.isInInline(row, at));
  const preferred = isFenced(row.line) ? undefined : (inProse(endsSentence) ?? inProse(endsWord));
  const found = preferred ?? lastBreak(text, range, endsWord);
  if (found !== undefined) return found;

  const shortBreak = lastBreak(text, [from, Math.min(least, to)], endsWord);
  const early = shortBreak ?? (isFenced(row.line) ? 0 : draft.contentEnd(row.start));
  if (early > 0 && early <= to) {
    if (text.slice(early, to + LOOK_PAST).trim() === "") return early;
    const wordStart = shortBreak === undefined ? row.start : text.length - text.slice(early).trimStart().length;
    const length = wordStart + maxChars + LOOK_PAST;
    let wordEnd = Math.max(to, wordStart);
    while (wordEnd < text.length && !partsWords(text.charCodeAt(wordEnd))) wordEnd++;
    if (wordEnd === text.length && !ended && text.length < length) return { forEndOf: "word", length };
    if (wordEnd - wordStart <= maxChars) return early;
  }
  const at = graphemeStart(text, to);
  if (at > row.start) return at;
  const rowBefore = draft.contentEnd(row.start);
  return rowBefore > 0 && rowBefore <= to ? rowBefore : undefined;
}
