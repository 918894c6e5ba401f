import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { collect, startBot, toolNamed } from "../../support/bot.ts";

const chunking = { minChars: 3, maxChars: 100 };
const THREE_BLOCKS = "One.\n\nTwo.\n\nThree.";

test("a slow callback gets replies one at a time, in order, and all before a tool runs", async () => {
  const log: string[] = [];
  const { session } = await startBot({
    tools: [toolNamed("look", () => log.push("tool"))],
    steps: [{ text: THREE_BLOCKS, toolCalls: [{ name: "look" }] }, "Four."],
  });
  const onBlockReply = async ({ text, seq }: any) => {
    await sleep(30 - seq * 10);
    log.push(text);
  };
  await session.send("Go", { chunking, onBlockReply }).result;
  expect(log).toEqual(["One.", "Two.", "Three.", "tool", "Four."]);
});

test("a callback that throws fails the run, names what was not delivered, and repeats no model call", async () => {
  const look = toolNamed("look");
  const { session, provider, runtime } = await startBot({
    keys: ["a", "b"],
    tools: [look],
    steps: [{ text: THREE_BLOCKS, toolCalls: [{ name: "look" }] }],
  });
  const onBlockReply = ({ seq }: any) => (seq === 1 ? Promise.reject(new Error("chat is down")) : undefined);
  const { status, error, payloads } = await session.send("Go", { chunking, onBlockReply }).result;

  expect({ status, ...error }).toMatchObject({
    status: "failed",
    code: "delivery",
    message: expect.stringContaining("chat is down"),
  });
  expect(error!.undelivered).toEqual(payloads.slice(1).map(({ id }) => id));
  expect([provider.requestCount, look.calls]).toEqual([1, []]);
  expect((await runtime.agent("main").profiles()).flatMap(({ cooldowns }) => cooldowns)).toEqual([]);
  expect((await session.send("Again").result).status).toBe("answered");
});

test("a callback that outlasts its deadline fails the run", async () => {
  const { session } = await startBot({ defaults: { deliveryTimeoutSeconds: 0.05 } });
  const { error } = await session.send("Go", { onBlockReply: () => new Promise(() => {}) }).result;
  expect(error).toMatchObject({ code: "delivery", undelivered: [expect.any(String)] });
});

test("the runtime's callback is offered its unconfirmed replies again, and subscribers see each once", async () => {
  const offered: string[] = [];
  const onResult = vi.fn();
  const { session, runtime, provider } = await startBot({
    steps: [THREE_BLOCKS],
    onResult,
    onBlockReply({ text }) {
      if (offered.push(text) === 2) throw new Error("chat is down");
    },
  });
  const emitted = collect(runtime.replies$);
  expect((await session.send("Go", { chunking }).result).status).toBe("failed");
  await vi.waitFor(() => expect(offered).toEqual(["One.", "Two.", "Two.", "Three."]), 10_000);
  await runtime.close();
  expect([emitted.length, provider.requestCount, onResult.mock.calls.length]).toEqual([3, 1, 1]);
});

test("what is owed goes out ahead of the next answer", async () => {
  const got: string[] = [];
  let down = true;
  const { session } = await startBot({
    steps: ["First.", "Second."],
    onBlockReply: ({ text }) => (down ? Promise.reject(new Error("down")) : got.push(text)),
  });
  await session.send("one").result;
  down = false;
  await session.send("two").result;
  expect(got).toEqual(["First.", "Second."]);
});

test("resume offers unconfirmed replies with the same ids, and results that the host never took", async () => {
  const down = () => Promise.reject(new Error("down"));
  const { session, runtime, restart } = await startBot({ steps: [THREE_BLOCKS], onBlockReply: down, onResult: down });
  const { payloads, runId } = await session.send("Go", { chunking }).result;
  await runtime.close();

  const [onBlockReply, onResult] = [vi.fn(), vi.fn()];
  const next = await restart({ onBlockReply, onResult });
  await next.resume();
  await next.close();
  expect(onBlockReply.mock.calls.flat()).toEqual(payloads);
  expect(onResult.mock.calls.flat()).toMatchObject([{ runId }]);
  expect(await (await restart()).resume()).toEqual([]);
});

test("onResult may send to the same session and wait for it", async () => {
  const results: string[] = [];
  const bot: any = await startBot({
    async onResult({ context }) {
      if (context === "first") await bot.session.send("two", { context: "second" }).result;
      results.push(context as string);
    },
  });
  bot.session.send("one", { context: "first" });
  await vi.waitFor(() => expect(results.sort()).toEqual(["first", "second"]), 10_000);
});

test("the session is `delivering` while a reply is offered again", async () => {
  const during: unknown[] = [];
  const bot: any = await startBot({
    onBlockReply() {
      if (during.push(states.at(-1)) === 1) throw new Error("chat is down");
    },
  });
  const states = collect(bot.session.state$);
  await bot.session.send("Go").result;
  await vi.waitFor(() => expect([during.slice(1), states.at(-1)]).toEqual([["delivering"], "idle"]), 10_000);
});

test("a compaction by hand is billed to onResult", async () => {
  const onResult = vi.fn();
  const { session, runtime } = await startBot({ onResult, defaults: { compaction: { keepRecentTokens: 10 } } });
  for (const turn of [1, 2, 3, 4, 5]) await session.send(`${turn} ${"word ".repeat(300)}`).result;
  const { compacted, meta } = await session.compact();
  await runtime.close();
  expect([compacted, meta.calls[0].purpose]).toEqual([true, "summary"]);
  expect(onResult).toHaveBeenLastCalledWith(expect.objectContaining({ trigger: "compaction", meta }));
});
