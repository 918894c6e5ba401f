import { z } from "zod";
import type { Credential } from "../auth/pool.ts";
import { ReactorError } from "../config/error.ts";
import type { ModelSpec } from "./model.ts";
import type { ModelEntry } from "./provider.ts";

const tokens = z.number().int().positive().optional().catch(undefined);

/** vLLM gives the window as `max_model_len`, gateways as `context_length`. */
const listing = z.object({
  data: z.array(z.object({ id: z.string(), max_model_len: tokens, context_length: tokens })),
});

const NOT_FOR_CHAT = /embed|rerank|whisper|tts|dall-e|moderation|\bbge-|minilm/i;

/** The chat models that a server lists, or undefined if it answers but has no such list. */
export async function discoverModels(route: ModelSpec, credential: Credential): Promise<ModelEntry[] | undefined> {
  const base = credential.baseUrl ?? route.baseUrl;
  if (!/^https?:\/\//.test(base) || !URL.canParse(base)) {
    throw new ReactorError("invalid_config", "OPENAI_BASE_URL must be a URL such as http://127.0.0.1:11434/v1.");
  }
  const anthropic = route.api === "anthropic-messages";
  const signature: Record<string, string> = anthropic
    ? { "x-api-key": credential.apiKey, "anthropic-version": "2023-06-01" }
    : { authorization: `Bearer ${credential.apiKey}` };
  let response: Response;
  try {
    response = await fetch(`${base}${anthropic ? "/v1" : ""}/models`, {
      headers: { ...signature, ...route.headers },
      redirect: "manual",
      signal: AbortSignal.timeout(5000),
    });
  } catch (error) {
    const why = (error as { cause?: { code?: string } }).cause?.code ?? (error as Error).name;
    throw new ReactorError(
      "unknown_model",
      `No model is named, and the server of "${route.provider}" at ${new URL(base).host} did not answer (${why}). ` +
        "Start it, or correct its address.",
    );
  }
  return listing
    .safeParse(await response.json().catch(() => undefined))
    .data?.data.filter(({ id }) => !NOT_FOR_CHAT.test(id))
    .map((model) => ({ id: model.id, contextWindow: model.max_model_len ?? model.context_length }));
}
