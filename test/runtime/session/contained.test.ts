// Whatever throws while a model answers, it fails that run at most. Vitest fails the file on any throw that escapes.
import { map, pipe } from "rxjs";
import { afterEach, expect, test, vi } from "vitest";
import { wireApi } from "../../../runtime/pi/wire/apis.ts";
import { startBot, storedMessages, textsOf, transcriptFiles } from "../../support/bot.ts";

vi.mock(import("../../../streams/pipeline.ts"), async (original) => {
  const real = await original();
  const failOnCue = map((event: any) => {
    if (event.delta?.includes("Scanner")) throw new Error("A scanner broke.");
    return event;
  });
  return { ...real, toReplyEvents: (options) => pipe(failOnCue, real.toReplyEvents(options)) };
});

afterEach(() => vi.restoreAllMocks());

const api = "openai-completions";
const whole = (text: string) => ({ text, deltaSize: text.length });

test("a scanner that throws fails its run, and the session goes on", async () => {
  const { session, provider } = await startBot({ api, steps: [whole("Scanner"), "Fine."] });
  const { status, error } = await session.send("Hello").result;
  expect([status, error?.message]).toEqual(["failed", expect.stringContaining("A scanner broke.")]);
  expect(await textsOf(session.send("Again"))).toEqual(["Fine."]);
  expect(provider.requestCount).toBe(2);
});

test("subscribers that throw harm nothing", async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const { session, runtime } = await startBot({ api, steps: [{ reasoning: "Hm.", text: "Fine." }] });
  const run = session.send("Hello");
  const fail = vi.fn(() => {
    throw new Error("A subscriber broke.");
  });
  const sources = [run.partials$, run.events$, session.events$, runtime.events$];
  for (const source of sources) (source as any).subscribe(fail);
  expect(await textsOf(run)).toEqual(["Fine."]);
  expect(fail.mock.calls.length).toBeGreaterThanOrEqual(sources.length);
});

test.each(["the wire", "pi"])("a throw inside %s fails one call, which is made again", async (place) => {
  const { session } = await startBot({ api, respond: () => "Fine." });
  const wire: any = wireApi(api);
  vi.spyOn(wire, "format").mockImplementationOnce((writer: any) => {
    const read = () => {
      if (place === "the wire") throw new Error("A format broke.");
      // No format writes this, since pi throws on it.
      writer.write({ choices: [{ delta: { tool_calls: [null] } }] });
      writer.finishAs("complete");
    };
    return { read, end() {} };
  });
  const { status, meta } = await session.send("Hello").result;
  expect([status, meta.calls.map(({ outcome }) => outcome === "ok")]).toEqual(["answered", [false, true]]);
});

test("a response past a limit runs no tool, is tried twice at most, and leaves nothing to a restart", async () => {
  const { session, provider, runtime, restart, stateDir } = await startBot({
    api,
    respond: { fail: "response_too_large" },
  });
  expect((await session.send("Hello").result).error?.code).toBe("response_too_large");
  await runtime.close();
  await (await restart()).close();
  expect(provider.requestCount).toBe(2);
  expect(storedMessages(transcriptFiles(stateDir)[0]!)).toEqual(["user: Hello"]);
});
