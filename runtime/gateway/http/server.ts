// The HTTP server: the health check, the token, and how a refusal is worded.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { waitUpTo } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { isSameSecret } from "../../net/same-secret.ts";
import type { GatewayStatus } from "../../tools/gateway.ts";
import type { NodeHub } from "../../tools/nodes/hub.ts";
import { NODES_PATH } from "../../tools/nodes/protocol.ts";

export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  /** The session that the path names, or "". */
  readonly key: string;
}

/** By method and path, as in `GET /sessions/:key/history`. What a route resolves with, if anything, is sent as JSON. */
export type Routes = ReadonlyMap<string, (exchange: Exchange) => unknown>;

interface ServerSettings {
  readonly port: number;
  /** If `port` is taken. */
  readonly anyPortWillDo: boolean;
  readonly bind: string;
  readonly token: string | undefined;
  readonly hub: NodeHub | undefined;
  readonly routes: Routes;
  health(): GatewayStatus["status"];
  report(text: string): void;
}

const HOSTS: Readonly<Record<string, string>> = { loopback: "127.0.0.1", lan: "0.0.0.0" };

/** Any other `ReactorError` is the request's fault: 400. */
const STATUSES: Readonly<Record<string, number>> = {
  unauthorized: 401,
  missing_token: 403,
  not_found: 404,
  wrong_method: 405,
  reloading: 409,
  too_large: 413,
  prompt_too_long: 413,
  queue_full: 429,
  internal: 500,
  aborted: 503,
  closed: 503,
  storage: 503,
};

export async function startHttpServer(settings: ServerSettings) {
  const { port, anyPortWillDo, bind, token, hub, routes, health, report } = settings;

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method, url = "" } = request;
    const [path = ""] = url.split("?", 1);
    const status = health();
    const serving = status === "ok" || status === "degraded";
    if (path === "/health") {
      response.statusCode = serving ? 200 : 503;
      return { status };
    }
    if (!token) throw new ReactorError("missing_token", "This endpoint is off until gateway.auth.token is set.");
    if (!isSameSecret(request.headers.authorization?.replace(/^bearer +/i, "Bearer "), `Bearer ${token}`)) {
      response.setHeader("www-authenticate", "Bearer");
      throw new ReactorError("unauthorized", "Send the gateway's token as `Authorization: Bearer <token>`.");
    }
    if (!serving) throw new ReactorError("closed", `The gateway is ${status}.`);

    const [, key = "", action] = /^\/sessions\/([^/]+)\/(\w+)$/.exec(path) ?? [];
    const pattern = action ? `/sessions/:key/${action}` : path;
    const route = routes.get(`${method} ${pattern}`);
    if (route)
      return route({ request, response, key: decoded(key), query: new URLSearchParams(url.slice(path.length)) });
    const other = ["GET", "POST"].find((allowed) => routes.has(`${allowed} ${pattern}`));
    if (!other) throw new ReactorError("not_found", `No such path. There are: ${[...routes.keys()].join(", ")}.`);
    response.setHeader("allow", other);
    throw new ReactorError("wrong_method", `This path takes ${other}.`);
  }

  function refusalOf(error: unknown, response: ServerResponse) {
    const isKnown = error instanceof ReactorError;
    if (!isKnown && !response.destroyed) report(`An HTTP request failed: ${messageOf(error)}`);
    const code = isKnown ? error.code : "internal";
    response.statusCode = STATUSES[code] ?? 400;
    return { error: { code, message: messageOf(error) } };
  }

  // Some clients offer HTTP/2 on every request. Only a node's offer is taken up; the others get a plain answer.
  const shouldUpgradeCallback = (request: IncomingMessage) => hub !== undefined && request.url === NODES_PATH;
  const options = { headersTimeout: 10_000, requestTimeout: 120_000, shouldUpgradeCallback };
  const server = createServer(options, async (request, response) => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    const body = await answer(request, response).catch((error) => refusalOf(error, response));
    if (body === undefined) return;
    if (response.headersSent) response.destroy();
    else response.setHeader("content-type", "application/json").end(`${JSON.stringify(body)}\n`);
  });
  server.on("upgrade", (request, socket, head) => hub?.handleUpgrade(request, socket, head));

  const host = HOSTS[bind] ?? bind;
  try {
    await once(server.listen(port, host), "listening").catch((error) => {
      if (!anyPortWillDo || error.code !== "EADDRINUSE") throw error;
      report(`Port ${port} is taken, so the health check is on another. Is this bot running already?`);
      return once(server.listen(0, host), "listening");
    });
  } catch (cause) {
    const remedy = "If no other gateway is running, choose another gateway.port.";
    throw new ReactorError("cannot_listen", `The gateway cannot listen (${messageOf(cause)}). ${remedy}`, { cause });
  }
  server.on("error", (error) => report(`The HTTP server: ${messageOf(error)}`));

  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    /** Gives responses that have ended a moment to leave. */
    async close() {
      await waitUpTo(1000, once(server.close(), "close"));
      server.closeAllConnections();
    },
  };
}

function decoded(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch {
    throw new ReactorError("bad_request", "The session key is not percent-encoded UTF-8.");
  }
}
