import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text as readAll } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { serveAsNode } from "../../../runtime/tools/nodes/node-client.ts";
import { gate } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../channels/platforms/harness.ts";
import { allEvents, call, configured, eventsOf, open, paragraphs, startDesk, TOKEN } from "./rig.ts";

const MESSAGES = "/sessions/web/messages";

test("a message's replies stream as they are made, and again for a client that lost its connection", async () => {
  const [first, second] = paragraphs("one", "two");
  const held = gate();
  const { gateway, provider } = await startDesk({ steps: [{ text: `${first}\n\n${second}`, hold: held.opened }] });
  const message = { text: "Hello", messageId: "1" };

  const seen = [];
  for await (const { event, data } of eventsOf(await call(gateway.url, MESSAGES, message))) {
    if (event !== "notice") seen.push(data.text ?? event);
    if (event === "reply") break;
  }
  expect(seen).toEqual(["accepted", first]);

  held.open();
  const again = await allEvents(await call(gateway.url, MESSAGES, message));
  expect(again.flatMap(({ event, data }) => (event === "reply" ? data.text : []))).toEqual([first, second]);
  expect(again.at(-1)).toMatchObject({ event: "result", data: { status: "answered" } });
  expect(provider.requestCount).toBe(1);
});

test("a chat's session can be followed, read and aborted", async () => {
  const { gateway, desk, provider } = await startDesk({ steps: ["For Bob.", "For Ada.", { end: "stall" }] });
  const followed = eventsOf(await call(gateway.url, "/sessions/desk%3Aada/replies"));
  expect((await followed.next()).value).toEqual({ event: "open", data: { sessionKey: "desk:ada" } });
  await desk.ask("Hello", { senderId: "bob" });
  await desk.ask("Hello");
  expect((await followed.next()).value).toMatchObject({ event: "reply", data: { text: "For Ada." } });

  const stalled = allEvents(await call(gateway.url, "/sessions/desk:ada/messages", { text: "More" }));
  await provider.received(3);
  await call(gateway.url, "/sessions/desk:ada/abort", "");
  expect((await stalled).at(-1)!.data.status).toBe("aborted");
  const history = await (await call(gateway.url, "/sessions/desk:ada/history?limit=2")).json();
  expect(history).toMatchObject([{ text: "For Ada." }, { text: "More" }]);

  await gateway.close();
  expect((await followed.next()).done).toBe(true);
});

test("bad requests get a clear refusal, and the chat being answered is not disturbed", async () => {
  const held = gate();
  const { gateway, desk, provider, notices } = await startDesk({ steps: [{ text: "Calm.", gate: held.opened }] });
  await desk.hear("Hello");
  const hello = { text: "Hello" };
  const endless = new Blob([new Uint8Array(33 * 2 ** 20)]).stream();
  const cases: [Parameters<typeof call> extends [string, ...infer Rest] ? Rest : never, number, RegExp][] = [
    [[MESSAGES, hello, { headers: {} }], 401, /Bearer/],
    [[MESSAGES, hello, { headers: { authorization: `Bearer ${TOKEN}x` } }], 401, /Bearer/],
    [[`/status?token=${TOKEN}`, undefined, { headers: {} }], 401, /Bearer/],
    [["/nothing"], 404, /POST \/sessions\/:key\/messages/],
    [[MESSAGES], 405, /takes POST/],
    [["/sessions/%E0/messages", hello], 400, /percent-encoded/],
    [[MESSAGES, "{"], 400, /not JSON/],
    [[MESSAGES, "null"], 400, /Expected a message/],
    [[MESSAGES, { text: 7 }], 400, /text: expected string/],
    [[MESSAGES, { prompt: "Hello" }], 400, /"prompt"/],
    [[MESSAGES, { text: " " }], 400, /empty/],
    [[MESSAGES, { text: "x".repeat(4_000_001) }], 413, /limit is 4000000/],
    [[MESSAGES, "x".repeat(33 * 2 ** 20)], 413, /over the limit/],
    [[MESSAGES, "", { body: endless, duplex: "half" }], 413, /over the limit/],
    [["/sessions/web/history?limit=many"], 400, /whole number/],
  ];
  for (const [sent, status, message] of cases) {
    const response = await call(gateway.url, ...sent);
    const { error }: any = await response.json();
    expect([response.status, error.message]).toEqual([status, expect.stringMatching(message)]);
  }

  const raw = async (text: string) => {
    const socket = connect(Number(new URL(gateway.url).port), "127.0.0.1");
    await once(socket, "connect");
    return readAll(socket.end(text));
  };
  expect(await raw("nonsense\r\n\r\n")).toMatch(/^HTTP\/1.1 400/);
  expect(await raw("GET /x HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n")).toMatch(/401/);
  await raw(`POST ${MESSAGES} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${TOKEN}\r\ncontent-length: 99\r\n\r\n{`);

  held.open();
  await until(() => desk.sent.length > 0);
  expect([desk.texts, provider.requestCount, notices]).toEqual([["Calm."], 1, []]);
});

