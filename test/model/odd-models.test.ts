// Models that write calls as text, loop or leak their reasoning, and servers that lack a field: through pi and a socket.
import { describe, expect, test, vi } from "vitest";
import { defineTool } from "../../runtime/index.ts";
import { MarkupScanner } from "../../streams/markup-scanner.ts";
import {
  collect,
  startBot,
  storedMessages,
  textsOf,
  toolNamed,
  transcriptFiles,
  WIRE_FORMATS,
} from "../support/bot.ts";
import { ask, BLOCKS, startTwoByTwo } from "./two-by-two.ts";

const stored = (stateDir: string) => storedMessages(transcriptFiles(stateDir)[0]!).slice(1);
const WRITTEN = '<tool_call>{"name": "look", "arguments": {"note": "a"}}</tool_call>';
const LOOK = { name: "look", arguments: { note: "a" } };
const ENDLESS = "I will send the report in a moment. ".repeat(880);

describe.each(WIRE_FORMATS)("on %s", (api) => {
  test("a call written as text is stored and run as a real one", async () => {
    const look = toolNamed("look");
    const { session, stateDir } = await startBot({ api, tools: [look], steps: [`One moment.\n${WRITTEN}`, "Found."] });
    expect(await textsOf(session.send("Look"))).toEqual(["One moment.", "Found."]);
    expect(look.calls).toEqual([{ note: "a" }]);
    expect(stored(stateDir)).toEqual(["assistant: One moment.look()", "toolResult: done", "assistant: Found."]);
  });

  test("a loop is stopped before its stream ends, and is in neither the chat nor the history", async () => {
    const { provider, session, stateDir } = await startTwoByTwo({ api });
    provider.when({ model: "main" }, { text: ENDLESS, end: "stall" });
    provider.when({ model: "spare" }, "Here it is.");
    const { calls, result } = await ask(session);
    expect(calls).toEqual(["main a loop", "main a loop", "spare a ok"]);
    expect([result.text, stored(stateDir)]).toEqual(["Here it is.", ["assistant: Here it is."]]);
    expect(provider.requests[1]!.messages.at(-1)!.text).toContain("repeat yourself");
  });

  test("the same call with the same result is run five times, and announced once", async () => {
    const look = toolNamed("look");
    const respond = { text: "Let me check that again.", toolCalls: [LOOK] };
    const { session, stateDir } = await startBot({ api, tools: [look], respond });
    const result = await session.send("Look").result;
    expect(result).toMatchObject({ error: { code: "loop" }, text: respond.text });
    expect(look.calls).toHaveLength(5);
    expect(stored(stateDir).filter((line) => line.includes("check"))).toHaveLength(1);
  });
});

test("a written call takes its types from the schema, and waits for approval", async () => {
  const execute = vi.fn(() => "Paid.");
  const properties = {
    order: { type: "string" },
    cents: { type: "number" },
    tags: { type: "array", items: { type: "string" } },
  };
  const pay = defineTool({
    name: "pay",
    description: "Pays.",
    input: { type: "object", properties },
    needsApproval: true,
    execute,
  });
  const call =
    '<function=pay><parameter=order>17</parameter><parameter=cents>5</parameter><parameter=tags>["a"]</parameter></function>';
  const { runtime, session } = await startBot({ tools: [pay], steps: [call, "Done."] });
  const run = session.send("Pay");
  const asked = collect(run.approvals$);
  await vi.waitFor(() => expect(asked).toMatchObject([{ args: { order: "17", cents: 5, tags: ["a"] } }]), 10_000);
  expect(execute).not.toHaveBeenCalled();
  await runtime.decide(asked[0]!.id, { approved: true });
  expect((await run.result).text).toBe("Done.");
  expect(execute).toHaveBeenCalledOnce();
});

test("a written call of a tool that the policy denies does not run", async () => {
  const look = toolNamed("look");
  const { session } = await startBot({
    tools: [look],
    config: { tools: { deny: ["look"] } },
    steps: [WRITTEN, "I cannot."],
  });
  expect([await textsOf(session.send("Look")), look.calls]).toEqual([["I cannot."], []]);
});

test("broken markup is retried only with no real call, and a call in both forms runs once", async () => {
  const look = toolNamed("look");
  const broken = 'Let me see. <tool_call>{"name": "lo';
  const steps = [broken, { text: broken, toolCalls: [LOOK] }, { text: WRITTEN, toolCalls: [LOOK] }, "Found."];
  const { calls, result } = await ask((await startTwoByTwo({ tools: [look], steps })).session);
  expect(calls).toEqual(["main a unknown", "main a ok", "main a ok", "main a ok"]);
  expect([result.text, look.calls.length]).toEqual(["Let me see.\n\nFound.", 2]);
});

test("a count in the words around a repeated call does not get them into the chat, nor the call into later turns", async () => {
  const { provider, session } = await startBot({ tools: [toolNamed("look")] });
  provider.respond(({ index }) => ({ text: `Try ${index + 1}.`, toolCalls: [LOOK] }));
  expect(await session.send("Look").result).toMatchObject({ error: { code: "loop" }, text: "Try 1.\n\nTry 2." });
  provider.respond("Hello.");
  await session.send("Hi").result;
  const results = provider.requests.at(-1)!.messages.filter(({ text }) => text.startsWith("done"));
  expect(results.map(({ text }) => text)).toEqual(["done", expect.stringContaining("3 more rounds")]);
});

