import { once } from "node:events";
import http from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { PLATFORMS } from "./platforms/all.ts";
import { listenTo, startPlatform, until } from "./platforms/harness.ts";
import type { PlatformServer } from "./platforms/server.ts";

/** Sets a proxy for the process, which leads only to the platform. Gives the ports that it connects from. */
async function useProxy(server: PlatformServer, noProxy?: string): Promise<Set<number>> {
  const ports = new Set<number>();
  const sockets = new Set<Socket>();
  const dial = () => {
    const far = connect(Number(new URL(server.url).port), "127.0.0.1", () => ports.add(far.localPort!));
    sockets.add(far);
    return far;
  };
  const proxy = http.createServer(({ url = "", method, headers }, response) => {
    const request = http.request(url, { method, headers, createConnection: dial }, (answer) => {
      pipeline(answer, response.writeHead(answer.statusCode!, answer.headers), () => {});
    });
    pipeline(response.req, request, () => {});
    request.on("error", () => response.destroy());
  });
  const tunnel = (near: Socket, far: Socket) => pipeline(near, far, near, () => {});
  proxy.on("connection", (socket) => sockets.add(socket));
  proxy.on("connect", (_, near: Socket) => {
    near.write("HTTP/1.1 200 OK\r\n\r\n");
    tunnel(near, dial());
  });
  proxy.on("upgrade", ({ url = "", headers }, near: Socket) => {
    const { pathname, search } = new URL(url);
    const far = dial();
    far.write(
      `GET ${pathname}${search} HTTP/1.1\r\n${Object.entries(headers)
        .map((pair) => `${pair.join(": ")}\r\n`)
        .join("")}\r\n`,
    );
    tunnel(near, far);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");

  const HTTP_PROXY = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  // The test itself stands for Meta, which calls the webhook directly.
  const webhook = `127.0.0.1:${server.settings.webhookPort ?? 1}`;
  const restore = http.setGlobalProxyFromEnv({ HTTP_PROXY, NO_PROXY: noProxy ?? webhook });
  onTestFinished(() => {
    restore();
    for (const socket of sockets) socket.destroy();
    proxy.close();
  });
  return ports;
}

/** Hears a file, downloads it and answers, before and after the connection is lost. */
async function converse(server: PlatformServer) {
  const { channel, heard } = await listenTo(server);
  const document = Buffer.from("%PDF");
  server.userSends({ document });
  const [message] = await heard(1);
  expect(await message?.files?.[0]?.load()).toEqual(document);
  await channel.send(message!.chat, { text: "Fine." });
  server.dropConnections();
  server.userSends({ text: "still there?" });
  await heard(2);
  await channel.stop();
  await until(() => server.socketCount === 0);
}

describe.each(Object.entries<new () => PlatformServer>(PLATFORMS))("%s", (_, Platform) => {
  test("every connection goes through the host's proxy", async () => {
    const server = await startPlatform(Platform);
    const proxied = await useProxy(server);
    await converse(server);

    expect(proxied.size).toBeGreaterThan(0);
    expect(server.clientPorts.difference(proxied)).toEqual(new Set());
  });

  test("none does if NO_PROXY names the platform", async () => {
    const server = await startPlatform(Platform);
    const proxied = await useProxy(server, "127.0.0.1");
    await converse(server);

    expect(proxied).toEqual(new Set());
  });
});
