// What the toolbox borrows from pi.
import { type Tool, validateToolArguments } from "@mariozechner/pi-ai";
import type { FileTools } from "../tools/files.ts";
import { resizeImage } from "./resize-image.ts";

const uncoerced = new WeakMap<object, Tool["parameters"]>();

export const fileTools: FileTools = {
  resizeImage,

  checkArguments(name, schema, args) {
    // pi coerces values to fit a schema unless it bears TypeBox's mark. Here they must fit as they are.
    const parameters = uncoerced.get(schema) ?? { ...schema, [Symbol.for("TypeBox.Kind")]: "Unsafe" };
    uncoerced.set(schema, parameters);
    const call = { type: "toolCall", id: name, name, arguments: args as Record<string, unknown> } as const;
    validateToolArguments({ name, description: "", parameters }, call);
  },
};
