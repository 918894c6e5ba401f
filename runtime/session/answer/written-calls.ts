import { randomBytes } from "node:crypto";
import type { WrittenCall } from "../../../streams/written-call.ts";
import type { ToolCallPart } from "../../stores/transcript.ts";
import { meantTool } from "../../tools/tool-names.ts";
import { callKey } from "./tool-loop.ts";

interface OfferedTool {
  readonly name: string;
  readonly parameters: object;
}

interface Property {
  readonly type?: string | readonly string[];
  readonly anyOf?: readonly Property[];
}

/** Real calls for those that a model wrote as text. One that the message has already is not made twice. */
export function toolCallsFor(
  written: readonly WrittenCall[],
  real: readonly ToolCallPart[],
  tools: readonly OfferedTool[],
): ToolCallPart[] {
  if (written.length === 0) return [];
  const known = new Set(real.map(callKey));
  return written.flatMap((call) => {
    const name = meantTool(call.name, tools);
    const schema = tools.find((tool) => tool.name === name)?.parameters;
    // Mistral's templates accept only ids of nine letters and digits.
    const id = randomBytes(5).toString("hex").slice(1);
    const part = { type: "toolCall", id, name, arguments: typedArguments(call, schema) } as const;
    const key = callKey(part);
    if (known.has(key)) return [];
    known.add(key);
    return part;
  });
}

function typedArguments(call: WrittenCall, schema: { properties?: Record<string, Property> } = {}) {
  const typed = (call.untyped ?? []).flatMap((name) => {
    if (mayBeText(schema.properties?.[name] ?? {})) return [];
    try {
      return [
        [name, JSON.parse(String(call.arguments[name]).replace(/^(?:True|False)$/, (word) => word.toLowerCase()))],
      ];
    } catch {
      // The tool's own check of its arguments tells the model what is wrong.
      return [];
    }
  });
  return { ...call.arguments, ...Object.fromEntries(typed) };
}

function mayBeText({ type, anyOf }: Property): boolean {
  return anyOf ? anyOf.some(mayBeText) : type === undefined || type.includes("string");
}
