// What odd models and servers leave in the text. The samples are model-labelled.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type AgentEvent, type PipelineOptions, toReplyEvents, visibleReply } from "../../streams/index.ts";
import { deltaSizes } from "./markdown.ts";
import { collect, message, run, split } from "./support.ts";

function readOnce(deltas: string[], options: PipelineOptions) {
  const updates = deltas.map((delta): AgentEvent => ({ type: "message_update", kind: "text", delta }));
  const events = collect(
    [
      { type: "message_start" },
      ...updates,
      { type: "read_to_end", wasCutOff: false },
      { type: "message_end", ending: "stop" },
    ] as const,
    toReplyEvents({ isTool: (name) => name === "look", ...options }),
  );
  const { calls, hasBrokenCall } = events.find((event) => event.type === "findings")!;
  return {
    text: events.flatMap((event) => (event.type === "reply" ? event.reply.text : [])).join("\n\n"),
    calls: calls.map(({ name, arguments: args }) => [name, args]),
    hasBrokenCall,
    reasoning: events
      .flatMap((event) => (event.type === "reasoning" ? event.text : []))
      .join("")
      .trim(),
    verdict: events.find((event) => event.type === "message_end")!.verdict,
  };
}

/** The same whole, a character at a time, and split at every offset. */
function read(text: string, options: PipelineOptions = {}) {
  const whole = readOnce([text], options);
  expect(readOnce(split(text, 1), options)).toEqual(whole);
  for (let at = 1; at < text.length; at++)
    expect(readOnce([text.slice(0, at), text.slice(at)], options)).toEqual(whole);
  return whole;
}

const JSON_CALL = '{"name": "look", "arguments": {"q": "Oslo"}}';
const MARKUPS = [
  `<tool_call>\n${JSON_CALL}\n</tool_call>`,
  `<tool_call>${JSON_CALL}}</tool_call>`,
  `<tool_call>\n\`\`\`json\n${JSON_CALL}\n\`\`\`\n</tool_call>`,
  `<tool_calls>[${JSON_CALL}]</tool_calls>`,
  '<function_call>{"name": "look", "arguments": "{\\"q\\": \\"Oslo\\"}"}</function_call>',
  "<tool_call>\n<function=look>\n<parameter=q>\nOslo\n</parameter>\n</function>\n</tool_call>",
  "<function=look>\n<parameter=q>\nOslo\n</parameter>\n</function>\n</tool_call>",
  '<function=look>{"q": "Oslo"}</function>',
  '<function_calls>\n<invoke name="look">\n<parameter name="q">Oslo</parameter>\n</invoke>\n</function_calls>',
  '<minimax:tool_call>\n<invoke name="look">\n<parameter name="q">Oslo</parameter>\n</invoke>\n</minimax:tool_call>',
  '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="look">\n<｜DSML｜parameter name="q" string="true">Oslo</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
  '< | DSML | tool_calls>\n< | DSML | invoke name="look">\n< | DSML | parameter name="q">Oslo</ | DSML | parameter>\n</ | DSML | invoke>\n</ | DSML | tool_calls>',
  '<|DSML|function_calls><|DSML|invoke name="look"><|DSML|parameter name="q">Oslo</|DSML|parameter></|DSML|invoke></|DSML|function_calls>',
  "<tool_call>look\n<arg_key>q</arg_key>\n<arg_value>Oslo</arg_value>\n</tool_call>",
  `[TOOL_CALLS] [${JSON_CALL}]`,
  '[TOOL_CALLS]look[ARGS]{"q": "Oslo"}',
  '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>look\n```json\n{"q": "Oslo"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
  '<|tool_calls_section_begin|><|tool_call_begin|>look<|tool_call_argument_begin|>{"q": "Oslo"}<|tool_call_end|><|tool_calls_section_end|>',
  '<|tool_call>call:look{q:<|"|>Oslo<|"|>}<tool_call|>',
  '<|start|>assistant<|channel|>commentary to=look <|constrain|>json<|message|>{"q": "Oslo"}<|call|>',
];
const OSLO = ["look", { q: "Oslo" }];

