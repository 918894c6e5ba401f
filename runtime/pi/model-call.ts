import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEventStream,
  type Context,
  clampThinkingLevel,
  createAssistantMessageEventStream,
  getOpenCodeSessionHeaders,
  type Model,
  normalizeContext,
  type ProviderHeaders,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { Failure, ThinkLevel } from "../../machines/failure.ts";
import { MAX_TIMER_MS } from "../async/timeout.ts";
import type { Credential } from "../auth/pool.ts";
import { noUsage } from "../context/entry-message.ts";
import { discoverModel } from "../models/discover.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AssistantMessage as StoredMessage } from "../stores/transcript.ts";
import { compatOf, quirksOf } from "./provider-quirks.ts";
import type { QuirkCall } from "./quirk.ts";
import { type StreamFunction, streamFunctionOf, type WireApi, wireApi } from "./wire/apis.ts";
import { Exchange } from "./wire/exchange.ts";
import type { SentHistory } from "./wire/sent-history.ts";
import { splitParams } from "./wire/stream-params.ts";
import { judgeCall } from "./wire/verdict.ts";

/** `onResponse` is called for error responses too. */
export interface CallHooks extends Pick<SimpleStreamOptions, "onPayload" | "onResponse" | "onProviderStreamEvent"> {
  /** The headers to send beside the model's own. One that is set to `null` is left out. */
  onHeaders?(headers: ProviderHeaders): Promise<ProviderHeaders>;
}

export interface ModelRequest extends CallHooks {
  readonly model: ModelSpec;
  readonly credential: Credential;
  readonly thinkLevel: ThinkLevel;
  readonly context: Context;
  readonly signal?: AbortSignal;
  /** How long the provider may go without progress. 0 waits for ever. */
  readonly idleTimeoutMs: number;
  readonly sessionId?: string;
  /** Stream parameters, laid over the model's own. */
  readonly params?: Readonly<Record<string, unknown>>;
  /** Spares converting what was sent before. With it, `onPayload` sees only the new messages. */
  readonly history?: SentHistory;
  /** How many characters of text may gather before pi is given them. With none, it gets each delta at once. */
  readonly slack?: () => number;
}

interface ModelOutcome {
  readonly message: StoredMessage;
  /** With a failure the message's stop reason is `error`, so pi runs none of its tool calls. */
  readonly failure?: Failure;
  readonly aborted: boolean;
}

export interface ModelCall {
  readonly events: AssistantMessageEventStream;
  /** Resolves before the last event is pushed. Never rejects. */
  readonly outcome: Promise<ModelOutcome>;
}

/** After the end marker or an error status, how long the rest of the response may take. Waiting saves the connection. */
const WINDING_UP_MS = 1000;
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

/** Makes exactly one request to a model. Never throws: whatever goes wrong is in the outcome. */
export function callModel(request: ModelRequest): ModelCall {
  return new Call(request);
}

class Call implements ModelCall {
  readonly events = createAssistantMessageEventStream();
  readonly outcome: Promise<ModelOutcome>;

  #request: ModelRequest;
  readonly #apiKey: string;
  readonly #toolArguments = new Map<number, string>();
  readonly #abort = () => this.#settle(this.#cutShort("aborted", "The call was aborted."));
  #resolve: ((outcome: ModelOutcome) => void) | undefined;
  #partial: AssistantMessage | undefined;
  /** An API that goes through `fetch` has an exchange, and any other has a controller. */
  #exchange: Exchange | undefined;
  #controller: AbortController | undefined;
  #timer: NodeJS.Timeout | undefined;
  #windingUp: NodeJS.Timeout | undefined;

  constructor(request: ModelRequest) {
    this.#request = request;
    this.#apiKey = request.credential.apiKey.trim();
    this.outcome = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.#run().catch((error) => this.#judge(this.#cutShort("error", error?.message ?? String(error))));
  }

