import { describe, expect, test } from "vitest";
import type { MessageEnding, PipelineOptions } from "../../streams/index.ts";
import { hasOpenFence, isLossless, message, run } from "./support.ts";

const chunking = { minChars: 1, maxChars: 100 };
const ONE = "The ferry leaves at seven. Be there early.";
const TWO = "Tickets are sold on board. Bring some coins.";
const THREE = "The crossing takes an hour.";

/** Runs two calls, and checks that the split of their deltas makes no difference. */
function resume(first: string, second: string, ending: MessageEnding = "interrupted", options?: PipelineOptions) {
  const [result, whole] = [1, 1e6].map((size) =>
    run([...message(first, ending, size), ...message(second, "stop", size)], { chunking, ...options }),
  );
  expect(whole!.replies).toEqual(result!.replies);
  return result!;
}

describe("after a call that broke off", () => {
  const first = `${ONE}\n\n${TWO}\n\nThe cros`;

  test.each([
    ["goes on", THREE],
    ["starts over", `${ONE}\n\n${TWO}\n\n${THREE}`],
    ["thinks, and starts over", `<think>Again.</think>\n${ONE}\n\n${TWO}\n\n${THREE}`],
    ["starts over with other white space", ` ${ONE.replace(". ", ".\n")}\r\n${TWO}  \n\n\n${THREE}`],
    ["restarts from the last paragraph", `${TWO}\n\n${THREE}`],
    ["restarts from the last sentence", `Bring some coins.\n\n${THREE}`],
    ["restarts from the last words", `sold on board. Bring some coins.\n\n${THREE}`],
    ["starts over and then skips ahead", `${ONE}\n\n${THREE}`],
  ])("a model that %s is heard once", (_name, second) => {
    const { texts, ends, partials } = resume(first, second);
    expect(texts).toEqual([ONE, TWO, THREE]);
    expect(ends[0]).toMatchObject({ verdict: "shown", seen: `${ONE}\n\n${TWO}` });
    expect(ends[1]).toMatchObject({ verdict: "shown", shown: `${ONE}\n\n${TWO}\n\n${THREE}` });
    expect(partials.slice(partials.indexOf("")).filter((text) => !THREE.startsWith(text))).toEqual([]);
  });

  test.each([
    "The ferry leaves at nine on Sundays.",
    "The",
    "Tickets are sold on board. Cards work too.",
    "coins. Yes.",
  ])("text that only begins alike is kept: %s", (second) =>
    expect(resume(first, second).texts).toEqual([ONE, TWO, second]),
  );

  test("a word that runs on is no repeat", () => {
    expect(resume("Step 1\n\nx", "Step 10 follows.").texts).toEqual(["Step 1", "Step 10 follows."]);
  });

  test("a repeat after an apology is held back", () => {
    const { texts } = resume(first, `Sorry, once more.\n\n${ONE}\n\n${TWO}\n\n${THREE}`);
    expect(texts).toEqual([ONE, TWO, "Sorry, once more.", THREE]);
  });

  test("a repeat after a reworded sentence is held back", () => {
    const { texts } = resume(first, `The ferry leaves at seven. Come early.\n\n${TWO}\n\n${THREE}`);
    expect(texts).toEqual([ONE, TWO, "Come early.", THREE]);
  });

  test("a refrain in a true continuation is kept", () => {
    expect(resume(first, `${THREE}\n\n${ONE}\n\n${TWO.slice(0, 26)}`).texts.slice(2, 4)).toEqual([THREE, ONE]);
  });

  test("a repeat with nothing new still counts as an answer", () => {
    const { texts, ends } = resume(first, `${ONE}\n\n${TWO}`);
    expect(texts).toEqual([ONE, TWO]);
    expect(ends[1]?.verdict).toBe("shown");
  });

  test("a long text is heard once through several breaks", () => {
    const text = Array.from({ length: 600 }, (_, index) => `Paragraph ${index} says little.`).join("\n\n");
    const calls = [5000, 2000, 12_000].flatMap((at) => message(text.slice(0, at), "interrupted", 50));
    const { texts, ends } = run([...calls, ...message(text, "stop", 50)]);
    expect(texts.join("\n\n")).toBe(text);
    expect(ends.at(-1)?.shown).toBe(text);
  });

  test("media that went out is not sent again, and media that did not is", () => {
    const text = `[[media:/a.png]]${ONE}\n\n[[media:/b.png]]${TWO}`;
    expect(resume(text.slice(0, -5), text).replies).toEqual([
      { text: ONE, mediaUrls: ["/a.png"] },
      { text: TWO, mediaUrls: ["/b.png"] },
    ]);
  });

  test("blocks that were held are void", () => {
    const { texts, ends } = resume(`[[media:/a.png]]${first}`, THREE, "interrupted", {
      blockReplyBreak: "message_end",
    });
    expect(texts).toEqual([THREE]);
    expect(ends[0]).toMatchObject({ verdict: "empty", seen: "" });
    expect(ends[1]).not.toHaveProperty("shown");
  });

  test.each([`<final>${THREE}</final>`, `${THREE}</final> Done.`, THREE])(
    "an enforced final goes on in %s",
    (second) => {
      expect(resume(`<final>${first}`, second, "interrupted", { enforceFinalTag: true }).texts).toEqual([
        ONE,
        TWO,
        THREE,
      ]);
    },
  );

  test("what was seen before a restart is held back too", () => {
    const { texts, ends } = run([...message(`${ONE}\n\n${TWO}`, "toolUse"), ...message(ONE)], { chunking, seen: ONE });
    expect(texts).toEqual([TWO, ONE]);
    expect(ends[0]?.shown).toBe(`${ONE}\n\n${TWO}`);
  });
});

