// Durable file operations. Small reads and writes are synchronous, because a trip through the thread pool costs many
// times what they do. Only waiting for a slow or busy disk is asynchronous.
import {
  closeSync,
  constants,
  fdatasync,
  fdatasyncSync,
  fsync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
} from "node:fs";
import { chmod, copyFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { codeOf } from "../../config/error.ts";

export const FILE_MODE = 0o600;
const TICK_MS = 50;
const FOLDER_MODE = 0o700;

/** Lets `size` jobs run at once. It is what bounds the number of open descriptors. */
function createGate(size: number) {
  const waiting: (() => void)[] = [];
  let free = size;
  return async <T>(job: () => Promise<T>): Promise<T> => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await job();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}

/** For jobs that keep a file open while they let other work run. They must not nest. */
export const withOpenFile = createGate(16);

/** As wide as Node's thread pool, so that other users of the pool never queue behind a backlog of syncs. */
const withSyncThread = createGate(Number(process.env.UV_THREADPOOL_SIZE) || 4);

const flushInPool = promisify(fdatasync);
const flushAll = promisify(fsync);

const QUICK_SYNC_MS = 1;
let lastSyncMs = Infinity;
/** When the main thread will have run for as long as it has waited for the disk. */
let evenAt = 0;

/**
 * A trip through the thread pool costs about as much as a quick disk's sync, so that is waited for in place. After a
 * slow one, and in a burst, they go to the pool.
 */
export async function flushData(fd: number): Promise<void> {
  const start = performance.now();
  const inPlace = lastSyncMs < QUICK_SYNC_MS && evenAt - start < QUICK_SYNC_MS;
  if (inPlace) fdatasyncSync(fd);
  else await flushInPool(fd);
  lastSyncMs = performance.now() - start;
  if (inPlace) evenAt = Math.max(evenAt, start) + 2 * lastSyncMs;
}

const waitingSyncs = new Map<string, Promise<void>>();

/** A sync that has not begun will cover every write made so far, so later callers share it. */
function sync(path: string, flags: string, flush: typeof flushData): Promise<void> {
  const waiting = waitingSyncs.get(path);
  if (waiting) return waiting;
  let begun = false;
  const synced = withSyncThread(() => {
    begun = true;
    waitingSyncs.delete(path);
    const fd = openSync(path, flags);
    return flush(fd).finally(() => closeSync(fd));
  });
  if (!begun) waitingSyncs.set(path, synced);
  return synced;
}

export function syncFile(file: string): Promise<void> {
  return sync(file, "r+", flushData);
}

/** Makes the folder's list of names durable. Windows has no such call. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform !== "win32") await sync(folder, "r", flushAll);
}

/** Creates a private folder and its missing parents. */
export async function makeFolder(folder: string): Promise<void> {
  const parent = dirname(folder);
  const make = () => {
    try {
      mkdirSync(folder, FOLDER_MODE);
      return syncFolder(parent);
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  };
  try {
    await make();
  } catch (error) {
    if (codeOf(error) !== "ENOENT" || parent === folder) throw error;
    await makeFolder(parent);
    await make();
  }
}

/** Makes a private, synced copy, or none at all. */
export async function copyDurably(file: string, copy: string): Promise<void> {
  await copyFile(file, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  await chmod(copy, FILE_MODE);
  await syncFile(copy);
}

export function writing(chunks: Iterable<string>) {
  return (draft: string) => withOpenFile(() => writeFile(draft, chunks, { flag: "wx", mode: FILE_MODE }));
}

/** File times advance in ticks. Within one, a second change could leave a file looking the same. */
export function isAtRest({ ctimeMs }: { readonly ctimeMs: number }): boolean {
  return Date.now() - ctimeMs > TICK_MS;
}

const draftOf = (file: string) => `${file}.tmp`;

/** Removes a file whose lock the caller holds, and any draft of it that a crash left. */
export function removeFile(file: string): void {
  for (const path of [draftOf(file), file]) rmSync(path, { force: true });
}

/** Runs a step only while a lease is held, so that nobody can take it in the middle. */
export type Fence = (step: () => void) => Promise<void>;

/**
 * Replaces a file whose lock the caller holds, so that a crash leaves the old content or the new. `fill` writes the
 * draft. `beforeSwap` runs at the last moment, and may throw to call it off.
 */
export async function replaceFile(
  file: string,
  fill: (draft: string) => Promise<void>,
  beforeSwap?: () => void,
  fence: Fence = async (step) => step(),
) {
  const draft = draftOf(file);
  const removeDraft = () => fence(() => rmSync(draft, { force: true }));
  await removeDraft();
  try {
    await makeFolder(dirname(file));
    await fill(draft);
    await syncFile(draft);
    await fence(() => {
      beforeSwap?.();
      renameSync(draft, file);
    });
  } catch (error) {
    await removeDraft();
    throw error;
  }
  await syncFolder(dirname(file));
}
