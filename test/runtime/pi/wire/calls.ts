import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { AssistantMessageEvent } from "@earendil-works/pi-ai";
import { onTestFinished } from "vitest";
import type { ModelSpec } from "../../../../runtime/models/model.ts";
import { callModel, type ModelRequest } from "../../../../runtime/pi/model-call.ts";
import type { TextEvent } from "../../../../runtime/pi/wire/event-writer.ts";
import { type ScriptedProviderOptions, startScriptedProvider } from "../../../../runtime/testing/index.ts";

export const APIS = ["anthropic-messages", "openai-completions", "openai-responses"] as const;
export const KEY = "sk-test-0123456789";

export function modelAt(url: string, api: string, overrides: Partial<ModelSpec> = {}): ModelSpec {
  const id = overrides.id ?? "model";
  return {
    ref: `test/${id}`,
    provider: "test",
    id,
    name: id,
    api,
    baseUrl: url + (/^openai-(completions|responses)/.test(api) ? "/v1" : api.startsWith("google") ? "/v1beta" : ""),
    reasoning: true,
    thinkLevels: ["off", "low", "high"],
    input: ["text", "image"],
    contextWindow: 200_000,
    maxTokens: 32_000,
    cost: { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 },
    ...overrides,
  };
}

export const user = (content: string) => ({ role: "user", content, timestamp: 1 }) as const;

export function start(model: ModelSpec, request: Partial<ModelRequest> = {}) {
  const context = { systemPrompt: "Be brief.", messages: [user("Hello")] };
  return callModel({
    model,
    credential: { apiKey: KEY },
    thinkLevel: "off",
    context,
    idleTimeoutMs: 30_000,
    ...request,
  });
}

/** Makes a call and reads it to its end. */
export async function call(model: ModelSpec, request: Partial<ModelRequest> = {}) {
  const { events: stream, outcome } = start(model, request);
  const events: AssistantMessageEvent[] = [];
  for await (const event of stream) events.push(event);
  const deltas = (type: string) =>
    events.flatMap((event) => (event.type === type && "delta" in event ? event.delta : []));
  return { ...(await outcome), events, deltas, text: deltas("text_delta").join("") };
}

/** The same, with the text taken straight from the wire, as a run takes it. */
export async function callDirect(model: ModelSpec, request: Partial<ModelRequest> = {}) {
  const heard: TextEvent[] = [];
  const result = await call(model, { onText: (event) => heard.push(event), ...request });
  const joined = (kind: string) =>
    heard.map((event) => ("kind" in event && event.kind === kind ? event.delta : "")).join("");
  const calls = result.message.content.filter((part) => part.type === "toolCall");
  return { ...result, heard, said: joined("text"), thought: joined("thinking"), calls };
}

export async function scripted(options?: ScriptedProviderOptions) {
  const provider = await startScriptedProvider(options);
  onTestFinished(() => provider.close());
  return provider;
}

/** A server that sends exactly the bytes a test wants. */
export async function rawServer(answer: string | ((response: ServerResponse) => unknown)) {
  const requests: { url?: string; headers: IncomingHttpHeaders; body: any }[] = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: JSON.parse((await text(request)) || "null") });
    response.setHeader("content-type", "text/event-stream");
    await (typeof answer === "string" ? response.end(answer) : answer(response));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

export const data = (event: unknown) => `data: ${JSON.stringify(event)}\n\n`;
export const chunk = (delta: object, finish_reason: string | null = null, more: object = {}) =>
  data({ id: "c", choices: [{ index: 0, delta, finish_reason }], ...more });
