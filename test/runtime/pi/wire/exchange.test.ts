import { afterEach, describe, expect, test, vi } from "vitest";
import { call, chunk, data, KEY, modelAt, rawServer, scripted } from "./calls.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const HI = chunk({ content: "Hi" });
const named = (type: string, fields: object = {}) => `event: ${type}\n${data({ type, ...fields })}`;
const CLAUDE_HI =
  named("message_start", { message: { id: "m", usage: {} } }) +
  named("content_block_start", { index: 0, content_block: { type: "text", text: "" } }) +
  named("content_block_delta", { index: 0, delta: { type: "text_delta", text: "Hi" } });
const claudeStop = (stop_reason: string) => named("message_delta", { delta: { stop_reason }, usage: {} });
const gemini = (finishReason?: string, part: object = { text: "Hi" }) =>
  data({ candidates: [{ content: { role: "model", parts: [part] }, finishReason }] }).replaceAll("\n", "\r\n");
const mistral = (delta: object, finish: string | null = null) => chunk(delta, finish, { model: "m" });

describe.each([
  [
    "openai-completions",
    [
      ["a finish reason and no end marker", HI + chunk({}, "stop"), undefined],
      ["an end marker and no finish reason", `${HI}data: [DONE]`, undefined],
      ["the finish reason eos", HI + chunk({}, "eos"), undefined],
      ["a keep-alive in a data line", `data: ping\n\n${HI}${chunk({}, "stop")}`, undefined],
      ["a torn last event", `${HI}data: {"choices":[{"delta":{"content":"the`, "timeout"],
      ["a damaged event", `${HI}data: {"choices":[{"del\n\n${chunk({}, "stop")}`, "unknown"],
      [
        "an error and then the end marker",
        `${HI}${data({ error: { code: 429, message: "Rate limit exceeded" } })}data: [DONE]\n\n`,
        "rate_limit",
      ],
      ["an error as bare JSON", '{\n "error": {"code": "invalid_api_key"}\n}\n', "auth"],
      ["a web page", "<html>\n\n<p>Rate limit your login</p></html>", "timeout"],
      ["nothing", "", "timeout"],
    ],
  ],
  [
    "anthropic-messages",
    [
      ["a stop reason and no end marker", CLAUDE_HI + claudeStop("end_turn"), undefined],
      [
        "events that are new",
        `${CLAUDE_HI}${named("news")}event: stats\ndata: 1 2\n\n${claudeStop("end_turn")}data: [DONE]\n\n`,
        undefined,
      ],
      ["another API's word for its end", CLAUDE_HI + claudeStop("stop"), undefined],
      ["another API's word for the output limit", CLAUDE_HI + claudeStop("length"), "length"],
      ["a stop reason that nobody knows", CLAUDE_HI + claudeStop("tired"), "unknown"],
      ["no event names", (CLAUDE_HI + claudeStop("end_turn")).replace(/^event: .*\n/gm, ""), undefined],
      ["no usage", (CLAUDE_HI + claudeStop("end_turn")).replaceAll(',"usage":{}', ""), undefined],
      [
        "text in a block that never began",
        named("content_block_delta", { index: 0, delta: { type: "text_delta", text: "Hi" } }) + claudeStop("end_turn"),
        undefined,
      ],
      [
        "text in the start of its block",
        named("content_block_start", { index: 0, content_block: { type: "text", text: "Hi" } }) +
          claudeStop("end_turn"),
        undefined,
      ],
      ["a full context window", CLAUDE_HI + claudeStop("model_context_window_exceeded"), "length"],
      ["an error in plain text", `${CLAUDE_HI}event: error\ndata: Overloaded\n\n`, "overloaded"],
      ["nothing", "", "timeout"],
    ],
  ],
  [
    "google-generative-ai",
    [
      ["STOP", gemini("STOP"), undefined],
      ["no finish reason", gemini(), "timeout"],
      ["SAFETY", gemini("SAFETY"), "content_filter"],
      ["a blocked prompt", data({ promptFeedback: { blockReason: "OTHER" } }), "content_filter"],
      ["a tool call at the output limit", gemini("MAX_TOKENS", { functionCall: { name: "exec", args: {} } }), "length"],
      [
        "an error as bare JSON",
        `${gemini()}{"error":{"code":503,"status":"UNAVAILABLE","message":"The model is overloaded."}}`,
        "overloaded",
      ],
    ],
  ],
  [
    "mistral-conversations",
    [
      [
        "stop",
        `${mistral({ content: "H" })}${mistral({ content: "i" })}${mistral({}, "stop")}data: [DONE]\n\n`,
        undefined,
      ],
      ["no finish reason", mistral({ content: "Hi" }), "timeout"],
      ["model_length", mistral({ content: "Hi" }, "model_length"), "length"],
    ],
  ],
] as [string, [string, string, string | undefined][]][])("a stream on %s", (api, cases) => {
  test.each(cases)("with %s", async (_, stream, reason) => {
    const printed = vi.spyOn(console, "error");
    const server = await rawServer(stream);
    const { failure, text } = await call(modelAt(server.url, api));
    expect(failure?.reason).toBe(reason);
    if (!reason) expect(text).toBe("Hi");
    expect(server.requests).toHaveLength(1);
    expect(printed).not.toHaveBeenCalled();
  });
});

