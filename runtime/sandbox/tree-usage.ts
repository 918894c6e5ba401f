// What a process and all below it use, as Linux's /proc tells. A process may end at any moment, and then counts nothing.
import { readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";

const TMPFS = 0x0102_1994;
/** About what the kernel keeps for each file of a tmpfs. */
const INODE_BYTES = 1024;

export interface TreeUsage {
  readonly pids: readonly string[];
  readonly threads: number;
  /** A page that forked processes share counts for each. */
  readonly residentBytes: number;
  /** The sandbox's /tmp and /dev/shm, which are memory too. */
  readonly scratchBytes: number;
}

function orElse<T>(read: () => T, gone: T): T {
  try {
    return read();
  } catch {
    return gone;
  }
}

const text = (path: string) => orElse(() => readFileSync(path, "latin1"), "");

function bytesIn(report: string, fields: RegExp): number {
  return report.matchAll(fields).reduce((sum, [, kb]) => sum + Number(kb) * 1024, 0);
}

/** It stops counting past `maxThreads`. Synchronous, since these files are small and never wait for a disk. */
export function treeUsage(root: number, maxThreads: number): TreeUsage {
  const pids = [String(root)];
  let [threads, residentBytes] = [0, 0];
  for (const pid of pids) {
    const tasks = orElse(() => readdirSync(`/proc/${pid}/task`), []);
    threads += tasks.length;
    if (threads > maxThreads) break;
    residentBytes += bytesIn(text(`/proc/${pid}/status`), /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm);
    for (const task of tasks) pids.push(...(text(`/proc/${pid}/task/${task}/children`).match(/\d+/g) ?? []));
  }
  // The first is bubblewrap outside the sandbox, and the second is the sandbox's init.
  const scratchBytes = pids[1] ? tmpfsBytes(pids[1], "/tmp") + tmpfsBytes(pids[1], "/dev/shm") : 0;
  return { pids, threads, residentBytes, scratchBytes };
}

/** As `residentBytes`, with shared pages divided among those who share them. It is much slower to find. */
export async function proportionalBytes({ pids }: TreeUsage): Promise<number> {
  let bytes = 0;
  for (const pid of pids) {
    const report = await readFile(`/proc/${pid}/smaps_rollup`, "latin1").catch(() => text(`/proc/${pid}/status`));
    bytes += bytesIn(report, /^(?:Pss_Anon|Pss_Shmem|SwapPss|RssAnon|RssShmem|VmSwap):\s+(\d+)/gm);
  }
  return bytes;
}

function tmpfsBytes(pid: string, folder: string): number {
  return orElse(() => {
    const inside = `/proc/${pid}/root${folder}`;
    // Until the sandbox is set up, that is the host's own folder.
    if (statSync(inside).dev === statSync(folder, { throwIfNoEntry: false })?.dev) return 0;
    const { type, blocks, bfree, bsize, files, ffree } = statfsSync(inside);
    return type === TMPFS ? (blocks - bfree) * bsize + (files - ffree) * INODE_BYTES : 0;
  }, 0);
}
