import type { ServerResponse } from "node:http";
import { connect } from "node:net";
import { Subject } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { eventOf, eventStream } from "../../../runtime/http/event-stream.ts";
import { createHandler } from "../../../runtime/http/index.ts";
import { defineTool } from "../../../runtime/index.ts";
import { startBot } from "../../support/bot.ts";
import { clientsOf, listen, startSite, toolParts, until } from "./rig.ts";

const MB = 2 ** 20;
const message = (text: string, id = "m1", chat = "c1") => ({
  id: chat,
  messages: [{ id, role: "user", parts: [{ type: "text", text }] }],
});

test("only a sender is let in, and the host alone hears why another was not", async () => {
  const { runtime, provider } = await startBot();
  const cases: [() => any, number, RegExp?][] = [
    [() => undefined, 401],
    [() => false, 401],
    [() => Promise.reject(new Error("SECRET")), 401, /SECRET/],
    [() => new Response("Pay first.", { status: 402 }), 402],
    [() => true, 500, /must give \{ senderId, agents \}/],
    [() => ({ agents: ["main"] }), 500, /senderId/],
    [() => ({ senderId: "a", agents: ["main"], mayApprove: true }), 500, /mayApprove/],
    [() => ({ senderId: "a", agents: [] }), 404],
    [() => ({ senderId: "a", agents: ["misspelt"] }), 500, /"misspelt" is unknown/],
  ];
  for (const [authenticate, status, heard] of cases) {
    const errors: any[] = [];
    const handler = createHandler(runtime, { authenticate, basePath: "/bot", onError: (error) => errors.push(error) });
    const response = await handler(
      new Request("http://localhost/bot/api/chat", { method: "POST", body: JSON.stringify(message("Hi")) }),
    );
    expect([response.status, errors.map(String)]).toEqual([status, heard ? [expect.stringMatching(heard)] : []]);
    expect(await response.text()).not.toMatch(/SECRET|senderId|misspelt/);
  }
  expect(provider.requestCount).toBe(0);
  expect(() => createHandler(runtime, {} as any)).toThrow(/needs authenticate/);
});

test("a run has the sender, their context and their agent, and no owner's rights", async () => {
  const origins: unknown[] = [];
  const transformInput = (input: any, origin: unknown) => origins.push(origin) && input;
  const { call, runtime } = await startSite({ transformInput }, { agents: ["main", "shop"], context: { plan: "pro" } });
  runtime.agent("shop", {});
  await (await call("/api/chat?agent=shop", { ...message("Hi"), senderId: "bob", senderIsOwner: true })).text();
  expect(origins).toMatchObject([{ agentId: "shop", senderId: "ada", context: { plan: "pro" } }]);
  const [{ key }] = await runtime.sessions();
  expect((await runtime.agent("shop").session(key).export()).runs[0].request.senderIsOwner).toBe(false);
});

test("bad requests get a clear refusal", async () => {
  const transformInput = (input: any) => (input.text === "Rude" ? Promise.reject(new Error("SECRET")) : input);
  const { call, provider, errors } = await startSite({ transformInput }, {}, { maxBodyBytes: 1000 });
  await (await call("/api/chat", message("Hi"))).text();
  const cases: [Parameters<typeof call>, number, RegExp][] = [
    [["/nothing"], 404, /POST \/api\/chat/],
    [["/api/chat"], 405, /takes POST/],
    [["/api/chat/%E0"], 400, /percent-encoded/],
    [[`/api/chat/${"x".repeat(300)}`], 400, /256/],
    [["/api/chat", "{"], 400, /not JSON/],
    [["/api/chat", { id: "c1", messages: [] }], 400, /last message/],
    [["/api/chat", message("Hi", "m1", "\ud800")], 400, /Unicode/],
    [["/api/chat", message(" ", "m2")], 400, /^Your message was empty\.$/],
    [["/api/chat", message("Rude", "m2")], 400, /^I cannot take this message\.$/],
    [["/api/chat", message("Other")], 409, /earlier version/],
    [["/api/chat", message("x".repeat(5 * MB))], 413, /limit of 1000 bytes/],
    [
      ["/api/chat", message("Hi"), { origin: "https://other.example", "content-type": "text/plain" }],
      415,
      /application\/json/,
    ],
    [["/api/chat?agent=other", message("Hi")], 404, /no such agent/],
    [["/ag-ui", {}], 400, /threadId/],
  ];
  for (const [sent, status, words] of cases) {
    const response = await call(...sent);
    expect([response.status, await response.text()]).toEqual([status, expect.stringMatching(words)]);
  }
  expect([provider.requestCount, errors]).toEqual([1, []]);
});

