// The node's end of the connection. It decides for itself what may run, whatever the gateway asks.
import { setTimeout as delay } from "node:timers/promises";
import { WebSocket } from "ws";
import { backoffMs } from "../../../machines/backoff.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { isAllowed, runCommand } from "./commands.ts";
import {
  CLOSE,
  dropWhenSilent,
  hubMessageSchema,
  MAX_MESSAGE_BYTES,
  type NodeRequest,
  readMessage,
  sendMessage,
} from "./protocol.ts";

const MAX_RUNNING = 8;
const RETRY = { firstMs: 500, maxMs: 30_000, jitter: 0.5 };

export interface NodeOptions {
  readonly url: string;
  readonly token: string;
  readonly name: string;
  readonly commands: readonly string[];
  readonly signal: AbortSignal;
  notify(text: string, signal: AbortSignal): unknown;
  log(text: string): void;
}

/** Stays paired until the signal aborts. Rejects when trying again cannot help, as with a wrong token. */
export async function serveAsNode(options: NodeOptions): Promise<void> {
  const { signal } = options;
  let failures = 0;
  while (!signal.aborted) {
    const reason = await connectOnce(options, () => {
      failures = 0;
      options.log(`Paired as ${options.name}.`);
    });
    if (signal.aborted) return;
    options.log(`Not connected (${reason}). Trying again.`);
    await delay(backoffMs(RETRY, ++failures), undefined, { signal }).catch(() => {});
  }
}

/** Resolves with why the connection ended. Commands do not outlive it. */
function connectOnce(options: NodeOptions, onPaired: () => void): Promise<string> {
  const { name, signal } = options;
  const running = new Map<number, AbortController>();
  const socket = new WebSocket(options.url, {
    headers: { authorization: `Bearer ${options.token}` },
    maxPayload: MAX_MESSAGE_BYTES,
    handshakeTimeout: 10_000,
  });

  async function answer(id: number, request: NodeRequest) {
    const controller = new AbortController();
    running.set(id, controller);
    try {
      if (running.size > MAX_RUNNING) throw new Error(`${MAX_RUNNING} commands are already running.`);
      sendMessage(socket, { type: "answer", id, ok: true, text: await perform(request, options, controller.signal) });
    } catch (error) {
      sendMessage(socket, { type: "answer", id, ok: false, text: messageOf(error) });
    } finally {
      running.delete(id);
    }
  }

  socket.once("open", () => {
    dropWhenSilent(socket);
    const commands = [...options.commands];
    sendMessage(socket, { type: "hello", version: 1, name, platform: process.platform, commands });
  });
  socket.on("message", (data) => {
    const message = readMessage(socket, hubMessageSchema, data);
    if (message?.type === "welcome") onPaired();
    if (message?.type === "cancel") running.get(message.id)?.abort();
    if (message?.type === "request") void answer(message.id, message.request);
  });

  return new Promise((resolve, reject) => {
    let fault: string | undefined;
    const leave = () => socket.terminate();
    signal.addEventListener("abort", leave);
    socket.on("error", (error) => (fault ??= error.message));
    socket.once("unexpected-response", (_request, { statusCode }) => {
      if (statusCode === 401) reject(new ReactorError("unauthorized", "The gateway refused the token."));
      if (statusCode === 403) reject(new ReactorError("unauthorized", "The gateway has no gateway.auth.token."));
      fault = `HTTP ${statusCode}`;
      leave();
    });
    socket.once("close", (code, reason) => {
      signal.removeEventListener("abort", leave);
      for (const controller of running.values()) controller.abort();
      if (Object.values(CLOSE).includes(code)) reject(new ReactorError("unpaired", reason.toString()));
      else resolve(fault || "the connection closed");
    });
  });
}

async function perform(request: NodeRequest, options: NodeOptions, signal: AbortSignal): Promise<string> {
  if (request.type === "notify") {
    await options.notify(request.text, signal);
    return "";
  }
  const allowed = isAllowed(request.argv, options.commands);
  options.log(`${allowed ? "Running" : "Refused"} ${JSON.stringify(request.argv)}`);
  if (!allowed) throw new Error("This node's owner has not allowed that command. describe lists what is allowed.");
  return runCommand(request.argv, request.timeoutMs, signal);
}
