import { readFileSync } from "node:fs";
import { Subject } from "rxjs";
import { expect, test } from "vitest";
import { type Chunking, toReplies } from "../../streams/index.ts";
import { fencesOf, hasOpenFence, isLossless, replies, split } from "./support.ts";

function blocks(text: string, minChars: number, maxChars: number, breakPreference?: Chunking["breakPreference"]) {
  return replies(split(text, 3), { chunking: { minChars, maxChars, breakPreference } }).map(({ text }) => text);
}

test("a block ends at the first preferred break past minChars", () => {
  const text = "One.\n\nTwo. Three.\nFour.\n\nFive.";
  expect(blocks(text, 6, 99)).toEqual(["One.\n\nTwo. Three.\nFour.", "Five."]);
  expect(blocks(text, 6, 99, "newline")).toEqual(["One.\n\nTwo. Three.", "Four.\n\nFive."]);
  expect(blocks(text, 6, 99, "sentence")).toEqual(["One.\n\nTwo.", "Three.", "Four.\n\nFive."]);
});

test.each([
  ["a line", "One two\nthree. Four five six", ["One two", "three. Four five six"]],
  ["a sentence", "One two. Three four five", ["One two.", "Three four five"]],
  [
    "a CJK sentence",
    "先关掉电源「再等三十秒。」指示灯亮了吗如果没有",
    ["先关掉电源「再等三十秒。」", "指示灯亮了吗如果没有"],
  ],
  ["a word", "one two three four five", ["one two three four", "five"]],
  ["a word outside code", "one two `three four five`", ["one two", "`three four five`"]],
  ["a word outside a link", "one two [3. Or 4](/5)", ["one two", "[3. Or 4](/5)"]],
  ["an early word, to keep a link whole", "See http://example.com/a", ["See", "http://example.com/a"]],
  ["a grapheme", "👨‍👩‍👧‍👦".repeat(2), ["👨‍👩‍👧‍👦", "👨‍👩‍👧‍👦"]],
])("failing that, it ends after %s", (_name, text, expected) => expect(blocks(text, 5, 20)).toEqual(expected));

test("numbers and abbreviations end no sentence", () => {
  expect(blocks("1. Ask Dr. Lee, e.g. at 3.15. Go.", 1, 99, "sentence")).toEqual([
    "1. Ask Dr. Lee, e.g. at 3.15.",
    "Go.",
  ]);
});

test("a pipe in prose makes no table, and a code span holds no sentence end", () => {
  expect(blocks("Try a | b. Then `c. d` too.\nGo. Now.", 1, 99, "sentence")).toEqual([
    "Try a | b.",
    "Then `c. d` too.",
    "Go.",
    "Now.",
  ]);
});

test.each([
  ["fence", "```js\none();\n\ntwo();\nthree();\n```"],
  ["table", "| a | b |\n|---|---|\n| 1 | 2 |\n| 3 |"],
  ["table without outer pipes", "a | b\r\n--|--\r\n1 | 2\r\n3 | 4\r\n5 | 6"],
])("a %s that fits one block stays whole", (_name, whole) => {
  for (const preference of ["paragraph", "newline", "sentence"] as const) {
    expect(blocks(`Look at this:\n${whole}\n\nThe end.`, 20, 36, preference)).toEqual([
      "Look at this:",
      whole,
      "The end.",
    ]);
  }
});

test("a line of prose with a pipe is no part of the table below it", () => {
  const table = "| a | b |\n|---|---|\n| 1 | 2 |";
  for (const preference of ["paragraph", "newline"] as const) {
    expect(blocks(`Try ls | wc:\n${table}`, 5, 34, preference)).toEqual(["Try ls | wc:", table]);
  }
});

test("the space at a cut does not count towards minChars", () => {
  expect(blocks("Not yet. Soon. Now.", 6, 99, "sentence")).toEqual(["Not yet.", "Soon. Now."]);
});

test("no block is left with an empty fence", () => {
  expect(blocks("```\none\ntwo\n\n\n```", 1, 15)).toEqual(["```\none\n```", "```\ntwo\n\n\n```"]);
  expect(blocks("Hi:\n```\n\none two\nsix\n```", 1, 16)).toEqual(["Hi:", "```\n\none two\n```", "```\nsix\n```"]);
});

test("a long, repetitive fence is reopened with its language and loses no line", () => {
  const code = "same();\n\n  same();\n".repeat(400);
  const fences = blocks(`\`\`\`js\n${code}\`\`\``, 800, 1200).flatMap(fencesOf);
  expect(new Set(fences.map(({ info }) => info))).toEqual(new Set(["js"]));
  expect(fences.map(({ content }) => content).join("")).toBe(code);
});

test("a fence keeps its quote, and one that the model left open is closed", () => {
  expect(blocks("> ~~~py\n> one()\n> two()", 1, 22)).toEqual(["> ~~~py\n> one()\n> ~~~", "> ~~~py\n> two()\n> ~~~"]);
});

test.each([
  ["paragraph", `${"a".repeat(900)}\n\n`],
  ["newline", `${"a".repeat(900)}\n`],
  ["sentence", `${"a".repeat(900)}. `],
  ["paragraph", `${"word ".repeat(240)}ab`],
] as const)("a block leaves as soon as its break is certain: %s", (breakPreference, text) => {
  const deltas = new Subject<string>();
  const sent: unknown[] = [];
  deltas.pipe(toReplies({ chunking: { breakPreference } })).subscribe((reply) => sent.push(reply));
  deltas.next(text.slice(0, -1));
  expect(sent).toHaveLength(0);
  deltas.next(text.slice(-1));
  expect(sent).toHaveLength(1);
});

test.each(["\n", " ", "\r\n", " \n"])("a long run of %j is dropped at a cut", (space) => {
  expect(blocks(`a${space.repeat(20_000)}b`, 800, 1200)).toEqual(["a", "b"]);
});

test("one bound alone moves the other", () => {
  const lengths = (chunking: Partial<Chunking>) =>
    replies(`${"a".repeat(98)}\n\n`.repeat(30), { chunking }).map(({ text }) => text.length);
  expect(new Set(lengths({ maxChars: 300 }))).toEqual(new Set([298]));
  expect(lengths({ minChars: 1900 })).toEqual([1998, 998]);
});

test.each([
  [{ chunking: { minChars: 9, maxChars: 8 } }, /minChars \(9\) must not be above chunking.maxChars \(8\)/],
  [{ chunking: { maxChars: 0 } }, /maxChars must be a whole number of at least 2/],
  [{ chunking: { minChars: Number.NaN } }, /minChars must be a whole number/],
  [{ chunking: { maxChars: "9" } }, /maxChars must be a number, not "9"/],
  [{ chunking: { breakPreference: "word" } }, /one of "paragraph", "newline", "sentence"/],
  [{ chunking: 500 }, /chunking must be an object/],
  [{ coalesceDelayMs: -1 }, /coalesceDelayMs/],
])("%j is refused at once", (options: any, error) => expect(() => toReplies(options)).toThrow(error));

test.each(["commander/Readme.md", "undici/README.md", "json5/README.md", "ws/README.md"])("%s survives", (file) => {
  const text = readFileSync(new URL(`../../node_modules/${file}`, import.meta.url), "utf8");
  const cut = blocks(text, 200, 400);
  expect(cut.filter((block) => block.length > 400 || hasOpenFence(block))).toEqual([]);
  expect(isLossless(text, cut)).toBe(true);
});
