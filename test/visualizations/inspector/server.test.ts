import { once } from "node:events";
import { get } from "node:http";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { startInspector } from "../../../visualizations/inspector/index.ts";
import { gate, startBot } from "../../support/bot.ts";
import { command, connect, inspect } from "../../support/inspector.ts";

async function statusOf(url: string | URL, headers = {}) {
  const [response] = await once(get(url, { headers, agent: false }), "response");
  return response.resume().statusCode;
}

test("the page, its files and its socket need the token, a loopback Host and their own Origin", async () => {
  const { url } = await inspect((await startBot()).runtime);
  const { origin, hostname, searchParams } = new URL(url);
  const script = `${origin}/${searchParams.get("token")}/main.js`;
  expect(hostname).toBe("127.0.0.1");
  expect((await fetch(url)).headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(await statusOf(script)).toBe(200);
  expect(await statusOf(url, { host: "localhost:9", origin: "http://localhost:9" })).toBe(200);
  expect(await statusOf(script.replace("main.js", "..%2Findex.js"))).toBe(404);

  const refused: [string, object, number][] = [
    [`${origin}/`, {}, 401],
    [`${origin}/main.js`, {}, 401],
    [`${url}x`, {}, 401],
    [url, { host: "rebound.test" }, 403],
    [url, { host: "127.0.0.1.rebound.test" }, 403],
    [url, { origin: "http://127.0.0.1:1" }, 403],
    [url, { origin: "null" }, 403],
  ];
  for (const [address, headers, status] of refused) {
    expect(await statusOf(address, headers)).toBe(status);
    const [error] = await once(new WebSocket(address.replace("http", "ws"), { headers: { ...headers } }), "error");
    expect(error.message).toContain(String(status));
  }
});

test("commands are as closed as the page, and do only what the inspector was started with", async () => {
  const { runtime, provider } = await startBot();
  const [plain, reading, playing] = await Promise.all(
    [{}, { requests: true }, { playground: true }].map((options) => inspect(runtime, options)),
  );
  const session = { agentId: "main", key: "chat" };
  const send = { type: "send", session, text: "Hello" };
  for (const [url, body, headers, status, reason] of [
    [`${playing.url}x`, send, {}, 401, "token"],
    [playing.url, send, { origin: "http://127.0.0.1:1" }, 403, "its own page"],
    [playing.url, send, { origin: "null" }, 403, "its own page"],
    [playing.url, { type: "send" }, {}, 400, "not a command"],
    [playing.url, { ...send, text: "x".repeat(1_000_000) }, {}, 400, "1 MB"],
    [playing.url, { ...send, session: { agentId: "nobody", key: "chat" } }, {}, 400, "nobody"],
    [playing.url, { type: "fail", fault: "cut" }, {}, 400, "no scripted provider"],
    [reading.url, send, {}, 400, "no playground"],
    [reading.url, { type: "decide", id: "1", approved: true }, {}, 400, "no playground"],
    [plain.url, { type: "conversation", session }, {}, 400, "requests: true"],
  ] as const) {
    const response = await command(url, body, headers);
    expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(reason)]);
  }
  expect(await runtime.sessions()).toEqual([]);
  expect((await command(playing.url, send)).status).toBe(200);
  await provider.received(1);
  await expect(startInspector(runtime, { playground: "false" as any })).rejects.toThrow("true, false or { provider }");
});

test("a session that failed and was deleted before any page was open is not shown", async () => {
  const { runtime, provider } = await startBot();
  const { url } = await inspect(runtime);
  provider.queue({ fail: "content_filter" }, { fail: "content_filter" });
  for (const key of ["deleted", "kept"]) await runtime.session(key).send("Hello").result;
  await runtime.session("deleted").delete();
  const { rows } = await (await connect(url)).ask();
  expect(rows).toMatchObject([{ key: "kept", status: "failed" }]);
});

test("a provider's error is told as its sentence, and the call keeps the whole of it", async () => {
  const { runtime, provider } = await startBot();
  const { url } = await inspect(runtime);
  provider.respond({ error: { status: 400, message: 'No field "x".' } });
  await runtime.session("chat").send("Hello").result;
  const { ask } = await connect(url);
  const { entries } = (await ask({ watch: (await ask()).rows[0].id })).history;
  expect(entries.filter(({ error }: any) => error)).toMatchObject([
    { type: "call_end", gist: 'No field "x".', error: expect.stringContaining("request_id") },
    { type: "ended", error: 'invalid_request: No field "x".' },
  ]);
});

