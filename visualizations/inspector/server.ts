import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";
import { type Asset, loadAssets } from "./assets.ts";

const MAX_REQUEST_BYTES = 1_024;
const MAX_COMMAND_BYTES = 1_000_000;

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

const REFUSALS = {
  401: "This address needs its token. Open the whole address that the inspector gave when it started.",
  403: "The inspector answers only its own page, on loopback.",
  404: "There is nothing here.",
};

/** Any port will do, so that the page works through an SSH tunnel. A rebound DNS name will not. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

const digest = (text: string) => createHash("sha256").update(text).digest();

/** The page has the token in its query, and its files as their folder, so that modules can import each other. */
function refusalOf({ headers: { host = "", origin }, url = "" }: IncomingMessage, token: string) {
  if (!LOOPBACK_HOST.test(host) || (origin !== undefined && origin !== `http://${host}`)) return 403;
  const given = url.startsWith("/?") ? new URLSearchParams(url.slice(1)).get("token") : url.split("/")[1];
  return timingSafeEqual(digest(given ?? ""), digest(token)) ? undefined : 401;
}

interface Handlers {
  onViewer(socket: WebSocket): void;
  /** Resolves with JSON. */
  onCommand(command: unknown): Promise<string>;
  redact(text: string): string;
}

async function answerTo(
  request: IncomingMessage,
  { onCommand, redact }: Handlers,
): Promise<Asset & { status: number }> {
  try {
    if (!(Number(request.headers["content-length"]) <= MAX_COMMAND_BYTES)) {
      throw new Error(`A command states its length, which is ${MAX_COMMAND_BYTES / 1e6} MB at most.`);
    }
    return { status: 200, type: "application/json", body: await onCommand(await json(request)) };
  } catch (error) {
    return { status: 400, type: "text/plain", body: redact((error as Error).message) };
  }
}

export async function serve(port: number, token: string, handlers: Handlers) {
  const assets = await loadAssets(`/${token}/`);
  const refuse = (status: keyof typeof REFUSALS) => ({ status, type: "text/plain", body: REFUSALS[status] });
  function route(request: IncomingMessage) {
    const refusal = refusalOf(request, token);
    if (refusal) return refuse(refusal);
    if (request.method === "POST" && request.url === `/${token}/command`) return answerTo(request, handlers);
    const asset = assets.get(request.url?.split("?")[0] ?? "");
    return asset ? { status: 200, ...asset } : refuse(404);
  }
  const server = createServer(async (request, response) => {
    const { status, type, body } = await route(request);
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_REQUEST_BYTES });
  server.on("upgrade", (request, socket, head) => {
    const refusal = refusalOf(request, token);
    if (!refusal) return sockets.handleUpgrade(request, socket, head, handlers.onViewer);
    socket.on("error", () => {});
    socket.end(`HTTP/1.1 ${refusal} ${STATUS_CODES[refusal]}\r\nConnection: close\r\n\r\n`, () => socket.destroy());
  });

  await once(server.listen(port, "127.0.0.1"), "listening").catch((cause) => {
    if (cause.code !== "EADDRINUSE") throw cause;
    throw new Error(`The inspector's port ${port} is in use. Choose another, or none to get a free one.`, { cause });
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await closed;
    },
  };
}
