import { z } from "zod";
import { THINK_LEVELS } from "../../machines/failure.ts";
import { positive } from "./values.ts";

/** The wire formats that pi speaks, and Ollama's own. */
const api = z.enum([
  "openai-completions",
  "openai-responses",
  "openai-codex-responses",
  "azure-openai-responses",
  "anthropic-messages",
  "google-generative-ai",
  "google-interactions",
  "google-vertex",
  "mistral-conversations",
  "bedrock-converse-stream",
  "pi-messages",
  "ollama",
]);

const baseUrl = z.url({ protocol: /^https?$/, error: 'expected a URL such as "http://127.0.0.1:11434/v1"' });
const price = z.number().nonnegative().optional();
const rates = z.strictObject({ input: price, output: price, cacheRead: price, cacheWrite: price });
const headers = z.record(z.string(), z.string());
const compat = z.record(z.string(), z.unknown());

const model = z.strictObject({
  id: z.string().min(1),
  name: z.string().optional(),
  api: api.optional(),
  baseUrl: baseUrl.optional(),
  reasoning: z.boolean().optional(),
  thinkingLevelMap: z.partialRecord(z.enum(THINK_LEVELS), z.string().nullable()).optional(),
  input: z.array(z.enum(["text", "image", "audio", "video"])).optional(),
  contextWindow: positive.optional(),
  maxTokens: positive.optional(),
  cost: rates.extend({ tiers: z.array(rates.extend({ inputTokensAbove: positive })).optional() }).optional(),
  headers: headers.optional(),
  compat: compat.optional(),
  startsInThinking: z.boolean().optional(),
});

/** An entry of `models.providers`. On a provider of pi's catalogue, it changes only what it names. */
export const providerSchema = z.strictObject({
  baseUrl: baseUrl.optional(),
  api: api.optional(),
  apiKey: z.string().optional(),
  headers: headers.optional(),
  compat: compat.optional(),
  models: z.array(model).default([]),
});

export type ProviderSettings = z.output<typeof providerSchema>;
export type ModelEntry = ProviderSettings["models"][number];
