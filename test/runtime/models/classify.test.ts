import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { classifyFailoverReason, describeFailure, isContextOverflowError } from "../../../runtime/models/classify.ts";

/** Model-labelled errors in our own wording. */
const corpus: { reason: string; status?: number; text: string }[] = readFileSync(
  new URL("errors.jsonl", import.meta.url),
  "utf8",
)
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

test.each(corpus)("$reason: $status $text", ({ reason, status, text }) => {
  expect(classifyFailoverReason(text, status)).toBe(reason);
});

test("no error about a key blames the key when another error quotes it", () => {
  const blames = (reason: string) => ["auth", "quota", "rate_limit"].includes(reason);
  const quoting = (text: string) => [
    `Invalid value: ${JSON.stringify(text)}`,
    `Could not fetch the image at https://a.test/a.png: ${text}`,
    `The tool lookup gave a result that cannot be used: ${text}`,
    `Failed to parse the model's output: ${text}`,
    `messages.3.content: ${text}`,
    `This cannot be understood: ${text}`,
    `Unknown tool ${text.replace(/\W+/g, "_")}`,
  ];
  const errors = corpus
    .filter(({ reason }) => blames(reason))
    .flatMap(({ text }) => quoting(text))
    .flatMap((message) => [message, JSON.stringify({ error: { message } })]);
  expect(errors.length).toBeGreaterThan(500);
  for (const status of [undefined, 400, 422, 500]) {
    expect(errors.filter((text) => blames(classifyFailoverReason(text, status)))).toEqual([]);
  }
});

test("nor when an error opens with it, unquoted, and the conversation has the same words", () => {
  const blames = (reason: string) => ["auth", "quota", "rate_limit"].includes(reason);
  const said = corpus.filter(({ reason, text }) => blames(reason) && !text.includes("{")).map(({ text }) => text);
  const reasonOf = (text: string, status: number, content: string) =>
    describeFailure({ text, status, conversation: [{ role: "user", content }], now: 0 }).reason;
  const echo = (text: string) => JSON.stringify({ error: { message: `${text} is not a known command` } });
  expect(said.filter((text) => blames(reasonOf(echo(text), 400, `Say: ${text}`)))).toEqual([]);
  const low = "Your credit balance is too low.";
  expect([reasonOf(low, 400, "What is my credit balance?"), reasonOf(low, 402, low)]).toEqual(["quota", "quota"]);
});

const fields = [
  "store",
  "stream_options",
  "max_completion_tokens",
  "temperature",
  "strict",
  "parallel_tool_calls",
  "tools",
];

