import { InlineTracker } from "./inline-tracker.ts";
import {
  BEFORE_TEXT,
  closingLine,
  continuesFence,
  type Fence,
  isFenced,
  LINE_HEAD,
  type Line,
  readLine,
} from "./line.ts";

const LEADING_PIPE = /^[\s>]*\|/;
const DASHES = /^[\s>|]*:?-+:?\s*\|/;

/** One line of a draft. `end` is the position of its line feed, or the draft's end. */
export interface Row {
  readonly start: number;
  readonly end: number;
  readonly line: Line;
  /** It has a `|` outside a fence, so the next row may show it to be a table's header. */
  readonly piped: boolean;
  /** It is surely a table's: it begins with a `|`, or is the row of dashes, or follows such a row. */
  readonly isTabular: boolean;
  readonly continuesTable: boolean;
}

/** The text that will become the next block, read line by line in the context of the whole message. */
export class Draft {
  text = "";
  /** The finished rows. */
  readonly rows: Row[] = [];
  /** The lines that open again the fence in which the last block was cut, or nothing. */
  readonly reopening: string;
  readonly reopenedFence: Fence | undefined;
  private tail = "";
  private inline: InlineTracker | undefined;
  private readonly maxChars: number;
  /** The last whole line before the draft. */
  private readonly before: Line;
  /** The part of the first line that went out with the last block. */
  private readonly head: string;

  constructor(
    maxChars: number,
    before: Line = BEFORE_TEXT,
    head = "",
    /** False if the draft is known to begin after the end of `before`'s fence. */
    mayReopen = true,
  ) {
    this.maxChars = maxChars;
    this.before = before;
    this.head = head;
    const fence = mayReopen ? (head === "" ? before : readLine(before, head)).fence : undefined;
    this.reopenedFence = fence;
    this.reopening = fence ? reopen(fence, head !== "", maxChars) : "";
  }

  /** An empty draft that follows `text`. */
  static after(text: string, maxChars: number): Draft {
    const lines = text.split("\n");
    const head = lines.pop()?.slice(0, LINE_HEAD);
    return new Draft(maxChars, lines.reduce(readLine, BEFORE_TEXT), head);
  }

  /** Adds text that has no line feed. */
  append(text: string): void {
    this.text += text;
    this.tail += text;
  }

  endRow(): Row {
    const row = this.openRow();
    this.rows.push(row);
    this.text += "\n";
    this.tail = "";
    return row;
  }

  /** The row that is still being written. */
  openRow(): Row {
    const previous = this.rows.at(-1);
    const line = previous ? readLine(previous.line, this.tail) : readLine(this.before, this.head + this.tail);
    const end = this.text.length;
    const piped = !isFenced(line) && this.tail.includes("|");
    const continuesTable = piped && !!previous?.piped && (previous.isTabular || DASHES.test(this.tail));
    const isTabular = continuesTable || (piped && LEADING_PIPE.test(this.tail));
    return { start: end - this.tail.length, end, line, piped, isTabular, continuesTable };
  }

  allRows(): Row[] {
    return [...this.rows, this.openRow()];
  }

  /** Nothing is written yet, and one more empty line would change nothing. */
  get isBetweenParagraphs(): boolean {
    return this.text === "" && this.head === "" && this.before.kind === "blank";
  }

  get beginsMidLine(): boolean {
    return this.head !== "";
  }

  /** The white space at the start that means nothing. That before code and list items does mean something. */
  get margin(): number {
    const { end, line } = this.rows[0] ?? this.openRow();
    const first = this.text.slice(0, end);
    const indent = first.length - first.trimStart().length;
    if (indent === 0 || 2 * indent > this.maxChars) return indent;
    if (this.beginsMidLine) return this.reopening === "" ? indent : 0;
    const isItem = indent < 4 && /^ *(?:[-+*]|\d+[.)]) /.test(first);
    return isItem || isFenced(line) || line.kind === "indented" ? 0 : indent;
  }

  /** Where the text before `at` ends, not counting white space. */
  contentEnd(at: number): number {
    return this.text.slice(0, at).trimEnd().length;
  }

  /** Whether `at` seems to be inside a code span or a link's text. Asking along a row reads it once. */
  isInInline({ start }: Row, at: number): boolean {
    if (this.inline?.start !== start || this.inline.end > at) this.inline = new InlineTracker(start);
    this.inline.write(this.text.slice(this.inline.end, at));
    return this.inline.isOpen;
  }

  /** An empty draft that begins at `at`. */
  from(at: number): Draft {
    const rows = this.allRows();
    const index = rows.findIndex((row) => row.end >= at);
    const row = rows[index] ?? this.openRow();
    const head = (index === 0 ? this.head : "") + this.text.slice(row.start, Math.min(at, row.start + LINE_HEAD));
    const mayReopen = head === "" ? row.start === this.text.length || continuesFence(row.line) : isFenced(row.line);
    return new Draft(this.maxChars, rows[index - 1]?.line ?? this.before, head.slice(0, LINE_HEAD), mayReopen);
  }
}

/** Leaves out the language, or gives up, if the fence's lines would leave next to no room for code. */
function reopen(fence: Fence, midLine: boolean, maxChars: number): string {
  const marker = closingLine(fence);
  const room = maxChars - 2 * (marker.length + 1) - fence.prefix.length - 2;
  if (room < 0) return "";
  const language = fence.language.length <= Math.min(room, maxChars / 2) ? fence.language : "";
  return `${marker}${language}\n${midLine ? fence.prefix : ""}`;
}
