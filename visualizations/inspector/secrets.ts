// Keeps keys off the page. All that is sent passes `redactedJson`; the rest is for text that gets cut before that.
import type { Redact } from "./inspected-runtime.ts";

const MAX_TEXT_CHARS = 8_000;
const MAX_TAINTED_WORDS = 16;
/** Room for as much of a block as is shown, and for a secret that one of its ends cuts through. */
const LOOK_BACK_CHARS = 2 * MAX_TEXT_CHARS;
/** Longer than a key. */
const UNSURE_CHARS = 256;
/** Fewer give no key away, and may be a word of prose that the next one happens to begin with. */
const HARMLESS_CHARS = 16;

/** String by string, since JSON's escapes could disguise a secret. */
export function redactedJson(value: unknown, redact: Redact): string {
  const known = new Map<string, string>();
  return JSON.stringify(value, (_name, part: unknown) => {
    if (typeof part !== "string") return part;
    if (!known.has(part)) known.set(part, redact(part));
    return known.get(part);
  });
}

/** Redacts before it cuts, or the cut could leave the better part of a key. */
export function clipped(text: string, redact: Redact): string {
  if (text.length <= MAX_TEXT_CHARS) return text;
  const safe = redact(text);
  const rest = safe.length - MAX_TEXT_CHARS;
  return rest > 0 ? `${safe.slice(0, MAX_TEXT_CHARS)}… (${rest} more characters)` : safe;
}

/** Where the last word begins. A word is what a key could be: printable ASCII with no space. */
function lastWordStart(text: string): number {
  let start = text.length;
  while (start > 0 && text.charCodeAt(start - 1) > 32 && text.charCodeAt(start - 1) < 127) start -= 1;
  return start;
}

/** A model that repeats a key does so over several deltas, so each is held until the word that it ends in is whole. */
export class DeltaGuard {
  #held: string[] = [];
  /** The end of the word under way. A word may be megabytes of base64, so `mend` does not read all of it each time. */
  #openWord = "";
  /** The latest words that had a secret in them. */
  #tainted: string[] = [];
  private readonly redact: Redact;

  constructor(redact: Redact) {
    this.redact = redact;
  }

  /** Returns the deltas that can now be shown. Those that share a secret come back as one. */
  add(delta: string): string[] {
    this.#held.push(delta);
    const start = lastWordStart(delta);
    const open = delta.slice(start);
    this.#openWord = start === 0 ? this.#openWord + open : open;
    if (start === 0) return [];
    const merged = this.#mergeSecrets(open);
    if (merged) {
      this.#held = open ? [open] : [];
      return merged;
    }
    return this.#held.splice(0, this.#held.length - (open ? 1 : 0));
  }

  flush(): string[] {
    const pieces = this.#mergeSecrets("") ?? this.#held;
    this.#held = [];
    this.#openWord = "";
    return pieces;
  }

  /** A block can be cut in the middle of a long word. This hides the pieces of any that held a secret. */
  mend(block: string): string {
    this.#taint(this.#openWord);
    this.#openWord = this.#openWord.slice(-LOOK_BACK_CHARS);
    return this.#withoutUnsureEnd(this.#withoutTainted(block));
  }

  /** A block that is cut just behind the stream may end in the start of a secret, which cannot be recognised yet. */
  #withoutUnsureEnd(block: string): string {
    const end = block.slice(-UNSURE_CHARS);
    const ending = end.slice(lastWordStart(end));
    const goesOn = ending.length >= HARMLESS_CHARS && this.#openWord.slice(-2 * UNSURE_CHARS, -1).includes(ending);
    return goesOn ? `${block.slice(0, -ending.length)}…` : block;
  }

  #withoutTainted(block: string): string {
    if (this.#tainted.length === 0) return block;
    return this.redact(block).replace(/^[!-~]+|(?<![!-~])[!-~]+$/g, (edge) =>
      this.#tainted.some((word) => word.includes(edge)) ? "[redacted]" : edge,
    );
  }

  #mergeSecrets(open: string): string[] | undefined {
    const text = this.#held.join("");
    const whole = text.slice(0, text.length - open.length);
    return this.#taint(whole) ? [this.redact(whole)] : undefined;
  }

  #taint(text: string): boolean {
    if (this.redact(text) === text) return false;
    const words = text.split(/[^!-~]+/).filter((word) => this.redact(word) !== word);
    this.#tainted = [...new Set([...this.#tainted, ...words])].slice(-MAX_TAINTED_WORDS);
    return true;
  }
}
