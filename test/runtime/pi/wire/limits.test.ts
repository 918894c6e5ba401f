import type { ServerResponse } from "node:http";
import { crc32 } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { callDirect, modelAt, rawServer } from "./calls.ts";
import { blockDelta, blockStart, delta, functionCall, item, parts, piece, sse, toolUse } from "./streams.ts";

/** Writes for as long as anyone reads. */
async function endless(api: string, next: (nth: number) => string | Buffer) {
  const closed = Promise.withResolvers<void>();
  let nth = 0;
  const pour = (response: ServerResponse) => {
    while (!response.destroyed && response.write(next(nth++)));
  };
  const { url } = await rawServer((response) =>
    pour(response.on("drain", () => pour(response)).on("close", closed.resolve)),
  );
  const { failure, message } = await callDirect(modelAt(url, api));
  await closed.promise;
  expect(failure?.reason).toBe("response_too_large");
  expect(message.content).toEqual([]);
  return failure?.message;
}

const WORDS = "x".repeat(50_000);

describe.each<[string, object, (nth: number) => object]>([
  ["openai-completions", delta({ content: WORDS }), (nth) => piece(nth, `c${nth}`, "look", "{}")],
  ["anthropic-messages", blockDelta(0, { text: WORDS }), (nth) => blockStart(nth, toolUse(`c${nth}`))],
  [
    "openai-responses",
    { type: "response.output_text.delta", delta: WORDS },
    (nth) => item("done", nth, functionCall(`c${nth}`, "{}")),
  ],
  ["google-generative-ai", parts([{ text: WORDS }]), () => parts([{ functionCall: { name: "look" } }])],
])("%s hangs up on", (api, text, call) => {
  test("endless text", async () => {
    expect(await endless(api, () => sse([text]))).toContain("2,000,000 characters");
  });
  test("endless calls", async () => {
    expect(await endless(api, (nth) => sse([call(nth)]))).toContain("256 tool calls");
  });
});

/** One message of AWS's event stream. */
function awsEvent(type: string, payload: object): Buffer {
  const uint = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const checked = (bytes: Buffer) => Buffer.concat([bytes, uint(crc32(bytes))]);
  const header = (name: string, value: string) =>
    `${String.fromCharCode(name.length)}${name}\x07\0${String.fromCharCode(value.length)}${value}`;
  const headers = Buffer.from(header(":message-type", "event") + header(":event-type", type));
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = checked(Buffer.concat([uint(16 + headers.length + body.length), uint(headers.length)]));
  return checked(Buffer.concat([prelude, headers, body]));
}

const awsDelta = (delta: object) => () => awsEvent("contentBlockDelta", { contentBlockIndex: 0, delta });
const step = (index: number, step: object) => sse([{ event_type: "step.start", index, step }]);
const stepOf = (type: string, delta: object) => (nth: number) =>
  nth === 0 ? step(0, { type }) : sse([{ event_type: "step.delta", index: 0, delta }]);

test.each<[string, string, (nth: number) => string | Buffer]>([
  ["bedrock-converse-stream", "2,000,000 characters", awsDelta({ text: WORDS })],
  ["bedrock-converse-stream", "other data", awsDelta({ reasoningContent: { signature: WORDS.repeat(10) } })],
  [
    "bedrock-converse-stream",
    "256 tool calls",
    (nth) =>
      awsEvent("contentBlockStart", {
        contentBlockIndex: nth,
        start: { toolUse: { toolUseId: `c${nth}`, name: "look" } },
      }),
  ],
  ["google-interactions", "2,000,000 characters", stepOf("model_output", { type: "text", text: WORDS })],
  ["google-interactions", "other data", stepOf("thought", { type: "thought_signature", signature: WORDS.repeat(10) })],
  ["google-interactions", "256 tool calls", (nth) => step(nth, { type: "function_call", id: `c${nth}`, name: "look" })],
  [
    "pi-messages",
    "2,000,000 characters",
    (contentIndex) =>
      sse([
        { type: "text_start", contentIndex },
        { type: "text_end", contentIndex, content: WORDS },
      ]),
  ],
  [
    "pi-messages",
    "256 tool calls",
    (nth) => sse([{ type: "toolcall_start", contentIndex: nth, id: "c", toolName: "look" }]),
  ],
])("%s, which pi reads by itself, is hung up on past %s", async (api, limit, next) => {
  vi.stubEnv("AWS_BEDROCK_FORCE_HTTP1", "1");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await endless(api, next)).toContain(limit);
});

test("a delta that is not text fails its call, where pi reads the stream", async () => {
  const next = stepOf("model_output", { type: "text", text: ["a"] });
  const { url } = await rawServer(next(0) + next(1));
  expect((await callDirect(modelAt(url, "google-interactions"))).failure?.message).toBe("A delta is not text.");
});

test.each(["openai-completions", "pi-messages", "google-interactions"])(
  "%s hangs up on an endless line",
  async (api) => {
    expect(await endless(api, (nth) => (nth === 0 ? "data: " : WORDS.repeat(40)))).toContain("in one event");
  },
);

test.each<[string, (nth: number) => string]>([
  ["bytes in one event", () => `${WORDS}\n\n`],
  ["268,435,456 bytes", () => `data: ${WORDS.repeat(20)}\n\n`],
  ["characters of text", () => sse([piece(0, "a", "look", WORDS)])],
  ["other data", () => sse([delta({ reasoning_opaque: WORDS.repeat(10) })])],
])("an endless response passes the limit on %s", async (limit, next) => {
  expect(await endless("openai-completions", next)).toContain(limit);
});

test("arguments may not nest without end", async () => {
  const { url } = await rawServer(
    sse([piece(0, "a", "look", `{"q":${"[".repeat(200)}${"]".repeat(200)}}`), delta({}, "stop")]),
  );
  expect((await callDirect(modelAt(url, "openai-completions"))).failure?.message).toContain("levels of nesting");
});

test("an answer at the limits is whole", async () => {
  const calls = Array.from({ length: 256 }, (_, nth) => piece(nth, `c${nth}`, "look", ""));
  const { url } = await rawServer(sse([delta({ content: "世".repeat(2e6) }), ...calls, delta({}, "stop")]));
  const result = await callDirect(modelAt(url, "openai-completions"));
  expect([result.failure, result.said.length, result.calls.length]).toEqual([undefined, 2e6, 256]);
});
