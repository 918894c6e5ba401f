// The files that go into the system prompt. In a shared workspace, whoever changes them speaks to every session.
import { lstat, readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { contains } from "./paths.ts";
import type { Workspace } from "./workspace.ts";

export const INSTRUCTION_FILES = [
  "AGENTS.md",
  "SOUL.md",
  "TOOLS.md",
  "IDENTITY.md",
  "USER.md",
  "HEARTBEAT.md",
  "BOOTSTRAP.md",
  "MEMORY.md",
];

export const SKILLS_FOLDER = "skills";

export const INSTRUCTIONS = [...INSTRUCTION_FILES, SKILLS_FOLDER];

/** Deep enough for `skills/<group>/<skill>/SKILL.md`. */
const SKILL_DEPTH = 3;

/** As a file system that ignores case and Unicode form sees a name. */
const fold = (path: string) => path.normalize("NFKC").toLowerCase();

/** The symbolic links among the instructions, relative to the root. */
export async function linkedInstructions(root: string): Promise<string[]> {
  async function linksAt(path: string, depth: number): Promise<string[]> {
    const stats = await lstat(path).catch(() => undefined);
    if (stats?.isSymbolicLink()) return [relative(root, path)];
    if (!stats?.isDirectory() || depth === 0) return [];
    const names = (await readdir(path)).filter((name) => name !== "node_modules" && !name.startsWith("."));
    return (await Promise.all(names.map((name) => linksAt(join(path, name), depth - 1)))).flat();
  }
  return (await Promise.all(INSTRUCTIONS.map((name) => linksAt(join(root, name), SKILL_DEPTH)))).flat();
}

/** What those links lead to inside the workspace, which is as much an instruction as they are. */
export async function linkTargets(workspace: Workspace, links: readonly string[]): Promise<string[]> {
  const targets = await Promise.all(links.map((link) => workspace.resolve(link).catch(() => undefined)));
  return targets.filter((target) => target !== undefined);
}

export async function isInstruction(workspace: Workspace, hostPath: string): Promise<boolean> {
  const named = INSTRUCTIONS.map((name) => join(workspace.root, name));
  const linked = await linkTargets(workspace, await linkedInstructions(workspace.root));
  return [...named, ...linked].some((path) => contains(fold(path), fold(hostPath)));
}
