// Each API's own way to make the model call a tool.
import type { ForcedTool } from "../../models/forced-tool.ts";
import type { ModelSpec } from "../../models/model.ts";
import { type Payload, section } from "../quirk.ts";

export function forceTool(payload: Payload, { api }: ModelSpec, { name }: ForcedTool): void {
  const asOpenAi = name ? { type: "function", function: { name } } : "required";
  switch (api) {
    case "anthropic-messages":
      payload.tool_choice = name ? { type: "tool", name } : { type: "any" };
      break;
    case "bedrock-converse-stream":
      section(payload, "toolConfig").toolChoice = name ? { tool: { name } } : { any: {} };
      break;
    case "google-generative-ai":
    case "google-vertex": {
      const functionCallingConfig = { mode: "ANY", allowedFunctionNames: name && [name] };
      section(payload, "config").toolConfig = { functionCallingConfig };
      break;
    }
    case "google-interactions":
      section(payload, "generation_config").tool_choice = name
        ? { allowed_tools: { mode: "any", tools: [name] } }
        : "any";
      break;
    case "mistral-conversations":
      payload.toolChoice = asOpenAi;
      break;
    case "pi-messages":
      section(payload, "options").toolChoice = asOpenAi;
      break;
    // It has no such parameter.
    case "ollama":
      break;
    default:
      payload.tool_choice = name && api.endsWith("responses") ? { type: "function", name } : asOpenAi;
  }
}
