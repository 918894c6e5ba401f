// Where things lie in the state folder.
import { createHash, randomBytes } from "node:crypto";
import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { SessionAddress } from "../stores.ts";

export const TRANSCRIPT = ".jsonl";

const PLAIN = /^[a-z0-9][a-z0-9_-]{0,63}$/;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)$/;

/**
 * A file name for any string, distinct also where file names ignore case or Unicode form. A plain name stands for
 * itself; any other gets a readable part and a hash, after a `~` that no plain name has.
 */
export function fileNameOf(text: string): string {
  if (PLAIN.test(text) && !WINDOWS_DEVICE.test(text)) return text;
  // UTF-8 would turn all lone surrogates into the same character.
  const hash = createHash("sha256").update(text, "utf16le").digest("hex").slice(0, 32);
  const readable = text
    .slice(0, 48)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return `${readable?.join("-") ?? "_"}~${hash}`;
}

export function agentFolder(stateDir: string, agentId: string): string {
  return join(stateDir, "agents", fileNameOf(agentId));
}

export function transcriptPath(stateDir: string, agentId: string, key: string): string {
  return join(agentFolder(stateDir, agentId), "sessions", fileNameOf(key) + TRANSCRIPT);
}

/** A path that the host chose. A link is followed, so that replacing the file keeps the link, and aliases share a lock. */
export function chosenPath(file: string): string {
  try {
    if (!lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) return resolve(file);
    return existsSync(file) ? realpathSync(file) : resolve(realpathSync(dirname(file)), readlinkSync(file));
  } catch {
    // Using the path will say what is wrong with it.
    return resolve(file);
  }
}

/** What to add to a transcript's name for a new copy of it, such as `.20260301T101500Z-3fa9c1.bak`. */
export function copyEnding(kind: "bak" | "archive"): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  return `.${time}-${randomBytes(3).toString("hex")}.${kind}`;
}

/** Matches that ending, and those of what 0.1.0 left beside a transcript. */
export const COPY_ENDING = /(\.journal)?\.(tmp|\d{8}T\d{6}Z-[0-9a-f]{6}\.(bak|archive))$/;

/** The address of a transcript in `sessions/`. One that no key leads to goes by its name, and needs its path. */
export function addressOf(agentId: string, file: string, knownKey: unknown): SessionAddress {
  const name = basename(file, TRANSCRIPT);
  const key = [knownKey, name].find((text): text is string => typeof text === "string" && fileNameOf(text) === name);
  return key === undefined || !file.endsWith(TRANSCRIPT) ? { agentId, key: name, file } : { agentId, key };
}
