import * as fc from "fast-check";
import { expect, test } from "vitest";
import { replaceText } from "../../../runtime/tools/replace-text.ts";

const filler = fc.string({ unit: fc.constantFrom("a", " ", "\t", "\n", "\r\n", "’", "😀") });
const lineEnd = fc.constantFrom("\n", "\r\n", " \n", "\t \r\n");

test("an edit changes its match and nothing else, however the lines end", async () => {
  const edited = fc.property(filler, lineEnd, lineEnd, filler, (before, inFile, inEdit, after) => {
    const edit = { oldText: `<'${inEdit}>`, newText: "X" };
    expect(replaceText(`${before}<’${inFile}>${after}`, [edit], "a").text).toBe(`${before}X${after}`);
  });
  await fc.assert(edited, { seed: 1, numRuns: 500 });
});

test("replaceAll finds every place in a file with mixed line endings", async () => {
  const edited = fc.property(fc.array(fc.tuple(filler, fc.constantFrom("\n", "\r\n")), { minLength: 1 }), (parts) => {
    const original = parts.map(([text, ending]) => `${text}<${ending}>`).join("");
    const { text } = replaceText(original, [{ oldText: "<\n>", newText: "X", replaceAll: true }], "a");
    expect(text).toBe(parts.map(([kept]) => `${kept}X`).join(""));
  });
  await fc.assert(edited, { seed: 1, numRuns: 500 });
});

test("edits may come in any order in a file with CRLF, and a long one must still be unique", () => {
  const edits = ["c\nd", "a"].map((oldText) => ({ oldText, newText: "X" }));
  expect(replaceText("a\r\nb\r\nc\r\nd\r\n", edits, "a").text).toBe("X\r\nb\r\nX\r\n");
  const long = [{ oldText: "0,".repeat(200), newText: "X" }];
  expect(() => replaceText("0,".repeat(201), long, "a")).toThrow("more than once");
});

test("more edits than a large file can take at once are refused, with the number that it can", () => {
  const edits = Array.from({ length: 201 }, () => ({ oldText: "a", newText: "b" }));
  expect(() => replaceText("x".repeat(10 * 1024 * 1024), edits, "big.csv")).toThrow("at most 200 edits");
});
