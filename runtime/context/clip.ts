// Cutting text to size, never through a surrogate pair.
import type { ToolResultMessage } from "../stores/transcript.ts";
import { textOf, textPart } from "./entry-message.ts";
import { estimateTokens } from "./window.ts";

const NOTE_TOKENS = 14;

/** The start and the end of a text, with a note of what is missing between them. */
export function keepEnds(text: string, headChars: number, tailChars: number): string {
  if (headChars + tailChars >= text.length) return text;
  const head = text.slice(0, headChars).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - tailChars).replace(/^[\udc00-\udfff]/, "");
  // Joined, not concatenated, so that the result does not keep the whole text alive.
  return [head, `[... ${text.length - head.length - tail.length} characters left out ...]`, tail].join("\n");
}

export function clipToTokens(text: string, tokens: number): string {
  if (estimateTokens(text) <= tokens) return text;
  const room = Math.max(0, tokens - NOTE_TOKENS);
  const headChars = charsWithin(room * 0.7, (chars) => text.slice(0, chars));
  const tailChars = charsWithin(room * 0.3, (chars) => text.slice(Math.max(0, text.length - chars)));
  return keepEnds(text, headChars, tailChars);
}

/** As much of the start of a text as fits. */
export function headWithin(text: string, tokens: number): string {
  const chars = charsWithin(tokens, (count) => text.slice(0, count));
  return chars >= text.length ? text : text.slice(0, chars).replace(/[\ud800-\udbff]$/, "");
}

/** The result with its text rewritten as one part, or the same result if that changes nothing. */
export function rewriteResult(result: ToolResultMessage, rewrite: (text: string) => string): ToolResultMessage {
  const text = textOf(result.content);
  const rewritten = rewrite(text);
  if (rewritten.length >= text.length) return result;
  return { ...result, content: [textPart(rewritten), ...result.content.filter((part) => part.type === "image")] };
}

/** The size to cut the largest down to, so that all of them fit `total`. Infinity if they fit as they are. */
export function equalShare(sizes: readonly number[], total: number): number {
  let left = total;
  for (const [whole, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - whole);
    if (size > share) return Math.floor(share);
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

function charsWithin(tokens: number, take: (chars: number) => string): number {
  let chars = Math.floor(tokens) * 4;
  while (chars > 0) {
    const taken = estimateTokens(take(chars));
    if (taken <= tokens) break;
    chars = Math.floor((chars * tokens) / taken);
  }
  return chars;
}
