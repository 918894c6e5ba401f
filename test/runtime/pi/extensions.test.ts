// What pi 1.x offers extensions, as far as it holds here. Loading and time limits are in session/extensions.test.ts.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { gate, startBot, textsOf, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

afterEach(() => vi.unstubAllEnvs());

const LOOK = { toolCalls: [{ name: "look" }] };
const on = (event: string, handler: (...args: any[]) => unknown) => (pi: any) => pi.on(event, handler);
const broken = () => Promise.reject(new Error("broken"));

/** An extension's tool `look`, which answers with what `work` makes of its context. */
const looking = (work: (context: any) => unknown) => (pi: any) =>
  pi.registerTool({
    ...{ name: "look", label: "Look", description: "Looks.", parameters: { type: "object", properties: {} } },
    execute: async (...args: any[]) => ({ content: [{ type: "text", text: String(await work(args[4])) }] }),
  });
const echo = ({ toolResults }: any) => toolResults[0]?.text ?? LOOK;

test.each(["@earendil-works", "@mariozechner"])("an extension that imports from %s loads", async (scope) => {
  const path = join(scratch(), "imports.ts");
  const names = {
    "pi-coding-agent": "convertToLlm",
    "pi-ai": "StringEnum",
    "pi-agent-core": "Agent",
    "pi-tui": "Text",
  };
  const imports = Object.entries(names).map(([name, value]) => `import { ${value} } from "${scope}/${name}";\n`);
  const text = `[${Object.values(names)}].map((value) => typeof value).join()`;
  writeFileSync(
    path,
    `${imports.join("")}export default (pi: any) => pi.on("input", () => ({ action: "transform", text: ${text} }));`,
  );
  const { session, provider } = await startBot({ extensions: [path] });
  await session.send("Hi").result;
  expect(provider.requests[0].prompt).toBe("function,function,function,function");
});

test("an extension's tool is given pi's context, and cannot run other tools past their approval", async () => {
  const workspace = scratch();
  const work = async (context: any) => `${context.cwd} ${await context.executeTool("read", {}).catch(String)}`;
  const { session } = await startBot({ defaults: { workspace }, extensions: [looking(work)], respond: echo });
  expect((await textsOf(session.send("Go")))[0]).toContain(`${workspace} Error: A tool cannot call other tools`);
});

test("the registry lists models, but calls none and fetches nothing, and pi leaves the home folder alone", async () => {
  const home = scratch();
  vi.stubEnv("HOME", home);
  vi.stubEnv("ANTHROPIC_API_KEY", "sk-of-the-host");
  const outside: string[] = [];
  const nodeFetch = fetch;
  vi.stubGlobal("fetch", (url: string, init: RequestInit) =>
    String(url).startsWith("http://127.0.0.1:") ? nodeFetch(url, init) : Promise.reject(outside.push(String(url))),
  );
  onTestFinished(() => void vi.unstubAllGlobals());
  const refusals: string[] = [];
  const work = async ({ modelRegistry: registry, model }: any) => {
    await registry.refresh({ allowNetwork: true });
    for (const name of ["stream", "streamSimple", "complete", "classify", "generateImages"]) {
      await Promise.try(() => registry[name](model, { messages: [] })).catch(({ message }) => refusals.push(message));
    }
    return registry.find("anthropic", "claude-haiku-4-5").contextWindow;
  };
  const { session, provider } = await startBot({ extensions: [looking(work)], respond: echo });
  expect(await textsOf(session.send("Go"))).toEqual(["200000"]);
  expect(refusals).toEqual(Array(5).fill(expect.stringContaining("cannot call the model")));
  expect([provider.requestCount, outside, readdirSync(home)]).toEqual([2, [], []]);
});

