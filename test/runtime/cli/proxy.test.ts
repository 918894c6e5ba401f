import { once } from "node:events";
import { createServer, request, setGlobalProxyFromEnv } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { NO_COMMANDS, startBot, startProvider } from "../../support/bot.ts";
import { cli, configFile } from "../../support/cli.ts";

afterEach(() => vi.unstubAllEnvs());

const UNSET = { http_proxy: "", https_proxy: "", no_proxy: "", HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "" };

/** A forward proxy that leads only to loopback. `ports` are those that it was asked for. */
async function startProxy() {
  const ports = new Set<string>();
  const server = createServer((incoming, response) => {
    const { port, pathname, search } = new URL(incoming.url!);
    ports.add(port);
    const { method, headers } = incoming;
    const onward = request(
      { host: "127.0.0.1", port, path: pathname + search, method, headers, agent: false },
      (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward).on("error", () => response.destroy());
  });
  server.on("connect", ({ url }, socket) => {
    const { port } = new URL(`http://${url}`);
    ports.add(port);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(Number(port), "127.0.0.1"), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { ports, address: `127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test.each([
  ["HTTP_PROXY", "http://", "", true],
  ["http_proxy", "", "example.com", true],
  ["HTTP_PROXY", "http://", "example.com,127.0.0.1", false],
])(
  "with %s=%s… and NO_PROXY=%s, the command's model call takes the proxy: %s",
  async (name, scheme, NO_PROXY, proxied) => {
    const [proxy, provider] = await Promise.all([startProxy(), startProvider({ respond: "Fine." })]);
    const env = { ...UNSET, [name]: scheme + proxy.address, NO_PROXY };
    const config = configFile({ ...provider.config(), ...NO_COMMANDS });
    expect(await cli(["run", "Hi", "--config", config], { env })).toMatchObject({ code: 0, stdout: "Fine.\n" });
    expect([...proxy.ports]).toEqual(proxied ? [new URL(provider.url).port] : []);
  },
);

test("a proxy of another kind is refused by name, and its password is not repeated", async () => {
  const { code, stderr } = await cli(["run", "Hi"], { env: { ...UNSET, HTTPS_PROXY: "ftp://me:secret@127.0.0.1:1" } });
  expect([code, stderr]).toEqual([1, expect.stringContaining("HTTPS_PROXY must name an HTTP proxy")]);
  expect(stderr).not.toContain("secret");
});

test("the library leaves the choice to its host", async () => {
  const proxy = await startProxy();
  const { session } = await startBot();
  vi.stubEnv("HTTP_PROXY", `http://${proxy.address}`);
  await session.send("Direct").result;
  expect(proxy.ports.size).toBe(0);
  onTestFinished(setGlobalProxyFromEnv({ HTTP_PROXY: process.env.HTTP_PROXY }));
  expect([(await session.send("Proxied").result).error, proxy.ports.size]).toEqual([undefined, 1]);
});
