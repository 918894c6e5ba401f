import { expect, test } from "vitest";
import { z } from "zod";
import { closedSchema } from "../../../../runtime/tools/closed-schema.ts";
import { call, KEY, modelAt, rawServer, user } from "./calls.ts";

const jsonSchema = (shape: z.ZodRawShape) => z.toJSONSchema(z.object(shape), { io: "input" }) as any;
const schema = jsonSchema({ count: z.int().min(1), note: z.string().optional() });
const { $schema: _dialect, ...whole } = schema;
const [count, note] = [{ type: "integer" }, { type: "string" }];
const closed = { type: "object", properties: { count, note }, required: ["count"], additionalProperties: false };
const nullable = { count, note: { anyOf: [note, { type: "null" }] } };
const strict = {
  name: "output",
  strict: true,
  schema: { ...closed, properties: nullable, required: ["count", "note"] },
};
const tools = [{ name: "look", description: "Looks.", parameters: { type: "object", properties: { note } } }];

/** What the API's own SDK puts on the wire. */
async function bodyOf(api: string, request: object, model: object = {}) {
  const { url, requests } = await rawServer((response) => response.writeHead(400).end("{}"));
  await call(modelAt(url, api, model), { onHeaders: async () => ({ authorization: `Bearer ${KEY}` }), ...request });
  return requests.at(-1)!.body;
}

test.each([
  ["anthropic-messages", { output_config: { format: { type: "json_schema", schema: closed } } }],
  ["openai-completions", { response_format: { type: "json_schema", json_schema: strict } }],
  ["mistral-conversations", { response_format: { type: "json_schema", json_schema: strict } }],
  ["openai-responses", { text: { format: { type: "json_schema", ...strict } } }],
  ["google-generative-ai", { generationConfig: { responseMimeType: "application/json", responseJsonSchema: whole } }],
  ["google-interactions", { response_format: { type: "text", mime_type: "application/json", schema: whole } }],
  ["ollama", { format: whole }],
])("%s is given the schema in its own way", async (api, expected) => {
  const body = await bodyOf(api, { output: { schema, isRepair: false } });
  expect(body).toMatchObject(expected);
  expect(JSON.stringify(body).includes("minimum")).toBe(JSON.stringify(expected).includes("minimum"));
});

test("a server that cannot call tools under a schema gets the tools first, and the schema for a repair", async () => {
  const context = { messages: [user("Hello")], tools };
  const sent = async (isRepair: boolean) => {
    const body = await bodyOf("ollama", { context, output: { schema, isRepair } });
    return { tools: "tools" in body, format: "format" in body };
  };
  expect(await sent(false)).toEqual({ tools: true, format: false });
  expect(await sent(true)).toEqual({ tools: false, format: true });
  const compat = { supportsOutputWithTools: false };
  const body = await bodyOf("openai-completions", { context, output: { schema, isRepair: false } }, { compat });
  expect(body).not.toHaveProperty("response_format");
});

test("a schema is not closed where that would shut out right answers", () => {
  const tree: z.ZodType = z.lazy(() => z.object({ children: z.array(tree) }));
  for (const open of [z.record(z.string(), z.number()), z.any(), z.looseObject({ a: z.string() }), tree]) {
    expect(closedSchema(jsonSchema({ open }), false)).toBeUndefined();
  }
});

test.each([
  ["anthropic-messages", { tool_choice: { type: "any" } }, { tool_choice: { type: "tool", name: "look" } }],
  [
    "openai-completions",
    { tool_choice: "required" },
    { tool_choice: { type: "function", function: { name: "look" } } },
  ],
  ["mistral-conversations", { tool_choice: "required" }, { tool_choice: { function: { name: "look" } } }],
  ["openai-responses", { tool_choice: "required" }, { tool_choice: { type: "function", name: "look" } }],
  [
    "google-generative-ai",
    { toolConfig: { functionCallingConfig: { mode: "ANY" } } },
    { toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["look"] } } },
  ],
])("%s is made to call a tool in its own way, on a first call only", async (api, any, named) => {
  const context = { messages: [user("Hello")], tools };
  const sent = (params: object, isFirst = true) => bodyOf(api, { context, params, isFirst });
  expect(await sent({ toolChoice: "required" })).toMatchObject(any);
  expect(await sent({ tool_choice: { type: "tool", name: "look" } })).toMatchObject(named);
  expect(await sent({ toolChoice: { type: "function", function: { name: "look" } } }, false)).toEqual(await sent({}));
});

test("Claude is not asked to think while it must call a tool", async () => {
  const request = {
    context: { messages: [user("Hello")], tools },
    params: { toolChoice: "required" },
    thinkLevel: "high",
  };
  const thinkingOf = async (isFirst: boolean) =>
    (await bodyOf("anthropic-messages", { ...request, isFirst }, { id: "claude-sonnet-4-5" })).thinking?.type;
  expect([await thinkingOf(true), await thinkingOf(false)]).toEqual(["disabled", "enabled"]);
});
