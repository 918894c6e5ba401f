import { beginsWord, matchAt, UNDECIDED } from "./construct.ts";

export interface Tag {
  readonly name: "think" | "final";
  readonly closes: boolean;
  /** `<think/>` has no content. */
  readonly isEmpty: boolean;
  readonly length: number;
}

const NAME = "((?:[a-z][\\w-]{0,15}:)?(?:think|thinking|thought)|antthinking|final)";
// Attributes have values, which keeps `a <final and b> c` a piece of prose.
const TAG = new RegExp(`<(/?)${NAME}(?:[ \\t][ \\t\\w:-]{0,40}=[^<>\\n]{0,200}?|[ \\t]{0,8})(/?)>`, "iy");
const UNFINISHED = new RegExp(`</?${NAME}(?:[ \\t][ \\t\\w:-]{0,40}(?:=[^<>\\n]{0,200})?)?/?$`, "iy");
const UNFINISHED_NAME = /<\/?(?: (?=[|｜]|$))?(?:[a-z|｜](?:[\w:|｜▁-]|(?<=[|｜]|DSML) ){0,48}(?: n?a?m?e?)?)?$/iy;
/** Gemma's and Cohere's spellings of the opening and the closing tag, in lower case. */
const OPENINGS = ["<|channel>thought", "<|start_thinking|>"];
const TOKENS = [...OPENINGS, "<channel|>", "<|end_thinking|>"];
const TOKEN = new RegExp(TOKENS.map(RegExp.escape).join("|"), "iy");

/** Reads the thinking or final tag that begins with the `<` at `at`, in any letter case. */
export function readTag(text: string, at: number): Tag | typeof UNDECIDED | undefined {
  const tag = matchAt(TAG, text, at);
  if (tag) {
    const name = tag[2]?.toLowerCase() === "final" ? "final" : "think";
    return { name, closes: tag[1] === "/", isEmpty: tag[3] === "/", length: tag[0].length };
  }
  const token = matchAt(TOKEN, text, at)?.[0].toLowerCase();
  if (token) return { name: "think", closes: !OPENINGS.includes(token), isEmpty: false, length: token.length };
  const mayBecomeOne = isUnfinishedTag(text, at) || matchAt(UNFINISHED, text, at) || beginsWord(TOKENS, text, at);
  return mayBecomeOne ? UNDECIDED : undefined;
}

/** Whether the text ends in the name of a tag or token that begins at `at`. */
export function isUnfinishedTag(text: string, at: number): boolean {
  return matchAt(UNFINISHED_NAME, text, at) !== null;
}
