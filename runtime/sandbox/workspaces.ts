// Which folder a session works in.
import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import type { AgentSettings } from "../config/agents.ts";
import { ReactorError } from "../config/error.ts";
import { expandHome } from "../config/state-dir.ts";
import { DiskQuota } from "./disk-quota.ts";
import { FolderWorkspace } from "./folder-workspace.ts";
import { clearOldMedia, MediaCopies } from "./media-copies.ts";
import { contains, ifMissing, realPathOf } from "./paths.ts";
import { removeFolder } from "./remove-folder.ts";
import type { SharedStorage } from "./shared-storage.ts";
import { WORKSPACES, type Workspace } from "./workspace.ts";

const MEDIA = "media";

interface WorkspacesOptions {
  readonly settings: Pick<AgentSettings, "workspace" | "sandbox">;
  readonly agentId: string;
  readonly stateDir: string;
  readonly configFile?: string;
  readonly agentDir?: string;
  /** For a cluster's worker. */
  readonly storage?: SharedStorage;
}

export function createWorkspaces({ settings, agentId, stateDir, configFile, agentDir, storage }: WorkspacesOptions) {
  const { mode, scope, workspaceAccess, limits } = settings.sandbox;
  /** The real paths of the folders that were found safe. With a size, the cache does not claim its memory at once. */
  const admitted = new LRUCache<string, string>({ maxSize: 1024, sizeCalculation: () => 1 });
  let realState: string | undefined;

  async function stateFolder() {
    realState ??= await realPathOf(resolve(stateDir));
    return realState;
  }

  /** The folders that hold only what is this session's, within the state folder's `workspaces`. */
  function foldersOf(sessionKey: string) {
    const files = join(folderName(agentId), folderName(sessionKey));
    return { files, media: join(MEDIA, files) };
  }

  async function admit(folder: string) {
    const [root, state] = await Promise.all([realPathOf(folder), stateFolder()]);
    const refuse = (why: string) =>
      new ReactorError("unsafe_workspace", `The workspace ${folder} ${why}. Give the agent a folder of its own.`);
    // Both where each really is and where it is named: a link in the workspace could be pointed elsewhere.
    const holds = async (path: string) =>
      contains(root, await realPathOf(path)) || contains(root, join(await realPathOf(dirname(path)), basename(path)));

    if (await holds(resolve(stateDir))) throw refuse(`contains the state folder ${stateDir}`);
    if (configFile && (await holds(resolve(configFile)))) throw refuse(`contains the configuration file ${configFile}`);
    const keys = agentDir && resolve(agentDir, "auth-profiles.json");
    if (keys && (await holds(keys)) && (await stat(keys).catch(ifMissing)))
      throw refuse(`contains the keys in ${keys}`);
    const all = join(state, WORKSPACES);
    if (contains(join(state, "agents"), root) || contains(join(all, MEDIA), root) || root === all) {
      throw refuse("is where the state folder keeps sessions, media and keys");
    }
    if ((await stat(root).catch(ifMissing))?.isDirectory() === false) throw refuse("is a file");
    return root;
  }

  return {
    /** `dir` takes the place of the configured workspace. */
    async open(sessionKey: string, dir = settings.workspace, ownerKey = sessionKey): Promise<Workspace> {
      const isMain = sessionKey === "main" || sessionKey === `agent:${agentId}:main`;
      const sandboxed = mode === "all" || (mode === "non-main" && !isMain);
      const given = sandboxed && workspaceAccess === "none" ? undefined : dir;
      const writable = !sandboxed || workspaceAccess !== "ro";
      const all = join(await stateFolder(), WORKSPACES);
      const own = foldersOf(ownerKey);
      const stateProblem = await storage?.problem();
      const media = new MediaCopies(join(all, own.media), limits, stateProblem);
      clearOldMedia(join(all, MEDIA));

      // No such folder is ever made, so nothing of a stale one reaches the prompt or a reply.
      const nowhere = join(all, "unavailable");

      if (given === undefined) {
        const folders = { session: own.files, agent: join(folderName(agentId), "agent"), shared: "shared" };
        const root = stateProblem ? nowhere : join(all, folders[scope]);
        const quota = new DiskQuota(root, limits, { isConfigured: false });
        const access = { writable: writable && !stateProblem, unavailable: stateProblem };
        return new FolderWorkspace({ root, sandboxed, shared: scope !== "session", quota, media, ...access });
      }
      const alias = resolve(expandHome(given));
      const real = admitted.get(alias) ?? (await admit(alias));
      admitted.set(alias, real);
      const unavailable = writable ? await storage?.problem(alias) : undefined;
      const root = unavailable ? nowhere : real;
      const quota = new DiskQuota(root, limits, { isConfigured: true });
      const access = { writable: writable && !unavailable, unavailable };
      return new FolderWorkspace({ root, alias, sandboxed, shared: true, quota, media, ...access });
    },

    /** Removes the session's own folder and its copies of media, and never a folder that it shares. */
    async erase(sessionKey: string, vacate: (root: string) => Promise<void>): Promise<void> {
      const all = join(await stateFolder(), WORKSPACES);
      const { files, media } = foldersOf(sessionKey);
      const folders = [files, media];
      await vacate(join(all, files));
      await storage?.eraseElsewhere(folders);
      await Promise.all(folders.map((folder) => removeFolder(join(all, folder))));
    },
  };
}

/** Readable, and distinct for distinct keys whatever the file system makes of case. */
function folderName(key: string): string {
  const digest = createHash("sha256").update(key, "utf16le").digest("hex");
  return `${key.slice(0, 40).replace(/[^a-z0-9]+/gi, "_")}-${digest.slice(0, 24)}`;
}
