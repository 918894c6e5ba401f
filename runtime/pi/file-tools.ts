// What the toolbox borrows from pi.
import { compile } from "@earendil-works/pi-schema";
import { formats } from "@earendil-works/pi-schema/formats";
import type { FileTools } from "../tools/files.ts";
import { resizeImage } from "./resize-image.ts";

const validators = new WeakMap<object, ReturnType<typeof compile>>();

/** Throws for one that cannot be compiled, or that refers to a definition which it does not have. */
export function checkSchema(schema: object): void {
  validators.set(schema, compile(schema, { formats }));
}

/** pi's own check coerces values to fit the schema. Here they must fit as they are. */
export function schemaProblems(schema: object, value: unknown): string[] {
  const validator = validators.getOrInsertComputed(schema, () =>
    compile(schema, { formats, unresolvedRefs: "reject" }),
  );
  return validator.errors(value).map(({ path, message }) => `${path.slice(1) || "root"}: ${message}`);
}

export const fileTools: FileTools = {
  resizeImage,

  checkArguments(name, schema, args) {
    const problems = schemaProblems(schema, args).map((problem) => `\n  - ${problem}`);
    if (problems.length > 0) throw new Error(`Validation failed for tool "${name}":${problems.join("")}`);
  },
};
