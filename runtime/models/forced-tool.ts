import { isRecord } from "../config/values.ts";

/** With no name, any tool will do. */
export interface ForcedTool {
  readonly name?: string;
}

/** Reads a `toolChoice` in any API's spelling. Undefined unless it makes the model call a tool. */
export function forcedTool(choice: unknown): ForcedTool | undefined {
  const { type, name, function: named } = isRecord(choice) ? choice : ({ type: choice } as Record<string, unknown>);
  if (type === "required" || type === "any") return {};
  const wanted = isRecord(named) ? named.name : name;
  return typeof wanted === "string" ? { name: wanted } : undefined;
}
