import { describe, expect, test } from "vitest";
import { collect, startBot, textsOf, toolNamed, WIRE_FORMATS } from "../support/bot.ts";
import { hasOpenFence, isLossless } from "./support.ts";

const lookUp = { text: "Let me look.", toolCalls: [{ name: "tides", arguments: { query: "Oban", note: "private" } }] };

describe.each(WIRE_FORMATS)("a run over %s", (api) => {
  test("parts replies, partials and reasoning, a character at a time", async () => {
    const answer = `Low water is at noon. 👨‍👩‍👧‍👦\n\n\`\`\`csv\n${"12:00,0.4\n".repeat(20)}\`\`\`\n\n明天有小雨。`;
    const text = `<think>Tagged.</think>[[reply_to_current]]${answer}\nMEDIA:https://example.com/a.png\nNO_REPLY`;
    const { session } = await startBot({ api, steps: [{ reasoning: "Native. ", text: [...text], delayMs: 0 }] });
    const run = session.send("Tides?", { messageId: "881", chunking: { minChars: 10, maxChars: 80 } });
    const [replies, partials, reasoning] = [collect(run.replies$), collect(run.partials$), collect(run.reasoning$)];
    const texts = await textsOf(run);

    expect(replies.map((reply) => reply.text)).toEqual(texts);
    expect(isLossless(answer, texts)).toBe(true);
    expect(texts.filter((block) => block.length > 80 || hasOpenFence(block))).toEqual([]);
    expect(replies.at(-1)).toMatchObject({ replyToId: "881", mediaUrls: ["https://example.com/a.png"] });
    expect(reasoning.join("")).toBe("Native. Tagged.");
    expect(partials).not.toEqual([]);
    expect(partials.filter((partial) => /[<[MN]/.test(partial))).toEqual([]);
  });

  test("delivers narration before its tool runs, and sums the call up", async () => {
    const order: string[] = [];
    const tools = [toolNamed("tides", () => order.push("tool"))];
    const { session } = await startBot({ api, tools, steps: [lookUp, "Noon."] });
    const onBlockReply = async ({ text }: { text: string }) => {
      await new Promise((resolve) => setTimeout(resolve, 10));
      order.push(text);
    };
    const run = session.send("Tides?", { verboseLevel: "on", onBlockReply });
    const activity = collect(run.tools$);
    await run.result;

    expect(order).toEqual(["Let me look.", "tool", "Noon."]);
    expect(activity).toMatchObject([
      { phase: "start", summary: "tides: Oban", text: "tides: `Oban`" },
      { phase: "end", isError: false },
    ]);
  });
});

test("finalAnswerOnly drops the narration of a run", async () => {
  const { session } = await startBot({ tools: [toolNamed("tides")], steps: [lookUp, "Noon."] });
  expect(await textsOf(session.send("Tides?", { finalAnswerOnly: true }))).toEqual(["Noon."]);
});

test("with enforceFinalTag, untagged text is asked for again, and an untagged NO_REPLY is silence", async () => {
  const { session } = await startBot({ steps: ["Hm.", "<final>Noon.</final>", "NO_REPLY"] });
  expect(await textsOf(session.send("Tides?", { enforceFinalTag: true }))).toEqual(["Noon."]);
  expect(await session.send("Thanks", { enforceFinalTag: true }).result).toMatchObject({ status: "silent" });
});
