import * as fc from "fast-check";

const WORDS = [
  ...["tide", "harbour", "a", "No", "Media", "done.", "really?", "e.g.", "3.14", "(so.)", "x".repeat(45)],
  ...["先关掉电源。", "再等三十秒！", "指示灯，亮了吗", "👨‍👩‍👧‍👦", "🇵🇱🇯🇵🇵🇱", "e\u0301", "👍🏽".repeat(12), "क्षि"],
  ...["<th", "<thinker>", "</fin", "a < b", "[[1, 2]]", "[[voic", "[", "NO_R", "HEARTBEAT", "**bold**"],
  ...["`two words`", "`<think>`", "``a ` [[voice]]``", "a|b"],
];
const CODE = [
  "let a = 1;",
  "",
  "  }",
  "\treturn;",
  "<think>x</think>",
  "NO_REPLY",
  "MEDIA:/a.png",
  "`` ",
  "y".repeat(70),
];

const prose = fc.array(fc.constantFrom(...WORDS), { minLength: 1, maxLength: 14 }).map((words) => words.join(" "));
const paragraph = fc.array(prose, { minLength: 1, maxLength: 3 });
const table = fc
  .array(prose, { maxLength: 5 })
  .map((cells) => ["| a |", "|---|", ...cells.map((cell) => `| ${cell} |`)]);

const fence = (closed: fc.Arbitrary<boolean>) =>
  fc
    .tuple(
      fc.constantFrom("```", "````", "~~~"),
      fc.constantFrom("", "js", "python title=a"),
      fc.array(fc.constantFrom(...CODE, "inner"), { maxLength: 14, size: "max" }),
      closed,
    )
    .map(([marker, info, code, isClosed]) => [
      marker + info,
      ...code.flatMap((line) => (line !== "inner" ? line : marker === "```" ? "~~~" : ["```sh", "ls", "```"])),
      ...(isClosed ? [marker] : []),
    ]);

const apart = (blocks: string[][]) => blocks.flatMap((lines, index) => (index === 0 ? lines : ["", ...lines]));

function block(depth: number): fc.Arbitrary<string[]> {
  const leaves = [paragraph, table, fence(fc.constant(true)), prose.map((text) => [`## ${text}`])];
  if (depth === 0) return fc.oneof(...leaves);
  const inner = fc.array(block(depth - 1), { minLength: 1, maxLength: 3 }).map(apart);
  const quote = fc.oneof(inner, fence(fc.boolean())).map((lines) => lines.map((line) => `> ${line}`));
  const item = fc
    .tuple(fc.constantFrom("- ", "1. ", "10. "), inner)
    .map(([marker, lines]) => lines.map((line, index) => (index === 0 ? marker : " ".repeat(marker.length)) + line));
  return fc.oneof(...leaves, quote, item, item);
}

/** Markdown with nothing in it to strip: near misses in prose, and the real things only in code. */
export const markdown = fc
  .tuple(
    fc.array(block(2), { minLength: 1, maxLength: 6 }),
    fc.option(fence(fc.constant(false))),
    fc.constantFrom("\n", "\n", "\r\n"),
  )
  .map(([blocks, unclosed, lineEnd]) => apart(unclosed ? [...blocks, unclosed] : blocks).join(lineEnd));

/** Any sequence of the pieces that the scanners care about. */
export const noise = fc
  .array(
    fc.constantFrom(
      ...["<think>", "</think>", "<final>", "</final>", "<thinking a=1>", "<", ">", "[[", "]]", "voice", "[[voice]]"],
      ...["[[media:/a.png]]", "[[reply:", "MEDIA:", "/b.png", "NO_REPLY", "HEARTBEAT_OK", "**", "\\", "|", "。", "😀"],
      ...["`", "``", "```", "~~~", "\n", "\n", "\n\n", "\r\n", " ", "    ", "\t", "> ", "- ", "1. ", "word", "End. "],
    ),
    { maxLength: 60, size: "max" },
  )
  .map((pieces) => pieces.join(""));

export const chunking = (least: number) =>
  fc
    .tuple(
      fc.integer({ min: least, max: least + 200 }),
      fc.integer({ min: 0, max: 10 }),
      fc.constantFrom("paragraph", "newline", "sentence"),
    )
    .map(([maxChars, tenths, breakPreference]) => ({
      minChars: Math.floor((maxChars * tenths) / 10),
      maxChars,
      breakPreference,
    }));

export const deltaSizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 5 });