test.each<[string | undefined, number, string]>([
  ["store", 400, 'The request has an unknown field: "store".'],
  ["store", 400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.'],
  ["store", 400, "body.store: property 'body.store' is unsupported"],
  ["store", 400, "Additional properties are not allowed ('store' was unexpected)"],
  ["store", 400, "This backend does not support parameters: ['seed', 'store']"],
  [
    "store",
    422,
    '{"detail":[{"type":"extra_forbidden","loc":["body","store"],"msg":"Extra inputs are not permitted"}]}',
  ],
  [
    "stream_options",
    422,
    "{'loc': ('body', 'stream_options', 'include_usage'), 'msg': 'Extra inputs are not permitted'}",
  ],
  ["stream_options", 400, "Unrecognized request argument supplied: stream_options"],
  ["stream_options", 400, "Argument not supported: stream_options"],
  ["store", 400, "Argument not supported on this model: store"],
  ["max_completion_tokens", 400, "Invalid parameter: max_completion_tokens. Did you mean max_tokens?"],
  [undefined, 400, "Invalid parameter: max_completion_tokens must be positive."],
  ["stream_options", 500, "create() got an unexpected keyword argument 'stream_options'"],
  ["max_completion_tokens", 400, "max_completion_tokens is not supported with this model. Use max_tokens."],
  ["temperature", 400, "Unsupported parameter: 'temperature'"],
  ["parallel_tool_calls", 400, "parallel_tool_calls is not allowed here"],
  ["strict", 400, "tools.0.function.strict: Extra inputs are not permitted"],
  ["tools", 400, "library/tiny:1b does not support tools"],
  ["tools", 400, "Function calling is not enabled for this model"],
  ["tools", 404, "No endpoints found that support tool use."],
  ["tools", 500, "tools param requires --jinja flag"],
  ["tools", 400, '"auto" tool choice requires --enable-auto-tool-choice to be set'],
  [undefined, 400, "Invalid schema for function 'lookup': 'format' is not supported in tools."],
  [undefined, 400, "Unknown parameter: 'tools[0].function.examples'."],
  [undefined, 400, "Unknown name \"const\" at 'tools[0].function_declarations[1].parameters'"],
  [undefined, 400, "The server does not support tools of type custom."],
  [undefined, 400, "Unsupported value: 'temperature' does not support 0.2 with this model."],
  [undefined, 400, "max_completion_tokens must be at most 4096."],
  [undefined, 400, "Invalid value: 'this server does not support tools'."],
  [undefined, 400, "Unknown field: seed"],
  [undefined, 400, "unknown field `seed`, expected one of `store`, `tools`"],
  [undefined, 400, "Unknown fields: seed. Use temperature instead."],
  [undefined, 400, "Unknown field: restore"],
])("the unsupported field is %s in %s %s", (field, status, text) => {
  for (const body of [text, JSON.stringify({ error: { message: text, type: "invalid_request_error", code: 400 } })]) {
    const failure = describeFailure({ text: body, status, fields, now: 0 });
    expect([failure.reason, failure.field]).toEqual([field ? "unsupported_field" : "invalid_request", field]);
  }
});

test("a field that was not sent cannot be left out", () => {
  expect(describeFailure({ text: "Unknown field: store", status: 400, now: 0 }).reason).toBe("invalid_request");
});

test.each([
  "request_too_large",
  "context length exceeded",
  "input exceeds the maximum number of tokens",
  "input token count exceeds the maximum number of input tokens",
  "input is too long for the model",
  "ollama error: context length exceeded",
])("%s is an overflow", (text) => {
  expect(isContextOverflowError(text)).toBe(true);
});

const now = Date.parse("2030-01-01T00:00:00Z");

test.each<[string, Record<string, string>, number | undefined]>([
  ["", { "Retry-After": "7" }, 7000],
  ["", { "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT" }, 60_000],
  ["", { "retry-after": "1", "retry-after-ms": "250" }, 250],
  ["", { "retry-after": "soon" }, undefined],
  ["", { "retry-after": "-1" }, undefined],
  ["", { "x-ratelimit-reset": String(now + 5000) }, 5000],
  ["", { "x-ratelimit-reset": String(now / 1000 + 5) }, 5000],
  [
    "",
    {
      "x-ratelimit-remaining-requests": "99",
      "x-ratelimit-reset-requests": "9h",
      "x-ratelimit-remaining-tokens": "0",
      "x-ratelimit-reset-tokens": "1m2.5s",
    },
    62_500,
  ],
  ["", { "a-ratelimit-tokens-remaining": "0", "a-ratelimit-tokens-reset": "2030-01-01T00:00:09Z" }, 9000],
  ["", { "x-ratelimit-remaining-requests": "99", "x-ratelimit-reset-requests": "9h" }, undefined],
  ["Try again in 20ms.", {}, 20],
  ["Wait 2 hours 5 minutes before the next.", {}, 7_500_000],
  ["Usage limit hit. Try again in ~90 min.", {}, 5_400_000],
  ['{"retryDelay": "26s"}', {}, 26_000],
  ['{"type":"usage_limit_reached","resets_in_seconds":600}', {}, 600_000],
  ["Usage limit hit. You regain access on 2030-01-02 at 00:00 UTC.", {}, 86_400_000],
  ["Usage limit hit. It will reset at 2030-01-01 08:00:00", {}, undefined],
  ["Quota exceeded for RequestsPerDay. Retry in 20s.", {}, undefined],
])("the reset time of %j %j is %s ms away", (text, headers, delay) => {
  expect(describeFailure({ text, status: 429, headers, now }).resetAt).toBe(delay && now + delay);
});

test.each([
  ["Unsupported value: 'xhigh' for effort. Supported values are: 'none', 'low' and 'high'.", ["off", "low", "high"]],
  ['level "minimal" not supported, valid levels: low, medium', ["low", "medium"]],
  ["reasoning_effort must be one of low, high, got minimal", ["low", "high"]],
  ["effort 'off' unsupported; use low|medium", ["low", "medium"]],
  ["Thinking level high is not supported.", undefined],
  ["This model does not support thinking.", ["off"]],
  ["This model does not support thinking level minimal.", undefined],
])("the levels in %j", (text, levels) => {
  expect(describeFailure({ text, status: 400, now })).toEqual({
    reason: "thinking_unsupported",
    message: text,
    status: 400,
    levels,
  });
});

test.each(["\\", "model ", "1", "input tokens ", "<html", "quota ", '{"message":', "'", "a_"])(
  "megabytes of %j are cut short",
  (piece) => {
    const failure = describeFailure({ text: piece.repeat(2e6), status: 429, now });
    expect(failure.reason).toBe("rate_limit");
    expect(failure.message.length).toBeLessThan(4002);
  },
);
