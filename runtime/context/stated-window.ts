// A local server is often started with a smaller window than its model is configured with. Its errors say which.
import { LRUCache } from "lru-cache";
import type { ModelSpec } from "../models/model.ts";

/** The server may be given more meanwhile, and would never say so. */
const BELIEVED_FOR_MS = 3_600_000;

const STATEMENTS = [
  /tokens > (\d+) maximum/i, // Anthropic
  /maximum (?:context|prompt) length (?:is|of) \(?(\d[\d,]*)/i, // OpenAI, vLLM, OpenRouter, xAI
  /(\d+) maximum context length/i, // Mistral
  /maximum number of tokens allowed \((\d+)\)/i, // Gemini
  /available context size \((\d+) tokens\)|"n_ctx": ?(\d+)/i, // llama.cpp
  /(?:token count of \d+ exceeds the limit of|model token limit:) (\d+)/i, // GitHub Copilot, Kimi
  /context length of only (\d+)/i, // LM Studio
];

/** The windows that providers have stated in their overflow errors, where these are smaller than configured. */
export class StatedWindows {
  #models: LRUCache<string, ModelSpec> | undefined;

  /** The model with the window that it really has. */
  apply(model: ModelSpec): ModelSpec {
    return this.#models?.get(model.ref) ?? model;
  }

  /** Gives the window, if it is news. One that could not hold `least` tokens is of no use to know. */
  learn(model: ModelSpec, errorText: string, least: number): number | undefined {
    const [, ...numbers] = STATEMENTS.map((pattern) => pattern.exec(errorText)).find(Boolean) ?? [];
    const contextWindow = Number(numbers.join("").replaceAll(",", ""));
    if (contextWindow <= least || contextWindow >= this.apply(model).contextWindow) return undefined;
    this.#models ??= new LRUCache({ max: 100, ttl: BELIEVED_FOR_MS });
    this.#models.set(model.ref, { ...model, contextWindow });
    return contextWindow;
  }
}
