// Keeps a non-owner's command off the instructions of a shared workspace, by mounting each of them read-only.
import { lstatSync, mkdirSync, rmdirSync, unlinkSync, watch, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { codeOf } from "../config/error.ts";
import { INSTRUCTIONS, linkedInstructions, linkTargets, SKILLS_FOLDER } from "./instructions.ts";
import { contains } from "./paths.ts";
import type { Command } from "./sandbox.ts";
import type { Workspace } from "./workspace.ts";

export interface Shield {
  readonly readOnly: Command["readOnly"];
  /** Call it once the command has ended. */
  lower(): void;
}

const EVERYTHING: Shield = { readOnly: "all", lower() {} };

/** By root: how many commands run, and the empty stand-ins that were made for them, with their times. */
const raised = new Map<string, { commands: number; standIns: Map<string, number> }>();

/**
 * A mount needs something to cover, so a missing instruction gets an empty stand-in while such commands run. The
 * kernel drops a mount whose file is replaced from outside, as editors do on saving: `onBreach` must then end the
 * command. The bookkeeping is synchronous, so that no command starts while another's stand-ins are half gone.
 */
export async function raiseShield(workspace: Workspace, onBreach: () => void): Promise<Shield> {
  const { root } = workspace;
  if (await hasExposedLink(workspace)) return EVERYTHING;

  const state = raised.get(root) ?? { commands: 0, standIns: new Map<string, number>() };
  const statOf = (name: string) => lstatSync(join(root, name), { throwIfNoEntry: false });
  const inodes = new Map<string, number | undefined>();
  const watcher = watch(root, { persistent: false }, (_event, name) => {
    if (name && inodes.has(name) && statOf(name)?.ino !== inodes.get(name)) onBreach();
  }).on("error", onBreach);
  raised.set(root, state);
  state.commands += 1;

  function lower() {
    watcher.close();
    if (--state.commands > 0) return;
    raised.delete(root);
    for (const [name, madeAt] of state.standIns) {
      try {
        const stats = statOf(name);
        if (name === SKILLS_FOLDER) rmdirSync(join(root, name));
        else if (stats?.size === 0 && stats.mtimeMs === madeAt) unlinkSync(join(root, name));
      } catch {
        // An owner has put it to use, or removed it.
      }
    }
  }

  try {
    for (const name of INSTRUCTIONS) {
      if (makeStandIn(root, name)) state.standIns.set(name, statOf(name)?.mtimeMs ?? 0);
      inodes.set(name, statOf(name)?.ino);
    }
  } catch {
    // The host cannot write to the root, or its disk is full.
    lower();
    return EVERYTHING;
  }
  return { readOnly: INSTRUCTIONS, lower };
}

function makeStandIn(root: string, name: string): boolean {
  try {
    if (name === SKILLS_FOLDER) mkdirSync(join(root, name));
    else writeFileSync(join(root, name), "", { flag: "wx" });
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}

/** No mount can cover a link at the top, nor the way to a skill that is kept elsewhere in the workspace. */
async function hasExposedLink(workspace: Workspace): Promise<boolean> {
  const links = await linkedInstructions(workspace.root);
  if (links.some((link) => dirname(link) === ".")) return true;
  return (await linkTargets(workspace, links)).some((path) => !contains(join(workspace.root, SKILLS_FOLDER), path));
}
