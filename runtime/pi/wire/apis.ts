import type {
  Api,
  AssistantMessageEventStream,
  Model,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ModelSpec } from "../../models/model.ts";
import { ollama } from "../ollama/dialect.ts";
import { ollamaTransport } from "../ollama/transport.ts";
import { anthropic, completions, type Dialect, gemini, responses } from "./dialects.ts";
import type { post } from "./transport.ts";

interface Client {
  // Declared as a method, so that each provider's function fits although it takes only models of its own API.
  stream(model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions): AssistantMessageEventStream;
}

export type StreamFunction = Client["stream"];

/** How one API is called. Without a dialect it does not go through the wire, and only pi's own account of it is known. */
export interface WireApi {
  /** pi's provider module itself: its registry would pass every event through one more queue. */
  load(): Promise<StreamFunction>;
  readonly dialect?: Dialect;
  /** Sends the request, in place of a plain `post`. */
  readonly transport?: (model: ModelSpec) => typeof post;
}

const APIS: Readonly<Record<string, WireApi>> = {
  "anthropic-messages": {
    dialect: anthropic,
    load: async () => (await import("@earendil-works/pi-ai/api/anthropic-messages")).streamSimple,
  },
  "openai-completions": {
    dialect: completions,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-completions")).streamSimple,
  },
  "openai-responses": {
    dialect: responses,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-responses")).streamSimple,
  },
  "openai-codex-responses": {
    dialect: responses,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-codex-responses")).streamSimple,
  },
  "google-generative-ai": {
    dialect: gemini,
    load: async () => (await import("@earendil-works/pi-ai/api/google-generative-ai")).streamSimple,
  },
  "google-vertex": {
    dialect: gemini,
    load: async () => (await import("@earendil-works/pi-ai/api/google-vertex")).streamSimple,
  },
  "mistral-conversations": {
    dialect: completions,
    load: async () => (await import("@earendil-works/pi-ai/api/mistral-conversations")).streamSimple,
  },
  "azure-openai-responses": {
    dialect: responses,
    async load() {
      const { streamSimple }: { streamSimple: StreamFunction } = await import(
        "@earendil-works/pi-ai/api/azure-openai-responses"
      );
      // pi lets AZURE_OPENAI_BASE_URL override the model's own address.
      return (model, context, options) =>
        streamSimple(model, context, { ...options, env: { AZURE_OPENAI_BASE_URL: model.baseUrl } });
    },
  },
  ollama: {
    dialect: ollama,
    transport: ollamaTransport,
    load: async () => (await import("../ollama/stream.ts")).streamOllama,
  },
  "bedrock-converse-stream": { load: async () => (await import("./bedrock.ts")).streamBedrockOnce },
  "google-interactions": {
    load: async () => (await import("@earendil-works/pi-ai/api/google-interactions")).streamSimple,
  },
  "pi-messages": { load: async () => (await import("@earendil-works/pi-ai/api/pi-messages")).streamSimple },
};

const loaded = new Map<WireApi, Promise<StreamFunction>>();

export function wireApi(api: string): WireApi {
  const known = APIS[api];
  if (!known) throw new Error(`There is no wire format named "${api}".`);
  return known;
}

export function streamFunctionOf(api: WireApi): Promise<StreamFunction> {
  const stream = loaded.get(api) ?? api.load();
  loaded.set(api, stream);
  return stream;
}
