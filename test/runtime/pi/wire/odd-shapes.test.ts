import { describe, expect, test } from "vitest";
import { startRuntime } from "../../../support/bot.ts";
import { callDirect, modelAt, rawServer, user } from "./calls.ts";
import {
  ANSWERS,
  blockDelta,
  blockStart,
  completed,
  delta,
  functionCall,
  item,
  parts,
  piece,
  sse,
  toolUse,
} from "./streams.ts";

const [OSLO, RIGA] = [{ q: "Oslo" }, { q: "Riga" }];
const [oslo, riga] = [OSLO, RIGA].map((args) => JSON.stringify(args));
const STOP = delta({}, "stop");
const END = { type: "message_stop" };

async function answer(api: string, body: string | readonly unknown[], id = "model") {
  const { url } = await rawServer(typeof body === "string" ? body : sse(body));
  return callDirect(modelAt(url, api, { id }));
}

function expectWholeAnswer({ failure, said, thought, message, calls }: Awaited<ReturnType<typeof answer>>) {
  expect({ failure, said, thought }).toEqual({ failure: undefined, said: "It is so.", thought: "Hm." });
  expect(message.content.slice(0, 2)).toMatchObject([{ thinking: "Hm." }, { text: "It is so." }]);
  expect(calls.map((call) => [call.name, call.arguments])).toEqual([
    ["look", OSLO],
    ["look", RIGA],
  ]);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(2);
  expect(message.usage).toMatchObject({ input: 1200, output: 35, totalTokens: 1235 });
}

