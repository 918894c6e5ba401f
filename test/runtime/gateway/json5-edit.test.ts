import * as fc from "fast-check";
import JSON5 from "json5";
import { expect, test } from "vitest";
import { setValue } from "../../../runtime/gateway/config/json5-edit.ts";
import { withoutSecrets } from "../../../runtime/gateway/config/secrets.ts";

const set = (text: string, path: string[], value: unknown) => setValue(text, path, value, JSON5.parse);

test("a new key goes last, laid out like its neighbours", () => {
  expect(set("{\n  a: 1, // one\n}", ["b", "c d"], [2])).toBe('{\n  a: 1, // one\n  b: { "c d": [2] },\n}');
  expect(set("{\n  a: 1 // one\n}", ["b"], 2)).toBe("{\n  a: 1, // one\n  b: 2\n}");
  expect(set("{ a: 1 }", ["b"], 2)).toBe("{ a: 1, b: 2 }");
});

test("any edit changes just that value, and loses no comment beside it", async () => {
  const key = fc.constantFrom("a", "b", "c-d", "//", "'", "}");
  const leaf = fc.constantFrom(1, -0.5, true, null, "x", '/* "', "it's // {", [], [{ a: "]" }, 2]);
  const level = (inner: fc.Arbitrary<unknown>) => fc.dictionary(key, fc.oneof(leaf, inner), { noNullPrototype: true });
  const gaps = fc.iterator(fc.constantFrom("", " ", "\n  ", " /* ,} */ ", ' // "{\r\n'), { minLength: Infinity });
  const path = fc.array(key, { minLength: 1, maxLength: 3 });

  const property = fc.property(
    level(level(leaf)),
    gaps,
    path,
    fc.option(leaf, { nil: undefined }),
    fc.boolean(),
    (tree, gaps, path, value, trailing) => {
      const gap = () => gaps.next().value;
      const isObject = (node: any) => node?.constructor === Object;
      const write = (node: any): string => {
        if (!isObject(node)) return JSON5.stringify(node);
        const members = Object.keys(node).map(
          (name) => `${gap()}${/^\w$/.test(name) ? name : JSON5.stringify(name)}:${write(node[name])}${gap()}`,
        );
        return `{${members.join(",")}${trailing && members.length > 0 ? "," : ""}${gap()}}`;
      };
      const changed = (node: any, [name, ...rest]: string[]): any => {
        if (name === undefined) return value;
        if (!isObject(node) && value === undefined) return node;
        return { ...(isObject(node) && node), [name]: changed(isObject(node) ? node[name] : undefined, rest) };
      };
      const text = write(tree);
      const edited = set(text, path, value);
      expect(JSON5.parse(edited)).toEqual(changed(tree, path));

      const comments = (within: string) => within.match(/\/\* ,} \*\/|\/\/ "\{/g)?.length;
      const replaced = path.reduce((node: any, name) => node?.[name], tree);
      if (!isObject(replaced)) expect(comments(edited)).toBe(comments(text));
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 2000 });
});

test("a database's address is hidden, and a provider's plain one is not", () => {
  const models = { providers: { local: { baseUrl: "http://127.0.0.1:11434/v1" } } };
  const cluster = { databaseUrl: "postgres://bot:pass@db/bot" };
  expect(withoutSecrets({ cluster, models }, [])).toEqual({ cluster: { databaseUrl: "[hidden]" }, models });
});
