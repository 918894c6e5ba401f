import { join } from "node:path";
import { openProfileStore, type ProfileStore } from "../auth/profile-store.ts";
import { createProfilePool } from "../auth/profiles.ts";
import type { Config } from "../config/schema.ts";
import { catalogue } from "../pi/catalogue.ts";
import { oauth } from "../pi/oauth.ts";
import { agentFolder } from "../stores/files/names.ts";
import { printNote } from "./output.ts";
import { type StoreFlags, withStores } from "./stored-session.ts";

export interface OpenAgent {
  readonly agentId: string;
  readonly config: Config;
  readonly pool: ReturnType<typeof createProfilePool>;
  readonly store: ProfileStore;
}

/** Opens one agent's credentials, with no runtime around them, for as long as `use` takes. */
export function withAgent<T>(flags: StoreFlags, use: (agent: OpenAgent) => Promise<T>): Promise<T> {
  return withStores(flags, (stores, config, stateDir) => {
    const agentId = flags.agent ?? "main";
    const place = { agentId, agentDir: join(agentFolder(stateDir, agentId), "agent"), stores };
    const pool = createProfilePool({ ...place, config, catalogue, oauth, warn: printNote });
    return use({ agentId, config, pool, store: openProfileStore(place) });
  });
}
