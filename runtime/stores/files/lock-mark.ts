// The small file that says who holds a lock, and when that holder was last heard of.
import {
  closeSync,
  existsSync,
  fstatSync,
  futimesSync,
  linkSync,
  openSync,
  readFileSync,
  readlinkSync,
  rmSync,
  type Stats,
  statSync,
  unlinkSync,
  writeSync,
} from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../../config/error.ts";
import { FILE_MODE } from "./disk.ts";

/**
 * Locks that a process takes together are names of one file. Making and freeing a file for every run can take a file
 * system longer than the run's syncs do, and a further name costs next to nothing.
 */
export class Mark {
  /** A name is ours for as long as it is this very file. Inode numbers get reused, so its time counts too. */
  #identity: Stats;
  readonly #madeAt: number;
  readonly #paths = new Set<string>();

  constructor(path: string, identity: Stats) {
    this.#identity = identity;
    this.#madeAt = identity.mtimeMs;
    this.#paths.add(path);
  }

  isAt(path: string): boolean {
    return isSame(look(path), this.#identity);
  }

  /**
   * Takes `path` as a further name, if that is free and the file was made since `time`. Under steady load an older
   * file would be touched for ever, and a stray name of it would never go stale.
   */
  addName(path: string, time: number): boolean {
    const [source] = this.#paths;
    if (!source || this.#madeAt < time || !this.isAt(source)) return false;
    try {
      linkSync(source, path);
    } catch {
      // The name is taken, or it cannot be a link. Making a file of its own tells which.
      return false;
    }
    if (this.isAt(path)) {
      this.#paths.add(path);
      return true;
    }
    // Either the file system gives each name an identity of its own, or we stood still and it is now another's file.
    if (holderAt(path) === process.pid) rmSync(path, { force: true });
    return false;
  }

  removeName(path: string): void {
    this.#paths.delete(path);
    try {
      if (this.isAt(path)) unlinkSync(path);
    } catch {
      // A name that cannot be removed goes stale once the others are gone.
    }
  }

  /** Under every name, since some file systems remember a file's time for each. */
  touch(): void {
    const [before, now] = [this.#identity, new Date()];
    for (const path of this.#paths) this.#touchAt(path, before, now);
  }

  #touchAt(path: string, before: Stats, now: Date): void {
    let fd: number | undefined;
    try {
      fd = openSync(path, "r+");
      const found = fstatSync(fd);
      if (!isSame(found, before) && !isSame(found, this.#identity)) return;
      futimesSync(fd, now, now);
      this.#identity = fstatSync(fd);
    } catch {
      // If the lock is gone, the next write says so. Anything else is tried again at the next touch.
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }
}

/** Undefined if the file exists. */
export function create(path: string): Stats | undefined {
  let fd: number;
  try {
    fd = openSync(path, "wx", FILE_MODE);
  } catch (error) {
    if (codeOf(error) === "EEXIST") return undefined;
    throw error;
  }
  try {
    writeSync(fd, `{"version":1,"pid":${process.pid},"host":${JSON.stringify(thisHost())}}\n`);
  } catch {
    // The content only speeds up a takeover, and deleting a session must work on a full disk.
  }
  const stats = fstatSync(fd);
  closeSync(fd);
  return stats;
}

export function holderIsDead(path: string): boolean {
  const pid = holderAt(path);
  try {
    if (pid !== undefined) process.kill(pid, 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

/** The holder's process id, if that means something here. */
function holderAt(path: string): number | undefined {
  try {
    const { pid, host } = JSON.parse(readFileSync(path, "utf8"));
    return host === thisHost() ? pid : undefined;
  } catch {
    return undefined;
  }
}

let host: string | undefined;

/** Where our process ids mean something. Containers that share a folder may share a host name, but not this. */
function thisHost(): string {
  const namespace = "/proc/self/ns/pid";
  host ??= existsSync(namespace) ? `${hostname()} ${readlinkSync(namespace)}` : hostname();
  return host;
}

export function look(path: string): Stats | undefined {
  return statSync(path, { throwIfNoEntry: false });
}

export function isSame(a: Stats | undefined, b: Stats): boolean {
  return a?.ino === b.ino && a.mtimeMs === b.mtimeMs;
}
