// The handler behind a real socket, and the stock clients that talk to it.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
  validateUIMessages,
} from "ai";
import OpenAI from "openai";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import {
  createHandler,
  type Handler,
  type HandlerOptions,
  type Sender,
  toNodeListener,
} from "../../../runtime/http/index.ts";
import { defineTool, type Runtime } from "../../../runtime/index.ts";
import { startBot } from "../../support/bot.ts";

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const SEEING = [{ id: "model", input: ["text", "image"] }];
export const REFUND = { toolCalls: [{ name: "refund", arguments: { order: "17" } }] };

export const until = (condition: () => unknown) =>
  expect.poll(condition, { timeout: 20_000, interval: 10 }).toBeTruthy();

export async function listen(handler: Handler) {
  const server = createServer(toNodeListener(handler));
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** The bearer token is the sender's id. */
export function handlerFor(runtime: Runtime, rights: Partial<Sender> = {}, options: Partial<HandlerOptions> = {}) {
  return createHandler(runtime, {
    authenticate({ headers }) {
      const senderId = headers.get("authorization")?.slice("Bearer ".length);
      return senderId ? { senderId, agents: ["main"], ...rights } : undefined;
    },
    ...options,
  });
}

export function refundTool() {
  const calls: unknown[] = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    input: z.object({ order: z.string() }),
    needsApproval: ({ order }) => order !== "small",
    execute(args) {
      calls.push(args);
      return `Order ${args.order} is refunded.`;
    },
  });
  return { tool, calls };
}

/** `restart` puts another runtime and handler behind the same address. */
export async function startSite(
  bot: Parameters<typeof startBot>[0] = {},
  rights?: Partial<Sender>,
  options?: Partial<HandlerOptions>,
) {
  const { tool, calls: refunds } = refundTool();
  const started = await startBot({ tools: [tool], ...bot });
  const errors: unknown[] = [];
  const serve = (runtime: Runtime) =>
    handlerFor(runtime, rights, { onError: (error) => errors.push(error), ...options });
  let { runtime } = started;
  let handler = serve(runtime);
  const { url, server } = await listen((request) => handler(request));
  async function restart() {
    await runtime.close({ timeoutMs: 0 });
    runtime = await started.restart();
    handler = serve(runtime);
    await runtime.resume();
    return runtime;
  }
  return { ...started, ...clientsOf(url), url, server, refunds, errors, restart };
}

export function clientsOf(url: string, sender = "ada") {
  const headers = { authorization: `Bearer ${sender}` };
  const call = (path: string, body?: unknown, more: object = {}) =>
    fetch(url + path, {
      headers: { ...headers, "content-type": "application/json", ...more },
      ...(body !== undefined && { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) }),
    });
  const uiChat = (messages: UIMessage[] = [], id = "c1") =>
    new Chat({
      id,
      messages,
      transport: new DefaultChatTransport({ api: `${url}/api/chat`, headers }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
  async function stored(id = "c1") {
    const messages = (await (await call(`/api/chat/${encodeURIComponent(id)}`)).json()) as UIMessage[];
    return messages.length > 0 ? validateUIMessages({ messages }) : messages;
  }
  return {
    call,
    uiChat,
    stored,
    /** As a page does when it is opened. */
    reload: async () => uiChat(await stored()),
    agUi: (threadId = "c1") => new HttpAgent({ url: `${url}/ag-ui`, headers, threadId }),
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: sender }),
  };
}

export const textOf = (message?: UIMessage) =>
  message?.parts.map((part) => (part.type === "text" ? part.text : "")).join("") ?? "";

export const linesOf = (messages: UIMessage[]) => messages.map((message) => `${message.role}: ${textOf(message)}`);

export const toolParts = (message?: UIMessage): any[] =>
  message?.parts.filter(({ type }) => type.startsWith("tool-")) ?? [];
