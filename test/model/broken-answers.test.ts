// Streams that break and hosts that falter: nothing is lost, repeated or run by halves.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { storedMessages, textsOf, toolNamed, transcriptFiles, WIRE_FORMATS } from "../support/bot.ts";
import { ask, BLOCKS, coolingOf, startTwoByTwo } from "./two-by-two.ts";

const PARAGRAPHS = ["The first thing to say.", "The second thing to say.", "The third thing to say."];
const WHOLE = PARAGRAPHS.join("\n\n");
const BROKEN = WHOLE.slice(0, -8);
const stored = (stateDir: string) => transcriptFiles(stateDir).flatMap(storedMessages);

describe.each(WIRE_FORMATS)("on %s", (api) => {
  test.each([
    ["dies", { end: "cut" }],
    ["ends with no finish event", { end: "close" }],
    ["sends an error", { fail: "overloaded" }],
    ["is rate-limited", { fail: "rate_limit" }],
  ] as const)("a model that %s mid-answer, and one that starts over, say everything once", async (_name, ending) => {
    const { provider, session, stateDir } = await startTwoByTwo({ api, respond: WHOLE });
    provider.when({ model: "main" }, { text: BROKEN, ...ending });
    expect(await textsOf(session.send("Go", BLOCKS))).toEqual(PARAGRAPHS);
    expect(stored(stateDir)).toEqual(["user: Go", `assistant: ${WHOLE}`]);

    expect(provider.requests.map(({ model }) => model)).toEqual(["main", "main", "spare"]);
    const { messages } = provider.requests[2];
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
    expect(messages[1].text.trim()).toBe(PARAGRAPHS.slice(0, 2).join("\n\n"));
    expect(messages[2].parts).not.toContain("Go");
  });

  test("a model that goes on where the last one broke off is heard in full", async () => {
    const { session, stateDir } = await startTwoByTwo({ api, steps: [{ text: BROKEN, end: "cut" }, PARAGRAPHS[2]] });
    expect(await textsOf(session.send("Go", BLOCKS))).toEqual(PARAGRAPHS);
    expect(stored(stateDir)).toEqual(["user: Go", `assistant: ${WHOLE}`]);
  });

  test("a model that says nothing when asked to go on has not finished the answer", async () => {
    const steps = [{ text: BROKEN, fail: "rate_limit" }, { fail: "empty_reply" }, PARAGRAPHS[2]] as const;
    const { session } = await startTwoByTwo({ api, steps });
    expect(await textsOf(session.send("Go", BLOCKS))).toEqual(PARAGRAPHS);
  });

  test("a model that starts over and hits its output limit at once does not make the next one repeat", async () => {
    const steps = [{ text: BROKEN, fail: "rate_limit" }, { text: "The first", finish: "length" }, WHOLE] as const;
    const { session } = await startTwoByTwo({ api, steps });
    expect(await textsOf(session.send("Go", BLOCKS))).toEqual(PARAGRAPHS);
  });

  test("a stream that stalls is tried again, however often it pings", async () => {
    const { provider, session } = await startTwoByTwo({
      api,
      steps: [{ text: BROKEN, end: "stall", pingMs: 50 }],
      respond: WHOLE,
      defaults: { llm: { idleTimeoutSeconds: 1 } },
    });
    const { calls, result } = await ask(session, BLOCKS);
    expect(calls[0]).toBe("main a timeout");
    expect(result.payloads.map(({ text }) => text)).toEqual(PARAGRAPHS);
    await expect.poll(() => provider.openConnections).toBe(0);
  });

  test.each([
    ["half a tool call in a cut stream", '{"note":"rm -rf /tm', "cut"],
    ["half a tool call in a stream that claims to be finished", '{"note":"rm -rf /tm', undefined],
    ["a whole tool call in a stream with no finish event", '{"note":"whole"}', "close"],
  ] as const)("%s is not executed", async (_name, json, end) => {
    const tool = toolNamed("act");
    const steps = [{ toolCalls: [{ name: "act", arguments: json }], end }, "Never mind."];
    const { session, stateDir } = await startTwoByTwo({ api, tools: [tool], steps });
    expect(await textsOf(session.send("Go"))).toEqual(["Never mind."]);
    expect(tool.calls).toEqual([]);
    expect(stored(stateDir)).toEqual(["user: Go", "assistant: Never mind."]);
  });

  test("after a tool, another key and another model get its result, and the question only once", async () => {
    const tool = toolNamed("act");
    const steps = [
      { toolCalls: [{ name: "act" }] },
      { fail: "rate_limit" },
      { fail: "model_not_found" },
      "Done.",
    ] as const;
    const { provider, session } = await startTwoByTwo({ api, tools: [tool], steps });
    expect((await ask(session)).calls).toEqual([
      "main a ok",
      "main a rate_limit",
      "main b model_not_found",
      "spare a ok",
    ]);
    expect(tool.calls).toHaveLength(1);
    for (const { messages } of provider.requests.slice(1)) {
      expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
    }
  });

  test("a slow callback gets the replies in order, across a retry", async () => {
    const { session } = await startTwoByTwo({ api, steps: [{ text: BROKEN, fail: "rate_limit" }, WHOLE] });
    const sent: string[] = [];
    const pauses = [60, 30, 0];
    await ask(session, { ...BLOCKS, onBlockReply: ({ text }) => sleep(pauses.shift()).then(() => sent.push(text)) });
    expect(sent).toEqual(PARAGRAPHS);
  });

  test("a callback that throws fails the run and blames no key, whatever its error says", async () => {
    const { runtime, session } = await startTwoByTwo({ api, respond: WHOLE });
    const { calls, notices, result } = await ask(session, {
      ...BLOCKS,
      onBlockReply({ text }) {
        if (text === PARAGRAPHS[1]) throw new Error("429 Too Many Requests");
      },
    });
    expect(result).toMatchObject({ status: "failed", error: { code: "delivery" } });
    expect(result.error!.undelivered).toContain(result.payloads[1].id);
    expect([calls.length, notices, await coolingOf(runtime, result)]).toEqual([1, [], []]);
  });
});
