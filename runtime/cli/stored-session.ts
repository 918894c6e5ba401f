// How the commands that only read sessions find one. They take no lease, so they are safe beside a running host.
import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { ReactorError } from "../config/error.ts";
import { loadConfig } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { resolveStateDir } from "../config/state-dir.ts";
import { openStores } from "../open-stores.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";

export interface StoreFlags {
  readonly config?: string;
  readonly stateDir?: string;
  readonly agent?: string;
}

export async function withStores<T>(
  flags: StoreFlags,
  use: (stores: Stores, config: Config, stateDir: string) => Promise<T>,
): Promise<T> {
  const stateDir = resolveStateDir(flags.stateDir);
  const { config } = await loadConfig(flags.config, stateDir);
  const stores = await openStores(config, stateDir);
  try {
    return await use(stores, config, stateDir);
  } finally {
    await stores.close();
  }
}

/** `id` is a session's key, its id or the start of that, or the path of a transcript. */
export async function findSession(stores: Stores, id: string, agentId?: string): Promise<SessionAddress> {
  const sessions = await stores.list(agentId);
  const exact = sessions.filter(({ key, sessionId }) => key === id || sessionId === id);
  const [found, ...others] =
    exact.length > 0 ? exact : sessions.filter(({ sessionId }) => id && sessionId.startsWith(id));
  if (found && others.length === 0) return found;
  if (found) {
    const names = [found, ...others].slice(0, 5).map(({ sessionId, agentId }) => `${sessionId} (agent ${agentId})`);
    throw new ReactorError("unknown_session", `"${id}" fits several sessions: ${names.join(", ")}. Give one's id.`);
  }
  if (id.endsWith(".jsonl") && existsSync(id)) {
    return { agentId: agentId ?? "main", key: basename(id, ".jsonl"), file: resolve(id) };
  }
  throw new ReactorError("unknown_session", `There is no session "${id}". "pi-reactor session list" shows them all.`);
}
