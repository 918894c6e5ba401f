const SENTENCE_END = /[.!?。\n]/g;
const LONGEST_SENTENCE = 1000;
/** How many different sentences may take turns. */
const MOST_SHAPES = 16;
/** This many characters of repeats go out before any are held back. */
const PATIENCE = 4096;

/** Several words, with no separators of a table, a list of values or code. */
const PROSE = /^(?!.*[|\t{}=])(?=.*\p{L} \p{L}+ \p{L}|.*\p{Script=Han}{6})/u;

/**
 * Notices sentences that come again and again with only their numbers changed: "Attempt 12: checking again."
 * A counting song looks the same, so all that tells a loop is that the model never stops by itself.
 */
export class NumberedRepeats {
  /** The latest different sentences, less their numbers. */
  private readonly shapes = new Set<string>();
  private sentence = "";
  /** How many characters in a row have been in sentences of a known shape. */
  private repeated = 0;
  private held: string | undefined;
  private readonly onText: (text: string) => void;
  private readonly isInCode: () => boolean;

  constructor(onText: (text: string) => void, isInCode: () => boolean) {
    this.onText = onText;
    this.isInCode = isInCode;
  }

  /** Whether the text so far ends in repeats that are held back. */
  get isHolding(): boolean {
    return this.held !== undefined;
  }

  write(text: string): void {
    for (let at = 0; at < text.length; ) {
      SENTENCE_END.lastIndex = at;
      const isEnd = SENTENCE_END.test(text);
      const piece = text.slice(at, isEnd ? SENTENCE_END.lastIndex : undefined);
      at += piece.length;
      if (this.held === undefined) this.onText(piece);
      else this.held += piece;
      if (this.sentence.length <= LONGEST_SENTENCE) this.sentence += piece;
      if (this.sentence.length > LONGEST_SENTENCE) this.release();
      if (isEnd) this.endSentence();
    }
  }

  release(): void {
    const { held } = this;
    this.held = undefined;
    this.repeated = 0;
    if (held) this.onText(held);
  }

  private endSentence(): void {
    const { sentence, shapes } = this;
    this.sentence = "";
    if (sentence.length > LONGEST_SENTENCE) return;
    const shape = sentence.replace(/\d+/g, "0").trim();
    if (shapes.has(shape)) {
      this.repeated += sentence.length;
      if (this.repeated > PATIENCE && !this.isHolding && PROSE.test(shape) && !this.isInCode()) this.held = "";
      return;
    }
    if (shapes.size === MOST_SHAPES) shapes.clear();
    shapes.add(shape);
    this.release();
  }
}
