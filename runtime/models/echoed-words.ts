// An error may open with words from the request, with nothing to mark them as a quotation. Only the request can tell.
import { sentencesOf } from "./error-phrases.ts";
import { unescaped } from "./error-text.ts";

const LABELS = /^(?:(?:\d+|\S*error|bad request|invalid request) )+/;

/** For each of the sentences, its longest opening that the conversation holds too. */
export function echoedOpenings(sentences: readonly string[], conversation: unknown): string[] {
  const said = sentencesOf(unescaped(stringsIn(conversation).join("\n"))).join(" ");
  return [...sentences, ...sentences.map((sentence) => sentence.replace(LABELS, ""))].map((sentence) => {
    let [found, missing] = [0, sentence.length + 1];
    while (missing - found > 1) {
      const length = (found + missing) >> 1;
      if (said.includes(sentence.slice(0, length))) found = length;
      else missing = length;
    }
    return sentence.slice(0, found);
  });
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (typeof value !== "object" || value === null || ("type" in value && value.type === "image")) return [];
  return Object.values(value).flatMap(stringsIn);
}
