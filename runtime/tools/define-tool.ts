import { messageOf, ReactorError } from "../config/error.ts";
import { refuseUnknown } from "../config/unknown-options.ts";
import type { Origin } from "../stores/run.ts";
import { type HostSchema, objectSchema, type ValueOf } from "./host-schema.ts";
import { checkHostTools } from "./host-tools.ts";
import type { Tool, ToolCall, ToolResult } from "./tool.ts";
import { fromData } from "./tool-result.ts";

export interface ToolDefinition<Input extends HostSchema> {
  readonly name: string;
  readonly description: string;
  /** For an object: a Standard Schema that gives JSON Schema, such as zod's, or a JSON Schema. */
  readonly input: Input;
  /** Whether a call waits for a person. A function that throws, or gives no boolean, refuses the call. */
  readonly needsApproval?: boolean | ((args: ValueOf<Input>, call: ToolCall) => boolean | Promise<boolean>);
  /** Once a call has succeeded, the run ends with no further model call. */
  readonly endsRun?: boolean;
  /** Gives a string or plain data for the model, or a `ToolResult`. It fails by throwing. */
  execute(args: ValueOf<Input>, call: ToolCall & { progress(update: unknown): void }): unknown;
}

const OPTIONS = ["name", "description", "input", "needsApproval", "endsRun", "execute"];

/** A tool whose arguments are typed, and checked, by its schema. Throws a `ReactorError` if it is malformed. */
export function defineTool<const Input extends HostSchema>(
  definition: ToolDefinition<Input>,
): Tool<unknown, Origin, ToolResult> {
  refuseUnknown(definition, OPTIONS);
  const { name, description, endsRun, needsApproval } = definition;
  const { json: parameters, parse } = inputOf(definition);
  checkHostTools([{ ...definition, parameters } as Tool]);
  return {
    name,
    description,
    parameters,
    endsRun,
    needsApproval:
      needsApproval &&
      (async (params, call) => {
        const args = await parse(params);
        return needsApproval === true || needsApproval(args, call);
      }),
    async execute(callId, params, signal, onUpdate, origin) {
      const progress = (update: unknown) => onUpdate(fromData(update));
      return fromData(await definition.execute(await parse(params), { ...origin, callId, signal, progress }));
    },
  };
}

function inputOf<Input extends HostSchema>({ name, input }: ToolDefinition<Input>) {
  try {
    return objectSchema(input);
  } catch (cause) {
    const message = `The input of the tool ${JSON.stringify(name)} ${messageOf(cause)}.`;
    throw new ReactorError("invalid_tool", message, { cause });
  }
}
