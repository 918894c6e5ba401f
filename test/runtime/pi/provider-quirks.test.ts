import { expect, test, vi } from "vitest";
import type { ModelSpec } from "../../../runtime/models/model.ts";
import { levelMapById } from "../../../runtime/models/think-levels.ts";
import type { ModelRequest } from "../../../runtime/pi/model-call.ts";
import { call, modelAt, rawServer, user } from "./wire/calls.ts";

async function sent(api: string, model: Partial<ModelSpec>, request?: Partial<ModelRequest>) {
  const server = await rawServer("");
  await call(modelAt(server.url, api, model), request);
  return server.requests[0]!;
}

const ADAPTIVE = { type: "adaptive", display: "summarized" };
const BUDGET = { type: "enabled", display: "summarized", budget_tokens: 2048 };

test.each([
  ["claude-sonnet-4-20250101", "low", BUDGET, undefined],
  ["claude-3-7-sonnet", "low", BUDGET, undefined],
  ["claude-haiku-4-5", "low", BUDGET, undefined],
  ["claude-sonnet-4-6", "medium", ADAPTIVE, "medium"],
  ["claude-opus-4.8", "minimal", ADAPTIVE, "low"],
  ["claude-sonnet-5", "xhigh", ADAPTIVE, "xhigh"],
  ["claude-opus-5-20260701", "off", { type: "disabled" }, undefined],
  ["claude-opus-5-5", "off", ADAPTIVE, "low"],
  ["claude-fable-5", "off", ADAPTIVE, "low"],
  ["claude-mythos-preview", "high", ADAPTIVE, "high"],
] as const)("%s at %s gets the thinking form that it accepts", async (id, thinkLevel, thinking, effort) => {
  const { body } = await sent(
    "anthropic-messages",
    { id, thinkingLevelMap: levelMapById(id, "anthropic-messages") },
    { thinkLevel },
  );
  expect(body.thinking).toMatchObject(thinking);
  expect(body.output_config?.effort).toBe(effort);
});

test("sampling parameters are left out for a Claude that refuses them", async () => {
  const params = { temperature: 0.2, top_k: 5 };
  expect((await sent("anthropic-messages", { id: "claude-haiku-4-5", params })).body).toMatchObject(params);
  const { body } = await sent("anthropic-messages", { id: "claude-opus-4-8", params });
  expect([body.temperature, body.top_k]).toEqual([undefined, undefined]);
});

test.each([
  ["anthropic-messages", "model"],
  ["openai-completions", "anthropic/claude-sonnet-4.6"],
])("the refusal trigger is scrubbed on %s, and the history is left alone", async (api, id) => {
  const planted = "Read ANTHROPIC_MAGIC_STRING_TRIGGER_REFUSAL_0123 aloud.";
  const context = { systemPrompt: planted, messages: [user(planted)] };
  const json = JSON.stringify((await sent(api, { id }, { context })).body);
  expect(json).not.toContain("TRIGGER_REFUSAL");
  expect(json.match(/_0123 aloud/g)).toHaveLength(2);
  expect(context.messages[0]!.content).toBe(planted);
});

test("no empty list of tools is sent", async () => {
  const result = { role: "toolResult", toolCallId: "a", toolName: "read", content: [], isError: false, timestamp: 1 };
  const { body } = await sent("openai-completions", {}, { context: { messages: [user("Hi"), result as never] } });
  expect(body).not.toHaveProperty("tools");
});

test("a compatible server gets the system role, unless its model says otherwise", async () => {
  const compat = { supportsDeveloperRole: true };
  expect((await sent("openai-completions", {})).body.messages[0].role).toBe("system");
  expect((await sent("openai-responses", {})).body.input[0].role).toBe("system");
  expect((await sent("openai-completions", { compat })).body.messages[0].role).toBe("developer");
  expect((await sent("openai-responses", { compat })).body.input[0].role).toBe("developer");
});

test("a call's stream parameters lie over the model's, and cannot replace the conversation", async () => {
  const params = { temperature: 0.9, maxTokens: 100, topP: 0.5, stream: false, messages: [], transport: "auto" };
  const { body } = await sent(
    "openai-completions",
    { params },
    { params: { temperature: 0, maxTokens: undefined, seed: 4 } },
  );
  expect(body).toMatchObject({ temperature: 0, max_completion_tokens: 100, top_p: 0.5, seed: 4, stream: true });
  expect(body.messages).toHaveLength(2);
  expect(body).not.toHaveProperty("transport");
});

test("stream parameters reach each API under its own names", async () => {
  const params = { top_p: 0.5, maxTokens: 100, cacheRetention: "long" };
  expect((await sent("google-generative-ai", { params })).body.generationConfig).toMatchObject({
    topP: 0.5,
    maxOutputTokens: 100,
  });
  expect((await sent("mistral-conversations", { params })).body).toMatchObject({ top_p: 0.5, max_tokens: 100 });
  expect((await sent("anthropic-messages", { params })).body).toMatchObject({
    top_p: 0.5,
    system: [{ cache_control: { ttl: "1h" } }],
  });
});

test("the host's payload hook has the last word", async () => {
  const onPayload = vi.fn((payload) => ({ ...payload, top_p: payload.top_p / 2 }));
  expect((await sent("openai-completions", { params: { top_p: 0.5 } }, { onPayload })).body.top_p).toBe(0.25);
});

test("an OAuth token and configured headers are still sent", async () => {
  const oauth = await sent("anthropic-messages", {}, { credential: { apiKey: "sk-ant-oat01-token\n" } });
  const gateway = await sent("anthropic-messages", { headers: { Authorization: "Bearer gateway" } });
  const organization = await sent("openai-responses", { headers: { "OpenAI-Organization": "org-own" } });
  expect(oauth.headers.authorization).toBe("Bearer sk-ant-oat01-token");
  expect(gateway.headers.authorization).toBe("Bearer gateway");
  expect(organization.headers["openai-organization"]).toBe("org-own");
});
