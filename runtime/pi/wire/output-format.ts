// Each API's own way to hold an answer to a JSON Schema.
import type { ModelSpec } from "../../models/model.ts";
import { closedSchema } from "../../tools/closed-schema.ts";
import type { Schema } from "../../tools/schema.ts";
import { type Payload, section } from "../quirk.ts";

/** What a refusal may be of: constrained output as such, by OpenAI's name for it, or only this run's schema. */
export const OUTPUT_FIELDS = ["response_format", "output_schema"] as const;

/** They hold every token to the schema, so that the model cannot call a tool, or they refuse the two together. */
const EITHER_TOOLS_OR_SCHEMA = /ollama|vllm|sglang|llama[.-]?cpp|lm-?studio|mistral|groq/i;

export function takesSchemaWithTools({ api, provider, id, compat }: ModelSpec): boolean {
  const stated = compat?.supportsOutputWithTools;
  if (typeof stated === "boolean") return stated;
  return !EITHER_TOOLS_OR_SCHEMA.test(`${api} ${provider}`) && !/gemini-[12]\b/.test(id);
}

/** False if the API has no such thing, or none for this schema. */
export function constrainOutput(payload: Payload, { api }: ModelSpec, given: Schema): boolean {
  const { $schema: _dialect, ...schema } = given;
  switch (api) {
    case "openai-completions":
      payload.response_format = { type: "json_schema", json_schema: forOpenAi(schema) };
      return true;
    case "mistral-conversations":
      payload.responseFormat = { type: "json_schema", jsonSchema: forOpenAi(schema) };
      return true;
    case "openai-responses":
    case "openai-codex-responses":
    case "azure-openai-responses":
      section(payload, "text").format = { type: "json_schema", ...forOpenAi(schema) };
      return true;
    case "google-generative-ai":
    case "google-vertex":
      Object.assign(section(payload, "config"), { responseMimeType: "application/json", responseJsonSchema: schema });
      return true;
    case "google-interactions":
      payload.response_format = { type: "text", mime_type: "application/json", schema };
      return true;
    case "ollama":
      payload.format = schema;
      return true;
    case "anthropic-messages": {
      const closed = closedSchema(schema, false);
      if (closed) section(payload, "output_config").format = { type: "json_schema", schema: closed };
      return closed !== undefined;
    }
    case "bedrock-converse-stream": {
      const closed = closedSchema(schema, false);
      const structure = { jsonSchema: { name: "output", schema: JSON.stringify(closed) } };
      if (closed) section(payload, "outputConfig").textFormat = { type: "json_schema", structure };
      return closed !== undefined;
    }
    default:
      return false;
  }
}

/** Without `strict` any schema is taken, and OpenAI only tries to keep to it. */
function forOpenAi(schema: Schema) {
  const closed = closedSchema(schema, true);
  return { name: "output", strict: closed !== undefined, schema: closed ?? schema };
}
