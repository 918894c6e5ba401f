import {
  type AssistantMessage,
  type AssistantMessageEvent,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  getOpenCodeSessionHeaders,
  type ProviderHeaders,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { Failure } from "../../machines/failure.ts";
import { MAX_TIMER_MS } from "../async/timeout.ts";
import { noUsage } from "../context/entry-message.ts";
import { discoverModel } from "../models/discover.ts";
import type { AssistantMessage as StoredMessage } from "../stores/transcript.ts";
import type { CallTarget } from "./ask.ts";
import { type CallContent, outgoingCall } from "./outgoing-call.ts";
import { type StreamFunction, streamFunctionOf, type WireApi, wireApi } from "./wire/apis.ts";
import type { TextEvent } from "./wire/event-writer.ts";
import { Exchange } from "./wire/exchange.ts";
import { boundedFetch, CallFailed, checkContent, checkLimit } from "./wire/limits.ts";
import { post } from "./wire/transport.ts";
import { judgeCall } from "./wire/verdict.ts";
import { wellFormed } from "./wire/well-formed.ts";

/** `onResponse` is called for error responses too. */
export interface CallHooks extends Pick<SimpleStreamOptions, "onPayload" | "onResponse" | "onProviderStreamEvent"> {
  /** The headers to send beside the model's own. One that is set to `null` is left out. */
  onHeaders?(headers: ProviderHeaders): Promise<ProviderHeaders>;
}

export interface ModelRequest extends CallContent, CallHooks, Pick<CallTarget, "onRequest"> {
  readonly signal?: AbortSignal;
  /** How long the provider may go without progress. 0 waits for ever. */
  readonly idleTimeoutMs: number;
  readonly sessionId?: string;
  /**
   * Gets the message's text and reasoning as they arrive, ahead of `events`, where the same then comes in few pieces.
   * An API that does not go through the wire never calls it.
   */
  readonly onText?: (event: TextEvent) => void;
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

/** Makes exactly one request to a model. Never throws: whatever goes wrong is in the outcome. */
export function callModel(request: ModelRequest): ModelCall {
  return new Call(request);
}

class Call implements ModelCall {
  readonly events = createAssistantMessageEventStream();
  readonly outcome: Promise<ModelOutcome>;

  #request: ModelRequest;
  readonly #apiKey: string;
  readonly #abort = () => {
    this.#isAborted = true;
    this.#cutOff("The call was aborted.");
  };
  #isAborted = false;
  #optionalFields: readonly string[] = [];
  #chars = 0;
  #eventBytes = 0;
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
    this.#run().catch((error) => this.#threw(error));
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
      if (!this.#exchange) this.#watch(event);
      this.#partial = event.partial;
      this.events.push(event);
    }
    this.#fail({ reason: "timeout", message: "The stream ended before the answer did." });
  }

  #start(api: WireApi, stream: StreamFunction, headers: ProviderHeaders): AssistantMessageEventStream {
    const { sessionId, onPayload, onResponse, onProviderStreamEvent, onText, onRequest } = this.#request;
    const { model, context, options, editPayload, editRequest } = outgoingCall(this.#request, this.#apiKey);
    const onError = (error: unknown) => this.#threw(error);
    let transport: SimpleStreamOptions;

    if (api.format) {
      const send: typeof post = (request, receiver) => {
        onRequest?.(request, this.outcome);
        return post(request, receiver);
      };
      this.#exchange = new Exchange({
        format: api.format,
        transport: api.transport?.(this.#request.model, send) ?? send,
        edit: editRequest,
        onText: onText && ((event) => this.#resolve && !this.#isAborted && onText(event)),
        onEvent:
          onProviderStreamEvent && ((event) => void Promise.try(onProviderStreamEvent, event, model).catch(onError)),
        onHead: (head) => onResponse?.(head, model),
        onProgress: () => this.#timer?.refresh(),
        onWindingUp: () => {
          if (this.#resolve) this.#windingUp ??= setTimeout(() => this.#exchange?.hangUp(), WINDING_UP_MS);
        },
      });
      transport = { fetch: this.#exchange.fetch };
    } else {
      this.#controller = new AbortController();
      const fetch = api.refusesFetch ? undefined : boundedFetch(onError);
      transport = {
        fetch,
        signal: this.#controller.signal,
        onResponse,
        onProviderStreamEvent: (...event) => {
          this.#weigh(event[0]);
          return onProviderStreamEvent?.(...event);
        },
      };
    }

    return stream(model, context, {
      ...options,
      ...transport,
      headers,
      identity: { userAgent: "short" },
      sessionId,
      transport: "sse",
      maxRetries: 0,
      onPayload: (payload) => {
        this.#optionalFields = editPayload(payload as Record<string, unknown>);
        if (api.format || !onRequest) return onPayload?.(payload, model);
        // This API's SDK sends by itself, so what it is given is as near to the wire as we get.
        return Promise.resolve(onPayload?.(payload, model)).then((edited) => {
          onRequest(
            { url: model.baseUrl, headers: {}, body: JSON.stringify(edited ?? payload, asBase64) },
            this.outcome,
          );
          return edited;
        });
      },
    });
  }

  /** Does for a stream that pi reads by itself what the wire does for the others. */
  #watch(event: Extract<AssistantMessageEvent, { partial: unknown }>): void {
    this.#timer?.refresh();
    if ("delta" in event) {
      if (typeof event.delta !== "string") throw new CallFailed({ reason: "unknown", message: "A delta is not text." });
      this.#chars += event.delta.length;
    }
    checkLimit("characters of text, reasoning and arguments", this.#chars);
    checkContent(event.partial.content);
  }

  /** Signatures and much else grow with no event of pi's, so the provider's own events are counted too. */
  #weigh(event: unknown): void {
    try {
      this.#eventBytes += JSON.stringify(event, asBase64).length;
      checkLimit("bytes", this.#eventBytes);
      checkContent(this.#partial?.content ?? []);
    } catch (error) {
      this.#threw(error);
    }
  }

  #stalled(): void {
    this.#cutOff(`The provider sent nothing for ${this.#request.idleTimeoutMs / 1000} s.`);
  }

  /**
   * What has arrived still counts: its usage, an answer that had finished, an error status. pi reports it before the
   * next turn of the event loop, unless a hook holds it up.
   */
  #cutOff(message: string): void {
    const fail = () => this.#fail({ reason: "timeout", message });
    this.#exchange?.hangUp(message);
    if (this.#exchange) setImmediate(fail);
    else fail();
  }

  #threw(error: unknown): void {
    if (!(error instanceof CallFailed)) {
      this.#judge(this.#cutShort(error instanceof Error ? error.message : String(error)));
      return;
    }
    this.#partial &&= { ...this.#partial, content: [] };
    this.#fail(error.failure);
  }

  #judge(message: AssistantMessage): void {
    if (!this.#resolve) return;
    const { headers = {} } = this.#request.model;
    const secretHeaders = Object.entries(headers).filter(([name]) => /auth|key|token|secret/i.test(name));
    const secrets = [this.#apiKey, ...secretHeaders.map(([, value]) => value.replace(/^Bearer /, ""))];
    const sent = this.#request.context.messages;
    const failure = judgeCall({ message, wire: this.#exchange?.result, fields: this.#optionalFields, secrets, sent });
    if (failure) {
      this.#settle({ ...message, stopReason: "error", errorMessage: failure.message }, failure);
      return;
    }
    const calls = message.content.filter((block) => block.type === "toolCall");
    for (const call of calls) {
      const signature = this.#exchange?.signatures.get(call.id);
      if (signature) call.thoughtSignature = signature;
    }
    // Some servers say "stop" after tool calls, and some say "tool_calls" after none.
    this.#settle({ ...wellFormed(message), stopReason: calls.length > 0 ? "toolUse" : "stop" });
  }

  #fail(failure: Failure): void {
    this.#settle(this.#cutShort(failure.message), failure);
  }

  #settle(ended: StoredMessage & AssistantMessage, cause?: Failure): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    clearTimeout(this.#timer);
    clearTimeout(this.#windingUp);
    this.#request.signal?.removeEventListener("abort", this.#abort);
    this.#exchange?.hangUp();

    const aborted = this.#isAborted;
    const message = aborted ? this.#cutShort("The call was aborted.") : ended;
    const { stopReason: reason, usage } = message;
    // A call that failed before it used anything is free at any price, and OpenRouter says what it charged.
    const isKnown =
      this.#request.model.cost || usage.cost.totalFromProvider || (usage.totalTokens === 0 && message.errorMessage);
    if (!isKnown) Object.assign(usage.cost, { unknown: true });
    resolve({ message, failure: aborted ? undefined : cause, aborted });
    if (reason === "error" || reason === "aborted") {
      this.#controller?.abort();
      this.events.push({ type: "error", reason, error: message });
    } else {
      this.events.push({ type: "done", reason, message });
    }
    this.events.end();
  }

  /** The message as it stands, for a call that ends without waiting for pi. */
  #cutShort(errorMessage: string): StoredMessage & AssistantMessage {
    const { api, provider, id } = this.#request.model;
    // A tool call that is still open is half received.
    const content = (this.#partial?.content ?? [])
      .filter((block) => block.type !== "toolCall")
      .map((block) => ({ ...block }));
    const blank = { role: "assistant", api, provider, model: id, usage: noUsage(), timestamp: Date.now() } as const;
    return { ...blank, ...this.#partial, content, stopReason: this.#isAborted ? "aborted" : "error", errorMessage };
  }
}

const asBase64 = (_name: string, value: unknown) => (value instanceof Uint8Array ? value.toBase64() : value);
