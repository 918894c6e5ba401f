// One holder per file, across processes. The lock is a small file beside it, which the holder touches every second.
import { renameSync, rmSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../config/error.ts";
import { leaseLost, storageError } from "../errors.ts";
import { makeFolder } from "./disk.ts";
import { create, holderIsDead, isSame, look, Mark } from "./lock-mark.ts";

const RENEW_MS = 1000;
const STALE_MS = 4000;
/** A takeover is a few system calls. A claim older than this was left by a process that died in the middle of one. */
const CLAIM_STALE_MS = 500;
const MAX_POLL_MS = 40;

const held = new Map<string, FileLock>();
let heartbeat: NodeJS.Timeout | undefined;
/** The mark that was made last, which further locks share for as long as it has a name. */
let latest: Mark | undefined;

export class FileLock {
  private readonly file: string;
  private readonly path: string;
  private readonly mark: Mark;
  /** It was taken from a holder that may only be frozen, and so may wake up in the middle of a write. */
  readonly seized: boolean;

  constructor(file: string, path: string, mark: Mark, seized: boolean) {
    this.file = file;
    this.path = path;
    this.mark = mark;
    this.seized = seized;
    held.set(path, this);
    latest = mark;
    heartbeat ??= setInterval(() => {
      for (const mark of new Set(Array.from(held.values(), (lock) => lock.mark))) mark.touch();
    }, RENEW_MS).unref();
  }

  /** Throws unless the lock is still ours. */
  check(): void {
    if (held.get(this.path) !== this || !this.mark.isAt(this.path)) throw leaseLost(this.file);
  }

  release(): void {
    if (held.get(this.path) !== this) return;
    held.delete(this.path);
    if (held.size === 0) {
      clearInterval(heartbeat);
      heartbeat = undefined;
    }
    this.mark.removeName(this.path);
  }
}

/** Waits for the right to write `file`, and creates its folder if need be. `giveUp` throws to end the wait. */
export async function lockFile(file: string, giveUp?: () => void): Promise<FileLock> {
  const path = `${file}.lease`;
  let watched: { readonly stats: Stats; readonly since: number } | undefined;

  const attempt = () => {
    if (held.has(path)) return undefined;
    if (latest?.addName(path, Date.now() - RENEW_MS)) return new FileLock(file, path, latest, false);
    const created = create(path);
    if (created) return new FileLock(file, path, new Mark(path, created), false);

    const stats = look(path);
    if (!stats) return undefined;
    if (!watched || !isSame(stats, watched.stats)) watched = { stats, since: performance.now() };
    // How long we have watched it counts too, because the clock may have been set back.
    const silentMs = Math.max(Date.now() - stats.mtimeMs, performance.now() - watched.since);
    const dead = holderIsDead(path);
    const taken = dead || silentMs > STALE_MS ? takeOver(path, stats) : undefined;
    return taken && new FileLock(file, path, new Mark(path, taken), !dead);
  };

  let madeFolder = false;
  for (let round = 1; ; round++) {
    giveUp?.();
    try {
      const lock = attempt();
      if (lock) return lock;
      await sleep(Math.min(round, MAX_POLL_MS) * (0.5 + Math.random()));
    } catch (error) {
      if (codeOf(error) !== "ENOENT" || madeFolder) throw storageError(`lock ${file}`, error);
      madeFolder = true;
      await makeFolder(dirname(path)).catch((cause) => {
        throw storageError(`create the folder of ${file}`, cause);
      });
    }
  }
}

/** Of several waiters, only the one that creates the claim goes on, and the claim then becomes the lock. */
function takeOver(path: string, stale: Stats): Stats | undefined {
  const claimPath = `${path}.claim`;
  const claim = create(claimPath);
  if (!claim) {
    const other = look(claimPath);
    if (other && Math.abs(Date.now() - other.mtimeMs) > CLAIM_STALE_MS) rmSync(claimPath, { force: true });
    return undefined;
  }
  if (!isSame(look(claimPath), claim)) return undefined;
  if (isSame(look(path), stale)) {
    renameSync(claimPath, path);
    return claim;
  }
  rmSync(claimPath, { force: true });
  return undefined;
}
