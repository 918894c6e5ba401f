import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scratch } from "./scratch.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** A host's project, with this package and its dependencies installed. */
export function hostProject() {
  const folder = scratch();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules", "pi-reactor"));
  for (const name of ["rxjs", "xstate", "zod", "hono", "@hono", "@types", "@earendil-works", "@opentelemetry"]) {
    symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name));
  }
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  return folder;
}
