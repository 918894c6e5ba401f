import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { sep } from "node:path";
import { codeOf } from "../config/error.ts";

/** An empty file costs an inode, and those run out too. */
const LEAST_BYTES = 4096;
const BATCH = 64;

interface DiskUsage {
  readonly bytes: number;
  /** False if a folder is locked, or too deep for a path to reach. */
  readonly isComplete: boolean;
}

export interface CountedFile {
  readonly path: string;
  readonly bytes: number;
  readonly stats: Stats;
}

/** What a folder takes of its disk. Links are not followed, and a file with several names counts once. */
export async function diskUsage(top: string, onFile?: (file: CountedFile) => void): Promise<DiskUsage> {
  const usage = { bytes: 0, isComplete: true };
  const counted = new Set<number>();
  const skip = (error: unknown) => {
    if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") usage.isComplete = false;
    return undefined;
  };
  // Bytes, since a name need not be UTF-8.
  const folders: Buffer[] = [Buffer.from(top)];

  async function count(path: Buffer) {
    const stats = await lstat(path).catch(skip);
    if (!stats) return;
    const bytes = Math.max(stats.blocks * 512, LEAST_BYTES);
    if (stats.isDirectory()) folders.push(path);
    else onFile?.({ path: path.toString(), bytes, stats });
    if (!counted.has(stats.ino)) usage.bytes += bytes;
    if (stats.nlink > 1 && stats.isFile()) counted.add(stats.ino);
  }

  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    const prefix = Buffer.concat([folder, Buffer.from(sep)]);
    const names = (await readdir(folder, "buffer").catch(skip)) ?? [];
    for (let at = 0; at < names.length; at += BATCH) {
      await Promise.all(names.slice(at, at + BATCH).map((name) => count(Buffer.concat([prefix, name]))));
    }
  }
  return usage;
}
