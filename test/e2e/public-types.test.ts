import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const root = new URL("../../", import.meta.url);
const { exports } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));
const entries = Object.values<any>(exports).flatMap(({ types }) => types?.replace("*", "telegram") ?? []);

// They do not compile without `skipLibCheck`, and would tie a host to this version of pi.
test.each(entries)("%s reaches none of pi's types", (entry) => {
  const ways = new Map([[new URL(entry, root).href, entry]]);
  const leaks: string[] = [];
  for (const [file, way] of ways) {
    for (const [, name] of readFileSync(new URL(file), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)) {
      const next = name.startsWith(".") && new URL(name.replace(/\.ts$/, ".d.ts"), file).href;
      if (next && !ways.has(next)) ways.set(next, `${way} → ${name}`);
      if (name.startsWith("@earendil-works/")) leaks.push(`${way} → ${name}`);
    }
  }
  expect(ways.size).toBeGreaterThan(1);
  expect(leaks).toEqual([]);
});
