// What each service's documentation asks of a request, seen on loopback with the catalogue's own models.
import { afterEach, expect, test, vi } from "vitest";
import { THINK_LEVELS } from "../../../machines/failure.ts";
import { parseConfig } from "../../../runtime/config/load.ts";
import { createModels } from "../../../runtime/models/resolve.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import type { ModelRequest } from "../../../runtime/pi/model-call.ts";
import { startBot, startRuntime, textsOf, toolNamed } from "../../support/bot.ts";
import { call, chunk, data, KEY, rawServer, user } from "./wire/calls.ts";

afterEach(() => vi.unstubAllEnvs());

/** The request that goes out for `ref` when its provider, with these settings, is on loopback. */
async function sent(ref: string, request: Partial<ModelRequest> = {}, settings: object = {}, path = "") {
  const server = await rawServer("");
  const providers = { [ref.split("/")[0]!]: { baseUrl: server.url + path, ...settings } };
  const { config } = parseConfig({ models: { providers } });
  const model = createModels({ config, settings: config.agents.defaults, catalogue }).resolve(ref);
  const { failure } = await call(model, request);
  return { ...server.requests.at(-1)!, count: server.requests.length, failure };
}

const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: {} };
const answerOf = (ref: string, content: object[]): any => {
  const [provider, model] = ref.split("/");
  return {
    role: "assistant",
    api: "anthropic-messages",
    provider,
    model,
    content,
    usage,
    stopReason: "stop",
    timestamp: 2,
  };
};

const OWN_CLAUDE = { api: "anthropic-messages" };
const DROP = { prefix_mismatch_behavior: "drop_block" };

test.each([
  ["anthropic/claude-fable-5-1", {}],
  ["anthropic/claude-sonnet-5-6", { headers: { "anthropic-beta": "own-beta" } }],
  ["anthropic/claude-sonnet-7", {}],
  ["vercel-ai-gateway/anthropic/claude-opus-5.5", {}],
  ["own/claude-opus-5-5", OWN_CLAUDE],
])("%s is asked to drop the thinking that a changed history has unbound", async (ref, settings) => {
  const { body, headers } = await sent(ref, { thinkLevel: "off" }, settings);
  expect(body.thinking).toMatchObject({ type: "adaptive", block_binding: DROP });
  expect(headers["anthropic-beta"]).toContain("thinking-binding-controls-2026-08-01");
});

test.each(["us.anthropic.claude-opus-5-5", "us.anthropic.claude-opus-7"])("so is %s on Bedrock", async (id) => {
  vi.stubEnv("AWS_BEDROCK_FORCE_HTTP1", "1");
  const { body } = await sent(`amazon-bedrock/${id}`, { thinkLevel: "high" });
  expect(body.additionalModelRequestFields).toMatchObject({
    thinking: { type: "adaptive", block_binding: DROP },
    output_config: { effort: "high" },
    anthropic_beta: ["thinking-binding-controls-2026-08-01"],
  });
});

test("with thinking off it cannot be asked, so it is sent no old thinking", async () => {
  const ref = "anthropic/claude-haiku-5-5";
  const thought = { type: "thinking", thinking: "Hm.", thinkingSignature: "signed" };
  const messages = [user("One"), answerOf(ref, [thought, { type: "text", text: "Said." }]), user("Two")];
  const { body } = await sent(ref, { thinkLevel: "off", context: { messages } });
  expect([body.thinking, body.messages[1].content]).toEqual([{ type: "disabled" }, [{ type: "text", text: "Said." }]]);
  expect(JSON.stringify((await sent(ref, { thinkLevel: "low", context: { messages } })).body)).toContain("signed");
});

test("an older Claude is not sent a field that it does not know, and one unlisted still thinks adaptively", async () => {
  const models = [{ id: "claude-sonnet-4-6", reasoning: true }];
  const { body } = await sent("own/claude-sonnet-4-6", { thinkLevel: "low" }, { ...OWN_CLAUDE, models });
  expect(body.thinking).toEqual({ type: "adaptive", display: "summarized" });
});

test.each(["anthropic/claude-sonnet-4-5", "anthropic/claude-3-7-sonnet-20250219", "opencode/claude-sonnet-4"])(
  "%s has left the catalogue, and is not sent what only its successors take",
  async (ref) => {
    const { body } = await sent(ref, { thinkLevel: "max" });
    expect([body.thinking.type, body.output_config, body.max_tokens]).toEqual(["enabled", undefined, 8192]);
  },
);

test("Anthropic keeps no thread, answers with no other model, and is told nothing of this machine", async () => {
  const compat = { supportsMessageThreads: true };
  const { body, headers } = await sent("anthropic/claude-fable-5-2", { sessionId: "s" }, { compat });
  expect([body.thread, body.fallbacks, headers["user-agent"]]).toEqual([undefined, undefined, "pi"]);
  expect(headers["anthropic-beta"]).not.toMatch(/threads|fallback/);
});

test("a Claude login names a client that is recent enough for current models", async () => {
  const { headers } = await sent("anthropic/claude-opus-5-6", { credential: { apiKey: "sk-ant-oat01-token" } });
  expect(headers).toMatchObject({ authorization: "Bearer sk-ant-oat01-token", "user-agent": "claude-cli/2.1.322" });
  expect(headers["anthropic-beta"]).toMatch(/oauth-2025-04-20.*thinking-binding/);
});

