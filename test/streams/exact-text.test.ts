import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { exactText, type PipelineOptions, toReplyEvents } from "../../streams/index.ts";
import { chunking, deltaSizes, markdown, noise } from "./markdown.ts";
import { collect, isLossless, message, run } from "./support.ts";

const runs = { seed: Number(process.env.PROPERTY_SEED ?? 7), numRuns: Number(process.env.PROPERTY_RUNS ?? 300) };

/** Someone listens while `listens` is true of the number of times that it has been asked. */
function hear(events: Parameters<typeof run>[0], options: PipelineOptions, listens = (_asked: number) => true) {
  let asked = 0;
  const heard = run(events, { wantsText: () => listens(asked++), ...options });
  const pieces = heard.all.flatMap((event) => (event.type === "text" ? event.text : []));
  return { ...heard, pieces, text: pieces.join("") };
}

const fault = fc.record({ at: fc.nat(), ending: fc.constantFrom("interrupted", "length") });
const audience = fc.tuple(fc.nat(200), fc.nat(200)).map(
  ([from, count]) =>
    (asked: number) =>
      asked >= from && asked < from + count,
);
const mode = fc.constantFrom<PipelineOptions>(
  {},
  {},
  { coalesceDelayMs: 1000 },
  { blockReplyBreak: "message_end" },
  { finalAnswerOnly: true },
);

test("the text, and the replies alone, give the messages as they were written", async () => {
  await fc.assert(
    fc.property(markdown, markdown, chunking(20), audience, deltaSizes, (first, second, chunking, listens, [size]) => {
      const { text, replies } = hear([...message(first, "toolUse", size), ...message(second)], { chunking }, listens);
      expect(text).toBe(`${first.trim()}\n\n${second.trim()}`);
      expect(exactText(JSON.parse(JSON.stringify(replies)))).toBe(text);
      // A host that masks a reply's words must not find them again in its cut.
      const restored = replies.flatMap(({ cut }) => cut?.edits?.map(([, , original]) => original) ?? []);
      expect(restored.join("\n").replace(/[`~]{3}.*/g, "")).toMatch(/^[\s>`~]*$/);
    }),
    runs,
  );
});

test("whatever breaks off, and whoever listens when, the text joins to the replies", async () => {
  const text = fc.oneof(
    markdown,
    noise.filter((text) => !text.includes("</think>")),
  );
  const faults = fc.array(fault, { maxLength: 3 });
  await fc.assert(
    fc.property(
      text,
      faults,
      fc.boolean(),
      chunking(20),
      audience,
      mode,
      (text, faults, finishes, chunking, listens, mode) => {
        const broken = faults.flatMap(({ at, ending }) => message(text.slice(0, at % (text.length + 1)), ending));
        const heard = hear([...broken, ...(finishes ? message(text) : [])], { chunking, ...mode }, listens);
        expect(heard.text).toBe(exactText(heard.replies));
      },
    ),
    { ...runs, numRuns: runs.numRuns * 3 },
  );
});

test("a model that breaks off anywhere and starts over is heard once, with no half character", async () => {
  await fc.assert(
    fc.property(markdown, fc.nat(), chunking(60), (text, at, chunking) => {
      const heard = hear([...message(text.slice(0, at % text.length), "interrupted"), ...message(text)], { chunking });
      expect(heard.text.replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
      expect(isLossless(text, heard.texts)).toBe(true);
      expect(heard.pieces.filter((piece) => !piece.isWellFormed())).toEqual([]);
    }),
    runs,
  );
});

test("text that has left is seen, and is carried on in mid-word", () => {
  const events = [...message("The ferry lea", "interrupted"), ...message("ves at eight.")];
  expect(hear(events, {})).toMatchObject({
    text: "The ferry leaves at eight.",
    texts: ["The ferry leaves at eight."],
    ends: [{ seen: "The ferry lea" }, { shown: "The ferry leaves at eight." }],
  });
  expect(hear(events, {}, () => false).text).toBe("ves at eight.");
});

test("after a restart the text goes on from the stored replies", () => {
  const before = [{ text: "One." }];
  for (const options of [{ seen: "One." }, {}]) {
    const { text, replies } = hear(message("Two."), { followsText: true, ...options });
    expect([text, exactText([...before, ...replies])]).toEqual(["\n\nTwo.", "One.\n\nTwo."]);
  }
});

describe("verbatim", () => {
  const json = JSON.stringify({ a: "[[reply:1]] <think>x</think> <|im_end|> NO_REPLY", b: "word ".repeat(2000) });

  test("the answer is one reply, untouched, and narration is none", () => {
    const events = [
      ...message("Let me see.", "toolUse"),
      ...message(json.slice(0, 30), "length"),
      ...message(json.slice(30)),
    ];
    expect(hear(events, { verbatim: true, stopsLoops: true })).toMatchObject({
      replies: [{ text: json }],
      pieces: [json],
      partials: [],
    });
  });

  test("an answer can be judged, and discarded, before any of it leaves", () => {
    const events = collect(
      [...message("{").slice(0, -1), { type: "read_to_end", wasCutOff: false }, { type: "discard" }] as const,
      toReplyEvents({ verbatim: true, wantsText: () => true }),
    );
    expect(events).toMatchObject([{ type: "findings", text: "{" }]);
  });
});
