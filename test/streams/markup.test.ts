import { describe, expect, test } from "vitest";
import { extractReasoning, type ToRepliesOptions, visibleReply } from "../../streams/index.ts";
import { collect, replies, split } from "./support.ts";

/** The replies, which must be the same whole and character by character. */
function read(text: string, options?: ToRepliesOptions) {
  const whole = replies(text, options);
  expect(replies(split(text, 1), options)).toEqual(whole);
  return whole;
}

describe("tags", () => {
  test.each([
    ["<THINKING mode=deep>a</Thinking >B", "B"],
    ["<think/>B", "B"],
    ["A <think>a</think> B", "A B"],
    ["A\n\n<think>a</think>\n\nB", "A\n\nB"],
    ["A\r\n<think>a</think>\r\nB", "A\r\nB"],
    ["A\n<think>never closed", "A"],
    ["Press ` now. <think>a</think>B", "Press ` now. B"],
    ["A \\` <think>a</think>and `B`", "A \\` and `B`"],
    ["- a `\n- <think>a</think>b `", "- a `\n- b `"],
    ["> ```\n> code\n> ```\n<think>a</think>B", "> ```\n> code\n> ```\nB"],
    ["```so``` <think>a</think>B", "```so``` B"],
    ["<think>It ends with `</think>`, so.</think>B", "B"],
    ["<think>Run `ls`</think>`ls` lists.", "`ls` lists."],
    ["<think>a<think>b</think>c</think>B", "B"],
    ["<think>They ask about <think> tags.</think>B", "B"],
    ["<think>Like so:\n```\n</think>\n```\nYes.</think>B", "B"],
    ["<think>I must use <final> here. <final>B</final>", "B"],
    ["<think>They typed `a </think> b` there.</think>B", "B"],
    ["<think>They typed `<think>a</think> b` there.</think>B", "B"],
    ["<think>Half a `span</think>Run `ls` now.", "Run `ls` now."],
    ["<think>Sketch:\n```\nls\n<final>B</final>", "B"],
    ["<think>So.<final>Use:\n```\n<final>a</final>\n```", "Use:\n```\n<final>a</final>\n```"],
    ["<final>```js\ngo()\n```</final>", "```js\ngo()\n```"],
  ])("%j shows %j", (input, text) => expect(read(input)).toEqual([{ text }]));

  test.each([
    "Models write <think> before they reason. That is all.",
    "Use <think> like `<think>a</think>` here.",
    "The <think> tag:\n```\n<think>a</think>\n```\nSee?",
    "A span `over\ntwo <think> lines` stays.",
    "1. Step\n   - Part\n     ```\n     <think>\n     ```",
    "If a <final and b> c, use <thinker> or <finally>.",
  ])("%j is prose", (text) => expect(read(text)).toEqual([{ text }]));

  test.each([
    "[[reply:1]] <think>never closed",
    "\ufeff<think>never closed",
    "<think>I should use `<final>a</final>` here",
    "<think>Like so:\n```\n<final>a</final>\n```\nHm",
  ])("%j shows nothing", (text) => expect(read(text)).toEqual([]));

  test("enforceFinalTag shows only final content, whatever stands around it", () => {
    const options = { enforceFinalTag: true };
    expect(read("No tags.", options)).toEqual([]);
    expect(read("So: <final>A</final> hm <final>B</final>", options)).toEqual([{ text: "A\n\nB" }]);
    expect(read("So: <final>```\n</final>\n```</final> hm", options)).toEqual([{ text: "```\n</final>\n```" }]);
  });

  test.each(["a</think>B", "<think>a</think>B"])("startsInThinking reads %j", (input) => {
    expect(read(input, { startsInThinking: true })).toEqual([{ text: "B" }]);
    expect(collect(split(input, 1), extractReasoning({ startsInThinking: true })).join("")).toBe("a");
  });
});

describe("directives", () => {
  const signed = `https://example.com/a.png?size[0]=2&key=${"k".repeat(3000)}`;

  test.each([
    ["[[ Reply_To : 7 ]] Yes", { text: "Yes", replyToId: "7" }],
    ["[[REPLY_TO_CURRENT]]Yes", { text: "Yes", replyToId: "881" }],
    ["Say [[Voice]] it", { text: "Say it", audioAsVoice: true }],
    [`[[media:${signed}]]`, { text: "", mediaUrls: [signed] }],
    ['A\r\nmedia: "./my chart.png"\r\nB', { text: "A\r\nB", mediaUrls: ["./my chart.png"] }],
    ["MEDIA:chart.png", { text: "", mediaUrls: ["chart.png"] }],
    ["media:out/my chart.png", { text: "", mediaUrls: ["out/my chart.png"] }],
    ["Media: s3://bucket/key", { text: "", mediaUrls: ["s3://bucket/key"] }],
    ["NO_REPLY [[media:/a.png]]", { text: "", mediaUrls: ["/a.png"] }],
    ["[[[voice]]]", { text: "[]", audioAsVoice: true }],
  ])("case %# is understood", (input, reply) => expect(read(input, { currentMessageId: "881" })).toEqual([reply]));

  test.each([
    "[[Wiki page]]",
    "[[media:]]",
    "[[voice",
    "[[reply:\n1]]",
    "Media: three papers",
    "Media: example.com",
    "MEDIA: see example.com",
  ])("%j is text", (text) => expect(read(text)).toEqual([{ text }]));

  test("a directive affects only blocks not yet cut", () => {
    expect(
      read("A\n\n[[reply:1]]B [[media:/a]]\n\nC [[media:/a]]\n\n[[media:/b]]", { chunking: { minChars: 1 } }),
    ).toEqual([
      { text: "A" },
      { text: "B", replyToId: "1", mediaUrls: ["/a"] },
      { text: "C", replyToId: "1" },
      { text: "", replyToId: "1", mediaUrls: ["/b"] },
    ]);
  });
});

describe("tokens", () => {
  test.each([
    ["Done.\nNO_REPLY", "Done."],
    ["A\nNO_REPLY\nB", "A\nB"],
    ["**NO_REPLY**", ""],
    ["[[reply:1]] NO_REPLY.", ""],
    ["NO_REPLY [[reply:1]]", ""],
    ["All well. HEARTBEAT_OK [[reply_to_current]]", "All well."],
    ["HEARTBEAT_OK All well.", "All well."],
    ["All well. HEARTBEAT_OK\n", "All well."],
  ])("%j shows %j", (input, text) => expect(read(input)).toEqual(text ? [{ text }] : []));

  test.each([
    "Say NO_REPLY.",
    "MODE=NO_REPLY",
    "SEND_NO_REPLY",
    "`NO_REPLY` is a marker.",
    "NO_REPLY is a marker.",
    "A HEARTBEAT_OK B",
    "HEARTBEAT_OKAY",
    "Set MY_HEARTBEAT_OK",
  ])("%j is text", (text) => expect(read(text)).toEqual([{ text }]));

  test("HEARTBEAT_OK silences a whole heartbeat, even at its end", () => {
    const options = { heartbeat: true, chunking: { minChars: 1 } };
    expect(read("A\n\nB\n\nHEARTBEAT_OK", options)).toEqual([]);
    expect(visibleReply("A HEARTBEAT_OK", options)).toEqual({ text: "" });
    expect(read("The disk is full.", options)).toEqual([{ text: "The disk is full." }]);
  });
});