describe("a tool call written as text", () => {
  test.each(MARKUPS)("%j is a call, and no text", (markup) => {
    expect(read(markup)).toMatchObject({ text: "", calls: [OSLO], hasBrokenCall: false });
    expect(read(`First.\n\n${markup}\n${markup}\n\nThen.`)).toMatchObject({
      text: expect.stringMatching(/^First\.\s+Then\.$/),
      calls: [OSLO, OSLO],
    });
  });

  test.each(MARKUPS)("%j is left alone in code, and is no call in a thought", (markup) => {
    const text = `Like so:\n\n~~~\n${markup}\n~~~`;
    expect(readOnce(split(text, 1), {})).toMatchObject({ text, calls: [], hasBrokenCall: false });
    expect(readOnce([`<think>${markup}</think>No.`], {})).toMatchObject({ text: "No.", calls: [] });
  });

  test("tags, directives and closing tags in the arguments are data", () => {
    const q = "<think>a</think> [[voice]] </tool_call> } ``` NO_REPLY";
    expect(read(`<tool_call>${JSON.stringify({ name: "look", arguments: { q } })}</tool_call>`).calls).toEqual([
      ["look", { q }],
    ]);
    const tagged = `<function=look><parameter=q>${q}</parameter><parameter=n>2</parameter></function>`;
    expect(read(tagged)).toMatchObject({ text: "", calls: [["look", { q, n: "2" }]] });
  });

  test("a call needs no closing tag, no arguments and no final tag", () => {
    expect(read(`<tool_call>${JSON_CALL}`).calls).toEqual([OSLO]);
    expect(read(`<tool_call>${JSON_CALL}\n${JSON_CALL}</tool_call>`)).toMatchObject({ text: "", calls: [OSLO, OSLO] });
    expect(read("<function=look>\n</function>").calls).toEqual([["look", {}]]);
    expect(read(MARKUPS[0]!, { enforceFinalTag: true }).calls).toEqual([OSLO]);
  });

  test.each([
    '<tool_call>{"name": "look", "arguments": {"q": "Os',
    '<tool_call>{"name": "look", "arguments": {"q": "Oslo"}</tool_call>',
    '<tool_call>{"name": "look", "arguments": {"q": "O"slo"}}</tool_call>',
    "<tool_call>{name: look}</tool_call>",
    '<tool_call>look(q="Oslo")</tool_call>',
    "<tool_call>\nlook up Oslo\n</tool_call>",
    "<tool_call> look up Oslo </tool_call>",
    "<tool_call>",
    "<function=look>\n<parameter=q>\nOs",
    '<function_calls>\n<invoke name="look">\n<parameter name="q">Oslo</invoke>\n</function_calls>',
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="lo',
    '[TOOL_CALLS] [{"name": "look", "argu',
  ])("%j is broken, and no text", (markup) => {
    expect(read(`Let me see.\n${markup}`)).toMatchObject({ text: "Let me see.", calls: [], hasBrokenCall: true });
  });

  test.each([
    JSON_CALL,
    ` [${JSON_CALL}]\n`,
    `<think>Hm.</think>${JSON_CALL}<|im_end|>`,
    '<|python_tag|>{"type": "function", "name": "look", "parameters": {"q": "Oslo"}}',
    `{"tool_calls": [{"id": "1", "function": ${JSON_CALL}}]}`,
  ])("the message %j is a call", (text) => expect(read(text)).toMatchObject({ text: "", calls: [OSLO] }));

  test.each([
    '{"name": "Ada", "arguments": {"q": "Oslo"}}',
    '{"name": "look"}',
    '{"name": "look", "description": "Looks.", "parameters": {}}',
    '{"name": "look", "arguments": {',
    `${JSON_CALL} is what I would send.`,
    `I would send ${JSON_CALL}`,
    `\`\`\`json\n${JSON_CALL}\n\`\`\``,
    "Qwen wraps a call in <tool_call> and </tool_call>, and Mistral writes [TOOL_CALLS] first.",
    "<tool_call> is the tag.",
    `The page says:\n\n> <tool_call>${JSON_CALL}</tool_call>`,
    `Like so:\n\n    <tool_call>\n    ${JSON_CALL}\n    </tool_call>`,
    "Use <function=name> for that.",
    "The tag is <tool_call>\nand no other.",
    "Write `<tool_call>{}</tool_call>`.",
  ])("%j is an answer", (text) => expect(read(text)).toMatchObject({ text, calls: [], hasBrokenCall: false }));
});

