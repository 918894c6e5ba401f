import { basename, dirname, join } from "node:path";
import { messageOf } from "../config/error.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import { renamed } from "./arguments.ts";
import type { OwnTool } from "./guard.ts";
import { applyHunks, type FileChange, parsePatch } from "./patch-format.ts";
import { decodeText, inTurn, MAX_FILE_BYTES } from "./text-files.ts";
import { type ToolScope, textResult } from "./tool.ts";

/** Undefined where there is no file. */
type Content = { readonly bytes: Buffer; readonly mode?: number } | undefined;

interface Draft {
  readonly path: string;
  readonly before: Content;
  after: Content;
}

export const applyPatchTool: OwnTool<{ input: string }> = {
  name: "apply_patch",
  description:
    "Change files with one patch, all or nothing. Between *** Begin Patch and *** End Patch, use *** Add File: path, *** Delete File: path, or *** Update File: path (optional *** Move to: path) with @@ hunks of ' ', '-' and '+' lines.",
  parameters: { type: "object", properties: { input: { type: "string" } }, required: ["input"] },
  prepareArguments: (args) => renamed(args, { patch: "input", patch_text: "input" }),
  execute: (_id, { input }, signal, _onUpdate, scope) =>
    inTurn(scope.workspace, signal, async () => {
      const drafts = await draft(parsePatch(input), scope.workspace);
      signal.throwIfAborted();
      await commit(drafts, scope);
      const lines = drafts.map(({ path, before, after }) => `${before ? (after ? "M" : "D") : "A"} ${path}`);
      return textResult(`Patched:\n${lines.join("\n")}`);
    }),
};

/** Works the whole patch out in memory. */
async function draft(changes: readonly FileChange[], workspace: Workspace): Promise<Draft[]> {
  const drafts = new Map<string, Draft>();

  async function open(path: string): Promise<Draft> {
    const hostPath = await workspace.resolve(path);
    const known = drafts.get(hostPath);
    if (known) return known;
    const stats = await workspace.stat(path);
    const before = stats && { bytes: await workspace.readFile(path, MAX_FILE_BYTES), mode: stats.mode };
    const file = { path, before, after: before };
    drafts.set(hostPath, file);
    return file;
  }

  async function create(path: string, content: Content) {
    const file = await open(path);
    if (file.after) throw new Error(`${path} already exists. Update it, or delete it earlier in the patch.`);
    file.after = content;
  }

  for (const change of changes) {
    const { path } = change;
    if (change.kind === "Add") {
      await create(path, { bytes: Buffer.from(change.text) });
      continue;
    }
    const file = await open(path);
    const current = file.after;
    if (!current) throw new Error(`${path}: There is no such file.`);
    if (change.kind === "Delete" || change.moveTo !== undefined) {
      if (await isLink(path, workspace)) throw new Error(`${path} is a symbolic link, which a patch cannot remove.`);
      file.after = undefined;
    }
    if (change.kind === "Delete") continue;
    const text = applyHunks(decodeText(current.bytes, path), change.hunks, path);
    const updated = { bytes: Buffer.from(text), mode: current.mode };
    if (change.moveTo === undefined) file.after = updated;
    else await create(change.moveTo, updated);
  }
  return [...drafts.values()].filter(({ before, after }) => before !== after);
}

async function isLink(path: string, workspace: Workspace): Promise<boolean> {
  return (await workspace.resolve(path)) !== join(await workspace.resolve(dirname(path)), basename(path));
}

/** Removals come last, so that even a crash half-way through a move loses no text. */
async function commit(drafts: readonly Draft[], scope: ToolScope): Promise<void> {
  const put = (path: string, content: Content) =>
    content ? scope.workspace.writeFile(path, content.bytes, scope, content.mode) : scope.workspace.remove(path, scope);
  const done: Draft[] = [];
  try {
    for (const file of drafts.toSorted((a, b) => Number(!a.after) - Number(!b.after))) {
      await put(file.path, file.after);
      done.push(file);
    }
  } catch (error) {
    const stuck: string[] = [];
    for (const { path, before } of done.reverse()) await put(path, before).catch(() => stuck.push(path));
    const outcome =
      stuck.length > 0 ? `These files could not be restored: ${stuck.join(", ")}` : "No file was changed.";
    throw new Error(`${messageOf(error)} ${outcome}`);
  }
}
