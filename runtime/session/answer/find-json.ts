// Finds the JSON object in an answer that has reasoning, prose or a code fence around it. Its strings are never touched.
import { readTag } from "../../../streams/tag.ts";

/** The text of each outermost pair of braces that is no part of the model's reasoning, in order. */
export function bracedTexts(answer: string): string[] {
  let found: string[] = [];
  let isThinking = false;
  let [start, depth] = [0, 0];
  for (let at = 0; at < answer.length; at++) {
    const char = answer[at];
    const tag = char === "<" ? readTag(answer, at) : undefined;
    if (typeof tag === "object" && tag.name === "think" && !tag.isEmpty) {
      // A lone closing tag shows that all before it was reasoning.
      if (tag.closes && !isThinking) found = [];
      isThinking = !tag.closes;
      depth = 0;
    } else if (isThinking) continue;
    else if (char === '"' && depth > 0) at = stringEnd(answer, at);
    else if (char === "{" && depth++ === 0) start = at;
    else if (char === "}" && depth > 0 && --depth === 0) found.push(answer.slice(start, at + 1));
  }
  return found;
}

/** A JSON string has no line break, so a stray quote in prose hides no more than its line. */
function stringEnd(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"' && text[at] !== "\n") at += text[at] === "\\" ? 2 : 1;
  return at;
}
