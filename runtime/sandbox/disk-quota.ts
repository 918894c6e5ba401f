// How much more a folder may take: it has a limit of its own, and its disk keeps a reserve for the stores.
import { statfs } from "node:fs/promises";
import { LRUCache } from "lru-cache";
import { MB, type SandboxLimits } from "../config/sandbox.ts";
import { diskUsage } from "./disk-usage.ts";

const DEFAULT_WORKSPACE_BYTES = 4096 * MB;
const DEFAULT_RESERVE_BYTES = 1024 * MB;
const RESERVE_INODES = 10_000;
/** Space that others free can hide a folder's growth from the estimate, but for no longer than this. */
const MEASURE_AGAIN_MS = 10_000;

export interface Room {
  /** When it was found. */
  readonly at: number;
  /** Negative once a limit is passed. */
  readonly bytes: number;
  /** The limit that is nearest, in words for the model. */
  readonly limit: string;
  /** The most that one more file may hold, and why. */
  readonly fileBytes: number;
  readonly fileLimit: string;
}

/** By folder: what it held, and what was free on its disk at the time. */
const measured = new LRUCache<string, { bytes: number; isComplete: boolean; free: number }>({
  max: 4096,
  ttl: MEASURE_AGAIN_MS,
});

export class DiskQuota {
  readonly #folder: string;
  readonly #limits: SandboxLimits;
  readonly #isConfigured: boolean;

  /** A configured folder may hold any amount of the host's own, so it has a limit only if the host sets one. */
  constructor(folder: string, limits: SandboxLimits, { isConfigured }: { isConfigured: boolean }) {
    this.#folder = folder;
    this.#limits = limits;
    this.#isConfigured = isConfigured;
  }

  /** The folder must exist. It is walked only if the disk has lost enough space to bring it within `wanted` of its limit. */
  async room(wanted = this.#limits.fileMb * MB): Promise<Room> {
    const { fileMb, workspaceMb, reserveMb } = this.#limits;
    const { bsize, blocks, bavail, files, ffree } = await statfs(this.#folder);
    // Some network file systems state no size.
    const [size, free] = blocks > 0 ? [blocks * bsize, bavail * bsize] : [Infinity, Number.MAX_SAFE_INTEGER];
    const reserve = reserveMb === undefined ? Math.min(DEFAULT_RESERVE_BYTES, size / 10) : reserveMb * MB;
    const inodesShort = Math.min(RESERVE_INODES, files / 10) - ffree;
    const rooms = [
      { bytes: inodesShort > 0 ? -inodesShort * bsize : free - reserve, limit: "the disk is nearly full" },
    ];

    if (workspaceMb !== undefined || !this.#isConfigured) {
      const most = workspaceMb === undefined ? Math.min(DEFAULT_WORKSPACE_BYTES, size / 4) : workspaceMb * MB;
      const { bytes, isComplete } = await this.#usage(free, most - wanted);
      rooms.push({ bytes: most - bytes, limit: `the workspace may hold ${Math.floor(most / MB)} MB` });
      if (!isComplete && !this.#isConfigured) {
        rooms.push({ bytes: 0, limit: "a folder in the workspace is locked or too deep, so its size is unknown" });
      }
    }
    const nearest = rooms.reduce((a, b) => (b.bytes < a.bytes ? b : a));
    const fileBytes = Math.floor(Math.max(0, Math.min(nearest.bytes, fileMb * MB)));
    const fileLimit = nearest.bytes < fileMb * MB ? nearest.limit : `a file may hold ${fileMb} MB`;
    return { ...nearest, at: Date.now(), fileBytes, fileLimit };
  }

  /** Rejects unless a file of this size may be written. One that replaces a larger always may. */
  async admit(bytes: number, replacedBytes?: number): Promise<void> {
    if (replacedBytes !== undefined && bytes <= replacedBytes) return;
    const room = await this.room(bytes + 1);
    if (bytes > room.fileBytes || room.bytes <= 0) throw new Error(`There is no room for it: ${room.fileLimit}.`);
  }

  async #usage(free: number, doubtAbove: number) {
    const last = measured.get(this.#folder);
    const estimate = last?.isComplete ? last.bytes + Math.max(0, last.free - free) : Infinity;
    if (estimate <= doubtAbove) return { bytes: estimate, isComplete: true };
    const { bytes, isComplete } = await diskUsage(this.#folder);
    measured.set(this.#folder, { bytes, isComplete, free });
    return { bytes, isComplete };
  }
}
