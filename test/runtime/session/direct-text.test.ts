// Text goes from the wire straight to the run.
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { collect, gate, startBot, toolNamed, WIRE_FORMATS } from "../../support/bot.ts";
import { APIS, chunk } from "../pi/wire/calls.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

const TEXT = "Some words. ".repeat(10);
const PACED = { text: TEXT, deltaSize: 4, delayMs: 3 };

test("a block waits for no timer when a host's fetch hands over deltas back to back", async () => {
  const { session } = await startBot({ api: "openai-completions" });
  const first = `Start ${"word ".repeat(30)}end.`;
  const pull = async (body: ReadableStreamDefaultController) => {
    body.enqueue(Buffer.from(chunk({ content: "Start " })));
    await nextTurn();
    for (const content of ["word ".repeat(30), "end.\n\nAnd"]) body.enqueue(Buffer.from(chunk({ content })));
    await gate().opened;
  };
  vi.stubGlobal("fetch", async (_url: string, { method }: RequestInit) =>
    method === "POST" ? new Response(new ReadableStream({ pull }, { highWaterMark: 0 })) : new Response("{}"),
  );
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const replied = gate();
  const run = session.send("Hello", { chunking: { minChars: 100 }, onBlockReply: replied.open });
  await replied.opened;
  vi.useRealTimers();
  run.abort();
  expect((await run.result).payloads.map(({ text }) => text)).toEqual([first]);
});

describe.each(WIRE_FORMATS)("%s", (api) => {
  test("a block leaves with the delta that ends it, and waits for no timer", async () => {
    const first = "A sentence of the first block. ".repeat(30).trim();
    const { session } = await startBot({
      api,
      respond: () => ({ text: `${first}\n\nAnd`, deltaSize: 4, delayMs: 0, end: "stall" }),
    });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const replied = gate();
    const run = session.send("Hello", { onBlockReply: replied.open });
    await replied.opened;
    vi.useRealTimers();
    run.abort();
    expect((await run.result).payloads.map(({ text }) => text)).toEqual([first]);
  });

  test.each(["partials$", "run.events$", "session.events$", "runtime.events$"])(
    "a subscriber to %s gets the text as it comes",
    async (name) => {
      const { runtime, session } = await startBot({ api, respond: () => ({ ...PACED, delayMs: 15 }) });
      const run = session.send("Hello");
      const sources = { "run.events$": run, "session.events$": session, "runtime.events$": runtime };
      const heard = collect<any>(name === "partials$" ? run.partials$ : sources[name].events$);
      await run.result;
      expect(heard.filter((one) => (one.type ?? "message_update") === "message_update").length).toBeGreaterThan(4);
    },
  );
});

test("lifecycle$ has all of events$ but the deltas", async () => {
  const { runtime, session } = await startBot({ respond: () => PACED });
  const [events, lifecycle] = [collect(runtime.events$), collect(runtime.lifecycle$)];
  const run = session.send("Hello");
  const ofRun = collect(run.lifecycle$);
  await run.result;
  expect(ofRun).toEqual(lifecycle);
  expect(events.map(({ type }) => type)).toContain("message_update");
  expect(lifecycle).toEqual(events.filter(({ type }) => type !== "message_update"));
});

test.each(APIS)("%s: text keeps its place among the other events, and comes once", async (api) => {
  const { session } = await startBot({
    api,
    tools: [toolNamed("look")],
    steps: [
      { reasoning: "Hm.", text: "Looking.", toolCalls: [{ name: "look", arguments: {} }], deltaSize: 3, delayMs: 1 },
      PACED,
    ],
  });
  const run = session.send("Hello");
  const events = collect<any>(run.events$);
  await run.result;
  const ofMessages = events.filter(({ type }) => /^(message|text|tool)_/.test(type));
  const order = ofMessages.map(({ type, kind }) => kind ?? type).filter((name, at, all) => name !== all[at - 1]);
  expect(order).toEqual([
    ...["message_start", "thinking", "text", "text_end", "message_end", "tool_execution_start", "tool_execution_end"],
    ...["message_start", "text", "text_end", "message_end"],
  ]);
  expect(
    ofMessages
      .map(({ delta = "" }) => delta)
      .join("")
      .replaceAll("\n", ""),
  ).toBe(`Hm.Looking.${TEXT}`);
});

test.each(APIS)("%s: an extension that watches message_update sees each delta, even of a burst", async (api) => {
  const seen: string[] = [];
  const watch = ({ assistantMessageEvent: event }: any) => void (event.type === "text_delta" && seen.push(event.delta));
  const { session } = await startBot({
    api,
    extensions: [(pi: any) => pi.on("message_update", watch)],
    steps: [{ text: TEXT, deltaSize: 4 }],
  });
  expect((await session.send("Hello").result).text).toBe(TEXT.trim());
  expect(seen).toEqual(TEXT.match(/.{4}/g));
});
