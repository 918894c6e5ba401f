/** The text so far could still become the construct. */
export const UNDECIDED = "undecided";

export interface Match {
  readonly length: number;
  /** Whether it counts even straight after a fence's closing marker, on the same line. */
  readonly mayFollowFence?: boolean;
  /** Whether it is text in a block quote and in indented code too, as anything is in a fence. */
  readonly mayBeQuoted?: boolean;
  /** Called once the match is known to stand outside code. */
  apply(): void;
}

/** What a construct may know of its surroundings. */
export interface Surroundings {
  /** Nothing but white space has been let through in this line, or in the whole text. */
  readonly atLineStart: boolean;
  readonly atTextStart: boolean;
  /** A letter, digit or underscore stands just before. */
  readonly inWord: boolean;
  /** The character just before, or a line feed at the start. */
  readonly before: string;
  /** No more text will come. */
  readonly ended: boolean;
}

/** A piece of markup that is taken out of the text. Its answer for a text must hold for every longer one. */
export interface Construct {
  /** The ASCII characters that it can begin with. */
  readonly starts: string;
  /** For one that can be long: only text with this in it, one or two characters, is worth another reading. */
  readonly endsAt?: RegExp;
  read(text: string, at: number, surroundings: Surroundings): Match | typeof UNDECIDED | undefined;
}

/** Whether `text`, from `at` to its end, is the beginning of one of `words`, which are short and in lower case. */
export function beginsWord(words: readonly string[], text: string, at: number): boolean {
  if (text.length - at > 32) return false;
  const start = text.slice(at).toLowerCase();
  return words.some((word) => word.startsWith(start));
}

/** Runs a sticky pattern at `at`, or a global one from there. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