test("a body of very many values is refused, and one long text of commas is not", async () => {
  const { call } = await startSite();
  const many = await call("/ag-ui", { threadId: "c1", runId: "r", messages: Array(300_000).fill(1) });
  expect([many.status, await many.text()]).toEqual([413, expect.stringContaining("250000 values")]);
  expect((await call("/api/chat", { earlier: '\\",{['.repeat(300_000), ...message("Hi") })).status).toBe(200);
});

test("even with tools shown, a client sees no key, no tool's error and none of a provider's words", async () => {
  const key = "a-key-that-is-long-enough";
  const tool = (name: string, execute: () => string) =>
    defineTool({ name, description: name, input: { type: "object" }, execute });
  const tools = [tool("leaks", () => `It is sk-${key}`), tool("fails", () => expect.unreachable("/srv/SECRET"))];
  const steps = [
    { toolCalls: tools.map(({ name }) => ({ name })) },
    { error: { status: 400, message: `SECRET sk-${key}` } },
  ];
  const { uiChat, stored } = await startSite({ tools, steps, keys: [key] }, { showTools: true });
  const chat = uiChat();
  await chat.sendMessage({ text: "Go" });
  expect(toolParts(chat.lastMessage).map(({ state }) => state)).toEqual(["output-available", "output-error"]);
  expect(JSON.stringify([chat.messages, chat.error!.message, await stored()])).not.toMatch(/SECRET|long-enough/);
});

test("open streams are limited for each sender and in all, and one that is left makes room", async () => {
  const { call, url } = await startSite({ respond: { end: "stall" } }, {}, { maxOpen: 2, maxOpenPerSender: 1 });
  const first = await call("/api/chat", message("Hi"));
  expect((await call("/api/chat/c1/stream")).status).toBe(429);
  const second = await clientsOf(url, "bob").call("/api/chat", message("Hi"));
  expect([second.status, (await clientsOf(url, "eve").call("/v1/models")).status]).toEqual([200, 429]);
  await first.body!.cancel();
  await until(async () => (await call("/v1/models")).ok);
});

test("clients that never read share one bound, and one that reads loses nothing", async () => {
  const events = new Subject<string>();
  const { url, server } = await listen(async ({ signal }) => eventStream(events, signal));
  const responses: ServerResponse[] = [];
  server.on("request", (_request, response) => responses.push(response));
  for (let count = 0; count < 30; count++) {
    const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
    socket.pause().write("GET / HTTP/1.1\r\nHost: gateway\r\n\r\n");
    onTestFinished(() => void socket.destroy());
  }
  const reading = fetch(url);
  await until(() => responses.length === 31);
  events.next(":\n\n");
  const reader = (await reading).body!.getReader();

  const open: number[] = [];
  for (let sent = 1, received = 0; sent <= 24; sent++) {
    events.next(eventOf("x".repeat(MB)));
    while (received < sent * MB) received += (await reader.read()).value!.length;
    open.push(responses.filter(({ destroyed }) => !destroyed).length);
  }
  // A socket's own buffers hold up to 8 MB of the 24.
  expect([open[1], open.at(-1)! <= 1 + 64 / 16]).toEqual([31, true]);
});
