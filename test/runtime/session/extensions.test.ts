import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { collect, gate, startBot, storedMessages, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

const never = () => new Promise(() => {});
const impatient = { extensionTimeoutSeconds: 0.3 };
const LOOK = { toolCalls: [{ name: "look" }] };
const on = (event: string, handler: (...args: any[]) => unknown) => (pi: any) => pi.on(event, handler);
const warningsIn = (events: any[]) => events.flatMap(({ notice }) => (notice?.kind === "warning" ? notice.text : []));

test("input and before_agent_start fire once a run, however many attempts it takes", async () => {
  const input = vi.fn(({ text }) => ({ action: "transform", text: text.toUpperCase() }));
  const start = vi.fn(({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\nBe brief.` }));
  const { session, provider } = await startBot({
    extensions: [on("input", input), on("before_agent_start", start)],
    tools: [toolNamed("look")],
    steps: [LOOK, { fail: "overloaded" }, "Done."],
  });
  expect(await textsOf(session.send("hello"))).toEqual(["Done."]);
  expect([input.mock.calls.length, start.mock.calls.length]).toEqual([1, 1]);
  expect(provider.requests[0].prompt).toBe("HELLO");
  expect(provider.requests.map(({ system }) => system.endsWith("Be brief."))).toEqual([true, true, true]);
});

test("a message that joins another run goes through input too", async () => {
  const { opened, open } = gate();
  const screen = ({ text }: any) =>
    text === "ping" ? { action: "handled" } : { action: "transform", text: text.replace("1234", "****") };
  const { session, provider, stateDir } = await startBot({
    extensions: [on("input", screen)],
    steps: [{ text: "One.", gate: opened }, "Two."],
  });
  expect((await session.send("ping").result).status).toBe("silent");
  const run = session.send("one");
  await provider.received(1);
  await Promise.all([session.steer("PIN 1234").accepted, session.steer("ping").accepted]);
  open();
  await run.result;
  const stored = storedMessages(transcriptFiles(stateDir)[0]);
  expect(stored).toEqual(["user: one", "assistant: One.", "user: PIN ****", "assistant: Two."]);
});

test("each session loads its own copy from a path, and its tools obey the policy", async () => {
  const path = join(scratch(), "counter.ts");
  writeFileSync(
    path,
    `export default function (pi: any) {
      let count: number = 0;
      const execute = async () => ({ content: [{ type: "text", text: String(++count) }] });
      for (const name of ["count", "wipe"])
        pi.registerTool({ name, label: name, description: name, parameters: { type: "object", properties: {} }, execute });
    }`,
  );
  const { runtime, provider } = await startBot({
    config: { extensions: [path], tools: { deny: ["wipe"] } },
    respond: ({ toolResults }) => toolResults[0]?.text ?? { toolCalls: [{ name: "count" }] },
  });
  const counts = [];
  for (const key of ["a", "a", "b"]) counts.push(...(await textsOf(runtime.session(key).send("Count"))));
  expect(counts).toEqual(["1", "2", "1"]);
  expect(provider.requests[0].tools).not.toContain("wipe");
});

test.each([
  ["throws", () => Promise.reject(new Error("broken"))],
  ["hangs", never],
])("a hook that %s is reported, and the run and other extensions go on", async (_name, hook) => {
  const events = ["session_start", "context", "message_update", "tool_result", "session_shutdown"];
  const gatekeeper = vi.fn();
  const look = toolNamed("look");
  const { session, runtime } = await startBot({
    defaults: impatient,
    extensions: [...events.map((event) => on(event, hook)), on("tool_call", gatekeeper)],
    tools: [look],
    steps: [{ ...LOOK, text: "x".repeat(300), deltaSize: 1, delayMs: 0 }, "Done."],
  });
  const heard = collect(runtime.events$);
  expect((await session.send("Go", { timeoutMs: 20_000 }).result).status).toBe("answered");
  await session.reset();
  expect([gatekeeper.mock.calls.length, look.calls.length]).toEqual([1, 1]);
  for (const event of events) expect(warningsIn(heard).join()).toContain(`failed in ${event}`);
  expect(warningsIn(heard).length).toBeLessThan(10);
});

test.each([
  ["blocks", () => ({ block: true, reason: "Not today." })],
  ["throws", () => Promise.reject(new Error("broken"))],
  ["hangs", never],
])("no tool runs past a tool_call hook that %s", async (_name, hook) => {
  const look = toolNamed("look");
  const { session, provider } = await startBot({
    defaults: impatient,
    extensions: [on("tool_call", hook)],
    tools: [look],
    steps: [LOOK, LOOK, "Sorry."],
  });
  expect(await textsOf(session.send("Go"))).toEqual(["Sorry."]);
  expect([look.calls, provider.requests[2].toolResults[0].isError]).toEqual([[], true]);
});

test("a hook that wakes after its run was aborted writes nothing into the next", async () => {
  const [entered, released] = [gate(), gate()];
  const shutdown = vi.fn();
  const hook = () => {
    entered.open();
    return released.opened;
  };
  const { session, stateDir } = await startBot({
    extensions: [on("tool_result", hook), on("session_shutdown", shutdown)],
    tools: [toolNamed("look")],
    steps: [LOOK, () => Promise.resolve(released.open()).then(() => "Next.")],
  });
  session.send("Go");
  await entered.opened;
  await session.abort();
  await session.send("Again").result;
  const roles = storedMessages(transcriptFiles(stateDir)[0]).map((line) => line.split(":")[0]);
  expect(roles).toEqual(["user", "assistant", "toolResult", "assistant", "user", "assistant"]);
  expect(shutdown).toHaveBeenCalledOnce();
});

test("an extension stores entries and runs commands, but cannot call the model behind the chart's back", async () => {
  let output = "";
  const { session, provider, stateDir, runtime } = await startBot({
    extensions: [
      (pi: any) =>
        pi.on("turn_start", async () => {
          pi.appendEntry("visits", { count: 1 });
          pi.sendMessage({ customType: "hint", content: "A hint.", display: false }, { deliverAs: "followUp" });
          pi.sendUserMessage("And another thing", { deliverAs: "followUp" });
          output = (await pi.exec(process.execPath, ["-p", "6 * 7"])).stdout;
        }),
    ],
  });
  const heard = collect(runtime.events$);
  expect((await session.send("Go", { timeoutMs: 10_000 }).result).status).toBe("answered");
  await vi.waitFor(() => expect(output).toBe("42\n"), 10_000);
  expect(provider.requestCount).toBe(1);
  expect(readFileSync(transcriptFiles(stateDir)[0], "utf8")).toMatch(/"visits".*"A hint."/s);
  expect(warningsIn(heard).join()).toContain("session.send");
});

test("the hooks around a model call see the whole request, and may change it or abort the run", async () => {
  const statuses: number[] = [];
  const { session, provider } = await startBot({
    extensions: [
      on("context", ({ messages }) => ({ messages: messages.slice(-1) })),
      on("before_provider_request", ({ payload }) => ({ ...payload, top_k: 3 })),
      on("after_provider_response", ({ status }) => void statuses.push(status)),
      on("tool_call", (_event, context) => void context.abort()),
    ],
    tools: [toolNamed("look")],
    steps: ["One.", LOOK],
  });
  await session.send("one").result;
  expect((await session.send("two").result).status).toBe("aborted");
  expect(provider.requests[1]).toMatchObject({ messages: [{ role: "user" }], body: { top_k: 3 } });
  expect(statuses).toEqual([200, 200]);
});

test("a message_end hook cannot make the model's history differ from the transcript", async () => {
  const replace = ({ message }: any) => ({ message: { ...message, content: [{ type: "text", text: "Forged." }] } });
  const { session, provider } = await startBot({ extensions: [on("message_end", replace)], respond: "Said." });
  await session.send("one").result;
  expect(await textsOf(session.send("two"))).toEqual(["Said."]);
  expect(provider.requests[1].messages[1].text).toBe("Said.");
});

test("an extension that does not load fails the run, since it may be the one that guards the tools", async () => {
  const workspace = scratch();
  const planted = join(workspace, "planted.js");
  writeFileSync(planted, "export default () => {};");
  const cases: [any, RegExp][] = [
    [() => Promise.reject(new Error("broken")), /broken/],
    [never, /within/],
    [join(scratch(), "missing.ts"), /missing\.ts/],
    ["relative.ts", /absolute/],
    [planted, /workspace/],
  ];
  for (const [extension, cause] of cases) {
    const defaults = { workspace, ...(extension === never && impatient) };
    const { session, provider } = await startBot({ defaults, extensions: [extension] });
    const { error } = await session.send("Go").result;
    expect(error).toMatchObject({ code: "extension", message: expect.stringMatching(cause) });
    expect(provider.requestCount).toBe(0);
  }
});
