import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { SentHistory } from "../../../../runtime/pi/wire/sent-history.ts";
import { call, modelAt, rawServer, user } from "./calls.ts";

const text = fc.constantFrom(
  "Hello.",
  " ",
  '"},{"role":"user"',
  "世界 🌍 \ud83c",
  "ANTHROPIC_MAGIC_STRING_TRIGGER_REFUSAL",
);
const turn = fc.record({ asked: text, said: text, tools: fc.nat(2), ends: fc.boolean(), foreign: fc.boolean() });

let calls = 0;

function messagesOf({ asked, said, tools, ends, foreign }: any, api: string) {
  const from = { role: "assistant", api, provider: foreign ? "other" : "test", model: "model", stopReason: "stop" };
  const ids = Array.from({ length: tools }, () => `call|${calls++}`);
  const thinking = { type: "thinking", thinking: "Hm.", thinkingSignature: "signed" };
  const image = { type: "image", mimeType: "image/png", data: "AAAA" };
  return [
    user(asked),
    { ...from, content: [thinking, ...ids.map((id) => ({ type: "toolCall", id, name: "read", arguments: { said } }))] },
    ...ids.map((toolCallId) => ({ role: "toolResult", toolCallId, toolName: "read", content: [image] })),
    ...(ends ? [{ ...from, content: [{ type: "text", text: said }] }] : []),
  ];
}

/** What can happen to a history between two calls. */
const change = fc.constantFrom("grows", "grows", "grows", "same", "slides", "edited", "branches", "key", "model");

test.each([
  ["anthropic-messages", {}],
  ["openai-completions", {}],
  ["openai-completions", { requiresAssistantAfterToolResult: true, cacheControlFormat: "anthropic" }],
])("over %s %j, a request is the same whether or not what was sent is reused", async (api, compat) => {
  const { url, requests } = await rawServer("");
  const tools = [{ name: "read", description: "Reads.", parameters: { type: "object" } }];
  const steps = fc.array(fc.tuple(change, turn), { minLength: 6, maxLength: 6 });
  const property = fc.asyncProperty(fc.array(turn, { minLength: 16, maxLength: 20 }), steps, async (turns, changes) => {
    const history = new SentHistory();
    let messages: any[] = turns.flatMap((one) => messagesOf(one, api));
    let model = modelAt(url, api, { compat });
    let apiKey = "sk-one";
    for (const [what, next] of changes) {
      const opening = (from: number) => messages.findIndex(({ role }, at) => at >= from && role === "user");
      if (what === "grows") messages = [...messages, ...messagesOf(next, api)];
      if (what === "slides") messages = messages.slice(opening(1));
      if (what === "edited") messages = messages.with(opening(3), user("Something else."));
      if (what === "branches") messages = [...messages.slice(0, opening(messages.length - 9)), user("Again.")];
      if (what === "key") apiKey = apiKey === "sk-one" ? "sk-ant-oat-two" : "sk-one";
      if (what === "model") model = modelAt(url, api, { compat, id: "another", input: ["text"] });
      const request: any = { context: { systemPrompt: "Be brief.", messages, tools }, credential: { apiKey } };
      await call(model, { ...request, history });
      await call(model, request);
      expect(requests).toHaveLength(2);
      const [reused, whole] = requests.splice(0);
      expect(JSON.stringify(reused!.body)).toBe(JSON.stringify(whole!.body));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test("pi is given only the turns that it has not converted before", async () => {
  const { url } = await rawServer("");
  const [model, history] = [modelAt(url, "anthropic-messages"), new SentHistory()];
  const messages = Array.from({ length: 100 }, (_, index) => user(`Message ${index}`));
  const converted: number[] = [];
  const onPayload = (payload: any) => void converted.push(payload.messages.length);
  await call(model, { context: { messages }, history, onPayload });
  await call(model, { context: { messages: [...messages, user("One more")] }, history, onPayload });
  expect(converted).toEqual([102, 4]);
});

test.each(["Node's", "the host's"])(
  "through %s fetch, a long history goes whole and with its length",
  async (whose) => {
    const { url, requests } = await rawServer("");
    const { fetch } = globalThis;
    if (whose === "the host's") vi.stubGlobal("fetch", (...args: Parameters<typeof fetch>) => fetch(...args));
    onTestFinished(() => void vi.unstubAllGlobals());
    const [model, history] = [modelAt(url, "openai-completions"), new SentHistory()];
    const messages = Array.from({ length: 100 }, (_, index) => user(`世界 ${index}`));
    // The room that is left after the first is outgrown by the third.
    for (const count of [40, 42, 100]) {
      await call(model, { context: { messages: messages.slice(0, count) }, history });
      const { headers, body } = requests.at(-1)!;
      expect(body.messages).toEqual(messages.slice(0, count).map(({ role, content }) => ({ role, content })));
      expect(Number(headers["content-length"])).toBe(Buffer.byteLength(JSON.stringify(body)));
    }
  },
);
