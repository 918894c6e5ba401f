// Which folder a session works in.
import { createHash } from "node:crypto";
import { chmod, readdir, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import type { AgentSettings } from "../config/agents.ts";
import { ReactorError } from "../config/error.ts";
import { expandHome } from "../config/state-dir.ts";
import { FolderWorkspace } from "./folder-workspace.ts";
import { contains, ifMissing, realPathOf } from "./paths.ts";
import type { Workspace } from "./workspace.ts";

interface WorkspacesOptions {
  readonly settings: Pick<AgentSettings, "workspace" | "sandbox">;
  readonly agentId: string;
  readonly stateDir: string;
  readonly configFile?: string;
  readonly agentDir?: string;
}

export function createWorkspaces({ settings, agentId, stateDir, configFile, agentDir }: WorkspacesOptions) {
  const { mode, scope, workspaceAccess } = settings.sandbox;
  const workspaces = new LRUCache<string, Workspace>({ max: 1024 });
  let realState: string | undefined;

  async function stateFolder() {
    realState ??= await realPathOf(resolve(stateDir));
    return realState;
  }

  async function ownFolder(sessionKey: string, within: typeof scope) {
    const all = join(await stateFolder(), "workspaces");
    if (within === "shared") return join(all, "shared");
    return join(all, folderName(agentId), within === "agent" ? "agent" : folderName(sessionKey));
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
    if (contains(join(state, "agents"), root) || root === join(state, "workspaces")) {
      throw refuse("is where the state folder keeps sessions and keys");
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
      const key = given === undefined ? `own ${sandboxed} ${ownerKey}` : `${sandboxed} ${given}`;
      const known = workspaces.get(key);
      if (known) return known;

      const alias = given === undefined ? undefined : resolve(expandHome(given));
      const workspace = new FolderWorkspace({
        root: await (alias === undefined ? ownFolder(ownerKey, scope) : admit(alias)),
        alias,
        sandboxed,
        writable: !sandboxed || workspaceAccess !== "ro",
        shared: alias !== undefined || scope !== "session",
      });
      workspaces.set(key, workspace);
      return workspace;
    },

    /** Removes the session's own folder, and never one that it shares. */
    async erase(sessionKey: string): Promise<void> {
      const folder = await ownFolder(sessionKey, "session");
      const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 });
      await remove().catch(() => unlock(folder).then(remove));
    },
  };
}

/** Readable, and distinct for distinct keys whatever the file system makes of case. */
function folderName(key: string): string {
  const digest = createHash("sha256").update(key, "utf16le").digest("hex");
  return `${key.slice(0, 40).replace(/[^a-z0-9]+/gi, "_")}-${digest.slice(0, 24)}`;
}

/** Commands leave read-only folders behind: Go's module cache is one. */
async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
  }
}