  async #run(): Promise<void> {
    const { model, signal, idleTimeoutMs, sessionId, onHeaders } = this.#request;
    if (signal?.aborted) return this.#abort();
    // Given no key, pi would take the host's from the environment.
    if (!this.#apiKey) return this.#fail({ reason: "auth", message: `The key for ${model.provider} is empty.` });
    signal?.addEventListener("abort", this.#abort);

    // The server may have been down, or not yet asked, when the run began.
    if (model.discovery) {
      const request = this.#request;
      this.#request = { ...request, model: await discoverModel(model, async () => request.credential) };
    }
    const api = wireApi(this.#request.model.api);
    const stream = await streamFunctionOf(api);
    const routing = { ...getOpenCodeSessionHeaders(model, sessionId) };
    const headers = onHeaders ? await onHeaders(routing) : routing;
    if (!this.#resolve) return;
    if (idleTimeoutMs > 0) this.#timer = setTimeout(() => this.#stalled(), Math.min(idleTimeoutMs, MAX_TIMER_MS));

    for await (const event of this.#start(api, stream, headers)) {
      if (!this.#resolve) return;
      if (event.type === "done") return this.#judge(event.message);
      if (event.type === "error") return this.#judge(event.error);
      if (event.type === "toolcall_delta") {
        this.#toolArguments.set(event.contentIndex, (this.#toolArguments.get(event.contentIndex) ?? "") + event.delta);
      }
      if (!this.#exchange) this.#timer?.refresh();
      this.#partial = event.partial;
      this.events.push(event);
    }
    this.#fail({ reason: "timeout", message: "The stream ended before the answer did." });
  }

  #start(
    { dialect, transport }: WireApi,
    stream: StreamFunction,
    headers: ProviderHeaders,
  ): AssistantMessageEventStream {
    const { model: spec, credential, sessionId, history, slack, onPayload, onResponse } = this.#request;
    const quirks = quirksOf(spec);
    const baseUrl = quirks.reduce((url, quirk) => quirk.address?.(url) ?? url, credential.baseUrl ?? spec.baseUrl);
    // Told the window, pi lowers the output limit by its own guess of the input: to one token on a small model.
    const model = { ...toPiModel(spec), baseUrl, contextWindow: 0 };
    const thinkLevel = clampThinkingLevel(model, this.#request.thinkLevel);
    const { options, extraParams } = splitParams(spec.params, this.#request.params);
    const call: QuirkCall = { model: spec, apiKey: this.#apiKey, thinkLevel, extraParams };

    const context = quirks.reduce((given, quirk) => quirk.context?.(given) ?? given, this.#request.context);
    const abridged = history?.abridge(context.messages, spec, this.#apiKey);

    if (dialect) {
      this.#exchange = new Exchange({
        dialect,
        transport: transport?.(spec),
        slack,
        edit({ url, headers, body }) {
          for (const quirk of quirks) quirk.headers?.(headers, call);
          const edited = quirks.reduce((json, quirk) => quirk.body?.(json) ?? json, body);
          return { url, headers, body: abridged?.restore(edited) ?? edited };
        },
        onHead: (head) => onResponse?.(head, model),
        onProgress: () => this.#timer?.refresh(),
        onWindingUp: () => {
          if (this.#resolve) this.#windingUp ??= setTimeout(() => this.#exchange?.hangUp(), WINDING_UP_MS);
        },
      });
    } else {
      this.#controller = new AbortController();
    }

    return stream(model, normalizeContext(abridged ? { ...context, messages: abridged.messages } : context), {
      apiKey: this.#apiKey,
      ...options,
      maxTokens: options.maxTokens ?? Math.min(spec.maxTokens, USUAL_MAX_TOKENS),
      ...(this.#exchange ? { fetch: this.#exchange.fetch } : { onResponse }),
      headers,
      identity: { userAgent: "short" },
      onProviderStreamEvent: this.#request.onProviderStreamEvent,
      signal: this.#controller?.signal,
      reasoning: thinkLevel === "off" ? undefined : thinkLevel,
      sessionId,
      transport: "sse",
      maxRetries: 0,
      onPayload(payload) {
        for (const quirk of quirks) quirk.payload?.(payload as Record<string, unknown>, call);
        return onPayload?.(payload, model);
      },
    });
  }

  #stalled(): void {
    const message = `The provider sent nothing for ${this.#request.idleTimeoutMs / 1000} s.`;
    this.#exchange?.hangUp(message);
    // An answer that had finished, or an error status, stands. pi reports it before the next turn of the event loop.
    setImmediate(() => this.#fail({ reason: "timeout", message }));
  }

  #judge(message: AssistantMessage): void {
    if (!this.#resolve) return;
    const { headers = {} } = this.#request.model;
    const secretHeaders = Object.entries(headers).filter(([name]) => /auth|key|token|secret/i.test(name));
    const secrets = [this.#apiKey, ...secretHeaders.map(([, value]) => value.replace(/^Bearer /, ""))];
    const toolArguments = this.#toolArguments.values();
    const failure = judgeCall({ message, wire: this.#exchange?.result, toolArguments, secrets });
    // Some servers say "stop" after tool calls, and some say "tool_calls" after none.
    const success = message.content.some((block) => block.type === "toolCall") ? "toolUse" : "stop";
    const ending = failure ? ({ stopReason: "error", errorMessage: failure.message } as const) : undefined;
    this.#settle({ ...message, stopReason: success, ...ending }, failure);
  }

  #fail(failure: Failure): void {
    this.#settle(this.#cutShort("error", failure.message), failure);
  }

  #settle(message: StoredMessage & AssistantMessage, failure?: Failure): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    clearTimeout(this.#timer);
    clearTimeout(this.#windingUp);
    this.#request.signal?.removeEventListener("abort", this.#abort);
    this.#exchange?.hangUp();

    const { stopReason: reason, usage } = message;
    // A call that failed before it used anything is free at any price, and OpenRouter says what it charged.
    const isKnown =
      this.#request.model.cost || usage.cost.totalFromProvider || (usage.totalTokens === 0 && message.errorMessage);
    if (!isKnown) Object.assign(usage.cost, { unknown: true });
    resolve({ message, failure, aborted: reason === "aborted" });
    if (reason === "error" || reason === "aborted") {
      this.#controller?.abort();
      this.events.push({ type: "error", reason, error: message });
    } else {
      this.events.push({ type: "done", reason, message });
    }
    this.events.end();
  }

  /** The message as it stands, for a call that ends without waiting for pi. */
  #cutShort(stopReason: "error" | "aborted", errorMessage: string): StoredMessage & AssistantMessage {
    const { api, provider, id } = this.#request.model;
    // A tool call that is still open is half received.
    const content = (this.#partial?.content ?? [])
      .filter((block) => block.type !== "toolCall")
      .map((block) => ({ ...block }));
    const blank = { role: "assistant", api, provider, model: id, usage: noUsage(), timestamp: Date.now() } as const;
    return { ...blank, ...this.#partial, content, stopReason, errorMessage };
  }
}