test("bad options and a taken port are named, and leave nothing subscribed", async () => {
  const { runtime } = await startBot();
  const port = Number(new URL((await inspect(runtime)).url).port);
  let observers = 0;
  const counted = {
    ...runtime,
    inspect() {
      observers += 1;
      return { unsubscribe: () => observers-- };
    },
  };
  await expect(startInspector(counted, { port })).rejects.toThrow(`port ${port} is in use`);
  await expect(startInspector(counted, { port: 70_000 })).rejects.toThrow("0 to 65535");
  await expect(startInspector(counted, { token: "short" })).rejects.toThrow("16 to 256");
  await expect(startInspector(counted, { stately: "javascript:1" })).rejects.toThrow("web address");
  const inspector = await startInspector(counted);
  const { socket } = await connect(inspector.url);
  expect(observers).toBe(1);
  await Promise.all([inspector.close(), once(socket, "close"), inspector.close()]);
  expect(observers).toBe(0);
});

test("a page that stops asking is sent nothing, and later gets all that it missed once", async () => {
  const { runtime, session, provider } = await startBot();
  const { url } = await inspect(runtime);
  await session.send("first").result;
  const [stalled, brisk] = [await connect(url), await connect(url)];
  const [{ id }] = (await stalled.ask()).rows;
  provider.respond("word ".repeat(4_000));
  for (let turn = 0; turn < 8; turn++) await session.send("more").result;
  await brisk.ask({ watch: id });
  expect(stalled.updates).toHaveLength(1);

  const entries: any[] = [];
  while (entries.filter(({ type }) => type === "ended").length < 9) {
    entries.push(...(await stalled.ask({ watch: id, from: entries.length })).history.entries);
  }
  expect(stalled.updates.length).toBeGreaterThan(2);
  expect(entries.map(({ seq }) => seq)).toEqual([...entries.keys()]);
});

test("a malformed request ends that socket and nothing else", async () => {
  const { runtime, session } = await startBot();
  const { url } = await inspect(runtime);
  await session.send("hello").result;
  for (const request of ["{", "null", '{"watch":1,"from":"x"}', "x".repeat(5_000)]) {
    const { socket } = await connect(url);
    socket.send(request);
    expect([1007, 1009]).toContain((await once(socket, "close"))[0]);
  }
  expect((await (await connect(url)).ask()).rows).toHaveLength(1);
});

test("attached late, it lists stored sessions and finds a run under way, but not the host's context", async () => {
  const { runtime, provider } = await startBot();
  await runtime.session("old").send("hello").result;
  const { opened, open } = gate();
  provider.queue({ gate: opened, text: "Late." });
  const run = runtime
    .agent("a/b%", {})
    .session("c/d")
    .send("hello", { context: { private: "host-only" } });
  await provider.received(2);

  const { ask, updates } = await connect((await inspect(runtime)).url);
  const { rows } = await ask();
  expect(rows).toMatchObject([
    { agentId: "a/b%", key: "c/d", state: "attempting" },
    { agentId: "main", key: "old", state: "idle" },
  ]);
  open();
  await run.result;
  const { history, rows: changed } = await ask({ watch: rows[0].id });
  expect(changed).toMatchObject([{ id: rows[0].id, state: "idle", status: "answered" }]);
  expect(new Set(history.entries.map(({ runId }: any) => runId))).toEqual(new Set(["", run.id]));
  expect(history.entries.filter(({ type }: any) => type === "state")).toMatchObject([
    { state: "attempting" },
    { state: "delivering" },
    { state: "recording" },
    { state: "idle" },
  ]);
  expect(history.entries.filter(({ state }: any) => state?.startsWith("answer."))).toMatchObject([
    { state: "answer.calling.attempting" },
    { state: "answer.ended", source: "answer.calling.attempting", inspection: { type: "@xstate.snapshot" } },
  ]);
  expect(JSON.stringify(updates)).not.toContain("host-only");
});

test("a session that is aborted in the middle of another's step loses neither of their states", async () => {
  const { runtime, session, provider } = await startBot({ steps: [{ end: "stall" }] });
  const { url } = await inspect(runtime);
  const other = runtime.session("other").send("hello");
  await provider.received(1);
  const run = session.send("hello");
  run.events$.subscribe((event) => event.type === "state" && event.state === "delivering" && other.abort());
  await Promise.all([run.result, other.result]);

  const { ask } = await connect(url);
  const states: Record<string, string> = {};
  for (const { id, key } of (await ask()).rows) {
    const { entries } = (await ask({ watch: id })).history;
    states[key] = entries.flatMap(({ type, state }: any) => (type === "state" ? state : [])).join();
  }
  expect(states).toEqual({
    chat: "preparing,choosingProfile,attempting,delivering,recording,idle",
    other: "preparing,choosingProfile,attempting,recording,idle",
  });
});
