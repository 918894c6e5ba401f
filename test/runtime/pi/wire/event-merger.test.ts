import * as fc from "fast-check";
import { expect, test } from "vitest";
import { completions } from "../../../../runtime/pi/wire/dialects.ts";
import { EventMerger } from "../../../../runtime/pi/wire/event-merger.ts";
import { chunk, data } from "./calls.ts";

const piece = fc.string({
  unit: fc.constantFrom("a", " ", "\n", "\r", '"', "\\", "é", "世", "🌍", "\ud83c", "data:", "\u2028"),
});
const delta = fc.oneof(
  piece.map((content) => ({ content })),
  piece.map((reasoning) => ({ content: null, reasoning })),
  fc.tuple(piece, piece).map(([content, reasoning]) => ({ content, reasoning })),
  fc.tuple(piece, fc.nat()).map(([content, novelty]) => ({ content, novelty: novelty + 1 })),
  fc.tuple(fc.nat(2), piece, fc.boolean()).map(([index, text, named]) => ({
    tool_calls: [{ index, ...(named && { id: `id${index}` }), function: { arguments: text } }],
  })),
);

/** What a client makes of the deltas: the texts in order, each call's arguments, and the fields we do not know. */
function meaning(deltas: any[]) {
  const result = { said: [] as string[], calls: ["", "", ""], novelties: [] as number[] };
  for (const { content, reasoning, novelty, tool_calls: calls = [] } of deltas) {
    for (const [kind, text] of Object.entries({ content, reasoning })) {
      for (const unit of (text ?? "").split("")) result.said.push(kind + unit);
    }
    for (const call of calls) result.calls[call.index] += call.function.arguments;
    if (novelty) result.novelties.push(novelty);
  }
  return result;
}

function eventsIn(output: string): any[] {
  return output
    .split("\n\n")
    .filter(Boolean)
    .map((frame) =>
      JSON.parse(
        frame
          .split("\n")
          .filter((line) => line.startsWith("data:"))
          .map((line) => line.slice(5))
          .join("\n"),
      ),
    );
}

test("merging keeps the meaning, whatever the line ends and wherever the bytes are split or read", async () => {
  const layouts = [
    (frame: string) => frame,
    (frame: string) => `: comment\n\nid: 7\n${frame.replace("data: ", "data:")}\n`,
    (frame: string) => frame.replace("data: {", "data: {\n: between\ndata: "),
  ];
  const frames = fc.array(fc.tuple(delta, fc.constantFrom(...layouts)), { maxLength: 30 });
  const reads = fc.array(
    fc.tuple(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 900 })), fc.boolean()),
    { minLength: 1 },
  );
  const property = fc.property(
    frames,
    fc.constantFrom("\n", "\r\n", "\r"),
    reads,
    fc.boolean(),
    (sent, lineEnd, sizes, bom) => {
      const stream = sent.map(([body, layout]) => layout(chunk(body))).join("") + chunk({}, "stop");
      const bytes = Buffer.from((bom ? "\uFEFF" : "") + stream.replaceAll("\n", lineEnd));
      const merger = new EventMerger(completions);
      let output = "";
      for (let at = 0, turn = 0; at < bytes.length; turn++) {
        const [size, take] = sizes[turn % sizes.length]!;
        merger.write(bytes.subarray(at, at + size));
        at += size;
        if (take) output += merger.take();
      }
      merger.end();
      // Through bytes, as pi gets it.
      const events = eventsIn(Buffer.from(output + merger.take()).toString());
      expect(merger.finish).toBe("complete");
      expect(meaning(events.map((event) => event.choices[0].delta))).toEqual(meaning(sent.map(([body]) => body)));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 400 });
});

const call = (index: number, more: object = {}) => ({ tool_calls: [{ index, function: { arguments: "x" }, ...more }] });

test.each([
  ["two calls interleaved", chunk(call(0)) + chunk(call(1)), 2],
  ["the id in every chunk", chunk(call(0, { id: "a", type: "function" })), 1],
  ["an empty id, role and content", chunk({ role: "assistant", content: "", ...call(0, { id: "" }) }), 1],
  ["usage in every chunk", chunk(call(0), null, { usage: { completion_tokens: 1 } }), 1],
  ["pings and empty chunks between", `${chunk(call(0))}: ping\n\n${chunk({})}`, 1],
  ["empty chunks with usage between", chunk(call(0)) + chunk({}, null, { usage: { completion_tokens: 1 } }), 1],
  ["text between", chunk(call(0)) + chunk({ content: " " }), 1],
  ["unknown events between", chunk(call(0)) + data({ choices: [], filter_results: [] }), 1],
])("tool arguments stay one delta each with %s", (_, frames, expected) => {
  const merger = new EventMerger(completions);
  let output = "";
  for (let turn = 0; turn < 100; turn++) {
    merger.write(Buffer.from(frames));
    output += merger.take();
  }
  merger.write(Buffer.from(chunk({}, "tool_calls")));
  const calls = eventsIn(output + merger.take()).flatMap((event) => event.choices[0]?.delta.tool_calls ?? []);
  expect(calls.map((merged) => merged.function.arguments)).toEqual(Array(expected).fill("x".repeat(100)));
});

test("frames that only look like the ones before them are read for what they are", () => {
  const texts = ["a", "b", "c", 'd"}}],"x":[{"delta":{"content":"', "e\n", "\\", "f"];
  const merger = new EventMerger(completions);
  const lookalike = chunk({ content: "g", reasoning: "h" });
  merger.write(Buffer.from(texts.map((content) => chunk({ content })).join("") + lookalike + chunk({ content: "i" })));
  expect(eventsIn(merger.take()).map((event) => event.choices[0].delta)).toEqual([
    { content: texts.join("") },
    { content: "g", reasoning: "h" },
    { content: "i" },
  ]);
});
