// The gateway's end: admits nodes that have the token, and carries requests to them.
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { WebSocket, WebSocketServer } from "ws";
import { z } from "zod";
import { ReactorError } from "../../config/error.ts";
import { isSameSecret } from "../../net/same-secret.ts";
import {
  type Answer,
  answerSchema,
  CLOSE,
  dropWhenSilent,
  helloSchema,
  MAX_MESSAGE_BYTES,
  type NodeRequest,
  readMessage,
  requestSchema,
  sendMessage,
} from "./protocol.ts";

const HELLO_TIMEOUT_MS = 10_000;
/** How long a node has to answer, beyond the time that its command may take. */
const GRACE_MS = 15_000;

interface PairedNode {
  readonly name: string;
  readonly platform: string;
  readonly commands: readonly string[];
  /** Never sent twice: a command whose answer is lost may have run. */
  ask(request: NodeRequest, signal: AbortSignal): Promise<string>;
}

export interface NodeHub {
  /** For an HTTP server's `upgrade` event. It answers every request itself, and never throws. */
  handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  nodes(): readonly PairedNode[];
  close(): Promise<void>;
}

export function createNodeHub({ token }: { readonly token: string }): NodeHub {
  if (!token) throw new ReactorError("missing_token", "Nodes need a token. Set gateway.auth.token.");
  const paired = new Map<string, { node: PairedNode; socket: WebSocket }>();
  let server: Promise<WebSocketServer> | undefined;
  let closed = false;

  function admit(socket: WebSocket) {
    const impatience = setTimeout(() => socket.terminate(), HELLO_TIMEOUT_MS).unref();
    socket.on("error", () => socket.terminate()).once("close", () => clearTimeout(impatience));
    socket.once("message", (data) => {
      const hello = readMessage(socket, helloSchema, data);
      if (!hello) return;
      clearTimeout(impatience);
      const { name, platform, commands } = hello;
      // Usually the same node, back before its old connection was found dead.
      paired.get(name)?.socket.close(CLOSE.replaced, "Another node took this name.");
      paired.set(name, { socket, node: { name, platform, commands, ask: askOver(socket) } });
      socket.once("close", () => paired.get(name)?.socket === socket && paired.delete(name));
      dropWhenSilent(socket);
      sendMessage(socket, { type: "welcome" });
    });
  }

  return {
    nodes: () => [...paired.values()].map(({ node }) => node),

    handleUpgrade(request, socket, head) {
      socket.on("error", () => socket.destroy());
      const refuse = (status: string) =>
        socket.end(`HTTP/1.1 ${status}\r\nconnection: close\r\n\r\n`, () => socket.destroy());
      if (!isSameSecret(request.headers.authorization, `Bearer ${token}`)) return void refuse("401 Unauthorized");
      if (closed) return void refuse("503 Service Unavailable");
      server ??= import("ws").then((ws) => new ws.WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES }));
      server.then((upgrader) => upgrader.handleUpgrade(request, socket, head, admit)).catch(() => socket.destroy());
    },

    async close() {
      closed = true;
      const running = await server;
      for (const client of running?.clients ?? []) client.terminate();
      if (running) await new Promise((resolve) => running.close(resolve));
    },
  };
}

function askOver(socket: WebSocket): PairedNode["ask"] {
  const waiting = new Map<number, (answer: Pick<Answer, "ok" | "text">) => void>();
  let lastId = 0;
  socket.on("message", (data) => {
    const answer = readMessage(socket, answerSchema, data);
    if (answer) waiting.get(answer.id)?.(answer);
  });
  socket.once("close", () => {
    for (const settle of waiting.values()) settle({ ok: false, text: "The node disconnected. It may have run." });
  });

  return (request, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const { error } = requestSchema.safeParse(request);
      if (error) throw new Error(z.prettifyError(error));
      if (socket.readyState !== socket.OPEN) throw new Error("The node has disconnected.");

      const id = ++lastId;
      const giveUp = (text: string) => {
        sendMessage(socket, { type: "cancel", id });
        waiting.get(id)?.({ ok: false, text });
      };
      const abort = () => giveUp("Aborted.");
      const patience = GRACE_MS + (request.type === "invoke" ? request.timeoutMs : 0);
      const timer = setTimeout(giveUp, patience, "The node did not answer. It may have run.");
      signal.addEventListener("abort", abort);
      waiting.set(id, ({ ok, text }) => {
        waiting.delete(id);
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
        if (ok) resolve(text);
        else reject(new Error(text));
      });
      sendMessage(socket, { type: "request", id, request });
    });
}