test("the hooks around a request see its prompt, its headers and the provider's events", async () => {
  const types: string[] = [];
  const { session, provider } = await startBot({
    extensions: [
      on("context_with_system", ({ messages: [system, ...rest] }) => ({
        messages: [{ ...system, content: "Be a pirate." }, ...rest],
      })),
      on("before_provider_headers", ({ headers }) => Object.assign(headers, { "x-tenant": "7" })),
      on("provider_stream_event", ({ data }) => types.push(data.type)),
    ],
    tools: [toolNamed("look")],
  });
  await session.send("Go").result;
  expect(provider.requests[0]).toMatchObject({
    system: "Be a pirate.",
    headers: { "x-tenant": "7" },
    tools: expect.arrayContaining(["look"]),
  });
  expect(types).toEqual(expect.arrayContaining(["message_start", "content_block_delta"]));
});

test("hooks that watch hear each step once, and can neither add entries nor ask for another turn", async () => {
  const heard: string[] = [];
  const events = ["agent_start", "turn_start", "message_end", "turn_end", "agent_end"];
  const hear = ({ type, message, messages = [message] }: any) => {
    heard.push([type, ...messages.flatMap((each: any) => each?.role ?? [])].join(" "));
    return {
      continue: true,
      entries: [{ type: "custom_message", customType: "more", content: "ADDED", display: false }],
    };
  };
  const { session, provider } = await startBot({
    extensions: events.map((event) => on(event, hear)),
    tools: [toolNamed("look")],
    steps: [LOOK, "Done."],
  });
  await session.send("Go").result;
  await vi.waitFor(() =>
    expect(heard).toEqual([
      ...["agent_start", "turn_start", "message_end assistant", "message_end toolResult", "turn_end assistant"],
      ...["turn_start", "message_end assistant", "turn_end assistant", "agent_end assistant toolResult assistant"],
    ]),
  );
  expect(provider.requestCount).toBe(2);
  expect(JSON.stringify(provider.requests)).not.toContain("ADDED");
});

test("agent_settled fires once a run, however many attempts it takes", async () => {
  const settled = vi.fn();
  const { session } = await startBot({
    extensions: [on("agent_settled", settled)],
    steps: [{ fail: "overloaded" }, "Done."],
  });
  await session.send("Go").result;
  await vi.waitFor(() => expect(settled.mock.calls.map(([{ aborted }]) => aborted)).toEqual([false]));
});

test.each([
  ["throws", broken],
  ["hangs", () => new Promise(() => {})],
])("an input hook that %s refuses the message", async (_how, hook) => {
  const later = vi.fn();
  const { session, provider } = await startBot({
    defaults: { extensionTimeoutSeconds: 1 },
    extensions: [on("input", ({ text }) => (text.includes("4111") ? hook() : undefined)), on("input", later)],
  });
  expect((await session.send("Card 4111").result).error).toMatchObject({ code: "rejected" });
  expect([provider.requestCount, later.mock.calls.length]).toEqual([0, 0]);
  await session.send("Hello").result;
  expect(JSON.stringify(provider.requests[0].body)).not.toContain("Card 4111");
});

test("a steering message that is refused fails alone", async () => {
  const { opened, open } = gate();
  const { session, provider } = await startBot({
    extensions: [on("input", ({ text }) => (text.includes("4111") ? broken() : undefined))],
    steps: [{ ...LOOK, gate: opened }, "Done."],
    tools: [toolNamed("look")],
  });
  const run = session.send("Go");
  await provider.received(1);
  const steering = session.steer("Card 4111");
  await steering.accepted;
  open();
  expect([await textsOf(run), (await steering.result).error?.code]).toEqual([["Done."], "rejected"]);
  expect(JSON.stringify(provider.requests)).not.toContain("Card 4111");
});

test("before_provider_request sees the calls for a summary too, also in a session that was put away", async () => {
  const mask = ({ payload }: any) => JSON.parse(JSON.stringify(payload).replaceAll("4111-1111", "[card]"));
  const { session, provider, runtime, restart } = await startBot({
    extensions: [on("before_provider_request", mask)],
    respond: "Noted.",
  });
  for (let turn = 0; turn < 6; turn++) await session.send(`Card 4111-1111. ${"And so on. ".repeat(100)}`).result;
  await runtime.close();
  await (await restart()).session("chat").compact();
  expect(provider.requests[6].prompt).toContain("[card]");
  expect(JSON.stringify(provider.requests)).not.toContain("4111-1111");
});
