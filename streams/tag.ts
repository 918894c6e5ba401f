import { beginsWord, matchAt, UNDECIDED } from "./construct.ts";

export interface Tag {
  readonly name: "think" | "final";
  readonly closes: boolean;
  /** `<think/>` has no content. */
  readonly isEmpty: boolean;
  readonly length: number;
}

const NAMES = ["thinking", "thought", "antthinking", "final"];
const SPELLINGS = NAMES.flatMap((name) => [`<${name}`, `</${name}`]);
const NAME = "(think|thinking|thought|antthinking|final)";
// Attributes have values, which keeps `a <final and b> c` a piece of prose.
const TAG = new RegExp(`<(/?)${NAME}(?:[ \\t][ \\t\\w:-]{0,40}=[^<>\\n]{0,200}?|[ \\t]{0,8})(/?)>`, "iy");
const UNFINISHED = new RegExp(`</?${NAME}(?:[ \\t][ \\t\\w:-]{0,40}(?:=[^<>\\n]{0,200})?)?/?$`, "iy");
const SECOND_CHARACTERS = "/tTaAfF";

/** Reads the thinking or final tag that begins with the `<` at `at`, in any letter case. */
export function readTag(text: string, at: number): Tag | typeof UNDECIDED | undefined {
  if (at + 1 === text.length) return UNDECIDED;
  if (!SECOND_CHARACTERS.includes(text.charAt(at + 1))) return undefined;
  const tag = matchAt(TAG, text, at);
  if (tag) {
    const name = tag[2]?.toLowerCase() === "final" ? "final" : "think";
    return { name, closes: tag[1] === "/", isEmpty: tag[3] === "/", length: tag[0].length };
  }
  return matchAt(UNFINISHED, text, at) || beginsWord(SPELLINGS, text, at) ? UNDECIDED : undefined;
}
