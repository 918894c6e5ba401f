// What the file tools have in common.
import { isUtf8 } from "node:buffer";
import { basename, dirname } from "node:path";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import type { Workspace } from "../sandbox/workspace.ts";

export const MAX_FILE_BYTES = 20 * 1024 * 1024;

/** The text with its byte order mark, if any, so that writing it back changes nothing. */
export function decodeText(bytes: Buffer, path: string): string {
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8 text, so editing it would damage it.`);
  return bytes.toString();
}

export function lineEnding(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? "\n";
}

/** Typographic quotes, dashes and spaces as ASCII's, which is how models often copy them. The length stays the same. */
export function plainSigns(text: string): string {
  return text
    .replace(/[‘-‛]/g, "'")
    .replace(/[“-‟]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
}

/** `path`, or if nothing is there, the one file in its folder whose name looks the same. pi's `@path` is understood. */
export async function existingPath(workspace: Workspace, path: string): Promise<string> {
  if (await workspace.stat(path)) return path;
  if (path.startsWith("@") && (await workspace.stat(path.slice(1)).catch(() => undefined))) return path.slice(1);
  const looks = (name: string) => plainSigns(name).normalize();
  const entries = await workspace.list(dirname(path)).catch(() => []);
  const [alike, another] = entries.filter(({ name }) => looks(name) === looks(basename(path)));
  return alike && !another ? `${dirname(path)}/${alike.name}` : path;
}

const changes = new KeyedMutex();

/** One change at a time in a folder: tools run in parallel, and two edits of a file would lose one. */
export function inTurn<T>({ root }: Workspace, signal: AbortSignal, change: () => Promise<T>): Promise<T> {
  return changes.run(root, () => {
    signal.throwIfAborted();
    return change();
  });
}

/** The calls of one message run together, yet a model that writes a file and then runs it means them in order. */
export function changesDone(workspace: Workspace, signal: AbortSignal): Promise<void> {
  return inTurn(workspace, signal, async () => {});
}
