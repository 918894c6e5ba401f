import { CodeTracker } from "./code-tracker.ts";

/** A bracket that stays open for longer is taken for prose, as in the interval `[0, 1)`. */
const LONGEST_LINK_TEXT = 120;

/** Follows one line from position `start`, and knows whether a cut after it would break a code span or a link. */
export class InlineTracker {
  end: number;
  /** The letter keeps a span at the line's start from being read as a fence. */
  private readonly code = new CodeTracker("x");
  private bracketAt = Number.NEGATIVE_INFINITY;
  readonly start: number;

  constructor(start: number) {
    this.start = start;
    this.end = start;
  }

  write(text: string): void {
    const [opening, closing] = [text.lastIndexOf("["), text.lastIndexOf("]")];
    if (opening > closing) this.bracketAt = this.end + opening;
    else if (closing >= 0) this.bracketAt = Number.NEGATIVE_INFINITY;
    this.end += text.length;
    this.code.write(text);
  }

  get isOpen(): boolean {
    return this.end - this.bracketAt <= LONGEST_LINK_TEXT || this.code.place() !== "prose";
  }
}
