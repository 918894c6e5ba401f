// The catalogue is as old as our pi, and providers keep releasing models. These rules tell a new id from a slip.
import { misspelt, squash } from "../config/spelling.ts";
import type { ModelSpec } from "./model.ts";

/** For a model that nothing is known of. */
export const DEFAULT_WINDOW = 128_000;
export const DEFAULT_MAX_TOKENS = 8192;

const RELEASE_STAGES = new Set(["latest", "preview", "exp", "beta"]);

const wordsOf = (id: string) => (id.toLowerCase().match(/[a-z]+/g) ?? []).filter((word) => !RELEASE_STAGES.has(word));

/** `claude-opus-4-5-20251101` is 4.05, so that 4-10 sorts after 4-9. Dates do not count. */
function versionOf(id: string): number {
  const [major = 0, minor = 0] = (id.match(/\d+/g) ?? []).filter((digits) => digits.length < 3).map(Number);
  return major + minor / 100;
}

/** Whether `id` is a known one with other punctuation, or has a misspelt word of theirs in it. */
export function isTypo(id: string, known: readonly ModelSpec[]): boolean {
  if (/\s/.test(id) || known.some((model) => squash(model.id) === squash(id))) return true;
  const vocabulary = new Set(known.flatMap((model) => wordsOf(model.id)));
  return wordsOf(id).some((word) => word.length > 3 && !vocabulary.has(word) && misspelt(word, vocabulary));
}

/** A model that has left the catalogue may have only later siblings, which can do more than it can. */
export function modelLike(id: string, known: readonly ModelSpec[]): ModelSpec | undefined {
  const sibling = nearestSibling(id, known);
  if (!sibling || versionOf(id) === 0 || (versionOf(sibling.id) || Infinity) <= versionOf(id)) return sibling;
  const { forceAdaptiveThinking, supportsMidConvoEffort, thinkingConfig, ...compat } = sibling.compat ?? {};
  return {
    ...sibling,
    contextWindow: Math.min(sibling.contextWindow, DEFAULT_WINDOW),
    maxTokens: Math.min(sibling.maxTokens, DEFAULT_MAX_TOKENS),
    thinkingLevelMap: undefined,
    compat,
  };
}

/** The known model of the same family that shares most words with `id`, and of those the last before its version. */
function nearestSibling(id: string, known: readonly ModelSpec[]): ModelSpec | undefined {
  if (!/\d|latest/.test(id)) return undefined;
  const words = wordsOf(id);
  const version = versionOf(id);
  return known
    .filter((model) => words.includes(wordsOf(model.id)[0] ?? ""))
    .map((model) => ({
      model,
      likeness: wordsOf(model.id).reduce((score, word) => score + (words.includes(word) ? 2 : -1), 0),
      recency: versionOf(model.id) <= version ? versionOf(model.id) : -versionOf(model.id),
    }))
    .sort((a, b) => b.likeness - a.likeness || b.recency - a.recency)[0]?.model;
}
