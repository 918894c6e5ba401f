// pi's edit is not used: after one inexact match it rewrites quotes, dashes and full-width signs all over the file.
import { linearIndexOf } from "./linear-search.ts";
import { lineEnding, MAX_FILE_BYTES, plainSigns } from "./text-files.ts";

const MAX_REPLACEMENTS = 100_000;
/** Each edit searches the whole file, and nothing else runs meanwhile. This is 100 edits of the largest file. */
const MAX_SEARCHED_CHARS = 100 * MAX_FILE_BYTES;

export interface Edit {
  readonly oldText: string;
  readonly newText: string;
  readonly replaceAll?: boolean;
}

interface Span {
  readonly start: number;
  readonly end: number;
}

/** A way to look at a text: without what `skipped` matches, and with signs swapped one for one. */
interface Reading {
  readonly skipped: RegExp;
  swap(text: string): string;
}

/** Line endings never count. Failing that, nor does what models cannot see or type. */
const READINGS: readonly Reading[] = [
  { skipped: /\r(?=\n)/g, swap: (text) => text },
  { skipped: /(?<![ \t\r])[ \t\r]+(?=\n)/g, swap: plainSigns },
];

/** Every edit is matched against the original. Nothing outside the matches changes. */
export function replaceText(original: string, edits: readonly Edit[], path: string): { text: string; count: number } {
  const most = Math.floor(MAX_SEARCHED_CHARS / original.length);
  if (edits.length > most) throw new Error(`${path} is so large that it takes at most ${most} edits at a time.`);
  const ending = lineEnding(original);
  const finders = READINGS.map((reading) => finderIn(original, reading));
  const spans = edits.flatMap(({ oldText, newText, replaceAll }, index) => {
    const subject = edits.length === 1 ? "oldText" : `edits[${index}].oldText`;
    if (oldText === "") throw new Error(`${subject} is empty. To create or replace a whole file, use write.`);
    // Who replaces every dash of one kind does not mean the other kinds.
    for (const find of replaceAll ? finders.slice(0, 1) : finders) {
      const { found, isUnique } = find(oldText);
      if (found.length === 0) continue;
      if (!replaceAll && !isUnique) {
        throw new Error(`${subject} occurs more than once in ${path}. Add the text around it, or set replaceAll.`);
      }
      const text = newText.replace(/\r?\n/g, ending);
      return found.map((span) => ({ ...span, text }));
    }
    throw new Error(`${subject} is not in ${path}. It must match exactly, white space included: read the file again.`);
  });

  let text = "";
  let copied = 0;
  for (const span of spans.sort((a, b) => a.start - b.start)) {
    if (span.start < copied) throw new Error(`Two of the edits overlap in ${path}. Make them one.`);
    text += original.slice(copied, span.start) + span.text;
    if (text.length > MAX_FILE_BYTES) throw new Error(`The edits would make ${path} larger than 20 MB.`);
    copied = span.end;
  }
  return { text: text + original.slice(copied), count: spans.length };
}

/** Searches the text as `reading` sees it, and answers with places in the original. */
function finderIn(original: string, { skipped, swap }: Reading) {
  const read = (text: string) => swap(text.replace(skipped, ""));
  const prepare = () => {
    const seen = read(original);
    return { seen, place: placesIn(seen.length === original.length ? [] : original.matchAll(skipped)) };
  };
  let prepared: ReturnType<typeof prepare> | undefined;

  return (wanted: string): { found: Span[]; isUnique: boolean } => {
    prepared ??= prepare();
    const { seen, place } = prepared;
    const sought = read(wanted);
    const starts = occurrences(seen, sought);
    return {
      found: starts.map((start) => ({ start: place(start), end: place(start + sought.length) })),
      isUnique: starts.length === 1 && linearIndexOf(seen, sought, (starts[0] ?? 0) + 1) === -1,
    };
  };
}

/** Turns places in the text without `gaps` into places in the whole. A gap goes with the line break after it. */
function placesIn(gaps: Iterable<RegExpExecArray>): (place: number) => number {
  let total = 0;
  const shifts = Array.from(gaps, ({ 0: gap, index }) => {
    const after = index - total;
    total += gap.length;
    return { after, by: total };
  });
  return (place) => {
    let [low, high] = [0, shifts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((shifts[middle]?.after ?? place) < place) low = middle + 1;
      else high = middle;
    }
    return place + (shifts[low - 1]?.by ?? 0);
  };
}

function occurrences(text: string, sought: string): number[] {
  const starts: number[] = [];
  for (let at = linearIndexOf(text, sought, 0); at !== -1; at = linearIndexOf(text, sought, at + sought.length)) {
    if (starts.push(at) > MAX_REPLACEMENTS) throw new Error(`An edit can make ${MAX_REPLACEMENTS} replacements.`);
  }
  return starts;
}
