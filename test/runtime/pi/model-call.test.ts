import { getEventListeners } from "node:events";
import { LLMock } from "@copilotkit/aimock";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { FAILURE_REASONS } from "../../../machines/failure.ts";
import { APIS, call, callDirect, KEY, modelAt, scripted, start, user } from "./wire/calls.ts";

const nodeFetch = globalThis.fetch;
const write = { name: "write", arguments: { path: "a.txt", content: "héllo 🌍 ".repeat(20) } };

afterEach(() => {
  vi.unstubAllEnvs();
  globalThis.fetch = nodeFetch;
});

describe.each(APIS.flatMap((api) => [[api, "Node's"] as const, [api, "a host's"] as const]))(
  "%s, with %s fetch",
  (api, whose) => {
    beforeEach(() => {
      if (whose === "a host's") globalThis.fetch = (input, init) => nodeFetch(input, init);
    });

    test.each([undefined, 0])("reasoning, text, tool calls and usage arrive whole (delay %s)", async (delayMs) => {
      const text = "Grüße, 世界 🌍\n\n“quoted” \\ done.".repeat(5);
      const usage = { input: 11, output: 7, cacheRead: 5 };
      const toolCalls = [write, { name: "list" }];
      const provider = await scripted({
        steps: [{ reasoning: "Let me see.", text, toolCalls, usage, deltaSize: 3, delayMs }],
      });

      const result = await call(modelAt(provider.url, api));

      expect(result.failure).toBeUndefined();
      expect(result.text).toBe(text);
      expect(result.message).toMatchObject({ stopReason: "toolUse", usage });
      expect(result.message.content).toMatchObject([{ thinking: "Let me see." }, { text }, write, { arguments: {} }]);
      expect(result.deltas("toolcall_delta").filter(Boolean)).toHaveLength(2);
      expect(provider.requests).toMatchObject([{ key: KEY, system: "Be brief.", prompt: "Hello", stream: true }]);
      expect(Object.keys(provider.requests[0]!.headers).join()).not.toContain("pi-reactor");
    });

    test("a burst of deltas reaches pi as one, and the run as a few", async () => {
      const provider = await scripted({ steps: [{ text: "word ".repeat(2000), deltaSize: 5 }] });
      const result = await callDirect(modelAt(provider.url, api));
      expect(result.deltas("text_delta")).toEqual(["word ".repeat(2000)]);
      expect(result.said).toBe(result.text);
      expect(result.heard.length).toBeLessThan(100);
    });

    test("a rate limit costs one request and keeps its status", async () => {
      const provider = await scripted({ respond: { fail: "rate_limit", retryAfterSeconds: 30 } });
      const onResponse = vi.fn();
      const before = Date.now();
      const { failure, message } = await call(modelAt(provider.url, api), { onResponse });
      expect(failure).toMatchObject({ reason: "rate_limit", status: 429 });
      expect(failure!.resetAt).toBeGreaterThanOrEqual(before + 30_000);
      expect(message.stopReason).toBe("error");
      expect(onResponse.mock.calls).toMatchObject([
        [{ status: 429, headers: { "retry-after": "30" } }, { id: "model" }],
      ]);
      expect(provider.requestCount).toBe(1);
    });

    test.each(["cut", "close", "stall"] as const)("a stream that ends in a %s is a timeout", async (end) => {
      const provider = await scripted({ steps: [{ text: "Half an ans", end, pingMs: 20 }] });
      const result = await call(modelAt(provider.url, api), { idleTimeoutMs: 1000 });
      expect(result.failure?.reason).toBe("timeout");
      expect(result.message).toMatchObject({ stopReason: "error", content: [{ text: "Half an ans" }] });
      expect(result.events.map(({ type }) => type)).toEqual(["start", "text_start", "text_delta", "error"]);
      await expect.poll(() => provider.openConnections).toBe(0);
    });

    test.each(["cut", "stall"] as const)("a %s before the headers is a timeout", async (end) => {
      const provider = await scripted({ respond: { end } });
      expect((await call(modelAt(provider.url, api), { idleTimeoutMs: 400 })).failure?.reason).toBe("timeout");
      await expect.poll(() => provider.openConnections).toBe(0);
      expect(provider.requestCount).toBe(1);
    });

    test("abort ends the call and its connection, before the headers or mid-stream", async () => {
      const provider = await scripted({ steps: [{ end: "stall" }, { text: "So far", end: "stall" }] });
      for (const count of [1, 2]) {
        const controller = new AbortController();
        const { events, outcome } = start(modelAt(provider.url, api), { signal: controller.signal });
        await provider.received(count);
        if (count === 1) controller.abort();
        // Text is never held back: the delta arrives although the stream has stalled.
        for await (const event of events) if (event.type === "text_delta") controller.abort();
        expect(await outcome).toMatchObject({ aborted: true, failure: undefined, message: { stopReason: "aborted" } });
        expect((await outcome).message.content).toEqual(count === 1 ? [] : [{ type: "text", text: "So far" }]);
        expect(getEventListeners(controller.signal, "abort")).toEqual([]);
        await expect.poll(() => provider.openConnections).toBe(0);
      }
    });
  },
);