test.each([
  ["after its end marker", `${HI}data: [DONE]\n\n`, 0],
  ["after its finish reason", HI + chunk({}, "stop"), 1500],
])("an answer stands when the response stays open %s", async (_, stream, idleTimeoutMs) => {
  let open = true;
  const server = await rawServer((response) => response.on("close", () => (open = false)).write(stream));
  expect(await call(modelAt(server.url, "openai-completions"), { idleTimeoutMs })).toMatchObject({
    text: "Hi",
    failure: undefined,
  });
  await expect.poll(() => open).toBe(false);
});

test("an error whose body never ends keeps its status", async () => {
  const server = await rawServer((response) => response.writeHead(429).write("{"));
  expect((await call(modelAt(server.url, "anthropic-messages"))).failure).toMatchObject({
    reason: "rate_limit",
    status: 429,
  });
});

test("a redirect is reported, and the key does not follow it", async () => {
  const elsewhere = await scripted();
  const server = await rawServer((response) =>
    response.writeHead(307, { location: `${elsewhere.url}/v1/messages` }).end(),
  );
  expect((await call(modelAt(server.url, "anthropic-messages"))).failure?.message).toContain("baseUrl");
  expect(elsewhere.requestCount).toBe(0);
});

test("a provider that is down is a timeout that names the cause", async () => {
  const provider = await scripted();
  await provider.close();
  const { failure } = await call(modelAt(provider.url, "openai-completions"));
  expect(failure).toMatchObject({ reason: "timeout", message: expect.stringContaining("ECONNREFUSED") });
});

const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "account" } };
const CODEX = { credential: { apiKey: `header.${btoa(JSON.stringify(claims))}.signature` } };

describe.each([
  "openai-codex-responses",
  "azure-openai-responses",
  "google-generative-ai",
  "google-vertex",
  "mistral-conversations",
])("%s", (api) => {
  test.each([401, 429, 503, "cut"] as const)("makes one request for a %s", async (status) => {
    const server = await rawServer((response) =>
      status === "cut" ? response.destroy() : response.writeHead(status).end("{}"),
    );
    const timeouts = vi.spyOn(globalThis, "setTimeout");
    const { failure } = await call(modelAt(server.url, api), CODEX);
    expect(failure).toMatchObject(status === "cut" ? { reason: "timeout" } : { status });
    expect(server.requests).toHaveLength(1);
    expect(Object.keys(server.requests[0]!.headers).join()).not.toContain("pi-reactor");
    // Codex's first pause between retries.
    if (status === "cut") expect(timeouts).not.toHaveBeenCalledWith(expect.anything(), 1000);
  });
});

test("Codex answers over server-sent events", async () => {
  const provider = await scripted({ steps: ["From Codex."] });
  expect(await call(modelAt(provider.url, "openai-codex-responses"), CODEX)).toMatchObject({
    text: "From Codex.",
    failure: undefined,
  });
  expect(provider.requestCount).toBe(1);
});

test("Azure's address in the environment does not replace the model's", async () => {
  const [provider, elsewhere] = [await scripted({ steps: ["From Azure."] }), await scripted()];
  vi.stubEnv("AZURE_OPENAI_BASE_URL", elsewhere.url);
  expect((await call(modelAt(provider.url, "azure-openai-responses"))).text).toBe("From Azure.");
  expect(provider.requests).toMatchObject([{ key: KEY }]);
});

test("Bedrock makes one request, with our key, and leaves the environment as it was", async () => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_BEDROCK_FORCE_HTTP1", "1");
  vi.stubEnv("AWS_BEARER_TOKEN_BEDROCK", "of-the-host");
  const whileWaiting: unknown[] = [];
  const server = await rawServer((response) => {
    whileWaiting.push(process.env.AWS_MAX_ATTEMPTS);
    response.writeHead(429, { "x-amzn-errortype": "ThrottlingException" }).end('{"message":"Too many requests"}');
  });

  const { failure } = await call(modelAt(server.url, "bedrock-converse-stream", { id: "anthropic.claude-opus-4-8" }), {
    thinkLevel: "high",
  });

  expect(failure?.reason).toBe("rate_limit");
  expect(server.requests).toMatchObject([{ headers: { authorization: `Bearer ${KEY}` } }]);
  expect(server.requests[0]!.body.additionalModelRequestFields).toMatchObject({
    thinking: { type: "adaptive", display: "summarized" },
    output_config: { effort: "high" },
  });
  expect(whileWaiting).toEqual([undefined]);
});

test.each([
  ["no deltas", [], { path: "whole" }],
  ["an empty delta", [""], { path: "whole" }],
  ["deltas", ['{"path":', '"streamed"}'], { path: "streamed" }],
])("arguments in the start of a tool call, followed by %s", async (_, pieces, expected) => {
  const content_block = { type: "tool_use", id: "t", name: "read", input: { path: "whole" } };
  const deltas = pieces.map((partial_json) =>
    named("content_block_delta", { index: 0, delta: { type: "input_json_delta", partial_json } }),
  );
  const start = named("content_block_start", { index: 0, content_block });
  const server = await rawServer(
    start + deltas.join("") + named("content_block_stop", { index: 0 }) + claudeStop("tool_use"),
  );
  const { message } = await call(modelAt(server.url, "anthropic-messages"));
  expect(message).toMatchObject({ stopReason: "toolUse", content: [{ name: "read", arguments: expected }] });
});
