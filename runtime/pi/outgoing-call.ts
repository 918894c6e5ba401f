// What one model call sends: what pi is given, and what is changed in the request that pi makes of it.
import { type Api, type Context, clampThinkingLevel, type Model, normalizeContext } from "@earendil-works/pi-ai";
import type { ModelSpec } from "../models/model.ts";
import type { CallTarget } from "./ask.ts";
import { compatOf, quirksOf } from "./provider-quirks.ts";
import type { QuirkCall } from "./quirk.ts";
import { leaveOut, optionalFields, withoutTools } from "./wire/optional-fields.ts";
import { constrainOutput, OUTPUT_FIELDS, takesSchemaWithTools } from "./wire/output-format.ts";
import type { SentHistory } from "./wire/sent-history.ts";
import { splitParams } from "./wire/stream-params.ts";
import { signCalls } from "./wire/thought-signatures.ts";
import { forceTool } from "./wire/tool-choice.ts";
import type { OutgoingRequest } from "./wire/transport.ts";
import { wellFormed } from "./wire/well-formed.ts";

export interface CallContent
  extends Pick<CallTarget, "model" | "credential" | "thinkLevel" | "params" | "without" | "output" | "isFirst"> {
  readonly context: Context;
  /** Spares converting what was sent before. With it, `onPayload` sees only the new messages. */
  readonly history?: SentHistory;
}

/** Providers count the whole output limit against the window and the rate limit, so a larger one must be asked for. */
const USUAL_MAX_TOKENS = 32_000;

/** pi insists on prices. What it reckons from these is marked as unknown. */
const NO_RATES = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

const piModels = new WeakMap<ModelSpec, Model<Api>>();

export function toPiModel(spec: ModelSpec): Model<Api> {
  let model = piModels.get(spec);
  if (!model) {
    const { id, name, api, provider, baseUrl, reasoning, cost = NO_RATES, contextWindow, maxTokens, headers } = spec;
    const copied = { id, name, api, provider, baseUrl, reasoning, cost, contextWindow, maxTokens, headers };
    model = { ...copied, input: [...spec.input], thinkingLevelMap: spec.thinkingLevelMap, compat: compatOf(spec) };
    piModels.set(spec, model);
  }
  return model;
}

/** A server that takes either tools or a schema is given the tools, until an answer has to be repaired. */
function outputTerms({ model, context, output, without = [] }: CallContent) {
  if (!output || OUTPUT_FIELDS.some((field) => without.includes(field))) return { without };
  const { schema, isRepair } = output;
  if (!context.tools?.length || without.includes("tools") || takesSchemaWithTools(model)) return { schema, without };
  return isRepair ? { schema, without: [...without, "tools"] } : { without };
}

export function outgoingCall(content: CallContent, apiKey: string) {
  const { model: spec, credential, history } = content;
  const { schema, without } = outputTerms(content);
  const quirks = quirksOf(spec);
  const baseUrl = quirks.reduce((url, quirk) => quirk.address?.(url) ?? url, credential.baseUrl ?? spec.baseUrl);
  // Told the window, pi lowers the output limit by its own guess of the input: to one token on a small model.
  const model = { ...toPiModel(spec), baseUrl, contextWindow: 0 };
  const { options, forced: choice, extraParams } = splitParams(spec.params, content.params);
  const forced = content.isFirst && content.context.tools?.length && !without.includes("tools") ? choice : undefined;
  // Claude refuses to think in a call in which it must use a tool.
  const thinkLevel = clampThinkingLevel(model, forced && /claude/i.test(spec.id) ? "off" : content.thinkLevel);
  const call: QuirkCall = { model: spec, apiKey, thinkLevel, extraParams };

  const offered = without.includes("tools") ? withoutTools(content.context) : content.context;
  const context = quirks.reduce((given, quirk) => quirk.context?.(given) ?? given, offered);
  const abridged = history?.abridge(context.messages, spec, apiKey, thinkLevel !== "off");
  // pi mends the text of a message, but not its calls and reasoning.
  const messages = (abridged ?? context).messages.map((each) => (each.role === "assistant" ? wellFormed(each) : each));

  return {
    model,
    context: normalizeContext({ ...context, messages }),
    options: {
      ...options,
      apiKey,
      maxTokens: options.maxTokens ?? Math.min(spec.maxTokens, USUAL_MAX_TOKENS),
      reasoning: thinkLevel === "off" ? undefined : thinkLevel,
    },

    /** Returns the optional fields that are left in it. */
    editPayload(payload: Record<string, unknown>): string[] {
      if (forced) forceTool(payload, spec, forced);
      const isConstrained = schema !== undefined && constrainOutput(payload, spec, schema);
      for (const quirk of quirks) quirk.payload?.(payload, call);
      if (spec.api === "openai-completions") signCalls(payload, messages, spec);
      leaveOut(payload, without);
      return [...optionalFields(payload, context), ...(isConstrained ? OUTPUT_FIELDS : [])];
    },

    editRequest({ url, headers, body }: OutgoingRequest & { readonly body: string }): OutgoingRequest {
      for (const quirk of quirks) quirk.headers?.(headers, call);
      const edited = quirks.reduce((json, quirk) => quirk.body?.(json) ?? json, body);
      return { url, headers, body: abridged?.restore(edited) ?? edited };
    },
  };
}
