import type { ScriptedApi } from "./script.ts";

interface ModelConfig {
  id: string;
  reasoning: boolean;
  input: ("text" | "image")[];
  contextWindow: number;
  maxTokens: number;
}

export interface ProviderConfigOptions {
  /** The default is `anthropic-messages`. */
  readonly api?: ScriptedApi;
  /** The provider's name in model references. The default is `scripted`. */
  readonly name?: string;
  /** The default is `scripted-key`. Null leaves it out, for keys that come from profiles. */
  readonly apiKey?: string | null;
  /** The default is one model, `model`. */
  readonly models?: readonly (string | (Partial<ModelConfig> & { id: string }))[];
}

export interface ProviderConfig {
  agents: { defaults: { model: { primary: string; fallbacks: string[] } } };
  models: { providers: Record<string, { baseUrl: string; api: ScriptedApi; apiKey?: string; models: ModelConfig[] }> };
}

export function providerConfig(
  url: string,
  windowOf: (model: string) => number,
  {
    api = "anthropic-messages",
    name = "scripted",
    apiKey = "scripted-key",
    models = ["model"],
  }: ProviderConfigOptions = {},
): ProviderConfig {
  const configured = models
    .map((model) => (typeof model === "string" ? { id: model } : model))
    .map((model): ModelConfig => {
      const contextWindow = model.contextWindow ?? windowOf(model.id);
      const maxTokens = Math.min(8192, Math.floor(contextWindow / 4));
      return { reasoning: true, input: ["text", "image"], contextWindow, maxTokens, ...model };
    });
  const [primary, ...fallbacks] = configured.map(({ id }) => `${name}/${id}`);
  if (!primary) throw new RangeError("A provider needs at least one model.");
  const baseUrl = api === "anthropic-messages" ? url : `${url}/v1`;
  return {
    agents: { defaults: { model: { primary, fallbacks } } },
    models: { providers: { [name]: { baseUrl, api, ...(apiKey !== null && { apiKey }), models: configured } } },
  };
}
