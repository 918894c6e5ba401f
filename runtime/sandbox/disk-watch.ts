// The kernel limits the size of each file that a command writes, but not of all together. So they are watched.
import { constants } from "node:os";
import { relative } from "node:path";
import { waitUpTo } from "../async/timeout.ts";
import { MB } from "../config/sandbox.ts";
import type { Room } from "./disk-quota.ts";
import { type CountedFile, diskUsage } from "./disk-usage.ts";
import type { ProcessTree } from "./process-tree.ts";
import type { Workspace } from "./workspace.ts";

const EVERY_MS = 100;
/** A command that began past a limit, perhaps to tidy up, is not killed for what the stores write meanwhile. */
const GRACE_BYTES = MB;
/** Files are stamped by a clock that lags. */
const CLOCK_LAG_MS = 20;
/** How long killing a command waits for its files to be removed. */
const RECLAIM_MS = 10_000;
const FILE_TOO_LARGE = 128 + constants.signals.SIGXFSZ;

/**
 * Kills a command that passes a limit on disk space, and removes its largest files until the limit holds again. The
 * tree that it gives ends only after that. `report` gets the command's status if a limit had a part in its end.
 */
export function watchDisk(
  tree: ProcessTree,
  workspace: Workspace,
  atStart: Room,
  report: (status: string) => void,
): ProcessTree {
  const allowed = atStart.bytes > 0 ? 0 : atStart.bytes - GRACE_BYTES;
  const excess = async () => {
    const room = await workspace.quota.room(0).catch(() => undefined);
    return room && room.bytes < allowed ? { bytes: allowed - room.bytes, limit: room.limit } : undefined;
  };

  let killedFor: string | undefined;
  let isChecking = false;
  const watching = setInterval(async () => {
    if (isChecking) return;
    isChecking = true;
    killedFor = (await excess())?.limit;
    if (killedFor) void tree.kill();
    else isChecking = false;
  }, EVERY_MS).unref();

  const ended = tree.ended.then(async (code) => {
    clearInterval(watching);
    const over = await excess();
    const limit = killedFor ?? over?.limit;
    if (limit) {
      const removed = over ? await reclaim(workspace, atStart.at, over.bytes) : [];
      const names = [...removed.slice(0, 5), ...(removed.length > 5 ? [`${removed.length - 5} more`] : [])].join(", ");
      report(`stopped because ${limit}${names && `. Of the files that it wrote, these were removed: ${names}`}`);
    } else if (code === FILE_TOO_LARGE || (code !== 0 && atStart.fileBytes === 0)) {
      report(`exited with code ${code}, and ${atStart.fileLimit}`);
    }
    return code;
  });
  return { ...tree, ended, kill: () => tree.kill().then((code) => waitUpTo(RECLAIM_MS, ended).then(() => code)) };
}

/** What a command wrote and may lose, in that order. Another may have filled the disk, so a few small files stay. */
async function expendable({ root, shared }: Workspace, since: number): Promise<CountedFile[]> {
  const isNew = (time: number) => time >= since - CLOCK_LAG_MS;
  const [large, grown, small]: [CountedFile[], CountedFile[], CountedFile[]] = [[], [], []];
  await diskUsage(root, (file) => {
    if (isNew(file.stats.birthtimeMs)) (file.bytes >= MB ? large : small).push(file);
    // In a shared workspace, a file that was there before may be another's work.
    else if (!shared && isNew(file.stats.ctimeMs) && file.bytes >= MB) grown.push(file);
  });
  const areMany = small.reduce((sum, { bytes }) => sum + bytes, 0) >= MB;
  return [large, areMany ? small : [], grown].flatMap((files) => files.sort((a, b) => b.bytes - a.bytes));
}

async function reclaim(workspace: Workspace, since: number, bytes: number): Promise<string[]> {
  const removed: string[] = [];
  let owed = bytes;
  for (const file of await expendable(workspace, since)) {
    if (owed <= 0) break;
    const path = relative(workspace.root, file.path);
    try {
      await workspace.remove(file.path, { isOwner: false });
      removed.push(path);
      if (file.stats.nlink === 1) owed -= file.bytes;
    } catch {
      // It is gone already, or instructs the agent.
    }
  }
  return removed;
}
