import type {
  Api,
  AssistantMessageEventStream,
  Model,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ModelSpec } from "../../models/model.ts";
import { ollamaTransport } from "../ollama/transport.ts";
import type { Format } from "./event-writer.ts";
import { anthropic } from "./formats/anthropic.ts";
import { completions, mistral } from "./formats/completions.ts";
import { gemini } from "./formats/gemini.ts";
import { ollama } from "./formats/ollama.ts";
import { responses } from "./formats/responses.ts";
import type { post } from "./transport.ts";

interface Client {
  // Declared as a method, so that each provider's function fits although it takes only models of its own API.
  stream(model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions): AssistantMessageEventStream;
}

export type StreamFunction = Client["stream"];

/** How one API is called. Without a format it does not go through the wire, and only pi's own account of it is known. */
export interface WireApi {
  /** pi's provider module itself: its registry would pass every event through one more queue. */
  load(): Promise<StreamFunction>;
  readonly format?: Format;
  /** Sends the request, where one plain `send` will not do. */
  readonly transport?: (model: ModelSpec, send: typeof post) => typeof post;
  /** Its SDK takes no `fetch`. */
  readonly refusesFetch?: true;
}

const APIS: Readonly<Record<string, WireApi>> = {
  "anthropic-messages": {
    format: anthropic,
    load: async () => (await import("@earendil-works/pi-ai/api/anthropic-messages")).streamSimple,
  },
  "openai-completions": {
    format: completions,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-completions")).streamSimple,
  },
  "openai-responses": {
    format: responses,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-responses")).streamSimple,
  },
  "openai-codex-responses": {
    format: responses,
    load: async () => (await import("@earendil-works/pi-ai/api/openai-codex-responses")).streamSimple,
  },
  "google-generative-ai": {
    format: gemini,
    load: async () => (await import("@earendil-works/pi-ai/api/google-generative-ai")).streamSimple,
  },
  "google-vertex": {
    format: gemini,
    load: async () => (await import("@earendil-works/pi-ai/api/google-vertex")).streamSimple,
  },
  "mistral-conversations": {
    format: mistral,
    load: async () => (await import("@earendil-works/pi-ai/api/mistral-conversations")).streamSimple,
  },
  "azure-openai-responses": {
    format: responses,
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
    format: ollama,
    transport: ollamaTransport,
    load: async () => (await import("../ollama/stream.ts")).streamOllama,
  },
  "bedrock-converse-stream": { refusesFetch: true, load: async () => (await import("./bedrock.ts")).streamBedrockOnce },
  "google-interactions": {
    async load() {
      const { streamSimple }: { streamSimple: StreamFunction } = await import(
        "@earendil-works/pi-ai/api/google-interactions"
      );
      // pi takes neither the key nor the model's headers here, and refuses a call with no Authorization.
      return (model, context, options) => {
        const headers = { authorization: `Bearer ${options.apiKey}`, ...model.headers, ...options.headers };
        return streamSimple(model, context, { ...options, headers });
      };
    },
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