describe("after a call that broke off inside a fence", () => {
  const lines = Array.from({ length: 12 }, (_, index) => `  call(${index}, "<think>");\n`);
  const whole = `Code:\n\n\`\`\`js\n${lines.join("")}\`\`\`\n\nDone.`;
  const first = whole.slice(0, whole.indexOf("call(6"));
  const from = (line: number) => `${lines.slice(line).join("")}\`\`\`\n\n<think>Secret.</think>Done.`;

  test.each([
    ["goes on", from(4)],
    ["opens the fence again", `\`\`\`js\n${from(4)}`],
    ["opens it again bare, and repeats a line", `\`\`\`\n${from(3)}`],
    ["starts the fence over", `\`\`\`js\n${from(0)}`],
    ["starts over", `<think>Again.</think>Code:\n\n\`\`\`js\n${from(0)}`],
  ])("a model that %s is heard once", (_name, second) => {
    const { texts, ends } = resume(first, second);
    expect(ends[0]?.seen).toBe(whole.slice(0, whole.indexOf("\n  call(4")));
    expect(ends[1]?.shown).toBe(whole);
    expect(isLossless(whole, texts)).toBe(true);
    expect(texts.filter(hasOpenFence)).toEqual([]);
    expect(texts[2]).toMatch(/^```js\n {2}call\(4/);
  });

  test("more of the same line is no repeat", () => {
    const { ends } = resume(`\`\`\`\n${"print(same)\n".repeat(10)}`, `${"print(same)\n".repeat(20)}\`\`\``);
    const count = (text = "") => text.split("same").length - 1;
    expect(count(ends[1]?.shown)).toBe(count(ends[0]?.seen) + 20);
  });
});

describe("after the output limit", () => {
  test.each(["ves at seven.", "The ferry leaves at seven.", "Hello. The ferry leaves at seven."])(
    "the text stands and is joined with: %s",
    (second) => {
      const { texts, ends } = resume("Hello. The ferry lea", second, "length");
      expect(ends[0]?.seen).toBe("Hello. The ferry lea");
      expect(texts).toEqual(["Hello. The ferry leaves at seven."]);
    },
  );

  test.each(["<thi", "<think>Secret", "[[media:https://exa", "\nMEDIA:https://exa"])("%j is never shown", (half) => {
    expect(run(message(`Hello. ${half}`, "length")).replies).toEqual([{ text: "Hello." }]);
  });

  test("a closing marker closes the fence", () => {
    expect(resume("```js\ngo();\n", "```\nDone.", "length").texts).toEqual(["```js\ngo();\n```\nDone."]);
  });

  test("text that never went out is asked for again if the next call breaks off", () => {
    expect(run([...message("Hello. The", "length"), ...message(" fer", "interrupted")]).ends[1]?.seen).toBe("");
  });
});