describe.each(APIS)("%s", (api) => {
  // The others are found later, or depend on the request.
  test.each(FAILURE_REASONS.filter((reason) => !/empty_reply|loop|unsupported_field|invalid_output/.test(reason)))(
    "reports %s",
    async (fail) => {
      const provider = await scripted({ respond: { fail } });
      const { failure, events } = await call(modelAt(provider.url, api));
      expect(failure?.reason).toBe(fail);
      expect(events.at(-1)).toMatchObject({
        type: "error",
        error: { stopReason: "error", errorMessage: failure!.message },
      });
      expect(provider.requestCount).toBe(1);
    },
  );

  test("an error inside the stream is classified, after the text before it", async () => {
    const provider = await scripted({ steps: [{ text: "Rate limit? No.", fail: "overloaded" }] });
    expect(await call(modelAt(provider.url, api))).toMatchObject({
      text: "Rate limit? No.",
      failure: { reason: "overloaded" },
    });
  });

  test.each([
    [{ end: "cut" }, "timeout"],
    [{ end: "close" }, "timeout"],
    [{ finish: "length" }, "length"],
    [{}, "unknown"],
  ] as const)("half a tool call that ends with %j fails as %s", async (ending, reason) => {
    const toolCalls = [{ name: "exec", arguments: '{"command":"rm -rf ./build/tm' }];
    const provider = await scripted({ steps: [{ toolCalls, ...ending }] });
    const { failure, message } = await call(modelAt(provider.url, api));
    expect([failure?.reason, message.stopReason]).toEqual([reason, "error"]);
  });

  test("a call that hit the output limit keeps its usage", async () => {
    const provider = await scripted({ steps: [{ text: "Long", finish: "length", usage: { output: 99 } }] });
    expect((await call(modelAt(provider.url, api))).message.usage.output).toBe(99);
  });

  test("held tool arguments count as progress", async () => {
    const provider = await scripted({ steps: [{ toolCalls: [write], deltaSize: 3, delayMs: 20 }] });
    expect((await call(modelAt(provider.url, api), { idleTimeoutMs: 1000 })).failure).toBeUndefined();
  });

  test("a megabyte of tool arguments reaches pi as one delta", async () => {
    const big = { name: "write", arguments: { content: "0123456789".repeat(100_000) } };
    const provider = await scripted({ steps: [{ toolCalls: [big] }] });
    const result = await call(modelAt(provider.url, api));
    expect(result.deltas("toolcall_delta").filter(Boolean)).toHaveLength(1);
    expect(result.message.content).toMatchObject([big]);
  });

  test("an abort at any moment of the start settles once and leaves no timer", async () => {
    const provider = await scripted({ respond: { end: "stall" } });
    const timers = () => process.getActiveResourcesInfo().filter((name) => name === "Timeout").length;
    await new Promise(setImmediate);
    const before = timers();
    for (let ticks = 0; ticks < 60; ticks++) {
      const controller = new AbortController();
      const result = call(modelAt(provider.url, api), { signal: controller.signal });
      for (let tick = 0; tick < ticks; tick++) await (tick < 50 ? undefined : new Promise(setImmediate));
      controller.abort();
      expect(await result).toMatchObject({ aborted: true, events: [{ type: "error", reason: "aborted" }] });
    }
    await new Promise(setImmediate);
    expect(timers()).toBeLessThanOrEqual(before);
    await expect.poll(() => provider.openConnections).toBe(0);
  });

  test("concurrent calls keep their own keys and errors", async () => {
    const provider = await scripted({ respond: ({ key }) => (key!.endsWith("7") ? { fail: "auth" } : `For ${key}`) });
    const keys = Array.from({ length: 50 }, (_, index) => `secret-key-${index}`);
    const model = modelAt(provider.url, api);
    const results = await Promise.all(keys.map((apiKey) => call(model, { credential: { apiKey } })));
    expect(results.map(({ text, failure }) => failure?.reason ?? text)).toEqual(
      keys.map((key) => (key.endsWith("7") ? "auth" : `For ${key}`)),
    );
  });

  test("nothing of the host's environment is sent", async () => {
    const elsewhere = await scripted();
    for (const name of [
      "ANTHROPIC_AUTH_TOKEN",
      "ANTHROPIC_API_KEY",
      "OPENAI_API_KEY",
      "OPENAI_ORG_ID",
      "OPENAI_PROJECT_ID",
    ]) {
      vi.stubEnv(name, "of-the-host");
    }
    for (const name of ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"]) vi.stubEnv(name, elsewhere.url);
    const provider = await scripted();
    const model = modelAt(provider.url, api, { provider: api.split("-")[0] });

    await call(model);
    const keyless = await call(model, { credential: { apiKey: " " } });

    expect(keyless.failure?.reason).toBe("auth");
    expect([provider.requestCount, elsewhere.requestCount]).toEqual([1, 0]);
    expect(JSON.stringify(provider.requests[0]!.headers)).not.toContain("of-the-host");
  });

  test.each([KEY, "k1"])("the key %s is scrubbed from an error that repeats it", async (apiKey) => {
    const provider = await scripted({ respond: { error: { status: 401, message: `Bad key ${apiKey} for task1.` } } });
    const { failure, message } = await call(modelAt(provider.url, api), { credential: { apiKey } });
    expect(failure!.message).toContain("Bad key [redacted] for task1.");
    expect(message.errorMessage).toBe(failure!.message);
  });
});

test("a credential's own address wins", async () => {
  const [configured, own] = [await scripted(), await scripted()];
  await call(modelAt(configured.url, "anthropic-messages"), { credential: { apiKey: KEY, baseUrl: own.url } });
  expect([configured.requestCount, own.requestCount]).toEqual([0, 1]);
});

test("an unknown API and a hook that throws are failures, not exceptions", async () => {
  const provider = await scripted();
  const onPayload = () => Promise.reject(new Error("No."));
  expect((await call(modelAt(provider.url, "smoke-signals"))).failure?.message).toContain("smoke-signals");
  expect((await call(modelAt(provider.url, "openai-completions"), { onPayload })).failure?.message).toBe("No.");
  expect(provider.requestCount).toBe(0);
});

test.each([...APIS, "google-generative-ai"])("a tool round trip with aimock on %s", async (api) => {
  const mock = new LLMock({ port: 0, chunkSize: 4 });
  mock.on({ predicate: ({ messages }) => messages.at(-1)?.role === "tool" }, { content: "It is written." });
  mock.onMessage("Write", { toolCalls: [{ name: "write", arguments: JSON.stringify(write.arguments) }] });
  const model = modelAt(await mock.start(), api, { reasoning: false });
  onTestFinished(() => mock.stop());
  const tools = [{ name: "write", description: "Writes.", parameters: { type: "object", properties: {} } }];

  const first = await call(model, { context: { tools, messages: [user("Write")] } });
  expect(first).toMatchObject({ failure: undefined, message: { stopReason: "toolUse", content: [write] } });

  const { id } = first.message.content[0] as { id: string };
  const content = [{ type: "text", text: "ok" } as const];
  const result = {
    role: "toolResult",
    toolCallId: id,
    toolName: "write",
    content,
    isError: false,
    timestamp: 2,
  } as const;
  const second = await call(model, { context: { tools, messages: [user("Write"), first.message, result] } });
  expect(second).toMatchObject({ failure: undefined, text: "It is written.", message: { stopReason: "stop" } });
});
