import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createRuntime } from "../../../runtime/index.ts";
import { collect, NO_COMMANDS, startBot, startRuntime } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

const circular: any = {};
circular.self = circular;

test.each([
  ["an empty prompt", " \n", {}, "empty_prompt", /prompt is empty/],
  ["a prompt that is no string", undefined, {}, "empty_prompt", /must be a string/],
  ["a huge prompt", "x".repeat(4_000_001), {}, "prompt_too_long", /limit is 4000000/],
  ["impossible chunking", "Hi", { chunking: { minChars: 500, maxChars: 100 } }, "invalid_option", /minChars/],
  ["an unknown thinking level", "Hi", { thinkLevel: "lots" }, "invalid_option", /thinkLevel must be one of/],
  ["a negative timeout", "Hi", { timeoutMs: -1 }, "invalid_option", /timeoutMs/],
  ["a context that is not JSON", "Hi", { context: circular }, "invalid_option", /must be JSON/],
])("%s is refused before anything is stored", async (_name, prompt, options, code, message) => {
  const { session, runtime, provider } = await startBot();
  const run = session.send(prompt as string, options as object);
  await expect(run.accepted).rejects.toThrow(message);
  expect(await run.result).toMatchObject({ status: "failed", error: { code } });
  expect([await runtime.sessions(), provider.requestCount]).toEqual([[], 0]);
});

test("an unknown model fails the run, names it, and leaves the conversation alone", async () => {
  const { session } = await startBot();
  const { error } = await session.send("Hi", { model: "nowhere/nothing" }).result;
  expect(error).toMatchObject({ code: "unknown_model", message: expect.stringContaining("nowhere"), retryable: false });
  expect(await session.history()).toEqual([]);
});

test.each([undefined, "anthropic/claude-sonnet-4-6"])(
  "with no key for the model %s, the error says what to set",
  async (model) => {
    const { error } = await (await startRuntime({})).session("chat").send("Hi", { model }).result;
    expect(error).toMatchObject({ code: "missing_key", message: expect.stringContaining("ANTHROPIC_API_KEY") });
  },
);

test("a bad configuration value names its path", async () => {
  const config: any = { agents: { defaults: { timeoutSeconds: "soon" } } };
  await expect(createRuntime({ config })).rejects.toThrow(/agents\.defaults\.timeoutSeconds/);
});

test("keys that mean nothing here are reported once", async () => {
  const { session } = await startBot({ config: { ...NO_COMMANDS, wizard: { lastRun: 1 } } });
  const runs = [session.send("one"), session.send("two")];
  await runs[1].result;
  expect(runs.flatMap((run) => collect(run.notices$))).toMatchObject([{ text: expect.stringContaining("wizard") }]);
});

test("a state folder that cannot be written is named", async () => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  await expect(createRuntime({ stateDir: join(file, "state") })).rejects.toThrow(join(file, "state"));
});

test("a closed runtime takes no more messages", async () => {
  const { session, runtime } = await startBot();
  await runtime.close();
  expect((await session.send("Hi").result).error?.code).toBe("closed");
});

test("a known messageId with other text is refused: under way, ended, and after a restart", async () => {
  const { session, runtime, restart, provider } = await startBot({
    steps: ["Old.", { end: "stall" }],
    respond: "Resumed.",
  });
  const expectRefused = async (run: any) => {
    await expect(run.accepted).rejects.toMatchObject({ code: "message_conflict" });
    expect(await run.result).toMatchObject({ status: "failed", payloads: [], error: { code: "message_conflict" } });
  };
  const first = session.send("one", { messageId: "1" });
  await expectRefused(session.send("one, edited", { messageId: "1" }));
  await first.result;
  await expectRefused(session.send("one, edited", { messageId: "1" }));
  session.send("two", { messageId: "2" });
  await provider.received(2);
  await runtime.close({ timeoutMs: 0 });

  const next = (await restart()).session("chat");
  await expectRefused(next.send("two, edited", { messageId: "2" }));
  expect((await next.send("one", { messageId: "1" }).result).payloads).toMatchObject([{ text: "Old." }]);
  expect((await next.send("two", { messageId: "2" }).result).payloads).toMatchObject([{ text: "Resumed." }]);
});
