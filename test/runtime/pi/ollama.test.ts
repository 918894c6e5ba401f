// What test/servers/ollama.test.ts cannot make the real Ollama do on cue.
import type { ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { startSite } from "../../support/site.ts";
import { call, KEY, modelAt, user } from "./wire/calls.ts";

const line = (chunk: object) => `${JSON.stringify(chunk)}\n`;
const says = (message: object) => line({ message: { role: "assistant", content: "", ...message }, done: false });
const done = (done_reason = "stop") => line({ done: true, done_reason, prompt_eval_count: 11, eval_count: 7 });
const OVERFLOW = '{"error":"the input length exceeds the context length"}';

async function ollama(answer: string | ((response: ServerResponse, body: any) => unknown), loaded: object[] = []) {
  const bodies: any[] = [];
  const site = await startSite(async (request, response) => {
    if (request.url === "/api/ps") return void response.end(JSON.stringify({ models: loaded }));
    bodies.push(await json(request));
    await (typeof answer === "string" ? response.end(answer) : answer(response, bodies.at(-1)));
  });
  const model = modelAt(site.url, "ollama", { contextWindow: 40_000, maxTokens: 1000 });
  return { ...site, model, bodies, windows: () => bodies.map(({ options }) => options.num_ctx) };
}

test("reasoning, text, tool calls and usage arrive whole, wherever the bytes are split", async () => {
  const write = { name: "write", arguments: { text: "a\nb" } };
  const calls = { tool_calls: [{ id: "call_1", function: write }, { function: { name: "list", arguments: null } }] };
  const answer =
    says({ thinking: "Hm." }) + says({ content: "世界 🌍\n\n" }) + says({ content: "é", ...calls }) + done();
  const { model } = await ollama(async (response) => {
    for (const byte of Buffer.from(answer)) await tick(response.write(Buffer.of(byte)));
    response.end();
  });
  const { message, failure } = await call(model);
  expect(failure).toBeUndefined();
  expect(message).toMatchObject({
    stopReason: "toolUse",
    usage: { input: 11, output: 7 },
    content: [
      { thinking: "Hm." },
      { text: "世界 🌍\n\né" },
      { id: "call_1", ...write },
      { id: expect.any(String), arguments: {} },
    ],
  });
});

test("a request carries the key, pictures, the thinking level and each parameter in its place", async () => {
  const { model, bodies, requests } = await ollama(done());
  const content = [
    { type: "text", text: "What is it?" },
    { type: "image", data: "aGk=", mimeType: "image/png" },
  ];
  await call(
    { ...model, baseUrl: `${model.baseUrl}/v1`, thinkingLevelMap: { high: "high" } },
    {
      thinkLevel: "high",
      context: { systemPrompt: "Be brief.", messages: [{ ...user(""), content } as any] },
      params: { temperature: 0.2, topP: 0.5, stop: "END", keep_alive: "1h", response_format: { type: "json_object" } },
    },
  );
  expect(requests.at(-1)).toMatchObject({ url: "/api/chat", headers: { authorization: `Bearer ${KEY}` } });
  expect(bodies).toEqual([
    {
      model: "model",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "What is it?", images: ["aGk="] },
      ],
      ...{ think: "high", truncate: false, shift: false, keep_alive: "1h", format: "json" },
      options: { temperature: 0.2, top_p: 0.5, stop: ["END"], num_predict: 1000, num_ctx: 4096 },
    },
  ]);
});

test.each([
  [20_000, 20_000],
  [512, 4096],
  [131_072, 40_000],
])("with the model loaded at %i tokens, %i are asked for", async (context_length, asked) => {
  const { model, windows } = await ollama(done(), [{ name: "Model:latest", context_length }]);
  await call(model);
  expect(windows()).toEqual([asked]);
});

test("a refused prompt is sent again with each larger window, and overflows only at the limit", async () => {
  const { model, windows } = await ollama((response) => response.writeHead(400).end(OVERFLOW));
  expect((await call(model)).failure).toMatchObject({ reason: "context_overflow", status: 400 });
  expect(windows()).toEqual([4096, 8192, 16_384, 32_768, 40_000]);
});

test.each([
  [429, '{"error":"too many requests"}', "rate_limit"],
  [401, '{"error":"unauthorized"}', "auth"],
  [502, "<p>Bad gateway</p>".repeat(1000), expect.any(String)],
])("the status %i costs one request, and is reported", async (status, body, reason) => {
  const { model, bodies } = await ollama((response) => response.writeHead(status).end(body));
  expect((await call(model)).failure).toMatchObject({ status, reason });
  expect(bodies).toHaveLength(1);
});

test.each([
  ["has no last line", "", { reason: "timeout" }],
  ["ends inside a line", '{"message":{"content":"lo', { reason: "timeout" }],
  ["fills the window", done("length"), { reason: "length" }],
  [
    "turns into an error",
    line({ error: "the runner stopped" }),
    { message: expect.stringContaining("runner stopped") },
  ],
  ["has an unreadable call", says({ tool_calls: [7] }) + done(), {}],
])("an answer that %s is a failure", async (_, rest, failure) => {
  const { model } = await ollama(says({ content: "Hel" }) + rest);
  expect(await call(model)).toMatchObject({ failure, message: { stopReason: "error" } });
});

test("an abort hangs up, so that Ollama stops generating", async () => {
  const [controller, closed] = [new AbortController(), Promise.withResolvers()];
  const { model } = await ollama((response) => {
    response.on("close", closed.resolve).write(says({ content: "Hel" }), () => controller.abort());
  });
  expect(await call(model, { signal: controller.signal })).toMatchObject({ aborted: true });
  await closed.promise;
});
