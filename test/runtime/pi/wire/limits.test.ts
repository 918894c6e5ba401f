import type { ServerResponse } from "node:http";
import { describe, expect, test } from "vitest";
import { callDirect, modelAt, rawServer } from "./calls.ts";
import { blockDelta, blockStart, delta, functionCall, item, parts, piece, sse, toolUse } from "./streams.ts";

/** Writes for as long as anyone reads. */
async function endless(api: string, next: (nth: number) => string) {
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

test.each(["openai-completions", "pi-messages"])("%s hangs up on an endless line", async (api) => {
  expect(await endless(api, (nth) => (nth === 0 ? "data: " : WORDS.repeat(40)))).toContain("in one event");
});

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