test("a client that offers to upgrade to HTTP/2 is answered in HTTP/1.1", async () => {
  const { gateway } = await startDesk({ respond: ({ prompt }) => `${prompt.length} characters.` });
  const headers = { authorization: `Bearer ${TOKEN}`, connection: "Upgrade", upgrade: "h2c" };
  const sent = request(gateway.url + MESSAGES, { method: "POST", headers });
  const [response] = await once(sent.end(JSON.stringify({ text: "word ".repeat(20_000).trim() })), "response");
  expect(await readAll(response)).toContain("99999 characters.");
});

test("with no token there is only the health check, and no nodes tool", async () => {
  const { gateway, desk, provider } = await startDesk({}, { gateway: { port: 0 }, tools: { profile: "full" } });
  expect(gateway.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await (await fetch(`${gateway.url}/health`)).json()).toEqual({ status: "ok" });
  for (const authorization of ["Bearer undefined", "Bearer "]) {
    expect((await call(gateway.url, MESSAGES, { text: "Hi" }, { headers: { authorization } })).status).toBe(403);
  }
  const node = { url: `${gateway.url}/nodes`, token: "any", name: "laptop", commands: [], notify() {}, log() {} };
  await expect(serveAsNode({ ...node, signal: new AbortController().signal })).rejects.toThrow("gateway.auth.token");
  await desk.ask("Hello");
  expect(provider.requests[0].tools).not.toContain("nodes");
});

test("a message that names its sender does not have an owner's rights", async () => {
  const { gateway, provider } = await startDesk({}, { tools: { alsoAllow: ["gateway"] } });
  for (const senderId of [undefined, "visitor"])
    await allEvents(await call(gateway.url, MESSAGES, { text: "Hi", senderId }));
  expect(provider.requests.map(({ tools }) => tools.includes("gateway"))).toEqual([true, false]);
});

test("a node pairs on the gateway's port, and an owner's run uses it", async () => {
  const invoke = { action: "invoke", node: "laptop", command: ["node", "--version"] };
  const { gateway, desk } = await startDesk(
    { steps: [{ toolCalls: [{ name: "nodes", arguments: invoke }] }, ({ toolResults }) => toolResults[0].text] },
    { tools: { alsoAllow: ["nodes"] } },
  );
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const url = `${gateway.url.replace("http", "ws")}/nodes`;
  const node = { url, name: "laptop", commands: ["node --version"], signal: stop.signal, notify() {}, log() {} };
  await expect(serveAsNode({ ...node, token: "wrong" })).rejects.toThrow("refused the token");
  void serveAsNode({ ...node, token: TOKEN });
  await until(() => gateway.status().nodes.includes("laptop"));
  expect(await desk.ask("Which Node is on my laptop?")).toMatch(/v\d+\.\d+/);
});

test("a message goes to the default agent, with its restrictions", async () => {
  const { provider, config } = await configured({ respond: "Hi." }, {});
  config.agents.list = [{ id: "home", default: true, tools: { allow: ["read"] } }];
  const { gateway } = await open({ config, stateDir: scratch() });
  const events = await allEvents(await call(gateway.url, MESSAGES, { text: "Hello" }));
  expect([events.at(-1)!.data.agentId, provider.requests[0]!.tools]).toEqual(["home", ["read"]]);
});
