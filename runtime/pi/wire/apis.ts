import {
  type Api,
  type AssistantMessageEventStream,
  type Context,
  type Model,
  type SimpleStreamOptions,
  streamSimple,
} from "@mariozechner/pi-ai";
import { anthropic, completions, type Dialect, gemini, responses } from "./dialects.ts";

interface Client {
  // Declared as a method, so that each provider's function fits although it takes only models of its own API.
  stream(model: Model<Api>, context: Context, options: SimpleStreamOptions): AssistantMessageEventStream;
}

export type StreamFunction = Client["stream"];

/** How one API is called. Without a dialect it does not go through `fetch`, and only pi's own account of it is known. */
export interface WireApi {
  /** pi's provider module itself: its registry would pass every event through one more queue. */
  load(): Promise<StreamFunction>;
  readonly dialect?: Dialect;
  readonly needsRealResponse?: boolean;
}

const APIS: Readonly<Record<string, WireApi>> = {
  "anthropic-messages": {
    dialect: anthropic,
    load: async () => (await import("@mariozechner/pi-ai/anthropic")).streamSimpleAnthropic,
  },
  "openai-completions": {
    dialect: completions,
    load: async () => (await import("@mariozechner/pi-ai/openai-completions")).streamSimpleOpenAICompletions,
  },
  "openai-responses": {
    dialect: responses,
    load: async () => (await import("@mariozechner/pi-ai/openai-responses")).streamSimpleOpenAIResponses,
  },
  "openai-codex-responses": {
    dialect: responses,
    load: async () => (await import("@mariozechner/pi-ai/openai-codex-responses")).streamSimpleOpenAICodexResponses,
  },
  "azure-openai-responses": {
    dialect: responses,
    async load() {
      const { streamAzureOpenAIResponses } = await import("@mariozechner/pi-ai/azure-openai-responses");
      // pi's simple form lets AZURE_OPENAI_BASE_URL override the model's own address.
      return (model, context, options) =>
        streamAzureOpenAIResponses(model as Model<"azure-openai-responses">, context, {
          ...options,
          reasoningEffort: options.reasoning,
          azureBaseUrl: model.baseUrl,
        });
    },
  },
  "google-generative-ai": {
    dialect: gemini,
    load: async () => (await import("@mariozechner/pi-ai/google")).streamSimpleGoogle,
  },
  "google-vertex": {
    dialect: gemini,
    load: async () => (await import("@mariozechner/pi-ai/google-vertex")).streamSimpleGoogleVertex,
  },
  "mistral-conversations": {
    dialect: completions,
    needsRealResponse: true,
    load: async () => (await import("@mariozechner/pi-ai/mistral")).streamSimpleMistral,
  },
  "bedrock-converse-stream": { load: async () => (await import("./bedrock.ts")).streamBedrockOnce },
};

/** An API that a host has registered with pi. */
const REGISTERED: WireApi = { load: async () => streamSimple };

const loaded = new Map<WireApi, Promise<StreamFunction>>();

export function wireApi(api: string): WireApi {
  return APIS[api] ?? REGISTERED;
}

export function streamFunctionOf(api: WireApi): Promise<StreamFunction> {
  const stream = loaded.get(api) ?? api.load();
  loaded.set(api, stream);
  return stream;
}
