import { CodeTracker } from "./code-tracker.ts";
import { closingLine, type Fence } from "./line.ts";
import { LEAST_WORDS, PackedText, pack, SeenText } from "./seen-text.ts";

/** A place in the seen text from which the new text may be repeating it. */
interface Restart {
  readonly at: number;
  /** How much of the new text comes first: a line that opens the fence again. */
  readonly skip: number;
  /** How much must be the same, in whole sentences or lines, to count as a repeat if the texts then part. */
  readonly enough: number;
}

/** How far the new text was a repeat, as a position in it and one in the seen text. */
interface Repeat {
  readonly length: number;
  readonly seenEnd: number;
}

const LEAST_PASSAGE = 80;
/** New paragraphs that may pass before a repeat: an apology at first, and some rewording once it has started over. */
const PREAMBLE_PARAGRAPHS = 1;
const REWORDED_PARAGRAPHS = 3;

const LETTER = /[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\d]/u;
const OPENING_LINE = /^[\s>]*(?:`{3,}|~{3,})[ \t]*([^\s`]*)[^\n`]*\n/;
const UNFINISHED_OPENING = /^[\s>]{0,80}(?:[`~]{1,2}|(?:```|~~~)[^\n]{0,200})?$/;

/**
 * Holds back what a model says again when it was asked to carry on. The new text is compared with the seen text from
 * each place where a model might restart, and is held for as long as one of them matches. What comes out is fit to
 * follow the seen text.
 */
export class RepeatFilter {
  /** Nothing more will be held back. */
  isDone = false;
  private readonly seen: SeenText;
  /** Undefined while a new paragraph passes. */
  private held: PackedText | undefined = new PackedText();
  private restarts: Restart[] | undefined;
  private matched = 0;
  private longest: Repeat | undefined;
  /** The length of a line that opened the seen text's fence again. */
  private reopening = 0;
  /** How far into the seen text the repeats have come, and how many new paragraphs may still precede another. */
  private reached = 0;
  private patience = PREAMBLE_PARAGRAPHS;
  /** How the text ends that the output follows. */
  private tail: string;
  private fence: Fence | undefined;
  private readonly code: CodeTracker;

  /** `seen` includes the white space that followed it. `endsAtCut` is false if it may end in the middle of a word. */
  constructor(seen: string, endsAtCut: boolean) {
    this.seen = new SeenText(seen, endsAtCut);
    this.tail = seen.slice(-3);
    this.fence = this.seen.fence;
    this.code = new CodeTracker(seen);
  }

  write(text: string): string {
    const { held } = this;
    if (this.isDone) return text;
    if (!held) return this.pass(text);
    held.append(text);
    if (held.length === 0 || (!this.restarts && this.fence && UNFINISHED_OPENING.test(held.text))) return "";
    const fresh = this.compare(held, false);
    return fresh === undefined ? "" : this.pass(fresh);
  }

  /** A message that was cut short while it still matched has said nothing new. */
  end(normally: boolean): string {
    if (!this.held?.length || !normally) return "";
    return this.compare(this.held, true) ?? "";
  }

  /** Lets new text through, and begins to compare again when its paragraph ends. */
  private pass(text: string): string {
    this.held = undefined;
    this.isDone ||= this.patience === 0;
    this.code.write(text);
    this.tail = (this.tail + text).slice(-3);
    if (this.isDone || text === "" || !/\n\r?\n$/.test(this.tail) || this.code.place() === "fence") return text;
    this.patience--;
    this.held = new PackedText();
    this.fence = undefined;
    this.reopening = 0;
    const later = () => this.seen.paragraphStarts().filter((at) => at >= this.reached);
    this.restarts = (this.reached > 0 ? later() : [0])
      .filter((at) => this.seen.length - at >= LEAST_WORDS)
      .map((at) => ({ at, skip: 0, enough: this.reached > 0 ? LEAST_WORDS : 3 * LEAST_PASSAGE }));
    return text;
  }

  /** Tries the restarts in turn, longest repeat first. Undefined while one of them still matches. */
  private compare(held: PackedText, ended: boolean): string | undefined {
    const { seen } = this;
    this.restarts ??= this.firstRestarts(held);
    for (let restart = this.restarts[0]; restart; restart = this.restarts[0]) {
      const { at, skip } = restart;
      while (at + this.matched < seen.length && held.codes[skip + this.matched] === seen.codes[at + this.matched]) {
        this.matched++;
      }
      const length = skip + this.matched;
      if (length >= held.length && !ended) return undefined;
      if (at + this.matched === seen.length && !this.runsOn(held, length)) return this.afterWholeRepeat(held, length);
      this.longest = this.partialRepeat(held, restart) ?? this.longest;
      this.matched = 0;
      this.restarts.shift();
    }
    return this.longest ? this.afterPartialRepeat(held, this.longest) : this.withoutRepeat(held);
  }

  private firstRestarts(held: PackedText): Restart[] {
    const { seen, fence } = this;
    const later = [
      ...seen.paragraphStarts().map((at) => ({ at, skip: 0, enough: LEAST_PASSAGE })),
      ...seen.lesserStarts().map((at) => ({ at, skip: 0, enough: Number.POSITIVE_INFINITY })),
    ].sort((a, b) => a.at - b.at);
    const restarts = [{ at: 0, skip: 0, enough: 1 }, ...later];

    const [line, language] = OPENING_LINE.exec(held.text) ?? [];
    // A bare marker closes the fence, unless more code is known to be due or the fence was opened bare too.
    if (!fence || !line || !(language || seen.endsAtCut || fence.language === "")) return restarts;
    const skip = pack(line).length;
    this.reopening = skip;
    const code = { at: seen.codeStart(), skip, enough: LEAST_PASSAGE };
    return [...restarts, code, ...later.map((restart) => ({ ...restart, skip }))];
  }

  /** Whether the new text goes on within a word that had ended in the seen one: `Step 1`, then `Step 10`. */
  private runsOn(held: PackedText, length: number): boolean {
    if (this.seen.gapAt(this.seen.length) === "") return false;
    return LETTER.test(held.before(length).slice(-1)) && LETTER.test(held.after(length).charAt(0));
  }

  /** The match up to the end of its last whole line or sentence, if that is the longest yet. In code, lines only. */
  private partialRepeat(held: PackedText, { at, skip, enough }: Restart): Repeat | undefined {
    const least = Math.max(enough, (this.longest?.length ?? this.reopening) + 1 - skip);
    let isCode: boolean | undefined;
    for (let count = Math.min(this.matched, this.seen.length - at - 1); count >= least; count--) {
      const repeat = { length: skip + count, seenEnd: at + count };
      if (!this.seen.endsLineOrSentenceAt(repeat.seenEnd) || !held.endsLineOrSentenceAt(repeat.length)) continue;
      isCode ??= this.seen.fenceAt(repeat.seenEnd) !== undefined;
      if (!isCode || held.endsLineAt(repeat.length)) return repeat;
    }
    return undefined;
  }

  private afterWholeRepeat(held: PackedText, length: number): string {
    const { seen } = this;
    this.isDone = true;
    if (this.reached > 0 || this.patience < PREAMBLE_PARAGRAPHS) {
      return this.afterPartialRepeat(held, { length, seenEnd: seen.length });
    }
    // The white space that the seen text ends with is not given twice.
    const rest = held.after(length);
    const gap = seen.gapAt(seen.length);
    if (rest.startsWith(gap)) return rest.slice(gap.length);
    return gap.includes("\n") ? withoutBlankLines(rest) : rest.replace(/^ +/, "");
  }

  /** The new text branches off, so it begins a line of its own, in or out of a fence as it was written. */
  private afterPartialRepeat(held: PackedText, { length, seenEnd }: Repeat): string {
    this.longest = undefined;
    this.reached = seenEnd;
    this.patience = REWORDED_PARAGRAPHS;
    const rest = held.after(length).replace(/^\s*\n|^ /, "");
    if (rest.trim() === "") return "";
    const fence = this.seen.fenceAt(seenEnd);
    const newLine = this.tail.endsWith("\n") ? "" : "\n";
    if (fence && this.fence && !this.seen.after(seenEnd).includes(fence.marker)) return newLine + rest;
    const closing = this.fence ? `${closingLine(this.fence)}\n` : "";
    const blankLine = /\n\r?\n$/.test(this.tail) && !closing ? "" : "\n";
    return newLine + closing + blankLine + (fence ? `${closingLine(fence)}${fence.language}\n` : "") + rest;
  }

  private withoutRepeat(held: PackedText): string {
    if (this.reopening > 0) return withoutBlankLines(held.after(this.reopening));
    if (this.seen.endsAtCut && this.tail.endsWith("\n")) return withoutBlankLines(held.text);
    return this.tail.endsWith(" ") && !this.fence ? held.text.replace(/^ /, "") : held.text;
  }
}

function withoutBlankLines(text: string): string {
  return text.replace(/^\s*\n/, "");
}
