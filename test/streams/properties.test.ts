import * as fc from "fast-check";
import { expect, test } from "vitest";
import { chunkBlocks, parseDirectives, stripTags, stripTokens, visibleReply } from "../../streams/index.ts";
import { chunking, deltaSizes, markdown, noise } from "./markdown.ts";
import { collect, fencesOf, hasOpenFence, isLossless, message, replies, run, split } from "./support.ts";

const runs = { seed: Number(process.env.PROPERTY_SEED ?? 7), numRuns: Number(process.env.PROPERTY_RUNS ?? 300) };
const blocksOf = (...args: Parameters<typeof replies>) => replies(...args).map(({ text }) => text);

test("any split gives the same replies", async () => {
  const text = fc.oneof(markdown, noise, noise);
  await fc.assert(
    fc.property(text, chunking(2), fc.boolean(), deltaSizes, (text, chunking, enforceFinalTag, sizes) => {
      const options = { chunking, enforceFinalTag };
      expect(replies(split(text, ...sizes), options)).toEqual(replies(text, options));
    }),
    { ...runs, numRuns: runs.numRuns * 3 },
  );
});

test("no block is blank or over maxChars, however small that is", async () => {
  await fc.assert(
    fc.property(fc.oneof(markdown, noise), fc.integer({ min: 2, max: 60 }), (text, maxChars) => {
      const bad = collect([text], chunkBlocks({ maxChars })).filter(
        ({ text }) => !text.trim() || text.length > maxChars,
      );
      expect(bad).toEqual([]);
    }),
    runs,
  );
});

test("no text is lost or repeated", async () => {
  await fc.assert(
    fc.property(markdown, chunking(60), (text, chunking) => {
      expect(visibleReply(text)).toEqual({ text: text.trim() });
      expect(isLossless(text, blocksOf(text, { chunking }))).toBe(true);
    }),
    runs,
  );
});

test("markdown-it finds every block's fences closed", async () => {
  await fc.assert(
    fc.property(fc.oneof(markdown, markdown, noise), chunking(60), (text, chunking) => {
      expect(blocksOf(text, { chunking }).filter(hasOpenFence)).toEqual([]);
    }),
    runs,
  );
});

test("code stays code, and nothing else becomes code", async () => {
  const code = (text: string) =>
    fencesOf(text)
      .map(({ content }) => content.replace(/\s/g, ""))
      .join("");
  await fc.assert(
    fc.property(markdown, chunking(60), (text, chunking) => {
      expect(blocksOf(text, { chunking }).map(code).join("")).toBe(code(text));
    }),
    runs,
  );
});

test("no cut falls inside a grapheme", async () => {
  const pieces = ["👨‍👩‍👧‍👦", "🇵🇱", "🇯🇵", "e\u0301", "👍🏽", "क्षि", "각", "1️⃣", "字", "。", "a", " ", " \u0301"];
  const segmenter = new Intl.Segmenter();
  const graphemes = (text: string) =>
    Array.from(segmenter.segment(text), ({ segment }) => segment.trim()).filter(Boolean);
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 150, size: "max" }).map((all) => all.join(""));
  await fc.assert(
    fc.property(text, chunking(12), (text, chunking) => {
      expect(blocksOf(split(text, 1), { chunking }).flatMap(graphemes)).toEqual(graphemes(text));
    }),
    runs,
  );
});

test("nothing from a thinking block reaches a reply or a partial", async () => {
  const closed = markdown.filter((text) => !hasOpenFence(text));
  const name = fc.constantFrom("think", "thinking", "THOUGHT", "antThinking");
  const lead = fc.constantFrom("", "So: ", "A lone ` here ");
  await fc.assert(
    fc.property(
      closed,
      lead,
      name,
      markdown,
      chunking(60),
      deltaSizes,
      (before, lead, name, inner, chunking, sizes) => {
        const thought = `<${name}>§\n\n${inner}\n§</${name}>`;
        const { texts, partials } = run(message(`${before}\n\n${lead}${thought}The end.`, "stop", sizes[0]), {
          chunking,
        });
        expect([...texts, ...partials].filter((text) => text.includes("§"))).toEqual([]);
        expect(isLossless(`${before}${lead}The end.`, texts)).toBe(true);
      },
    ),
    runs,
  );
});

test("the operators one by one do what toReplies does", async () => {
  await fc.assert(
    fc.property(markdown, chunking(60), (body, chunking) => {
      const text = `<think>Hm.</think>[[reply:4]] Look:\nMEDIA:/a.png\nNO_REPLY\n\n${body}`;
      const chained = collect(split(text, 5), (deltas) =>
        deltas.pipe(stripTags(), parseDirectives(), stripTokens(), chunkBlocks(chunking)),
      );
      expect(chained).toEqual(replies(text, { chunking }));
    }),
    { ...runs, numRuns: 50 },
  );
});

test("a model that breaks off anywhere and starts over is heard once", async () => {
  const ending = fc.constantFrom("interrupted", "length");
  await fc.assert(
    fc.property(markdown, chunking(60), fc.nat(), ending, (text, chunking, at, ending) => {
      const { texts } = run([...message(text.slice(0, at % text.length), ending), ...message(text)], { chunking });
      expect(isLossless(text, texts)).toBe(true);
      expect(texts.filter(hasOpenFence)).toEqual([]);
    }),
    runs,
  );
});
