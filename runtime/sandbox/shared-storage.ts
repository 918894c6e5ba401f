// Whether a cluster's workers see the same files. The first to use a folder leaves a random id there, and in the
// stores. A worker that does not find that id has another disk, where a workspace would be stale or outlive its session.
import { hash, randomUUID } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { z } from "zod";
import { codeOf } from "../config/error.ts";
import type { Stores } from "../stores/stores.ts";
import { realPathOf } from "./paths.ts";
import { readPinned, writePinned } from "./pinned-files.ts";
import { removeFolder } from "./remove-folder.ts";
import { WORKSPACES } from "./workspace.ts";

const MARKER = ".pi-reactor-storage";
const CHECK_EVERY_MS = 30_000;
/** A worker with another disk is taken to have left once it has been silent this long. */
const GONE_AFTER_MS = 4 * CHECK_EVERY_MS;
/** With more deletions waiting for it than this, the first disk is given up, and no worker trusts it again. */
const MAX_WAITING = 10_000;

const recordSchema = z.object({
  version: z.literal(1),
  id: z.string().optional(),
  /** When a worker with another disk last looked. */
  strangerAt: z.number().default(0),
  /** The folders of the sessions that such workers deleted, which the first disk may still have. */
  deleted: z.array(z.string().regex(/^[\w-]+([/\\][\w-]+)+$/)).default([]),
});

export interface SharedStorage {
  /** Why no run may use the files in a configured workspace, or by default those in the state folder. */
  problem(workspace?: string): Promise<string | undefined>;
  /** Has these folders, within the state folder's workspaces, removed from a disk that this worker cannot reach. */
  eraseElsewhere(folders: readonly string[]): Promise<void>;
  close(): void;
}

/** For a worker. Resolves once the other workers can know of it. */
export async function joinSharedStorage(stores: Pick<Stores, "document">, stateDir: string): Promise<SharedStorage> {
  const state = sharedFolder(stores, "state", join(resolve(stateDir), WORKSPACES));
  const configured = new Map<string, ReturnType<typeof sharedFolder>>();
  const folderAt = (path: string) => sharedFolder(stores, hash("sha256", path).slice(0, 32), path);
  await state.problem();
  // An outage fails the runs' own checks, which report it.
  const checks = setInterval(() => {
    for (const folder of [state, ...configured.values().filter(({ isStranger }) => isStranger())]) {
      folder.problem().catch(() => {});
    }
  }, CHECK_EVERY_MS).unref();
  return {
    problem: (path) => (path === undefined ? state : configured.getOrInsertComputed(path, folderAt)).problem(),
    eraseElsewhere: state.eraseElsewhere,
    close: () => clearInterval(checks),
  };
}

function sharedFolder(stores: Pick<Stores, "document">, name: string, folder: string) {
  const record = stores.document({
    name: `storage/${name}`,
    parse: (stored) => recordSchema.parse(stored ?? { version: 1 }),
  });
  const marker = async () => join(await realPathOf(folder), MARKER);
  const readMarker = async () => (await readPinned(await marker(), 100).catch(() => "")).toString().trim();
  /** The id that this worker has found here. */
  let found: string | undefined;

  /** False if the folder is read-only: then no run can have changed it. */
  async function writeMarker(id: string): Promise<boolean> {
    try {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writePinned(await marker(), `${id}\n`, { inPlace: false });
      return true;
    } catch (error) {
      if (["EROFS", "EACCES"].includes(codeOf(error) ?? "")) return false;
      throw error;
    }
  }

  async function look() {
    let current = await record.read();
    if (current.id === undefined) {
      current = await record.update(async (latest) => {
        if (latest.id !== undefined) return latest;
        // Another cluster may use the folder too.
        const id = (await readMarker()).match(/^[\w-]{36}$/)?.[0] ?? randomUUID();
        return (await writeMarker(id)) ? { ...latest, id } : latest;
      });
    }
    if (current.id === undefined) return { ...current, isShared: true };
    if ((await readMarker()) === current.id) found = current.id;
    // In a configured workspace, a command can remove the marker.
    else if (found === current.id) await writeMarker(current.id).catch(() => {});
    return { ...current, isShared: found === current.id };
  }

  /** Under the record's lock, so that no worker removes a folder which another has since begun again. */
  const eraseDeleted = () =>
    record.update(async (latest) => {
      for (const deleted of latest.deleted) await removeFolder(join(folder, deleted));
      return { ...latest, deleted: [] };
    });

  return {
    isStranger: () => found === undefined,

    async problem(): Promise<string | undefined> {
      const { id, strangerAt, deleted, isShared } = await look();
      const silentMs = Date.now() - strangerAt;
      const remedy = "Mount the same storage there on every worker.";
      if (isShared) {
        if (deleted.length > 0) await eraseDeleted();
        return silentMs < GONE_AFTER_MS ? `Another worker does not share the folder ${folder}. ${remedy}` : undefined;
      }
      if (silentMs > CHECK_EVERY_MS / 2) await record.update((latest) => ({ ...latest, strangerAt: Date.now() }));
      const replacing = `If this disk replaces the old one for good, write ${id} into ${join(folder, MARKER)}.`;
      return `This worker does not share the folder ${folder} with the cluster's others. ${remedy} ${replacing}`;
    },

    async eraseElsewhere(folders: readonly string[]): Promise<void> {
      if ((await look()).isShared) return;
      await record.update((latest) =>
        latest.deleted.length < MAX_WAITING
          ? { ...latest, deleted: [...new Set([...latest.deleted, ...folders])] }
          : { ...latest, id: randomUUID(), deleted: [] },
      );
    },
  };
}
