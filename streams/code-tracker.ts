import { UNDECIDED } from "./construct.ts";
import { BEFORE_TEXT, isFenced, LINE_HEAD, type Line, readLine } from "./line.ts";
import { TextBuffer } from "./text-buffer.ts";

/** How far ahead the end of a code span is looked for. */
const SPAN_REACH = 8192;

/**
 * After an unmatched backtick only what follows can tell.
 *
 *     Write `<think>` first.     Press ` now. <think>Which layout?</think>
 *            ^ span                           ^ prose
 */
export type Place = "prose" | "span" | "fence" | typeof UNDECIDED;

/** What a copy of a tracker is sent ahead to find out. */
interface Search {
  /** How many backtick runs were open when it set out, and how much further it may read. */
  readonly runs: number;
  reach: number;
  /** The first of those runs to be closed, counting from 1, or 0 if none will be. */
  found?: number;
}

/** Follows Markdown as it is written, and knows whether the next character would be code. */
export class CodeTracker {
  /** Text is read only when someone asks, since most replies never raise the question. */
  private readonly unread = new TextBuffer();
  private previous = BEFORE_TEXT;
  /** The start of the current line, and what it has been found to be. */
  private head = "";
  private line: Line | undefined;
  /** Lengths of the paragraph's unmatched backtick runs. A match closes its own run and all later ones. */
  private openRuns: number[] = [];
  private run = 0;
  private backslashes = 0;
  /** The copy that reads ahead, and what it last found. */
  private scout: { readonly tracker: CodeTracker; readonly search: Search } | undefined;
  private closingRun = 0;
  private readonly search: Search | undefined;

  constructor(text = "", search?: Search) {
    this.search = search;
    this.write(text);
  }

  write(text: string): void {
    this.unread.append(text);
  }

  /** The current line, or the start of a very long one. */
  lineSoFar(): string {
    this.catchUp();
    return this.head;
  }

  /** Whether the line so far would close a fence, were it to end here. */
  closesFence(): boolean {
    this.catchUp();
    return readLine(this.previous, this.head).kind === "close";
  }

  /** Whether the line is a block quote's or indented code. Ask only after `place`. */
  isQuoted(): boolean {
    return this.line?.kind === "indented" || /^\s*>/.test(this.head);
  }

  /** Unlike `place`, this may be asked anywhere, even in the middle of a run of backticks. */
  isInFence(): boolean {
    this.catchUp();
    return this.previous.fence !== undefined;
  }

  /** Where the next character stands, given that it is no backtick. */
  place(): Place {
    this.catchUp();
    this.endRun();
    if (isFenced(this.classify())) return "fence";
    if (this.openRuns.length === 0) return "prose";
    return this.closingRun > 0 ? "span" : UNDECIDED;
  }

  /** As `place`, knowing the text that follows. If that is not enough, give what comes next to `awaitsMore`. */
  placeBefore(ahead: string, isLast: boolean): Place {
    const place = this.place();
    if (place !== UNDECIDED) return place;
    const search = { runs: this.openRuns.length, reach: SPAN_REACH };
    const tracker = new CodeTracker("", search);
    tracker.previous = this.previous;
    tracker.head = this.head;
    tracker.line = this.line;
    tracker.openRuns = [...this.openRuns];
    this.scout = { tracker, search };
    return this.awaitsMore(ahead, isLast) ? UNDECIDED : this.place();
  }

  /** Whether a `placeBefore` is still undecided after this further text, which is looked at but not written. */
  awaitsMore(ahead: string, isLast: boolean): boolean {
    if (!this.scout) return false;
    const { tracker, search } = this.scout;
    tracker.read(ahead.slice(0, search.reach));
    search.reach -= ahead.length;
    if (search.reach > 0 && isLast) tracker.endRun();
    if (search.found === undefined && search.reach > 0 && !isLast) return true;
    this.scout = undefined;
    if (search.found) this.closingRun = search.found;
    else this.expireSpans();
    return false;
  }

  private catchUp(): void {
    if (this.unread.length > 0) this.read(this.unread.take());
  }

  private read(text: string): void {
    let from = 0;
    for (let at = 0; at < text.length && this.search?.found === undefined; at++) {
      const char = text[at];
      if (char === "`") {
        this.run++;
        continue;
      }
      if (this.run > 0 || char === "\n") {
        this.extendHead(text, from, at);
        from = at;
        this.endRun();
      }
      if (char === "\n") {
        this.endLine();
        from = at + 1;
      }
      this.backslashes = char === "\\" ? this.backslashes + 1 : 0;
    }
    this.extendHead(text, from, text.length);
  }

  private extendHead(text: string, from: number, to: number): void {
    const room = LINE_HEAD - this.head.length;
    if (room > 0) this.head += text.slice(from, Math.min(to, from + room));
  }

  private endRun(): void {
    const { run } = this;
    if (run === 0) return;
    const opens = run - (this.backslashes % 2);
    this.run = 0;
    this.backslashes = 0;
    const { kind } = this.classify();
    if (kind === "code" || kind === "close") return;
    const match = this.openRuns.lastIndexOf(run);
    if (match >= 0) {
      if (this.search && match < this.search.runs) this.search.found ??= match + 1;
      if (match < this.closingRun) this.closingRun = 0;
      this.openRuns.length = match;
    } else if (opens > 0) this.openRuns.push(opens);
  }

  /** Reads the unfinished line as if prose came next. A new block ends the spans of the one before. */
  private classify(): Line {
    // What looks like a fence's opening line may yet turn out to begin with a span: ```so```.
    if (this.line && this.line.kind !== "open") return this.line;
    const line = readLine(this.previous, `${this.head}x`);
    if (!this.line && line.kind !== "continued") this.expireSpans();
    this.line = line;
    return line;
  }

  private endLine(): void {
    const line = readLine(this.previous, this.head);
    if (!line.inParagraph || (!this.line && line.kind !== "continued")) this.expireSpans();
    this.previous = line;
    this.head = "";
    this.line = undefined;
  }

  /** Takes the open runs for plain backticks. */
  private expireSpans(): void {
    if (this.openRuns.length > 0) this.openRuns = [];
    this.closingRun = 0;
    if (this.search) this.search.found ??= 0;
  }
}
