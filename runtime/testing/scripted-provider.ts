import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { badRequest, spellOutFailure } from "./failures.ts";
import { anthropic } from "./formats/anthropic.ts";
import { completions } from "./formats/completions.ts";
import type { Format } from "./formats/format.ts";
import { responses } from "./formats/responses.ts";
import { play, sendError } from "./play.ts";
import { type ProviderConfig, type ProviderConfigOptions, providerConfig } from "./provider-config.ts";
import type { ScriptedAnswer, ScriptedApi, ScriptedRequest, ScriptedStep } from "./script.ts";
import { findBrokenRule } from "./turn-rules.ts";

export interface ScriptedProviderOptions {
  /** Used up in order, one for each request. */
  readonly steps?: readonly ScriptedStep[];
  /** Answers whenever no step is waiting. */
  readonly respond?: ScriptedStep;
  /** Refuses larger requests as an overflow. In tokens of four bytes; a function gives each model its own. */
  readonly contextWindow?: number | ((model: string) => number);
  /** Refuses a bad turn order, empty messages, and tool calls and results that do not pair up. */
  readonly strict?: boolean;
  /** False leaves `requests` empty, for long benchmarks. */
  readonly record?: boolean;
}

export interface ScriptedProvider {
  /** Such as `http://127.0.0.1:40123`. OpenAI clients add `/v1`. */
  readonly url: string;
  readonly requests: readonly ScriptedRequest[];
  /** Counted even when requests are not recorded. */
  readonly requestCount: number;
  /** Connections with a response under way. Idle keep-alive sockets do not count. */
  readonly openConnections: number;
  queue(...steps: ScriptedStep[]): void;
  /** Replaces the `respond` option. */
  respond(step: ScriptedStep): void;
  /** Answers every matching request with `step`, ahead of the queue, until the returned function is called. */
  when(match: { key?: string; model?: string }, step: ScriptedStep): () => void;
  /** Resolves once `count` requests have arrived in all. */
  received(count: number): Promise<void>;
  /** A whole configuration whose default model is this provider's first, with the others as fallbacks. */
  config(options?: ProviderConfigOptions): ProviderConfig;
  close(): Promise<void>;
}

const ROUTES: readonly { path: RegExp; api: ScriptedApi; format: Format }[] = [
  { path: /\/messages(\?|$)/, api: "anthropic-messages", format: anthropic },
  { path: /\/chat\/completions(\?|$)/, api: "openai-completions", format: completions },
  { path: /\/responses(\?|$)/, api: "openai-responses", format: responses },
];

const DEFAULT_ANSWER = "This is a scripted answer.";
const DEFAULT_WINDOW = 200_000;

/** An image counts as a thousand tokens, whatever its size in bytes. */
const IMAGE_DATA = /(?:"data":"|;base64,)[^"]*/g;
const IMAGE_STAND_IN = "x".repeat(4000);

/** Starts a model provider on loopback that does as it is told, in the real wire formats. */
export async function startScriptedProvider(options: ScriptedProviderOptions = {}): Promise<ScriptedProvider> {
  const { contextWindow, strict = false, record = true } = options;
  const steps = [...(options.steps ?? [])];
  const rules = new Set<{ key?: string; model?: string; step: ScriptedStep }>();
  const requests: ScriptedRequest[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const windowOf = (model: string) => (typeof contextWindow === "function" ? contextWindow(model) : contextWindow);
  let standing = options.respond;
  let requestCount = 0;
  let openConnections = 0;

  function stepFor(request: ScriptedRequest): ScriptedStep | undefined {
    const rule = [...rules].findLast(
      ({ key = request.key, model = request.model }) => key === request.key && model === request.model,
    );
    if (rule) return rule.step;
    const broken = strict && findBrokenRule(request);
    if (broken) return { error: badRequest(broken) };
    if (request.tokens > (windowOf(request.model) ?? Infinity)) return { fail: "context_overflow" };
    return steps.shift() ?? standing;
  }

  async function answerTo(request: ScriptedRequest): Promise<ScriptedAnswer> {
    const step = stepFor(request);
    const answer = (typeof step === "function" ? await step(request) : step) ?? DEFAULT_ANSWER;
    if (typeof answer === "string") return { text: answer };
    return spellOutFailure(answer, request, windowOf(request.model) ?? DEFAULT_WINDOW);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const route = ROUTES.find(({ path }) => path.test(incoming.url ?? ""));
    if (!route) return sendError(response, completions, { status: 404, message: `Unknown path ${incoming.url}.` });
    try {
      const request = readRequest(incoming, await text(incoming), route, requestCount);
      requestCount++;
      if (record) requests.push(request);
      arrivals.emit("request");
      await play(await answerTo(request), request, route.format, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendError(response, route.format, badRequest(`The scripted provider could not answer: ${error}`));
    }
  }

  // No keep-alive timeout: closing an idle socket can race with a request, which would then fail unscripted.
  const server = createServer({ keepAliveTimeout: 0, noDelay: true }, (incoming, response) => {
    openConnections++;
    response.once("close", () => openConnections--);
    void serve(incoming, response);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests,
    get requestCount() {
      return requestCount;
    },
    get openConnections() {
      return openConnections;
    },
    queue: (...more) => void steps.push(...more),
    respond(step) {
      standing = step;
    },
    when(match, step) {
      const rule = { ...match, step };
      rules.add(rule);
      return () => void rules.delete(rule);
    },
    async received(count) {
      while (requestCount < count) await once(arrivals, "request");
    },
    config: (choices) => providerConfig(url, (model) => windowOf(model) ?? DEFAULT_WINDOW, choices),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function readRequest(
  { headers }: IncomingMessage,
  json: string,
  { api, format }: (typeof ROUTES)[number],
  index: number,
): ScriptedRequest {
  const body: Record<string, unknown> = JSON.parse(json);
  const { system, messages, tools } = format.read(body);
  const sinceAssistant = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return {
    index,
    api,
    key: (headers["x-api-key"] ?? headers["api-key"])?.toString() ?? headers.authorization?.replace(/^Bearer /, ""),
    model: String(body.model),
    stream: body.stream === true,
    headers,
    body,
    system,
    messages,
    prompt: messages.findLast(({ role }) => role === "user")?.parts[0] ?? "",
    toolResults: sinceAssistant.filter(({ role }) => role === "tool"),
    tools,
    tokens: Math.ceil(Buffer.byteLength(json.replace(IMAGE_DATA, IMAGE_STAND_IN)) / 4),
  };
}
