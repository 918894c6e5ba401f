// Which models a server has, and what it says of each.
import { z } from "zod";
import type { Credential } from "../auth/pool.ts";
import { type Endpoint, getJson } from "./get-json.ts";
import type { ModelSpec } from "./model.ts";
import { installedModels, isOllama, isOllamaName, LEAST_WINDOW, type OllamaModel, showModel } from "./ollama.ts";

const tokens = z.number().int().positive().optional().catch(undefined);

/** llama.cpp gives the window as `meta.n_ctx`, vLLM as `max_model_len`, and gateways as `context_length`. */
const listedModel = z.object({
  id: z.string(),
  aliases: z.array(z.string()).catch([]),
  owned_by: z.unknown().optional(),
  meta: z.object({ n_ctx: tokens }).optional().catch(undefined),
  max_model_len: tokens,
  context_length: tokens,
});
const list = z.object({ data: z.array(listedModel).nullable() });

type Software = "llama.cpp" | "ollama";

export interface Listing {
  readonly software?: Software;
  readonly assumedWindow?: number;
  /** Undefined if the server has no list. */
  readonly models?: readonly { id: string; aliases?: readonly string[]; contextWindow?: number; digest?: string }[];
}

export interface ServedModel extends OllamaModel {
  readonly software?: Software;
  /** For when neither the server nor the configuration gives one. */
  readonly assumedWindow?: number;
}

export function endpointOf(model: ModelSpec, { apiKey, baseUrl = model.baseUrl }: Credential): Endpoint {
  const isAnthropic = model.api === "anthropic-messages";
  const signature: Endpoint["headers"] = isAnthropic
    ? { "x-api-key": apiKey.trim(), "anthropic-version": "2023-06-01" }
    : { authorization: `Bearer ${apiKey.trim()}` };
  // Through `Headers`, so that one of the model's replaces the signature however it is spelt.
  const headers = new Headers(signature);
  for (const [name, value] of Object.entries(model.headers ?? {})) headers.set(name, value);
  return { baseUrl: isAnthropic ? `${baseUrl}/v1` : baseUrl, headers: Object.fromEntries(headers) };
}

/** `ms` is how long a server of unknown make may take. */
export async function listModels(endpoint: Endpoint, ms: number, expectsOllama: boolean): Promise<Listing> {
  try {
    return await readList(endpoint, ms, expectsOllama);
  } catch (error) {
    // Ollama reads every model's files to list them. Taken for another server, it would cut prompts.
    if ((error as Error).name === "TimeoutError" && (await isOllama(endpoint))) return { software: "ollama" };
    throw error;
  }
}

async function readList(endpoint: Endpoint, ms: number, expectsOllama: boolean): Promise<Listing> {
  const ollama = expectsOllama && (await listOllama(endpoint));
  if (ollama) return ollama;

  const { data } = list.safeParse(await getJson(endpoint, "/models", ms));
  const listed = data && (data.data ?? []);
  const models = listed?.map(({ id, aliases, meta, max_model_len, context_length }) => {
    return { id, aliases, contextWindow: meta?.n_ctx ?? max_model_len ?? context_length };
  });
  if (listed?.some((model) => model.owned_by === "llamacpp")) return { software: "llama.cpp", models };
  // Ollama has no list outside /v1. In the one there, every name has a tag and none has a window.
  const mayBeOllama = !expectsOllama && (models ?? []).every((model) => model.id.includes(":") && !model.contextWindow);
  const found = mayBeOllama && (await listOllama(endpoint, models ? undefined : ms));
  if (found) return found;
  // An Ollama whose own API is out of reach cuts whatever exceeds its window, so the least is assumed.
  return { models, ...(listed?.some((model) => model.owned_by === "library") && { assumedWindow: LEAST_WINDOW }) };
}

async function listOllama(endpoint: Endpoint, ms?: number): Promise<Listing | undefined> {
  const models = (await installedModels(endpoint, ms))?.map(({ name, digest }) => ({ id: name, digest }));
  return models && { software: "ollama", models };
}

/** `last` is what the server said of this model before, which spares asking Ollama again. */
export async function servedModel(
  endpoint: Endpoint,
  listing: Listing,
  id: string,
  last?: ServedModel,
): Promise<ServedModel> {
  const { software, assumedWindow, models = [] } = listing;
  if (software === "ollama") {
    const digest = models.find((model) => isOllamaName(model.id, id))?.digest;
    if (digest && digest === last?.digest) return last;
    return { software, ...(await showModel(endpoint, id, digest).catch(() => ({}))) };
  }
  // With one model loaded, llama.cpp answers to any name.
  const only = software === "llama.cpp" && models.length === 1 ? models[0] : undefined;
  const listed = models.find((model) => model.id === id || model.aliases?.includes(id)) ?? only;
  return { software, assumedWindow, contextWindow: listed?.contextWindow };
}
