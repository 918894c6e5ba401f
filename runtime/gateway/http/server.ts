// The HTTP server: the health check, the token, and how a refusal is worded.
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { waitUpTo } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { Endpoint } from "../../http/handler.ts";
import { toNodeListener } from "../../http/node-listener.ts";
import { jsonRefusal, Refusal } from "../../http/refusal.ts";
import { createRouter } from "../../http/router.ts";
import { isSameSecret } from "../../net/same-secret.ts";
import type { GatewayStatus } from "../../tools/gateway.ts";
import type { NodeHub } from "../../tools/nodes/hub.ts";
import { NODES_PATH } from "../../tools/nodes/protocol.ts";

interface ServerSettings {
  readonly port: number;
  /** If `port` is taken. */
  readonly anyPortWillDo: boolean;
  readonly bind: string;
  readonly token: string | undefined;
  readonly hub: NodeHub | undefined;
  readonly routes: Readonly<Record<string, Endpoint>>;
  health(): GatewayStatus["status"];
  report(text: string): void;
}

const HOSTS: Readonly<Record<string, string>> = { loopback: "127.0.0.1", lan: "0.0.0.0" };

export async function startHttpServer(settings: ServerSettings) {
  const { port, anyPortWillDo, bind, token, hub, routes, health, report } = settings;

  const route = createRouter(routes);

  async function answer(request: Request): Promise<Response> {
    const { pathname, searchParams: query } = new URL(request.url);
    const status = health();
    const serving = status === "ok" || status === "degraded";
    if (pathname === "/health") return Response.json({ status }, { status: serving ? 200 : 503 });
    if (!token) throw new Refusal("missing_token", "This endpoint is off until gateway.auth.token is set.");
    if (!isSameSecret(request.headers.get("authorization")?.replace(/^bearer +/i, "Bearer "), `Bearer ${token}`)) {
      const headers = { "www-authenticate": "Bearer" };
      throw new Refusal("unauthorized", "Send the gateway's token as `Authorization: Bearer <token>`.", { headers });
    }
    if (!serving) throw new Refusal("closed", `The gateway is ${status}.`);
    const { route: serve, id } = route(request.method, pathname);
    return serve({ request, id, query });
  }

  /** Whoever gets this far has the token, and may read any error. */
  function refuse(error: unknown): Response {
    if (error instanceof Refusal) return jsonRefusal(error);
    if (!(error instanceof ReactorError)) report(`An HTTP request failed: ${messageOf(error)}`);
    return jsonRefusal(new Refusal(error instanceof ReactorError ? error.code : "internal", messageOf(error)));
  }

  // Some clients offer HTTP/2 on every request. Only a node's offer is taken up; the others get a plain answer.
  const shouldUpgradeCallback = (request: IncomingMessage) => hub !== undefined && request.url === NODES_PATH;
  const options = { headersTimeout: 10_000, requestTimeout: 120_000, shouldUpgradeCallback };
  const listener = toNodeListener((request) => answer(request).catch(refuse));
  const server = createServer(options, (request, response) => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    void listener(request, response);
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
