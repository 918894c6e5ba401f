// File operations on real paths that follow no symbolic link, even one that appears while they run.
import { randomUUID } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from "node:fs";
import { type FileHandle, mkdir, open, readlink, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../config/error.ts";
import { ifMissing } from "./paths.ts";

const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = constants;

/** macOS has a flag, unnamed in Node, that refuses a link at any step. O_NONBLOCK keeps a FIFO from hanging `open`. */
const O_NOFOLLOW_ANY = 0x2000_0000;
const SAFELY = (process.platform === "darwin" ? O_NOFOLLOW_ANY : O_NOFOLLOW) | O_NONBLOCK;

function fault(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}

/**
 * Gives `use` a path to the folder that stays true whatever is renamed meanwhile. Node has no `openat`, but on
 * Linux an open folder's entry in /proc serves as one, and tells which folder was really opened.
 */
export async function inFolder<T>(folder: string, use: (pinned: string) => Promise<T>): Promise<T> {
  const moved = () => fault("ELOOP", "The path leads through a symbolic link.");
  if (process.platform !== "linux") {
    if ((await realpath(folder)) !== folder) throw moved();
    return use(folder);
  }
  const handle = await open(folder, O_RDONLY | O_DIRECTORY);
  try {
    const pinned = `/proc/self/fd/${handle.fd}`;
    if ((await readlink(pinned)) !== folder) throw moved();
    return await use(pinned);
  } finally {
    await handle.close();
  }
}

export function atEntry<T>(path: string, use: (pinned: string) => Promise<T>): Promise<T> {
  return inFolder(dirname(path), (folder) => use(join(folder, basename(path))));
}

async function withRegularFile<T>(pinned: string, flags: number, use: (file: FileHandle, stats: Stats) => Promise<T>) {
  const file = await open(pinned, flags | SAFELY);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw fault(stats.isDirectory() ? "EISDIR" : "ENXIO", "It is not a regular file.");
    return await use(file, stats);
  } finally {
    await file.close();
  }
}

/** Opens a regular file by its real path, for as long as `use` takes. */
export function openPinned<T>(path: string, use: (file: FileHandle, stats: Stats) => Promise<T>): Promise<T> {
  return atEntry(path, (pinned) => withRegularFile(pinned, O_RDONLY, use));
}

export function readPinned(path: string, maxBytes: number): Promise<Buffer> {
  return openPinned(path, async (file, { size }) => {
    if (size > maxBytes) throw fault("EFBIG", `The file has ${size} bytes, over the limit of ${maxBytes}.`);
    // Not `readFile`, which would follow a growing file past the limit.
    const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, 0);
    return buffer.subarray(0, bytesRead);
  });
}

/** Synchronous inside: for a small file, each trip to the thread pool costs several times the work itself. */
export function readAllPinned(folder: string, names: readonly string[], maxBytes: number) {
  let room = maxBytes;
  function read(path: string): Buffer | undefined {
    const file = openSync(path, O_RDONLY | SAFELY);
    try {
      const stats = fstatSync(file);
      if (!stats.isFile() || stats.size > room) return undefined;
      room -= stats.size;
      const buffer = Buffer.allocUnsafe(stats.size);
      return buffer.subarray(0, readSync(file, buffer));
    } finally {
      closeSync(file);
    }
  }
  return inFolder(folder, async (pinned) =>
    names.map((name) => {
      try {
        return read(join(pinned, basename(name)));
      } catch {
        return undefined;
      }
    }),
  );
}

async function makeFolder(path: string): Promise<void> {
  try {
    await atEntry(path, (pinned) => mkdir(pinned));
  } catch (error) {
    if (codeOf(error) === "EEXIST") return;
    ifMissing(error);
    await makeFolder(dirname(path));
    await atEntry(path, (pinned) => mkdir(pinned, { recursive: true }));
  }
}

/** Writes a new file and renames it over the old, so that a full disk costs nothing, unless `inPlace`. */
export async function writePinned(
  path: string,
  data: string | Uint8Array,
  { inPlace, mode }: { inPlace: boolean; mode?: number },
): Promise<void> {
  const write = (pinned: string) => (inPlace ? overwrite(pinned, data) : replace(pinned, data, mode));
  await atEntry(path, write).catch(async (error) => {
    ifMissing(error);
    await makeFolder(dirname(path));
    await atEntry(path, write);
  });
}

function overwrite(pinned: string, data: string | Uint8Array): Promise<void> {
  return withRegularFile(pinned, O_WRONLY | O_CREAT, async (file) => {
    await file.writeFile(data);
    await file.truncate(Buffer.byteLength(data));
  });
}

async function replace(pinned: string, data: string | Uint8Array, mode: number | undefined): Promise<void> {
  const old = await withRegularFile(pinned, O_WRONLY, async (_, stats) => stats).catch(ifMissing);
  const draft = join(dirname(pinned), `.${randomUUID()}.tmp`);
  try {
    await withRegularFile(draft, O_WRONLY | O_CREAT | O_EXCL, async (file) => {
      await file.writeFile(data);
      const kept = mode ?? old?.mode;
      if (kept !== undefined) await file.chmod(kept & 0o777);
      if (old && process.getuid?.() === 0) await file.chown(old.uid, old.gid);
    });
    await rename(draft, pinned);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}
