// What Ollama's own API says of its models: https://docs.ollama.com/api
import { z } from "zod";
import { type Endpoint, getJson } from "./get-json.ts";

/** What Ollama serves by default on a machine with little or no GPU memory. */
export const LEAST_WINDOW = 4096;

/** Ollama reads each model's files to answer, which takes a while on a busy machine. */
const ANSWER_MS = 10_000;

const installed = z.object({ models: z.array(z.object({ name: z.string(), digest: z.string().min(1) })) });
const loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: z.number().optional() })) });
const shown = z.object({
  capabilities: z.array(z.string()).optional(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});

export interface OllamaModel {
  /** Changes when the model is pulled or created again. */
  readonly digest?: string;
  readonly contextWindow?: number;
  /** Among them `tools`, `thinking` and `vision`. */
  readonly capabilities?: readonly string[];
  readonly architecture?: string;
}

/** The address that Ollama's own paths are under, from any that its docs give. */
export const ollamaRoot = (baseUrl: string) => baseUrl.replace(/\/(v1|api)$/, "");

const ask = (endpoint: Endpoint, path: string, body?: object, ms = ANSWER_MS) =>
  getJson({ ...endpoint, baseUrl: ollamaRoot(endpoint.baseUrl) }, path, ms, body);

/** Ollama's names ignore case, and one with no tag has the tag `latest`. */
export const isOllamaName = (name: string, id: string) =>
  [id, `${id}:latest`].some((full) => full.toLowerCase() === name.toLowerCase());

/** Undefined if the server is not Ollama. */
export async function installedModels(endpoint: Endpoint, ms?: number) {
  return installed.safeParse(await ask(endpoint, "/api/tags", undefined, ms)).data?.models;
}

export async function showModel(endpoint: Endpoint, id: string, digest?: string): Promise<OllamaModel> {
  const { data } = shown.safeParse(await ask(endpoint, "/api/show", { model: id }));
  if (!data) return {};
  const architecture = String(data.model_info?.["general.architecture"]);
  const contextWindow = z.int().positive().safeParse(data.model_info?.[`${architecture}.context_length`]).data;
  return { digest, contextWindow, capabilities: data.capabilities, architecture };
}

const loadedModels = async (endpoint: Endpoint) => loaded.safeParse(await ask(endpoint, "/api/ps")).data?.models;

/** Asks what Ollama answers from memory, however slow its disk. */
export const isOllama = async (endpoint: Endpoint) => (await loadedModels(endpoint)) !== undefined;

/** The window that the model is in memory with, or 0. */
export async function loadedWindow(endpoint: Endpoint, id: string): Promise<number> {
  return (await loadedModels(endpoint))?.find(({ name }) => isOllamaName(name, id))?.context_length ?? 0;
}
