import { blockText } from "./block-text.ts";
import { Draft, type Row } from "./draft.ts";
import { forcedBreak, LOOK_PAST, type Wait } from "./forced-break.ts";
import { graphemeStart, isHighSurrogate } from "./graphemes.ts";
import { endsSentence, isCleanCut, mayEndSentence, partsWords } from "./inline-breaks.ts";
import { continuesFence, isFenced } from "./line.ts";
import type { Chunking } from "./reply.ts";

export interface Block {
  readonly text: string;
  /** Where in the whole text the block's own part begins and ends. */
  readonly start: number;
  readonly end: number;
  /** The end of the white space after it, up to a paragraph break. What stood there belongs to this block. */
  readonly reach: number;
  /** Whether fence lines were added or moved. */
  readonly isMended: boolean;
}

const LINE_FEED = 10;
/** A longer marker is a run of backticks rather than a fence, and closing it would only double it. */
const MOST_MENDING = 256;

/**
 * Cuts streamed Markdown into blocks. It looks at the draft only at points that the text itself fixes (a line's end,
 * a sentence's end, a certain length), so the way in which the text was split into deltas cannot matter.
 */
export class Chunker {
  private draft: Draft;
  /** Where the draft begins in the whole text. */
  private offset: number;
  private wait: Wait | undefined;
  private previous = 0;
  private readonly chunking: Chunking;
  private readonly onBlock: (block: Block) => void;

  /** `sent` is text that has gone out before, and which the coming text follows. */
  constructor(chunking: Chunking, onBlock: (block: Block) => void, sent = "") {
    this.chunking = chunking;
    this.onBlock = onBlock;
    this.draft = Draft.after(sent, chunking.maxChars);
    this.offset = sent.length;
  }

  /** The text that is in no block yet. */
  get pending(): string {
    const { reopening, text } = this.draft;
    return text.trim() === "" ? "" : reopening + text.slice(this.draft.margin);
  }

  write(text: string): void {
    const bySentence = this.chunking.breakPreference === "sentence";
    let from = 0;
    let full = this.room();
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const atStop = bySentence && mayEndSentence(this.previous, code);
      const atWordEnd = this.wait?.forEndOf === "word" && partsWords(code);
      this.previous = code;
      if (code !== LINE_FEED && !atStop && !atWordEnd && at + 1 < full) continue;
      if (code === LINE_FEED && at === from && this.draft.isBetweenParagraphs) {
        this.offset++;
        from++;
        full++;
        continue;
      }

      this.draft.append(text.slice(from, code === LINE_FEED ? at : at + 1));
      from = at + 1;
      this.look(code === LINE_FEED ? this.draft.endRow() : undefined, atStop);
      full = from + this.room();
    }
    this.draft.append(from === 0 ? text : text.slice(from));
  }

  end(): void {
    for (;;) {
      const end = this.draft.contentEnd(this.draft.text.length);
      if (end === 0) return;
      if (!this.cut(end)) this.force(true);
    }
  }

  /** How much more may be written before the draft needs a look. */
  private room(): number {
    const { text, reopening } = this.draft;
    return (this.wait?.length ?? this.chunking.maxChars - reopening.length + LOOK_PAST) - text.length;
  }

  private look(row: Row | undefined, atStop: boolean): void {
    const { draft, wait } = this;
    if (row?.start === 0 && (draft.beginsMidLine || !continuesFence(row.line)) && draft.text.trim() === "") {
      this.advance(draft.text.length);
    } else if (wait) {
      const isOver = wait.forEndOf === "word" || (row && !row.line.fence && !row.piped);
      if (isOver || this.room() <= 0) this.force(false);
    } else {
      const end = (row && this.breakAfterRow(row)) ?? (atStop ? this.breakAfterSentence(row) : undefined);
      if (end !== undefined && this.isLongEnough(end - draft.margin) && this.cut(end)) return;
      if (this.room() <= 0) this.force(false);
    }
  }

  private isLongEnough(end: number): boolean {
    return end > 0 && this.draft.reopening.length + end >= this.chunking.minChars;
  }

  private breakAfterRow(row: Row): number | undefined {
    const { draft } = this;
    if (!this.isLongEnough(row.end)) return undefined;
    const above = draft.rows.at(-2);
    if (row.line.kind === "blank") return above?.line.kind === "blank" ? undefined : draft.contentEnd(row.end);
    if (this.chunking.breakPreference !== "newline" || row.continuesTable) return undefined;
    // Only the next row shows that a table has ended, or that a row with a `|` began none.
    if (above?.piped && this.isLongEnough(above.end)) return draft.contentEnd(above.end);
    return row.line.fence || row.piped ? undefined : draft.contentEnd(row.end);
  }

  private breakAfterSentence(finished: Row | undefined): number | undefined {
    const { draft } = this;
    const { text, rows } = draft;
    const at = text.length - 1;
    if (!this.isLongEnough(at)) return undefined;
    const row = finished ?? draft.openRow();
    if (isFenced(row.line) || row.isTabular || rows.at(finished ? -2 : -1)?.isTabular) return undefined;
    return endsSentence(text, at) && !draft.isInInline(row, at) && isCleanCut(text, at) ? at : undefined;
  }

  /** Cuts a draft that is too long, or sets out what to wait for. */
  private force(ended: boolean): void {
    const { draft } = this;
    const { minChars, maxChars } = this.chunking;
    this.wait = undefined;
    const blank = draft.text.trim() === "" ? draft.text.length : draft.margin;
    if (blank > 0) {
      this.advance(blank);
      return;
    }
    const least = minChars - draft.reopening.length;
    for (let most = maxChars - draft.reopening.length; most > 0; ) {
      const found = forcedBreak(draft, { least, most, maxChars, ended });
      if (found === undefined) break;
      if (typeof found !== "number") {
        this.wait = found;
        return;
      }
      if (this.cut(found)) return;
      // Closing the block's fences takes more room than was left for it.
      const excess = blockText(draft, found).length - maxChars;
      if (excess > MOST_MENDING) break;
      most = Math.min(most - 1, found - excess);
    }
    // The limit comes first: fence lines, or a grapheme, that no block can hold are given up.
    const most = Math.min(maxChars, draft.text.length);
    const end = graphemeStart(draft.text, most) || most - Number(isHighSurrogate(draft.text.charCodeAt(most - 1)));
    this.send(draft.text.slice(0, end).trimEnd(), end || most);
  }

  /** Sends the draft up to `end`, unless that makes too long a block. */
  private cut(end: number): boolean {
    const text = blockText(this.draft, end);
    if (text.length > this.chunking.maxChars) return false;
    this.send(text, end);
    return true;
  }

  private send(text: string, end: number): void {
    const { draft, offset } = this;
    const { margin } = draft;
    const own = draft.text.slice(margin, end);
    const space = /^[ \t\r]*\n?/.exec(draft.text.slice(end))?.[0] ?? "";
    if (own.trim() !== "") {
      const place = { start: offset + margin, end: offset + end, reach: offset + end + space.length };
      this.onBlock({ text, ...place, isMended: text !== own });
    }
    this.advance(space.endsWith("\n") ? end + space.length : end);
  }

  /** Starts the next draft at `at`, and reads what was written beyond that anew. */
  private advance(at: number): void {
    const rest = this.draft.text.slice(at);
    this.draft = this.draft.from(at);
    this.offset += at;
    this.wait = undefined;
    this.previous = 0;
    this.write(rest);
  }
}
