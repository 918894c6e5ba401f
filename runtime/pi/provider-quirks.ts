import type { Context } from "@earendil-works/pi-ai";
import { resolveAzureBaseUrl } from "@earendil-works/pi-ai/api/azure-openai-config";
import type { ThinkLevel } from "../../machines/failure.ts";
import type { ModelSpec } from "../models/model.ts";

type Payload = Record<string, unknown>;

export interface QuirkCall {
  readonly model: ModelSpec;
  readonly apiKey: string;
  readonly thinkLevel: ThinkLevel;
  /** The stream parameters that pi has no option for. */
  readonly extraParams: Payload | undefined;
}

/** Something that a provider needs and pi does not do. Each hook acts at one stage of the request. */
export interface Quirk {
  applies(model: ModelSpec): boolean;
  /** Defaults for pi's compatibility switches. The model's own win. */
  readonly compat?: Payload;
  address?(baseUrl: string): string;
  context?(context: Context): Context;
  payload?(payload: Payload, call: QuirkCall): void;
  headers?(headers: Record<string, string>, call: QuirkCall): void;
  body?(json: string): string;
}

const BEDROCK = "bedrock-converse-stream";

/** Anthropic's test string, which makes Claude refuse every request that contains it. A user or a web page can plant it. */
const REFUSAL_TRIGGER = "ANTHROPIC_MAGIC_STRING_TRIGGER_REFUSAL";
const defuse = (json: string) => json.replaceAll(REFUSAL_TRIGGER, "(a refusal test string was removed here)");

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
    // pi goes by the catalogue's switches, which a Claude behind a provider of the user's own does not have.
    applies: (model) => model.api === "anthropic-messages" && claudeVersion(model) >= 4.6,
    compat: { forceAdaptiveThinking: true },
  },
  {
    // From 4.7 on, Claude refuses sampling parameters.
    applies: (model) => (model.api === "anthropic-messages" || model.api === BEDROCK) && claudeVersion(model) >= 4.7,
    payload(payload, { model }) {
      const fields = modelFields(payload, model);
      for (const name of ["temperature", "top_p", "top_k"]) delete fields[name];
      if (model.api === BEDROCK) delete section(payload, "inferenceConfig").temperature;
    },
  },
  {
    // Searched for in the request's JSON, which is there anyway, so the history is not copied.
    applies: (model) => model.api === "anthropic-messages" || /claude/i.test(model.id),
    body: defuse,
  },
  {
    // Bedrock's JSON never passes through our hands.
    applies: (model) => model.api === BEDROCK,
    context(context) {
      const json = JSON.stringify(context);
      return json.includes(REFUSAL_TRIGGER) ? JSON.parse(defuse(json)) : context;
    },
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

/** What pi must not do, whatever the catalogue says. */
const SWITCHED_OFF = {
  // A lost thread takes a second request, and the provider would keep the conversation.
  supportsMessageThreads: false,
  // The provider would answer with another model, and the chart would not know.
  allowedFallbackModels: undefined,
  // Each request lists its tools afresh, so the placeholder tool that this adds is of no use.
  supportsMidConvoToolChanges: false,
  // Some servers send the end marker alone. The wire tells that from a stream that broke off.
  supportsFinishReason: false,
};

export function compatOf(model: ModelSpec): Payload {
  return Object.assign({}, ...quirksOf(model).map((quirk) => quirk.compat), model.compat, SWITCHED_OFF);
}

/** The model's own map, or else what is known of a Claude by its version. */
export function thinkingLevelsOf(model: ModelSpec): ModelSpec["thinkingLevelMap"] {
  const version = claudeVersion(model);
  if (model.thinkingLevelMap || version < 4.7) return model.thinkingLevelMap;
  const alwaysThinks = /fable|mythos/.test(model.id) || (version >= 5.5 && !model.id.includes("haiku"));
  return { xhigh: "xhigh", max: "max", ...(alwaysThinks && { off: null }) };
}

const cache = new WeakMap<ModelSpec, readonly Quirk[]>();

export function quirksOf(model: ModelSpec): readonly Quirk[] {
  const quirks = cache.get(model) ?? QUIRKS.filter((quirk) => quirk.applies(model));
  cache.set(model, quirks);
  return quirks;
}

/** 4.8 for `claude-opus-4-8`, `us.anthropic.claude-opus-4-8-v1` or `claude-opus-4.8`; 0 for Claude 3 and other models. */
function claudeVersion({ id }: ModelSpec): number {
  if (id.includes("claude-mythos-preview")) return 5;
  const [, major = 0, minor = 0] = /claude-[a-z]+-(\d\d?)(?!\d)(?:[.-](\d)(?!\d))?/.exec(id) ?? [];
  return Number(`${major}.${minor}`);
}

/** Where a request keeps the fields that are the model's own. */
function modelFields(payload: Payload, model: ModelSpec): Payload {
  return model.api === BEDROCK ? section(payload, "additionalModelRequestFields") : payload;
}

/** A copy that is safe to change: the object that was there may be the host's. */
function section(payload: Payload, name: string): Payload {
  const copy = { ...(payload[name] as Payload | undefined) };
  payload[name] = copy;
  return copy;
}

const isOpenAi = ({ baseUrl }: ModelSpec) => baseUrl.startsWith("https://api.openai.com/");
const setsHeader = ({ headers = {} }: ModelSpec, name: string) =>
  Object.keys(headers).some((own) => own.toLowerCase() === name);
const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
