import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../support/serve.ts";
import { shop } from "./mcp-server.mjs";
import { rig } from "./scratch-toolbox.ts";

const stdio = { command: process.execPath, args: [join(import.meta.dirname, "mcp-server.mjs"), "stdio"] };
const start = (servers: object, tools = {}) =>
  rig({ config: { mcp: { servers }, tools: { profile: "minimal", ...tools } } });
const eventually = (check: () => unknown) => vi.waitFor(check, 40_000);

test("a stdio server's tools join the pipeline, and it is restarted, followed and closed", async () => {
  vi.stubEnv("SHOP_DATABASE", "canary-value");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { names, call, toolbox, warnings } = start({ shop: { ...stdio, env: { PORT: 80 } } }, { deny: ["*__fail"] });
  await eventually(async () => expect(await names()).toContain("shop__add"));
  const [about = "", ...others] = await names();
  expect(about).toMatch(/^shop__about_me_\w{6}$/);
  expect(others).toEqual(["shop__add", "shop__crash", "shop__grow", "shop__hang"]);
  await expect(call("shop__add", { a: 1 })).rejects.toThrow("Validation failed");
  await expect(call("shop__hang", {}, { signal: AbortSignal.timeout(50) })).rejects.toThrow("aborted");

  await expect(call("shop__crash", {})).rejects.toThrow(/closed/i);
  expect(await call("shop__add", { a: 1, b: 2 })).toBe("3");
  await call("shop__grow", {});
  await eventually(async () => expect(await names()).toContain("shop__grown"));

  const { pid, env } = JSON.parse(await call(about, {}));
  expect([env.PORT, env.SHOP_DATABASE, warnings]).toEqual(["80", undefined, []]);
  await toolbox.close();
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

async function serveShop(options?: Parameters<typeof createMcpHandler>[1]) {
  const handler = createMcpHandler(shop, options);
  const url: string = await serve(async (request, response) => {
    if (request.headers.authorization !== "Bearer open") return response.writeHead(401).end();
    const init = {
      method: request.method,
      headers: request.headers as never,
      body: (await text(request)) || undefined,
    };
    const answer = await handler.fetch(new Request(url, init));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  return url;
}

test("servers that speak only the protocol of 2026-07-28 are used, over HTTP and stdio", async () => {
  const { names, call, warnings } = start({
    web: { url: await serveShop({ legacy: "reject" }), headers: { Authorization: "Bearer open" } },
    local: { ...stdio, args: [stdio.args[0], "2026-07-28"] },
  });
  await eventually(async () => expect(await names()).toEqual(expect.arrayContaining(["local__add", "web__add"])));
  expect([await call("web__add", { a: 2, b: 2 }), await call("local__add", { a: 1, b: 2 })]).toEqual(["4", "3"]);
  await call("local__grow", {});
  await eventually(async () => expect(await names()).toContain("local__grown"));
  expect(warnings).toEqual([]);
});

test("an HTTP server gets its headers, and broken servers cost only their own tools", async () => {
  const url = await serveShop();
  const { names, call, warnings } = start({
    shop: { url, headers: { Authorization: "Bearer open" } },
    locked: { url },
    missing: { command: "/nowhere/server" },
    dying: { command: "sh", args: ["-c", "echo no licence >&2"] },
    mute: { command: "sleep", args: ["100"], connectionTimeoutMs: 100 },
    off: { command: "/nowhere/server", enabled: false },
  });
  expect(await call("shop__add", { a: 2, b: 2 })).toBe("4");
  await expect(call("shop__fail", {})).rejects.toThrow("sold out");
  expect((await names()).every((name) => name.startsWith("shop__"))).toBe(true);
  expect(warnings.toSorted()).toEqual(
    [/"dying".*no licence/, /"locked"/, /"missing".*ENOENT/, /"mute"/].map((words) => expect.stringMatching(words)),
  );
});

test("a server with the older SSE transport is recognised, and all its pages of tools are read", async () => {
  let send = (_message: object) => {};
  const url = await serve(async (request, response) => {
    if (request.method === "GET") {
      response.writeHead(200, { "content-type": "text/event-stream" }).write("event: endpoint\ndata: /post\n\n");
      send = (message) => void response.write(`event: message\ndata: ${JSON.stringify(message)}\n\n`);
      return;
    }
    const { id, method, params } = (await json(request)) as any;
    response.writeHead(request.url === "/post" ? 202 : 405).end();
    const page = params?.cursor ?? "one";
    const result = {
      initialize: {
        protocolVersion: "2024-11-05",
        capabilities: { tools: {} },
        serverInfo: { name: "old", version: "1" },
      },
      "tools/list": {
        tools: [{ name: page, inputSchema: { type: "object" } }],
        nextCursor: page === "one" ? "two" : undefined,
      },
      "tools/call": { content: [{ type: "resource", resource: { uri: "note://1", text: "hello" } }] },
    }[method as string];
    if (result) send({ jsonrpc: "2.0", id, result });
  });
  const { names, call } = start({ old: { url } });
  expect([await names(), await call("old__two", {})]).toEqual([["old__one", "old__two"], "hello"]);
});
