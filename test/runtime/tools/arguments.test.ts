// Arguments as models really write them, for any tool.
import { expect, test } from "vitest";
import { toolNamed } from "../../support/bot.ts";
import { startCaller } from "./through-runtime.ts";

const line = { type: "object", properties: { unitPrice: { type: "number" }, note: { type: "string" } } };
const parameters = {
  type: "object",
  required: ["id"],
  $defs: { line },
  properties: {
    id: { type: "string" },
    maxCount: { type: "integer", minimum: 1 },
    rush: { type: "boolean" },
    size: { type: "string", enum: ["S", "L"] },
    note: { type: "string" },
    due: { anyOf: [{ type: "string" }, { type: "null" }] },
    anything: {},
    lines: { type: "array", items: { $ref: "#/$defs/line" } },
    labels: { type: "object", additionalProperties: true, properties: { isNew: { type: "boolean" } } },
  },
};

async function received(args: object, more = {}) {
  const order = { ...toolNamed("order"), parameters, ...more };
  const { call } = await startCaller({ tools: [order] });
  const text = await call("order", { id: "a", ...args });
  return order.calls[0] ?? text;
}

test.each([
  ["null is no zero, false or empty text", { maxCount: null, rush: null, size: null, note: null }, {}],
  ["nor inside a list", { lines: [{ unitPrice: null, note: "x" }] }, { lines: [{ note: "x" }] }],
  ["null stays where the schema has it", { due: null, anything: null }, { due: null, anything: null }],
  ["empty text stays only where it is a value", { maxCount: "", size: "", note: "" }, { note: "" }],
  ["numbers and booleans come as text", { maxCount: "3", rush: "false" }, { maxCount: 3, rush: false }],
  ["a list comes as JSON", { lines: '[{"unitPrice":"2"}]', note: "[1]" }, { lines: [{ unitPrice: 2 }], note: "[1]" }],
  ["a name comes in another style", { max_count: 2, Note: "x" }, { maxCount: 2, note: "x" }],
  ["the right name wins", { maxCount: 1, max_count: 2 }, { maxCount: 1, max_count: 2 }],
  ["an open map keeps its keys", { labels: { is_new: 1 } }, { labels: { is_new: 1 } }],
])("%s", async (_, args, expected) => {
  expect(await received(args)).toEqual({ id: "a", ...expected });
});

test.each([
  [{ id: null }, /id: missing/],
  [{ lines: "[broken" }, /lines\.0: expected object/],
  [{ maxCount: 0 }, /maxCount: expected >= 1/],
])("%j is refused, by name", async (args, problem) => {
  expect(await received(args)).toMatch(problem);
});

test("a tool's own prepareArguments runs once", async () => {
  const prepareArguments = ({ id }: any) => ({ id: `shop-${id}` });
  expect(await received({}, { prepareArguments })).toEqual({ id: "shop-a" });
});
