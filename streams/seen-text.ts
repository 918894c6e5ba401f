import { endsSentence } from "./inline-breaks.ts";
import { type Fence, lastLine } from "./line.ts";

/** Shorter echoes of the last line, or of the last words, are likelier chance than repeats. */
const LEAST_LINE = 8;
export const LEAST_WORDS = 16;
/** How far back from the end a model is expected to take the text up, short of starting over. */
const RECENT_PARAGRAPHS = 200;
const RECENT_CHARS = 2000;

/** Text that is compared with its white space left out. Its positions count only the other characters. */
export class PackedText {
  text = "";
  readonly codes: number[] = [];
  private readonly offsets: number[] = [];

  append(text: string): void {
    for (const { index } of text.matchAll(/\S/g)) {
      this.codes.push(text.charCodeAt(index));
      this.offsets.push(this.text.length + index);
    }
    this.text += text;
  }

  get length(): number {
    return this.codes.length;
  }

  /** The real text up to, and from, the end of the first `count` characters. */
  before(count: number): string {
    return this.text.slice(0, this.offset(count));
  }

  after(count: number): string {
    return this.text.slice(this.offset(count));
  }

  /** The white space after the first `count` characters. */
  gapAt(count: number): string {
    return this.text.slice(this.offset(count), this.offsets[count]);
  }

  endsLineAt(count: number): boolean {
    return count === this.length || this.gapAt(count).includes("\n");
  }

  endsLineOrSentenceAt(count: number): boolean {
    return this.endsLineAt(count) || endsSentence(this.text, this.offset(count));
  }

  private offset(count: number): number {
    return (this.offsets[count - 1] ?? -1) + 1;
  }
}

/** The visible text of an answer that broke off, and the places where a model might take it up again. */
export class SeenText extends PackedText {
  /** The fence in which it ends. */
  readonly fence: Fence | undefined;
  readonly endsAtCut: boolean;

  /** `text` includes the white space that followed it. `endsAtCut` is false if it may end in the middle of a word. */
  constructor(text: string, endsAtCut: boolean) {
    super();
    this.endsAtCut = endsAtCut;
    this.append(text);
    this.fence = this.fenceAt(this.length);
  }

  fenceAt(count: number): Fence | undefined {
    return lastLine(this.before(count)).fence;
  }

  /** Where the code of the last, open fence begins. */
  codeStart(): number {
    const opening = this.text.lastIndexOf(this.fence?.marker ?? "");
    return pack(this.text.slice(0, this.text.indexOf("\n", opening) + 1)).length;
  }

  paragraphStarts(): number[] {
    const starts: number[] = [];
    for (let at = 1; at < this.length - 2; at++) if (/\n\s*\n/.test(this.gapAt(at))) starts.push(at);
    return starts.slice(-RECENT_PARAGRAPHS);
  }

  /** The starts of the last lines, sentences and words. */
  lesserStarts(): number[] {
    const packed = pack(this.text);
    const starts: number[] = [];
    for (let at = Math.max(1, this.length - RECENT_CHARS); at < this.length; at++) {
      const rest = this.length - at;
      const isTelling = this.endsLineOrSentenceAt(at)
        ? rest >= LEAST_LINE || (!this.endsAtCut && /^[\s\p{L}]+$/u.test(this.after(at)))
        : rest >= LEAST_WORDS && this.gapAt(at) !== "";
      if (isTelling && !endsInPattern(packed, at)) starts.push(at);
    }
    return starts;
  }
}

/** Whether the text from `at` on echoes what precedes it, or itself. More of a pattern is no repeat. */
function endsInPattern(text: string, at: number): boolean {
  const ending = text.slice(at);
  return text.indexOf(ending, at - ending.length) < at || (ending + ending).indexOf(ending, 1) < ending.length;
}

export function pack(text: string): string {
  return text.replace(/\s+/g, "");
}
