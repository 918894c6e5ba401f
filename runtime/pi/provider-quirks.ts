import { resolveAzureBaseUrl } from "@earendil-works/pi-ai/api/azure-openai-config";
import type { ModelSpec } from "../models/model.ts";
import { CLAUDE_QUIRKS } from "./claude-quirks.ts";
import { modelFields, type Payload, type Quirk, section } from "./quirk.ts";

const QUIRKS: readonly Quirk[] = [
  {
    // Stream parameters, under the names that the API's SDK expects.
    applies: () => true,
    payload(payload, { model, extraParams }) {
      if (!extraParams) return;
      const isGoogle = model.api.startsWith("google");
      const rename = isGoogle || model.api === "mistral-conversations" ? camelCase : snakeCase;
      const target = isGoogle ? section(payload, "config") : modelFields(payload, model);
      for (const [name, value] of Object.entries(extraParams)) target[rename(name)] = value;
    },
  },
  {
    applies: () => true,
    forced: {
      // A lost thread takes a second request, and the provider would keep the conversation.
      supportsMessageThreads: false,
      // The provider would answer with another model, and the chart would not know.
      allowedFallbackModels: undefined,
      // Each request lists its tools afresh, so the placeholder tool that this adds is of no use.
      supportsMidConvoToolChanges: false,
      // Some servers send the end marker alone. The wire tells that from a stream that broke off.
      supportsFinishReason: false,
    },
  },
  ...CLAUDE_QUIRKS,
  {
    // Gemini matches a function's response to its call by the id. pi sends that only to the models that it knows need it.
    applies: (model) => model.api === "google-generative-ai",
    forced: { requiresToolCallId: true },
  },
  {
    // Every compatible server knows the `system` role. Many refuse `developer`, or silently leave the prompt out.
    applies: (model) => model.api === "openai-responses" && !isOpenAi(model),
    compat: { supportsDeveloperRole: false },
  },
  {
    // The catalogue's addresses have gaps, such as {CLOUDFLARE_ACCOUNT_ID}.
    applies: (model) => model.provider.startsWith("cloudflare-"),
    address: (baseUrl) =>
      baseUrl.replace(/\{(CLOUDFLARE_\w+)\}/g, (_, name: string) => {
        const value = process.env[name]?.trim();
        if (!value) throw new Error(`Set ${name}, which is part of Cloudflare's address.`);
        return encodeURIComponent(value);
      }),
  },
  {
    // The catalogue has no address for Azure. AZURE_OPENAI_BASE_URL or AZURE_OPENAI_RESOURCE_NAME gives one.
    applies: (model) => model.provider === "azure",
    address: (baseUrl) => resolveAzureBaseUrl({ baseUrl }, { azureBaseUrl: baseUrl }),
  },
  {
    // The gateway passes an `authorization` header on to the provider, and takes its own key under another name.
    applies: (model) => model.provider === "cloudflare-ai-gateway",
    headers(headers, { model, apiKey }) {
      for (const name of ["authorization", "x-api-key"]) if (!setsHeader(model, name)) delete headers[name];
      headers["cf-aig-authorization"] = `Bearer ${apiKey}`;
    },
  },
  // OpenAI's SDK adds the host's OPENAI_ORG_ID and OPENAI_PROJECT_ID to any request, whatever its address.
  ...["openai-organization", "openai-project"].map(
    (name): Quirk => ({
      applies: (model) => model.api.includes("openai") && !setsHeader(model, name),
      headers(headers) {
        delete headers[name];
      },
    }),
  ),
];

export function compatOf(model: ModelSpec): Payload {
  const quirks = quirksOf(model);
  return Object.assign({}, ...quirks.map(({ compat }) => compat), model.compat, ...quirks.map(({ forced }) => forced));
}

const cache = new WeakMap<ModelSpec, readonly Quirk[]>();

export function quirksOf(model: ModelSpec): readonly Quirk[] {
  const quirks = cache.get(model) ?? QUIRKS.filter((quirk) => quirk.applies(model));
  cache.set(model, quirks);
  return quirks;
}

const isOpenAi = ({ baseUrl }: ModelSpec) => baseUrl.startsWith("https://api.openai.com/");
const setsHeader = ({ headers = {} }: ModelSpec, name: string) =>
  Object.keys(headers).some((own) => own.toLowerCase() === name);
const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
