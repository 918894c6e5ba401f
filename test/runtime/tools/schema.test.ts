import { validateToolArguments } from "@earendil-works/pi-ai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { normaliseSchema } from "../../../runtime/tools/schema.ts";
import { rig } from "./scratch-toolbox.ts";
import { textOf } from "./toolbox-rig.ts";

const node = z.object({
  name: z.string(),
  get children() {
    return z.array(node).optional();
  },
});

const parameters = z.toJSONSchema(
  z.discriminatedUnion("action", [
    z.object({ action: z.literal("add"), count: z.int().min(1), note: z.string().nullable(), tree: node.optional() }),
    z.object({
      action: z.literal("find"),
      format: z.string().regex(/^[a-z]+$/),
      level: z.literal([1, 2]).optional(),
      pair: z.tuple([z.string(), z.number()]).optional(),
      tags: z.record(z.string(), z.string()).optional(),
    }),
  ]),
);

test("a union at the root becomes one object with no references", () => {
  const schema = normaliseSchema(parameters, "standard");
  expect(schema).toMatchObject({
    type: "object",
    required: ["action"],
    properties: { action: { enum: ["add", "find"] }, count: { minimum: 1 }, pair: { items: {} } },
  });
  expect(JSON.stringify(schema)).not.toMatch(/"(\$ref|\$defs|\$schema|oneOf|prefixItems)"/);
});

test("Gemini gets only its keywords, and the rest in words", () => {
  const schema = normaliseSchema(parameters, "gemini");
  expect(JSON.stringify(schema)).not.toMatch(
    /"(\$\w+|additionalProperties|const|minimum|pattern|propertyNames|anyOf)"/,
  );
  expect(schema.properties).toMatchObject({
    format: { type: "string", description: '(pattern: "^[a-z]+$")' },
    level: { type: "number", description: "(enum: [1,2])" },
  });
});

test("missing properties and items are filled in", () => {
  expect(normaliseSchema({}, "standard")).toEqual({ type: "object", properties: {} });
  expect(normaliseSchema({ properties: { a: { type: "array" } } }, "gemini").properties).toEqual({
    a: { type: "array", items: {} },
  });
});

test("references that double at every level stay small", () => {
  const level = (at: number) => ({
    properties: { a: { $ref: `#/$defs/${at + 1}` }, b: { $ref: `#/$defs/${at + 1}` } },
  });
  const $defs = { ...Array.from({ length: 40 }, (_, at) => level(at)) };
  expect(JSON.stringify(normaliseSchema({ $ref: "#/$defs/0", $defs }, "standard")).length).toBeLessThan(50_000);
});

describe.each(["openai-completions", "google-generative-ai"])("through pi's validation for %s", (api) => {
  async function call(args: Record<string, unknown>) {
    const { toolbox, scope } = rig({
      hostTools: [{ name: "t", description: "", parameters, execute: (_, given) => given }],
    });
    const within = await scope({ api, toolsAllow: ["t"] });
    const [tool] = await toolbox.select(within);
    const checked = validateToolArguments(tool as never, { type: "toolCall", id: "1", name: "t", arguments: args });
    return JSON.parse(textOf(await tool!.execute("1", checked, new AbortController().signal, () => {}, within)));
  }

  test.each([
    { action: "add", count: 2, note: null, tree: { name: "a", children: [{ name: "b", children: [] }] } },
    { action: "find", format: "csv", level: 2, pair: ["1", 1], tags: { a: "b" } },
  ])("valid arguments arrive unchanged: %j", async (args) => {
    expect(await call(args)).toEqual(args);
  });

  test("a number sent as text is still coerced", async () => {
    expect(await call({ action: "add", count: "2", note: "" })).toEqual({ action: "add", count: 2, note: "" });
  });

  test.each([
    { action: "add", count: 0, note: "" },
    { action: "add", format: "csv" },
    { action: "add", count: 1, note: "", tree: { name: "a", children: [{}] } },
    { action: "find", format: "CSV" },
    { action: "find", format: "csv", level: 3 },
    { action: "find", format: "csv", stray: true },
  ])("what only the original forbids is still refused: %j", async (args) => {
    await expect(call(args)).rejects.toThrow("Validation failed");
  });
});
