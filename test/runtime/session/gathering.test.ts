// Deltas that nobody watches, and that cannot end a block, gather on the wire.
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { collect, gate, startBot, WIRE_FORMATS } from "../../support/bot.ts";
import { APIS, call, chunk, modelAt, rawServer, scripted, start } from "../pi/wire/calls.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

const TEXT = "Some words. ".repeat(10);
const PACED = { text: TEXT, deltaSize: 4, delayMs: 3 };

test.each(APIS)("%s: text gathers up to the slack, and none is lost", async (api) => {
  const { url } = await scripted({ respond: () => PACED });
  const { deltas, text } = await call(modelAt(url, api), { slack: () => 40 });
  expect(text).toBe(TEXT);
  // The first and the last may leave with the frames around them.
  expect(deltas("text_delta").slice(1, -1)).toSatisfy((between: string[]) => between.every((one) => one.length >= 40));
});

test("text that has gathered is passed on though no more comes", async () => {
  const { url } = await rawServer((response) => response.write(chunk({ content: "Hi" })));
  const stop = new AbortController();
  const { events, outcome } = start(modelAt(url, "openai-completions"), { slack: () => 40, signal: stop.signal });
  for await (const event of events) if (event.type === "text_delta") stop.abort();
  expect((await outcome).message.content).toEqual([{ type: "text", text: "Hi" }]);
});

test("a block waits for no timer when a host's fetch hands over deltas back to back", async () => {
  const { session } = await startBot({ api: "openai-completions" });
  const first = `Start ${"word ".repeat(30)}end.`;
  const pull = async (body: ReadableStreamDefaultController) => {
    body.enqueue(Buffer.from(chunk({ content: "Start " })));
    await nextTurn();
    for (const content of ["word ".repeat(30), "end.\n\nAnd"]) body.enqueue(Buffer.from(chunk({ content })));
    await gate().opened;
  };
  vi.stubGlobal("fetch", async () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 })));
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