describe("reasoning", () => {
  test.each([
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    "<|start|>assistant<|channel|>analysis<|message|>Hm.<|channel|>final<|message|>Yes.",
    "Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
    "<|channel>thought\nHm.<channel|>Yes.<turn|>",
    "<mm:think>Hm.</mm:think>Yes.",
    "<seed:think>Hm.</seed:think>\nYes.",
    "Hm.\n</think>\n\nYes.",
    "Hm.</think>Yes.",
    "Hm. </mm:think> Yes.",
  ])("%j shows only the answer", (text) => {
    for (const mode of [false, "maybe"] as const) {
      expect(read(text, { startsInThinking: () => mode })).toMatchObject({ text: "Yes.", reasoning: "Hm." });
    }
    expect(visibleReply(text).text).toBe("Yes.");
  });

  test("harmony's commentary is shown apart from its final message", () => {
    const text = "<|channel|>commentary<|message|>One moment.<|end|><|start|>assistant<|channel|>final<|message|>Yes.";
    expect(read(text).text).toBe("One moment.\n\nYes.");
  });

  test("what stood before a lone closing tag has no effect, and its draft is void", () => {
    const text = `I could [[voice]] or\nMEDIA:/a.png\n${MARKUPS[0]}\nNO_REPLY\n</think>Yes.`;
    expect(read(text)).toMatchObject({ text: "Yes.", calls: [] });
    const { replies, partials, ends } = run(message(text));
    expect(replies).toEqual([{ text: "Yes." }]);
    expect(partials).toContain("");
    expect(ends).toMatchObject([{ shown: "Yes." }]);
  });

  test("a block that has gone out stands, unless the text was made to wait", () => {
    const chunking = { minChars: 1 };
    const text = "One.\n\nTwo.\n</think>\nYes.";
    expect(read(text, { chunking }).text).toBe("One.\n\nTwo.\nYes.");
    expect(read(text, { chunking, startsInThinking: () => "maybe" }).text).toBe("Yes.");
    expect(read("One.\n\nTwo.", { chunking, startsInThinking: () => "maybe" }).text).toBe("One.\n\nTwo.");
  });

  test.each([
    "It ends with </think> and goes on.",
    "It ends with </think>.",
    "An empty block (<think></think>) is allowed.",
    "It ends with `</think>`",
    "<svg:thinker> <a:final>",
  ])("%j is an answer", (text) => expect(read(text).text).toBe(text));
});

describe("what leaks from the frame", () => {
  test.each([
    "Yes.<|im_end|>",
    "Yes.<|eot_id|>\n",
    "Yes.<｜end▁of▁sentence｜>",
    "Yes.<end_of_turn>",
    "Yes.</s>",
    "<|im_start|>assistant\nYes.<|im_end|>\n<|endoftext|>",
    "<|start_header_id|>assistant<|end_header_id|>\n\nYes.",
    "<start_of_turn>model\nYes.",
    "[/INST] Yes.",
    'Yes.\n[Sent Sat 2027-01-02 19:07 +01:00 by "Ada"]',
    "[Sent Sat 2027-01-02 19:07 UTC] Yes.",
    "Yes.NO_REPLY",
    "Yes. **NO_REPLY**\n",
  ])("%j shows Yes.", (text) => expect(read(text).text).toBe("Yes."));

  test("a token may follow the end of a fence", () => {
    expect(read("```\nls\n```<|im_end|>").text).toBe("```\nls\n```");
  });

  test.each([
    "`NO_REPLY`",
    "```\nNO_REPLY\n```",
    '"NO_REPLY"',
    '{"action": "NO_REPLY"}',
    '```json\n{\n  "type": "NO_REPLY"\n}\n```\n',
    '{"type":"NO_REPLY"}',
    "NO_REPLY<|im_end|>",
  ])("%j is silence", (text) => expect(read(text)).toMatchObject({ text: "", verdict: "silent" }));

  test.each([
    "A turn ends with `<|im_end|>`.",
    "It was <s>five</s>",
    "We support the <|end|> token now.",
    "f <| x |> g, and a <|> b",
    "[Sent from my phone] [Sent](https://example.com) [inst]",
    '{"action": "NO_REPLY", "to": "Ada"}',
    "```js\nNO_REPLY\n```",
  ])("%j is an answer", (text) => expect(read(text).text).toBe(text));
});

test("any mixture of these reads the same however it is split", async () => {
  const pieces = MARKUPS.flatMap((markup) => [markup, ...markup.split(/(?=[<{\n])|(?<=[>}\]])/)]);
  const others = [
    "</think>",
    "<think>",
    "<|channel|>analysis<|message|>",
    "<|channel|>final<|message|>",
    "<|channel>thought",
    "<channel|>",
    "<|im_start|>",
    "user",
    "<s>",
    "</s>",
    "[Sent Sat 2027-01-02 19:07 UTC]",
    "NO_REPLY",
    "`",
    "```",
    '"',
    " ",
    "\n",
    "\n\n",
    "word ",
    "End.",
  ];
  const piece = fc.oneof(fc.constantFrom(...pieces), fc.constantFrom(...others));
  const text = fc.array(piece, { maxLength: 14, size: "max" }).map((all) => all.join(""));
  await fc.assert(
    fc.property(text, deltaSizes, (text, sizes) => {
      expect(readOnce(split(text, ...sizes), {})).toEqual(readOnce([text], {}));
    }),
    { seed: Number(process.env.PROPERTY_SEED ?? 7), numRuns: Number(process.env.PROPERTY_RUNS ?? 1500) },
  );
});
