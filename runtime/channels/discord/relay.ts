// The SDK opens its WebSocket straight to Discord, and takes no agent. Behind a proxy it dials this relay instead.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";

export interface Relay {
  /** A loopback address that leads to `url`. Nothing else can be reached through the relay. */
  addressFor(url: string): string;
  close(): void;
}

export async function startRelay(onError: (error: Error) => void): Promise<Relay> {
  const secret = randomUUID();
  const targets: string[] = [];
  const closing = new AbortController();

  const server = http.createServer((_, response) => response.writeHead(404).end());
  server.on("upgrade", ({ url = "", headers: { host, ...headers } }, near) => {
    near.on("error", () => {});
    const [, given, index, query = ""] = /^\/([^/]*)\/(\d+)(\?.*)?$/.exec(url) ?? [];
    const target = given === secret && targets[Number(index)]?.replace(/^ws/, "http");
    if (!target) return near.destroy();

    const { request } = target.startsWith("https:") ? https : http;
    const dialling = request(target + query, { headers, signal: closing.signal });
    dialling.on("upgrade", (response, far, head) => {
      const lines = Object.entries(response.headers).map(([name, value]) => `${name}: ${value}\r\n`);
      near.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
      near.write(head);
      pipeline(near, far, near, () => {});
    });
    dialling.on("response", ({ statusCode }) => dialling.destroy(new Error(`the answer was status ${statusCode}`)));
    dialling.on("error", (error) => {
      if (!near.destroyed && !closing.signal.aborted) onError(error);
      near.destroy();
    });
    dialling.end();
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, signal: closing.signal }), "listening");

  const root = `ws://127.0.0.1:${(server.address() as AddressInfo).port}/${secret}`;
  return {
    addressFor(url) {
      // The SDK hands back the addresses that it was given.
      if (url.startsWith(root)) return url;
      if (!targets.includes(url)) targets.push(url);
      return `${root}/${targets.indexOf(url)}`;
    },
    close: () => closing.abort(),
  };
}
