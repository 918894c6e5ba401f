import { ReactorError } from "../config/error.ts";
import type { OwnTool } from "./guard.ts";
import type { Tool } from "./tool.ts";

/** What Anthropic, OpenAI and Gemini all accept. */
const NAME = /^[a-zA-Z_][\w-]{0,63}$/;

/** Refuses at once a tool that would make every request fail. */
export function checkHostTools(tools: readonly Tool[]): void {
  const names = new Set<string>();
  for (const tool of tools) {
    const problem = names.has(tool?.name) ? "shares its name with another" : problemWith(tool);
    if (problem) throw new ReactorError("invalid_tool", `The tool ${JSON.stringify(tool?.name)} ${problem}.`);
    names.add(tool.name);
  }
}

export function problemWith(tool: Tool): string | undefined {
  if (typeof tool?.name !== "string" || !NAME.test(tool.name)) {
    return 'needs a name of up to 64 letters, digits, "_" and "-" that starts with a letter';
  }
  if (typeof tool.execute !== "function") return "needs an execute function";
  const { parameters, needsApproval = false, endsRun = false } = tool;
  if (!["boolean", "function"].includes(typeof needsApproval)) return "needs a boolean or a function as needsApproval";
  if (typeof endsRun !== "boolean") return "needs a boolean as endsRun";
  if (typeof parameters !== "object" || parameters === null) return "needs a JSON Schema as its parameters";
  if ("safeParse" in parameters)
    return "has a zod schema as its parameters: pass z.toJSONSchema(schema), or use defineTool";
  if ("type" in parameters && parameters.type !== "object") return 'needs parameters of the type "object"';
  return undefined;
}

/** A tool from outside learns where a call came from, and nothing else of the run. */
export function fromHost(tool: Tool & Pick<OwnTool, "prepareArguments" | "ownerOnly">): OwnTool {
  return {
    name: tool.name,
    description: tool.description ?? "",
    parameters: tool.parameters,
    ownerOnly: tool.ownerOnly,
    endsRun: tool.endsRun,
    needsApproval: typeof tool.needsApproval === "function" ? tool.needsApproval.bind(tool) : tool.needsApproval,
    prepareArguments: tool.prepareArguments?.bind(tool),
    execute: (id, params, signal, onUpdate, { origin }) => tool.execute(id, params, signal, onUpdate, origin),
  };
}
