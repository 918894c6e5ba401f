import { CodeTracker } from "./code-tracker.ts";
import { NumberedRepeats } from "./numbered-repeats.ts";

/** The text is looked at each time that it has grown by this much, so the way that it was split cannot matter. */
const STRIDE = 32;
/** The longest passage whose repetition is noticed. */
const LONGEST_UNIT = 4096;
const LEAST_COPIES = 4;
/** How many characters of nothing but repeats make a loop. Less may be meant: a chant, or lines that were asked for. */
const LIMITS = {
  prose: { goingOn: 4096, cutOff: 512 },
  symbols: { goingOn: 65_536, cutOff: 4096 },
  data: { goingOn: 65_536, cutOff: 65_536 },
};

const TABLE_ROW = /\|.*\||\t.*\t/;
const TWO_LETTERS = /(\p{L}).*(?!\1)\p{L}/su;

/** A passage that the text has just said twice running, and may be saying again. */
interface Repetition {
  readonly unit: string;
  /** Code and tables (`data`), and numbers and rules (`symbols`), repeat themselves by nature. */
  readonly kind: keyof typeof LIMITS;
  /** How many more characters have followed the pattern. They are the ones held back. */
  held: number;
}

/**
 * Notices a model that says the same thing over and over. From the third copy on, text is held back. It is let through
 * if the model goes on to something else or stops by itself, and never if it turns out to be a loop.
 */
export class LoopGuard {
  isLooping = false;
  /** The end of the text that has been let through. */
  private recent: string;
  private untilLook = STRIDE;
  private repetition: Repetition | undefined;
  private readonly code: CodeTracker;
  private readonly numbered: NumberedRepeats;

  /** `before` is the text that the coming text follows. */
  constructor(onText: (text: string) => void, before = "") {
    this.numbered = new NumberedRepeats(onText, () => this.code.isInFence());
    this.recent = before.slice(-2 * LONGEST_UNIT);
    this.code = new CodeTracker(before);
  }

  write(text: string): void {
    for (let at = 0; at < text.length && !this.isLooping; ) {
      if (this.repetition) at = this.follow(this.repetition, text, at);
      else {
        const piece = text.slice(at, at + this.untilLook);
        at += piece.length;
        this.untilLook -= piece.length;
        this.pass(piece);
        if (this.untilLook === 0) this.look();
      }
    }
  }

  /** `wasCutOff` if it was the output limit that stopped the model. */
  end(wasCutOff: boolean): void {
    const { repetition } = this;
    const isRepeating = this.numbered.isHolding || (repetition !== undefined && reaches(repetition, "cutOff"));
    this.isLooping ||= wasCutOff && isRepeating;
    if (this.isLooping) return;
    if (repetition) this.release(repetition);
    this.numbered.release();
  }

  private pass(text: string): void {
    this.recent += text;
    this.code.write(text);
    this.numbered.write(text);
  }

  private look(): void {
    this.untilLook = STRIDE;
    if (this.recent.length > 3 * LONGEST_UNIT) this.recent = this.recent.slice(-2 * LONGEST_UNIT);
    const { recent } = this;
    const last = recent.length - STRIDE;
    const ending = recent.slice(last);
    // Searching forwards is much the faster, and nearly always finds nothing.
    if (recent.indexOf(ending, last - LONGEST_UNIT) >= last) return;
    const length = last - recent.lastIndexOf(ending, last - 1);
    const unit = recent.slice(-length);
    if (!recent.endsWith(unit, recent.length - length)) return;
    const isData = TABLE_ROW.test(unit + unit) || this.code.isInFence();
    this.repetition = { unit, kind: isData ? "data" : TWO_LETTERS.test(unit) ? "prose" : "symbols", held: 0 };
  }

  /** Reads on for as long as the pattern holds, and returns how far that was. */
  private follow(repetition: Repetition, text: string, from: number): number {
    const { unit } = repetition;
    for (let at = from; at < text.length; at++) {
      if (text.charCodeAt(at) !== unit.charCodeAt(repetition.held % unit.length)) {
        this.release(repetition);
        return at;
      }
      repetition.held++;
      this.isLooping = reaches(repetition, "goingOn");
      if (this.isLooping) break;
    }
    return text.length;
  }

  private release({ unit, held }: Repetition): void {
    this.repetition = undefined;
    if (held > 0) this.pass("".padEnd(held, unit));
  }
}

function reaches({ unit, kind, held }: Repetition, limit: "goingOn" | "cutOff"): boolean {
  return held >= LIMITS[kind][limit] && held >= (LEAST_COPIES - 2) * unit.length;
}