test("two calls in turn are a loop too, and the model may get out of it", async () => {
  const look = toolNamed("look");
  const { provider, session } = await startBot({ tools: [look] });
  provider.respond(({ index, messages }) =>
    messages.at(-1)!.text.includes("repeat yourself")
      ? "Nothing new."
      : { toolCalls: [{ name: "look", arguments: { note: `${index % 2}` } }] },
  );
  expect((await session.send("Look").result).text).toBe("Nothing new.");
  expect(look.calls.length).toBeLessThanOrEqual(11);
});

test.each([
  [
    "a command that is still running",
    25,
    () => ({ content: [{ type: "text", text: "-" }], details: { status: "running" } }),
  ],
  ["a result that says to wait", 12, () => "Status: pending"],
  ["a result that changes", 12, (count: number) => `${count} rows`],
])("polling %s is no loop", async (_name, rounds, resultOf) => {
  let count = 0;
  const look = { ...toolNamed("look"), execute: async () => resultOf(++count) as any };
  const { session } = await startBot({ tools: [look], steps: [...Array(rounds).fill({ toolCalls: [LOOK] }), "Over."] });
  expect([(await session.send("Wait").result).text, count]).toEqual(["Over.", rounds]);
});

test("a lone closing tag makes that session's text wait, and no other's", async () => {
  const steps = ["Hm.\n</think>\n\nLima.", "One.\n\nTwo.\n</think>\n\nOslo.", "No.\n\nTag."];
  const { provider, runtime, session, stateDir } = await startBot({ steps });
  for (const shown of [["Lima."], ["Oslo."], ["No.", "Tag."]])
    expect(await textsOf(session.send("Well?", BLOCKS))).toEqual(shown);
  expect(stored(stateDir).join()).not.toMatch(/Hm|One|think/);
  provider.queue({ text: "One.\n\nTwo", end: "stall" });
  const replies = collect(runtime.session("other").send("Well?", BLOCKS).replies$);
  await vi.waitFor(() => expect(replies).toMatchObject([{ text: "One." }]), 10_000);
});

test("a refused field is remembered for the server, and the lack of tools for the model alone", async () => {
  const { provider, runtime } = await startTwoByTwo({ api: "openai-completions", tools: [toolNamed("look")] });
  provider.respond(({ body, model }) => {
    if ("stream_options" in body) return { error: { status: 400, message: 'Unknown field: "stream_options".' } };
    return "tools" in body && model === "main" ? { fail: "unsupported_field" } : "Fine.";
  });
  const first = await ask(runtime.session("a"));
  expect(first.calls).toEqual(["main a unsupported_field", "main a unsupported_field", "main a ok"]);
  expect(first.notices).toMatchObject([{ kind: "dropped_tools" }]);
  expect(await ask(runtime.session("b"))).toMatchObject({ calls: ["main a ok"], notices: [] });
  expect((await ask(runtime.session("c"), { model: "scripted/spare" })).calls).toEqual(["spare a ok"]);
  expect(provider.requests.at(-1)!.tools).toContain("look");
});

test("a new conversation is suggested only when the history may be the cause", async () => {
  const { provider, session } = await startBot();
  const advice = async (message: string) => {
    provider.queue({ error: { status: 400, message } });
    return (await session.send("Hello").result).error?.userMessage;
  };
  expect(await advice("messages.0.content: is not valid")).not.toMatch(/new/);
  await session.send("Hello").result;
  expect(await advice("tools.3.input_schema: is not valid")).not.toMatch(/new/);
  expect(await advice("messages.1.content: is not valid")).toMatch(/new one/);
});

test("a text that has flooded the chat is not tried again, and does not spoil the next request", async () => {
  const text = Array.from({ length: 120_000 }, (_, index) => `This is line ${index.toString(36)}.\n`).join("");
  const { provider, session } = await startTwoByTwo({ steps: [{ text, deltaSize: 50_000, delayMs: 0 }, "Fine."] });
  const { calls, result } = await ask(session, { chunking: { maxChars: 50_000 } });
  expect([calls, result.error?.code]).toEqual([["main a response_too_large"], "response_too_large"]);
  expect((await ask(session)).calls).toEqual(["main a ok"]);
  expect(JSON.stringify(provider.requests[1]!.messages).length).toBeLessThan(5000);
});

test("a scanner that throws fails its own run, and nothing else", async () => {
  const { session } = await startBot({ respond: "Fine." });
  const spy = vi.spyOn(MarkupScanner.prototype, "write").mockImplementationOnce(() => {
    throw new Error("A planted bug.");
  });
  expect((await session.send("Hello").result).error).toMatchObject({ code: "internal", message: "A planted bug." });
  spy.mockRestore();
  const run = session.send("Hello");
  run.text$.subscribe(() => {
    throw new Error("The host's bug.");
  });
  expect((await run.result).text).toBe("Fine.");
});
