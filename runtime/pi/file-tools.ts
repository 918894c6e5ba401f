// What the toolbox borrows from pi.
import { compile } from "@earendil-works/pi-schema";
import { formats } from "@earendil-works/pi-schema/formats";
import type { FileTools } from "../tools/files.ts";
import { resizeImage } from "./resize-image.ts";

const validators = new WeakMap<object, ReturnType<typeof compile>>();

export const fileTools: FileTools = {
  resizeImage,

  // pi's own check coerces values to fit the schema. Here they must fit as they are.
  checkArguments(name, schema, args) {
    const validator = validators.getOrInsertComputed(schema, () =>
      compile(schema, { formats, unresolvedRefs: "reject" }),
    );
    const problems = validator.errors(args).map(({ path, message }) => `\n  - ${path.slice(1) || "root"}: ${message}`);
    if (problems.length > 0) throw new Error(`Validation failed for tool "${name}":${problems.join("")}`);
  },
};
