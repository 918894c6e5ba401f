import { CodeTracker } from "./code-tracker.ts";

/** The text is looked at each time that it has grown by this much, so the way that it was split cannot matter. */
const STRIDE = 32;
/** The longest passage whose repetition is noticed. */
const LONGEST_UNIT = 4096;
const LEAST_COPIES = 4;
/** How many characters of nothing but repeats make a loop. Less may be meant: a chant, or lines that were asked for. */
const LIMITS = { prose: 4096, cutOffProse: 512, data: 65_536 };

const TABLE_ROW = /\|.*\||\t.*\t/;
const TWO_LETTERS = /(\p{L}).*(?!\1)\p{L}/su;

/** A passage that the text has just said twice running, and may be saying again. */
interface Repetition {
  readonly unit: string;
  /** Code, tables, numbers and rules repeat themselves by nature. */
  readonly isData: boolean;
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
  private readonly onText: (text: string) => void;

  /** `before` is the text that the coming text follows. */
  constructor(onText: (text: string) => void, before = "") {
    this.onText = onText;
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
    if (!repetition) return;
    this.isLooping ||= wasCutOff && !repetition.isData && reaches(repetition, LIMITS.cutOffProse);
    if (!this.isLooping) this.release(repetition);
  }

  private pass(text: string): void {
    this.recent += text;
    this.code.write(text);
    this.onText(text);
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
    const isData = !TWO_LETTERS.test(unit) || TABLE_ROW.test(unit + unit) || this.code.isInFence();
    this.repetition = { unit, isData, held: 0 };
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
      this.isLooping = reaches(repetition, repetition.isData ? LIMITS.data : LIMITS.prose);
      if (this.isLooping) break;
    }
    return text.length;
  }

  private release({ unit, held }: Repetition): void {
    this.repetition = undefined;
    if (held > 0) this.pass("".padEnd(held, unit));
  }
}

function reaches({ unit, held }: Repetition, limit: number): boolean {
  return held >= limit && held >= (LEAST_COPIES - 2) * unit.length;
}
