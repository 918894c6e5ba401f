// The browser's only way out. Intercepting requests in the page would miss redirects, WebSockets and workers, and
// would leave the browser to look each name up a second time.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { connect, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../../config/error.ts";
import { endpointOf, guardedLookup, type PrivateAccess, parseWebUrl } from "../../net/address-guard.ts";
import { isSameSecret } from "../../net/same-secret.ts";
import { listenOnLoopback } from "../web/loopback.ts";

const CHALLENGE = 'Basic realm="pi-reactor"';

/** `onFailure` hears why a connection was refused or could not be made, which the browser itself cannot tell. */
export async function startGuardProxy(access: PrivateAccess, onFailure: (reason: string) => void) {
  const login = { username: "browser", password: randomUUID() };
  const authorization = `Basic ${btoa(`${login.username}:${login.password}`)}`;
  const isOurs = ({ headers }: IncomingMessage) => isSameSecret(headers["proxy-authorization"], authorization);
  const dial = (url: URL): Socket => connect({ ...endpointOf(url), lookup: guardedLookup(url, access) }).unref();

  function forward(incoming: IncomingMessage, response: ServerResponse) {
    if (!isOurs(incoming)) return void response.writeHead(407, { "proxy-authenticate": CHALLENGE }).end();
    const fail = (error: unknown) => {
      if (!response.destroyed) onFailure(messageOf(error));
      response.destroy();
    };
    try {
      const url = parseWebUrl(incoming.url ?? "");
      const { "proxy-authorization": _login, "proxy-connection": _keepAlive, ...headers } = incoming.headers;
      const outgoing = request(url, { method: incoming.method, headers, createConnection: () => dial(url) });
      outgoing.on("error", fail).on("response", (answer) => {
        try {
          response.writeHead(answer.statusCode ?? 502, answer.rawHeaders);
          pipeline(answer, response, () => {});
        } catch (error) {
          fail(error);
        }
      });
      response.once("close", () => outgoing.destroy());
      incoming.pipe(outgoing);
    } catch (error) {
      fail(error);
    }
  }

  /** For HTTPS and for WebSockets. */
  function tunnel(incoming: IncomingMessage, client: Duplex, head: Buffer) {
    client.on("error", () => client.destroy());
    const refuse = (status: string) => client.end(`HTTP/1.1 ${status}\r\nconnection: close\r\n\r\n`);
    if (!isOurs(incoming)) return void refuse(`407 Proxy Authentication Required\r\nproxy-authenticate: ${CHALLENGE}`);
    const fail = (error: unknown) => {
      onFailure(messageOf(error));
      refuse("502 Bad Gateway");
    };
    try {
      const server = dial(parseWebUrl(`http://${incoming.url}`));
      client.once("close", () => server.destroy());
      server.once("error", fail).once("connect", () => {
        server.off("error", fail).write(head);
        client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
        pipeline(client, server, client, () => client.destroy());
      });
    } catch (error) {
      fail(error);
    }
  }

  const { origin, close } = await listenOnLoopback(createServer(forward).on("connect", tunnel));
  return { settings: { server: origin, bypass: "<-loopback>", ...login }, close };
}
