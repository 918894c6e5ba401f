// Cuts a reply into messages that fit a platform once its markup and escapes are in.
import type { Span } from "./markdown.ts";

export interface Format {
  /** No message is longer than this many UTF-16 units. */
  readonly maxChars: number;
  render(spans: readonly Span[]): string;
  /** How much of any further limit, such as one in bytes, a message takes up. More than 1 is too much. */
  fullness?(message: string): number;
}

const BREAKS = [/\n\n/g, /\n/g, /[.!?]\s|[。！？]/g, /\s/g];
const graphemes = new Intl.Segmenter();

export function toMessages(spans: readonly Span[], format: Format): string[] {
  const text = spans.map((span) => span.text).join("");
  let offset = 0;
  const placed = spans.map((span) => {
    const start = offset;
    offset += span.text.length;
    return { ...span, start, end: offset };
  });
  const indexAt = (position: number) => lastWhere(0, placed.length - 1, (i) => (placed[i]?.start ?? 0) <= position);

  const render = (start: number, end: number) => {
    const stop = start + text.slice(start, end).trimEnd().length;
    const inside = placed.slice(indexAt(start), indexAt(stop - 1) + 1);
    return format.render(
      inside.map((span) => ({
        marks: span.marks,
        text: text.slice(Math.max(span.start, start), Math.min(span.end, stop)),
      })),
    );
  };
  const fullness = (message: string) => Math.max(message.length / format.maxChars, format.fullness?.(message) ?? 0);
  const fits = (start: number, end: number) => fullness(render(start, Math.min(end, text.length))) <= 1;

  const cut = (start: number, room: number) => {
    const limit = start + room;
    if (limit >= text.length) return text.length;
    // Code that would fit the next message goes there whole.
    const span = placed[indexAt(limit)];
    const movable = span?.marks[0]?.kind === "block" && span.start > start && span.text.length <= format.maxChars;
    return movable && fits(span.start, span.end) ? span.start : start + bestBreak(text, start, limit);
  };

  const messages: string[] = [];
  // Dense markup leaves room for little text, so each message starts from the room that the last one had.
  let room = format.maxChars;
  for (let start = 0; start < text.length; ) {
    while (room < format.maxChars && fits(start, start + room)) room = Math.min(room * 2, format.maxChars);
    let end = cut(start, room);
    let message = render(start, end);
    while (fullness(message) > 1 && end > start + 2) {
      // Markup is spread about evenly, so the excess says how much text to give back.
      room = Math.ceil((end - start - 1) * Math.min(0.95, 1 / fullness(message)));
      end = cut(start, room);
      message = render(start, end);
    }
    if (text.slice(start, end).trim()) messages.push(message);
    for (start = end; text[start] === "\n"; ) start++;
  }
  return messages;
}

/** The length of the longest piece that ends at the best kind of break in its second half. */
function bestBreak(text: string, start: number, limit: number): number {
  const window = text.slice(start, limit);
  const ends = BREAKS.map((pattern) => [...window.matchAll(pattern)].at(-1)).map((at) => at && at.index + at[0].length);
  const wanted = ends.find((end) => end && end > window.length / 2) ?? window.length;
  const whole = graphemes.segment(text.slice(start, limit + 2)).containing(wanted)?.index ?? wanted;
  // One grapheme may outgrow a message. Even then a surrogate pair stays together.
  return whole || Math.max(1, window.replace(/[\ud800-\udbff]$/, "").length);
}

/** The greatest number from `low` to `high` for which `holds`, or else `low`. */
function lastWhere(low: number, high: number, holds: (value: number) => boolean): number {
  let [found, ceiling] = [low, high];
  while (found < ceiling) {
    const middle = Math.ceil((found + ceiling) / 2);
    if (holds(middle)) found = middle;
    else ceiling = middle - 1;
  }
  return found;
}