describe.each(Object.entries(ANSWERS))("%s", (api, events) => {
  const stream = sse(events);
  test.each([
    ["as it should be", stream],
    ["with every number a string", stream.replace(/(?<=":)\d+/g, '"$&"')],
    ["with every index 0", stream.replace(/(?<=index":)\d+/g, "0")],
    ["with no index", stream.replace(/"(output_)?index":\d+,/g, "")],
    ["with one id for all", stream.replace(/(?<=id":")\w+/g, "x")],
    ["with one id and one index for all", stream.replace(/(?<=id":")\w+/g, "x").replace(/(?<=index":)\d+/g, "0")],
    ["with its text in parts", stream.replace(/"(It |is |so\.)"/g, '[{"type":"text","text":$&}]')],
    ["with arguments as an object", stream.replaceAll(JSON.stringify(riga), riga!)],
    ["with arguments encoded twice", stream.replaceAll(JSON.stringify(riga), JSON.stringify(JSON.stringify(riga)))],
    ["with no blank lines", stream.replaceAll("\n\n", "\n")],
    ["as lines of JSON", stream.replaceAll("data: ", "").replaceAll("\n\n", "\n")],
    ["as a list in JSON", JSON.stringify(events, null, 2)],
    ["among events that mean nothing", events.map((event) => sse([null, 7, [], {}, event])).join("")],
  ])("an answer %s", async (_, body) => {
    expectWholeAnswer(await answer(api, body));
  });
});

test.each(
  Object.entries({
    "openai-completions": {
      choices: [
        {
          message: {
            reasoning_content: "Hm.",
            content: "It is so.",
            tool_calls: [oslo, riga].map((json) => ({ function: { name: "look", arguments: json } })),
          },
        },
      ],
      usage: { prompt_tokens: 1200, completion_tokens: 35 },
    },
    "anthropic-messages": {
      type: "message",
      content: [
        { type: "thinking", thinking: "Hm." },
        { type: "text", text: "It is so." },
        toolUse("a", OSLO),
        toolUse("b", RIGA),
      ],
      stop_reason: "tool_use",
      usage: { input_tokens: 1200, output_tokens: 35 },
    },
    "openai-responses": {
      status: "completed",
      error: null,
      output: [
        { type: "reasoning", summary: [{ text: "Hm." }] },
        { type: "message", content: [{ type: "output_text", text: "It is so." }] },
        ...[functionCall("a", oslo), functionCall("b", riga)],
      ],
      usage: { input_tokens: 1200, output_tokens: 35, total_tokens: 1235 },
    },
  }),
)("%s: one JSON body in place of a stream", async (api, body) => {
  expectWholeAnswer(await answer(api, `\uFEFF\n\n${JSON.stringify(body, null, 2)}`));
  expect((await answer(api, JSON.stringify(body).slice(0, -40))).failure?.reason).toBe("timeout");
});

const none = undefined;

test.each<[string, object[], object[]]>([
  ["no ids", [piece(0, none, "look", oslo), piece(1, none, "look", riga)], [OSLO, RIGA]],
  ["neither ids nor indexes", [piece(none, none, "look", oslo), piece(none, none, "look", riga)], [OSLO, RIGA]],
  [
    "one index, and pieces in turn",
    [
      piece(0, "a", "look", '{"q":'),
      piece(0, "b", "look", '{"q":'),
      piece(0, "a", none, '"Oslo"}'),
      piece(0, "b", none, '"Riga"}'),
    ],
    [OSLO, RIGA],
  ],
  ["a new id for each piece", [piece(0, "a", "look", '{"q":'), piece(0, "b", none, '"Oslo"}')], [OSLO]],
  ["a new index for each piece", [piece(0, "a", "look", '{"q":'), piece(1, none, none, '"Oslo"}')], [OSLO]],
  [
    "the name in each piece",
    [piece(0, "a", "look", '{"q":'), piece(0, "a", "look", '"Oslo"}'), piece(0, "a", "look", "")],
    [OSLO],
  ],
  ["the name after the id", [piece(0, "a", none, ""), piece(0, none, "look", oslo)], [OSLO]],
  ["empty arguments first", [piece(0, "a", "look", "{}"), piece(0, none, none, oslo)], [OSLO]],
  ["the arguments once more at the end", [piece(0, "a", "look", oslo), piece(0, "a", "look", oslo)], [OSLO]],
  ["the same call under two ids", [piece(0, "a", "look", oslo), piece(0, "b", "look", oslo)], [OSLO, OSLO]],
  ["braces in a string", [piece(0, "a", "look", '{"q":"\\"}{"}')], [{ q: '"}{' }]],
  ["null for arguments", [piece(0, "a", "look", "null")], [{}]],
  ["half an emoji", [piece(0, "a", "look", '{"q\\udc00":["\\ud83c"]}')], [{ "q\uFFFD": ["\uFFFD"] }]],
  ["the old function_call", [delta({ function_call: { name: "look", arguments: oslo } })], [OSLO]],
])("tool calls with %s", async (_, pieces, expected) => {
  const { calls, message } = await answer("openai-completions", [...pieces, STOP]);
  expect(calls.map((call) => [call.name, call.arguments])).toEqual(expected.map((args) => ["look", args]));
  expect(new Set(calls.map(({ id }) => id).filter(Boolean)).size).toBe(expected.length);
  expect(message.stopReason).toBe("toolUse");
});

test.each<[string, string, object[]]>([
  ["openai-completions", "broken arguments", [piece(0, "a", "look", '{"q":"Os'), STOP]],
  ["openai-completions", "a list for arguments", [piece(0, "a", "look", [1]), STOP]],
  ["anthropic-messages", "broken arguments", [blockStart(0, toolUse("a")), blockDelta(0, { partial_json: "{" }), END]],
  [
    "anthropic-messages",
    "a schema it missed",
    [{ type: "message_delta", delta: { stop_reason: "schema_enforcement_failed" } }],
  ],
  ["openai-responses", "broken arguments", [item("done", 0, functionCall("a", "{")), completed()]],
  ["google-generative-ai", "words for arguments", [parts([{ functionCall: { name: "look", args: "Oslo" } }], "STOP")]],
  ["google-generative-ai", "a malformed call", [parts([], "MALFORMED_FUNCTION_CALL")]],
])("%s: a call with %s is worth another try", async (api, _, events) => {
  expect((await answer(api, events)).failure?.reason).toBe("unknown");
});

test.each([
  ["CONTINUATION", "length"],
  ["MODEL_ARMOR", "content_filter"],
  ["IMAGE_PROHIBITED_CONTENT", "content_filter"],
])("Gemini's finish reason %s is %s", async (finishReason, reason) => {
  expect((await answer("google-generative-ai", [parts([], finishReason)])).failure?.reason).toBe(reason);
});

test("after MALFORMED_FUNCTION_CALL, a run asks Gemini again with the same key", async () => {
  const answers = [parts([], "MALFORMED_FUNCTION_CALL"), parts([{ text: "Nine." }], "STOP")];
  const { url } = await rawServer((response) => response.end(sse(answers.splice(0, 1))));
  const runtime = await startRuntime({ config: { models: { providers: { google: { baseUrl: url, apiKey: "k" } } } } });
  const { text, meta } = await runtime.session("a").send("When?").result;
  expect([text, meta.calls.length]).toEqual(["Nine.", 2]);
});

test("reasoning in a part of the content is reasoning", async () => {
  const content = [
    { type: "thinking", thinking: [{ type: "text", text: "Add." }] },
    "It is ",
    { type: "text", text: "19." },
  ];
  expect(await answer("openai-completions", [delta({ content }), STOP])).toMatchObject({
    thought: "Add.",
    said: "It is 19.",
  });
});

test("a stream that ends by repeating its message says it once", async () => {
  const again = { choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] };
  expect((await answer("openai-completions", [delta({ content: "Hi" }), again])).said).toBe("Hi");
});

test("frames that only look like the ones before them are read for what they are", async () => {
  const texts = ["a", "b", "c", 'd"}}],"x":[{"delta":{"content":"', "e\n", "\\", "content", "f"];
  const events = [...texts.map((content) => delta({ content })), delta({ content: "g", reasoning: "h" }), STOP];
  expect(await answer("openai-completions", events)).toMatchObject({ said: `${texts.join("")}g`, thought: "h" });
});

const resultOf = ({ id, name }: { id: string; name: string }) =>
  ({ role: "toolResult", toolCallId: id, toolName: name, content: [], isError: false, timestamp: 1 }) as const;

test("Gemini's signatures go back on their calls, and another model's calls are marked as unsigned", async () => {
  const extra_content = { google: { thought_signature: "c2lnbmVk" } };
  const signed = delta({ tool_calls: [{ index: 0, id: "a", function: { name: "look" }, extra_content }] });
  const { url, requests } = await rawServer(sse([signed, piece(1, "b", "look", oslo), STOP]));
  const modelOf = (id: string) => modelAt(url, "openai-completions", { id });
  const { message, calls } = await callDirect(modelOf("gemini-3-flash"));
  const messages = JSON.parse(JSON.stringify([user("Look"), message, ...calls.map(resultOf)]));
  for (const id of ["gemini-3-flash", "gemini-3-pro", "other"])
    await callDirect(modelOf(id), { context: { messages } });

  const sent = requests.slice(1).map(({ body }) => body.messages[1].tool_calls.map((call: any) => call.extra_content));
  const unsigned = { google: { thought_signature: "skip_thought_signature_validator" } };
  expect(sent).toEqual([
    [extra_content, none],
    [unsigned, none],
    [none, none],
  ]);
});

test.each(Object.keys(ANSWERS))("%s: half an emoji that was stored is not sent", async (api) => {
  const { url, requests } = await rawServer(sse(ANSWERS[api]!));
  const { message, calls } = await callDirect(modelAt(url, api));
  calls[0]!.arguments = { q: "party \ud83c time" };
  await callDirect(modelAt(url, api), {
    context: { messages: [user("Look"), message as any, ...calls.map(resultOf)] },
  });
  expect(JSON.stringify(requests[1]!.body)).toContain("party \uFFFD time");
});

test("an extension is shown the events as the provider sent them", async () => {
  const events = ANSWERS["openai-completions"]!;
  const seen: unknown[] = [];
  const { url } = await rawServer(sse(events));
  await callDirect(modelAt(url, "openai-completions"), { onProviderStreamEvent: (event) => void seen.push(event) });
  expect(seen).toEqual(JSON.parse(JSON.stringify(events)));
});