test.each([
  ["google/gemini-2.5-flash", undefined],
  ["google/gemini-3.5-flash", "MINIMAL"],
  ["google/gemini-4-argon", "LOW"],
  ["own/gemini-4-xenon", "LOW"],
])("%s gets each call's id back, and the thinking level %s", async (model, thinkingLevel) => {
  const said = (...parts: object[]) =>
    data({ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] });
  const calls = ["a1", "b2"].map((id) => ({ functionCall: { id, name: "look", args: {} } }));
  const server = await rawServer((response) =>
    response.end(server.requests[1] ? said({ text: "Seen." }) : said(...calls)),
  );
  const provider = { baseUrl: server.url, api: "google-generative-ai" as const, apiKey: KEY };
  const config = { models: { providers: { [model.split("/")[0]!]: provider } }, agents: { defaults: { model } } };
  const runtime = await startRuntime({ config, tools: [toolNamed("look")] });
  expect(await textsOf(runtime.session("chat").send("Look twice"))).toEqual(["Seen."]);

  const { contents, generationConfig } = server.requests[1]!.body;
  const idsOf = (kind: string) =>
    contents.flatMap(({ parts }: any) => parts.flatMap((part: any) => part[kind]?.id ?? []));
  expect([idsOf("functionCall"), idsOf("functionResponse")]).toEqual([
    ["a1", "b2"],
    ["a1", "b2"],
  ]);
  expect(generationConfig.thinkingConfig.thinkingLevel).toBe(thinkingLevel);
});

test.each(["opencode/claude-sonnet-4-6", "opencode-go/kimi-k3.1-pro"])("%s is told the session", async (ref) => {
  expect((await sent(ref, { sessionId: "s-1" })).headers["x-opencode-session"]).toBe("s-1");
  expect((await sent("groq/openai/gpt-oss-120b", { sessionId: "s-1" })).headers).not.toHaveProperty(
    "x-opencode-session",
  );
});

test("no level goes out that the catalogue rules out, and max does where it is listed", async () => {
  const compat = { supportsMidConvoEffort: false };
  const efforts = [];
  for (const thinkLevel of THINK_LEVELS)
    efforts.push((await sent("openai/gpt-6.2-sol", { thinkLevel }, { compat })).body.reasoning.effort);
  expect(efforts).toEqual(["low", "low", "low", "medium", "high", "xhigh", "max"]);
});

test("Codex gets JSON that it can read, though pi compresses it", async () => {
  const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "account" } };
  const credential = { apiKey: `head.${btoa(JSON.stringify(claims))}.signature` };
  const { body, headers, count } = await sent("openai-codex/gpt-6.2-sol", { credential });
  expect([body.model, headers["content-encoding"], count]).toEqual(["gpt-6.2-sol", undefined, 1]);
});

test("Bedrock signs with the AWS credentials where we have no key", async () => {
  vi.stubEnv("AWS_BEDROCK_FORCE_HTTP1", "1");
  vi.stubEnv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE");
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "secret");
  const { headers } = await sent("amazon-bedrock/us.anthropic.claude-opus-5-5", {
    credential: { apiKey: "<authenticated>" },
  });
  expect(headers.authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/);
});

test("Cloudflare's ids are filled into its address, and the gateway's key goes in its own header", async () => {
  const ask = () =>
    sent("cloudflare-ai-gateway/claude-sonnet-4-6", {}, {}, "/{CLOUDFLARE_ACCOUNT_ID}/{CLOUDFLARE_GATEWAY_ID}");
  vi.stubEnv("CLOUDFLARE_ACCOUNT_ID", "account");
  expect(await ask()).toMatchObject({
    count: 0,
    failure: { message: expect.stringContaining("CLOUDFLARE_GATEWAY_ID") },
  });
  vi.stubEnv("CLOUDFLARE_GATEWAY_ID", "gateway");
  const { url, headers } = await ask();
  expect(url).toMatch(/^\/account\/gateway\/v1\/messages/);
  expect([headers["cf-aig-authorization"], headers["x-api-key"], headers.authorization]).toEqual([
    `Bearer ${KEY}`,
    undefined,
    undefined,
  ]);
});

test("an end marker with no finish reason is a whole answer", async () => {
  const server = await rawServer(`${chunk({ content: "Eight." })}data: [DONE]\n\n`);
  const runtime = await startRuntime({
    config: { models: { providers: { own: { baseUrl: server.url, models: [{ id: "m" }] } } } },
  });
  expect(await textsOf(runtime.session("chat").send("When?"))).toEqual(["Eight."]);
});

test("the output limit is not lowered by pi's guess of the input, which a small window would bring to one token", async () => {
  const context = { messages: [user("word ".repeat(4000))] };
  const models = [{ id: "small", contextWindow: 8192 }];
  const { body } = await sent("own/small", { context }, { ...OWN_CLAUDE, models });
  expect([body.max_tokens, (await sent("anthropic/claude-opus-5-5")).body.max_tokens]).toEqual([2048, 32_000]);
});

test("a Claude that is told its effort in the messages holds a long conversation with a tool", async () => {
  const look = { toolCalls: [{ name: "look" }] };
  const { provider } = await startBot({ strict: false, steps: [look], respond: "Fine." });
  const config = {
    models: { providers: { anthropic: { baseUrl: provider.url, apiKey: KEY } } },
    agents: { defaults: { model: "anthropic/claude-sonnet-5-6" } },
  };
  const session = (await startRuntime({ config, tools: [toolNamed("look")] })).session("chat");
  for (let turn = 0; turn < 19; turn++) expect(await textsOf(session.send(`Turn ${turn}`))).toEqual(["Fine."]);
  const roles = provider.requests.at(-1)!.body.messages.map(({ role }: any) => role[0]);
  expect(roles.join("")).toMatch(/^(usa){19}us$/);
});
