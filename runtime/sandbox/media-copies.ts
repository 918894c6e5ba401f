// The files that replies attach. A host reads one later, by when a command could have put a link in the original's place.
import { createHash, randomUUID } from "node:crypto";
import { type FileHandle, glob, lstat, mkdir, open, rename, rm, rmdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { messageOf } from "../config/error.ts";
import type { SandboxLimits } from "../config/sandbox.ts";
import { DiskQuota } from "./disk-quota.ts";
import { openPinned } from "./pinned-files.ts";

const DAY_MS = 86_400_000;
const KEPT_MS = 30 * DAY_MS;

/** One at a time, or all would find room for themselves. */
const copying = new KeyedMutex();
/** By folder: when its old copies were last looked for. */
const clearedAt = new Map<string, number>();

/** One session's copies, each at `<digest of its content>/<its name>`. So the same file has the same path each time. */
export class MediaCopies {
  readonly #folder: string;
  readonly #limits: SandboxLimits;
  readonly #obstacle?: string;

  constructor(folder: string, limits: SandboxLimits, obstacle?: string) {
    this.#folder = folder;
    this.#limits = limits;
    this.#obstacle = obstacle;
  }

  async has(path: string): Promise<boolean> {
    if (this.#obstacle || path !== resolve(path) || dirname(dirname(path)) !== this.#folder) return false;
    return (await lstat(path).catch(() => undefined))?.isFile() ?? false;
  }

  /** Copies the regular file at this real path, and gives the copy's. */
  add(source: string): Promise<string> {
    return copying.run(this.#folder, async () => {
      const draft = join(this.#folder, randomUUID());
      try {
        if (this.#obstacle) throw new Error(this.#obstacle);
        await mkdir(this.#folder, { recursive: true, mode: 0o700 });
        const digest = await openPinned(source, async (file, { size }) => {
          await new DiskQuota(this.#folder, this.#limits, { isConfigured: false }).admit(size);
          return copy(file, size, draft);
        });
        const path = join(this.#folder, digest, basename(source));
        await mkdir(dirname(path), { recursive: true });
        await rename(draft, path);
        return path;
      } catch (cause) {
        await rm(draft, { force: true }).catch(() => {});
        throw new Error(`${basename(source)} could not be kept for sending. ${messageOf(cause)}`, { cause });
      }
    });
  }
}

/** Only `size` bytes, since the file may still be growing. Synced, as the reply that names it will be. */
async function copy(file: FileHandle, size: number, path: string): Promise<string> {
  await using target = await open(path, "wx", 0o400);
  const hash = createHash("sha256");
  for await (const chunk of size > 0 ? file.createReadStream({ start: 0, end: size - 1, autoClose: false }) : []) {
    hash.update(chunk);
    await target.appendFile(chunk);
  }
  await target.datasync();
  return hash.digest("hex").slice(0, 32);
}

/** Removes, in the background and once a day, the old copies of all sessions under `<folder>/<agent>/<session>`. */
export function clearOldMedia(folder: string): void {
  const now = Date.now();
  if (now - (clearedAt.get(folder) ?? 0) < DAY_MS) return;
  clearedAt.set(folder, now);
  async function clear() {
    for await (const entry of glob("*/*/*", { cwd: folder })) {
      const path = join(folder, entry);
      await copying.run(dirname(path), async () => {
        const stats = await lstat(path).catch(() => undefined);
        if (!stats || now - stats.mtimeMs < KEPT_MS) return;
        await rm(path, { recursive: true, force: true });
        await rmdir(dirname(path)).catch(() => {});
      });
    }
  }
  // What stays is tried again tomorrow.
  clear().catch(() => {});
}
