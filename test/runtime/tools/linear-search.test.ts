import * as fc from "fast-check";
import { expect, test } from "vitest";
import { linearIndexOf } from "../../../runtime/tools/linear-search.ts";

test("finds what indexOf finds in repetitive text", async () => {
  const run = fc.tuple(fc.constantFrom("a", "ab", "aab", "😀"), fc.nat(300)).map(([unit, count]) => unit.repeat(count));
  const runs = fc.array(run, { maxLength: 12 }).map((parts) => parts.join(""));
  const ending = fc.constantFrom("", "a", "b");
  const property = fc.property(
    runs,
    fc.nat(2000),
    fc.nat(900),
    ending,
    fc.nat(500),
    (text, start, length, end, from) => {
      const sought = text.slice(start, start + length) + end;
      expect(linearIndexOf(text, sought, from)).toBe(text.indexOf(sought, from));
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 3000 });
});
