import type { Context } from "@mariozechner/pi-ai";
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
    // From 4.7 on, Claude refuses a thinking budget and sampling parameters. pi knows of no model after Opus 4.7.
    applies: (model) => (model.api === "anthropic-messages" || model.api === BEDROCK) && claudeVersion(model) >= 4.7,
    payload(payload, { model, thinkLevel, extraParams }) {
      const fields = modelFields(payload, model);
      for (const name of ["temperature", "top_p", "top_k", "anthropic_beta"]) delete fields[name];
      if (model.api === BEDROCK) delete section(payload, "inferenceConfig").temperature;
      const alwaysThinks = /fable|mythos/.test(model.id) || claudeVersion(model) >= 5.5;
      if (!model.reasoning || extraParams?.thinking || (thinkLevel === "off" && !alwaysThinks)) return;
      const effort = thinkLevel === "off" || thinkLevel === "minimal" ? "low" : thinkLevel;
      fields.thinking = { display: "summarized", ...section(fields, "thinking"), type: "adaptive" };
      delete section(fields, "thinking").budget_tokens;
      section(fields, "output_config").effort ??= model.thinkingLevelMap?.[thinkLevel] ?? effort;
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
    // vLLM and others refuse the empty list that pi sends when the history has tool calls and none is on offer.
    applies: (model) => model.api === "openai-completions",
    payload(payload) {
      if (Array.isArray(payload.tools) && payload.tools.length === 0) delete payload.tools;
    },
  },
  {
    // Every compatible server knows the `system` role. Many refuse `developer`, or silently leave the prompt out.
    applies: (model) => model.api === "openai-completions" && !isOpenAi(model),
    compat: { supportsDeveloperRole: false },
  },
  {
    applies: (model) => model.api === "openai-responses" && !isOpenAi(model) && !model.compat?.supportsDeveloperRole,
    payload(payload) {
      const [first] = payload.input as Payload[];
      if (first?.role === "developer") first.role = "system";
    },
  },
  {
    // Anthropic's SDK adds the host's ANTHROPIC_AUTH_TOKEN to any request, whatever its address.
    applies: (model) => model.api === "anthropic-messages" && !setsHeader(model, "authorization"),
    headers(headers, { apiKey }) {
      if (headers.authorization !== `Bearer ${apiKey}`) delete headers.authorization;
    },
  },
  // OpenAI's does the same with OPENAI_ORG_ID and OPENAI_PROJECT_ID.
  ...["openai-organization", "openai-project"].map(
    (name): Quirk => ({
      applies: (model) => model.api.includes("openai") && !setsHeader(model, name),
      headers(headers) {
        delete headers[name];
      },
    }),
  ),
];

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
