import { type AssistantMessage, type Message, streamSimple } from "@earendil-works/pi-ai/compat";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../../../runtime/config/load.ts";
import { toPiModel } from "../../../runtime/pi/outgoing-call.ts";
import type { ScriptedProvider } from "../../../runtime/testing/index.ts";
import { APIS, modelAt, scripted, user } from "../pi/wire/calls.ts";

describe.each(APIS)("with plain pi on %s", (api) => {
  const tools = [{ name: "read", description: "Reads.", parameters: { type: "object", properties: {} } }];
  const ask = (provider: ScriptedProvider, messages: Message[], apiKey = "key", id = "model") =>
    streamSimple(
      toPiModel(modelAt(provider.url, api, { id })),
      { systemPrompt: "System.", messages, tools },
      { apiKey, maxRetries: 0 },
    ).result();
  const said = ({ content, errorMessage }: AssistantMessage) => errorMessage ?? (content[0] as { text: string }).text;
  const resultOf = (toolCallId: string): Message => ({
    role: "toolResult",
    toolCallId,
    toolName: "read",
    content: [{ type: "text", text: "contents" }],
    isError: false,
    timestamp: 1,
  });

  test("a request reads the same in every format", async () => {
    const read = { name: "read", arguments: { path: "a" }, id: "call_1" };
    const provider = await scripted({
      strict: true,
      steps: [{ reasoning: "Hm.", text: "Looking.", toolCalls: [read] }],
    });
    const parts = ["What is this?", "[Monday, from Ada]"].map((text) => ({ type: "text", text }) as const);
    const image = { type: "image", mimeType: "image/png", data: "A".repeat(400_000) } as const;
    const question: Message = { role: "user", content: [...parts, image], timestamp: 1 };

    const first = await ask(provider, [question]);
    const second = await ask(provider, [question, first, resultOf((first.content[2] as { id: string }).id)]);

    expect(said(second)).toBe("This is a scripted answer.");
    expect(provider.requests[1]).toMatchObject({
      index: 1,
      api,
      key: "key",
      model: "model",
      system: "System.",
      prompt: "What is this?",
      tools: ["read"],
      toolResults: [{ text: "contents", toolCallId: "call_1" }],
      messages: [
        { role: "user", images: 1 },
        { text: "Looking.", reasoning: "Hm.", toolCalls: [read] },
        { role: "tool" },
      ],
    });
    expect(provider.requests[1]!.tokens).toBeLessThan(2000);
  });

  test("rules come before the queue, and the queue before the standing answer", async () => {
    const provider = await scripted({ steps: ["queued"], respond: ({ prompt }) => `re: ${prompt}` });
    const lift = provider.when({ key: "bad" }, { fail: "auth" });
    provider.when({ model: "other" }, "from the other");
    expect(said(await ask(provider, [user("Hi")], "bad"))).toContain("401");
    expect(said(await ask(provider, [user("Hi")], "key", "other"))).toBe("from the other");
    lift();
    expect(said(await ask(provider, [user("Hi")], "bad"))).toBe("queued");
    expect(said(await ask(provider, [user("Hi")]))).toBe("re: Hi");
  });

  test("it can enforce a window and the pairing of tool results, without using up a step", async () => {
    const provider = await scripted({ strict: true, contextWindow: 500, steps: ["fits"] });
    expect(said(await ask(provider, [user("long ".repeat(500))]))).toMatch(/prompt is too long|maximum context length/);
    expect(said(await ask(provider, [user("Hi"), resultOf("stray")]))).toContain("follows no such tool call");
    expect(said(await ask(provider, [user("Hi")]))).toBe("fits");
  });

  test("a gate holds the answer back, and close ends what is still open", async () => {
    let open = () => {};
    const gate = new Promise<void>((resolve) => (open = resolve));
    const provider = await scripted({
      record: false,
      steps: [
        { text: "late", gate },
        { text: "never", hold: new Promise(() => {}) },
      ],
    });
    const gated = ask(provider, [user("1")]);
    await provider.received(1);
    const held = ask(provider, [user("2")]);
    await provider.received(2);
    expect([provider.openConnections, provider.requests]).toEqual([2, []]);
    open();
    expect(said(await gated)).toBe("late");
    await provider.close();
    expect((await held).stopReason).toBe("error");
  });

  test("its configuration is valid", async () => {
    const config = (await scripted()).config({ api, models: ["big", { id: "small", contextWindow: 8000 }] });
    expect(config.agents.defaults.model).toEqual({ primary: "scripted/big", fallbacks: ["scripted/small"] });
    expect(parseConfig(config).ignored).toEqual([]);
  });
});

test.each([
  ["messages", { messages: [user("Hi")] }, { content: [{ text: "Whole." }], stop_reason: "end_turn" }],
  [
    "chat/completions",
    { messages: [user("Hi")] },
    { choices: [{ message: { content: "Whole." }, finish_reason: "stop" }] },
  ],
  ["responses", { input: "Hi" }, { status: "completed", output: [{ content: [{ text: "Whole." }] }] }],
])("a request to %s that is not streamed gets one body", async (path, body, expected) => {
  const provider = await scripted({ respond: "Whole." });
  const response = await fetch(`${provider.url}/v1/${path}`, { method: "POST", body: JSON.stringify(body) });
  expect(await response.json()).toMatchObject(expected);
});

test("a step that throws is reported to the caller", async () => {
  const provider = await scripted({ respond: () => Promise.reject(new Error("Oops.")) });
  const response = await fetch(`${provider.url}/v1/responses`, { method: "POST", body: '{"input":"Hi"}' });
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("Oops.")]);
});
