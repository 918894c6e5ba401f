// How much a model can be sent, and how much a text or a message takes of it.
import type { AgentSettings } from "../config/agents.ts";
import { ReactorError } from "../config/error.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AssistantMessage } from "../stores/transcript.ts";
import type { ModelMessage, Part } from "./entry-message.ts";

const DEFAULT_RESERVE = 20_000;
const MESSAGE_OVERHEAD = 4;
const BREAK_TOKENS = 0.7;
/** About what Anthropic charges for an image at its largest unscaled size. */
export const IMAGE_TOKENS = 1600;

export interface ContextLimits {
  readonly window: number;
  /** A request estimated above this is compacted first. The rest of the window is for the answer. */
  readonly compactAt: number;
}

/** `fixedTokens` is the system prompt and the tool schemas, which no compaction can shrink. */
export function contextLimits(model: ModelSpec, settings: AgentSettings, fixedTokens = 0): ContextLimits {
  const window = Math.min(model.contextWindow, settings.contextTokens ?? Number.POSITIVE_INFINITY);
  const { reserveTokens, reserveTokensFloor = 0 } = settings.compaction;
  const wanted = Math.max(reserveTokens ?? Math.min(DEFAULT_RESERVE, window / 4), reserveTokensFloor);
  // A reserve meant for a large model must leave a small one some history, or every turn would compact.
  const reserve = Math.min(wanted, Math.max(0, window - fixedTokens) / 2);
  return { window, compactAt: Math.floor(window - reserve) };
}

/** An error only if the model could not take the message even with no history at all. */
export function windowFault(input: { model: ModelSpec; settings: AgentSettings; fixedTokens: number; prompt: string }) {
  const { model, settings, fixedTokens, prompt } = input;
  const { window } = contextLimits(model, settings);
  // A refusal must be sure, so it goes by the low estimate.
  const promptTokens = Math.ceil(proseTokens(prompt));
  if (fixedTokens + promptTokens < window) return undefined;
  const limit = window < model.contextWindow ? "agents.defaults.contextTokens" : "the model's contextWindow";
  const remedy = promptTokens > fixedTokens ? "Send a shorter message" : "Offer fewer tools or context files";
  return new ReactorError(
    "context_overflow",
    `The context window of ${model.ref} holds ${window} tokens, but the system prompt and tools take about ${fixedTokens} ` +
      `and the message about ${promptTokens}. ${remedy}, use a larger model, or raise ${limit} if it is set too low.`,
  );
}

export function estimateTokens(text: string): number {
  return Math.ceil(proseTokens(text) + breaksIn(text) * BREAK_TOKENS);
}

/** Four ASCII characters to a token, and about one token for each CJK character, told apart by UTF-8 length. */
function proseTokens(text: string): number {
  return text.length / 4 + (Buffer.byteLength(text) - text.length) * 0.4;
}

/**
 * Tokenizers cut around a number and before a capital within a word. That is why logs, tables, hashes and base64,
 * which are what tools return, take two to three times the tokens of prose.
 */
function breaksIn(text: string): number {
  let breaks = 0;
  let before = 32;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (isDigit(code) !== isDigit(before) || (code >= 65 && code <= 90 && before >= 97 && before <= 122)) breaks++;
    before = code;
  }
  return breaks;
}

const isDigit = (code: number) => code >= 48 && code <= 57;

export function messageTokens({ content }: ModelMessage): number {
  return MESSAGE_OVERHEAD + partsTokens(content);
}

export function partsTokens(parts: readonly (Part | AssistantMessage["content"][number])[]): number {
  let tokens = 0;
  for (const part of parts) {
    if (part.type === "text") tokens += estimateTokens(part.text);
    else if (part.type === "thinking") tokens += estimateTokens(part.thinking);
    else if (part.type === "image") tokens += IMAGE_TOKENS;
    else tokens += MESSAGE_OVERHEAD + estimateTokens(`${part.id}${part.name}${JSON.stringify(part.arguments)}`);
  }
  return tokens;
}
