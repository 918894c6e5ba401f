import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { type RigOptions, rigIn } from "./toolbox-rig.ts";

export const hasBubblewrap = spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "true"]).status === 0;

/** A toolbox for one test, with a workspace for each session. It never asks the machine's Docker unless told to. */
export function rig(options: RigOptions = {}, folder = scratch()) {
  const sandbox = { backend: "bubblewrap", ...options.defaults?.sandbox };
  const made = rigIn(folder, { ...options, defaults: { ...options.defaults, sandbox } });
  onTestFinished(() => made.toolbox.close());
  return { ...made, folder };
}

/** The same with one configured workspace, `root`. */
export function sharedRig(options: RigOptions = {}) {
  const folder = scratch();
  const root = join(folder, "shared");
  mkdirSync(root);
  const made = rig({ ...options, defaults: { workspace: root, ...options.defaults } }, folder);
  return { ...made, root, contents: (path: string) => readFileSync(join(root, path), "utf8") };
}
