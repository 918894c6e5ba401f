// Who spawned whom. A key's spelling says nothing: hosts choose keys, and may take them from their users.
import type { RunRequest } from "./run.ts";
import { bodies, type Sql, sessionDigest } from "./sql.ts";

export type Family = ReturnType<typeof familyRows>;

export const ADD_SUBAGENT = "INSERT INTO subagents (id, parent, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";

const DESCENDANTS = `WITH RECURSIVE found AS (
    SELECT id, body FROM subagents WHERE parent = $1
    UNION SELECT child.id, child.body FROM found JOIN subagents child ON child.parent = found.id)
  SELECT body FROM found`;

function subagentRow(agentId: string, parent: string, key: string): string[] {
  return [sessionDigest(agentId, key), sessionDigest(agentId, parent), JSON.stringify({ parent, key })];
}

/** 0.1.0 stored no families, but a subagent's runs name the session that sent them. Undefined for any other run. */
export function migratedSubagentRow(agentId: string, key: string, { trigger, spawnedBy }: RunRequest) {
  const parent = /^(.*):subagent:[0-9a-f]{8}$/s.exec(key)?.[1];
  const isSpawned = parent !== undefined && trigger === "subagent" && spawnedBy === parent;
  return isSpawned ? subagentRow(agentId, parent, key) : undefined;
}

export function familyRows(sql: Sql) {
  const links = (statement: string, agentId: string, key: string) =>
    bodies<{ parent: string; key: string }>(sql.read(statement, [sessionDigest(agentId, key)]));

  /** The keys of the session's parent, its parent's parent and so on. */
  async function ancestors(agentId: string, key: string): Promise<string[]> {
    const [link] = await links("SELECT body FROM subagents WHERE id = $1", agentId, key);
    return link ? [link.parent, ...(await ancestors(agentId, link.parent))] : [];
  }

  return {
    ancestors,

    /** `key` must be new. */
    async add(agentId: string, parent: string, key: string): Promise<void> {
      await sql.write(ADD_SUBAGENT, subagentRow(agentId, parent, key));
    },

    async descendants(agentId: string, key: string): Promise<string[]> {
      return (await links(DESCENDANTS, agentId, key)).map((link) => link.key);
    },

    /** Forgets who spawned these. */
    remove(agentId: string, keys: readonly string[]): Promise<void> {
      const ids = JSON.stringify(keys.map((key) => [sessionDigest(agentId, key)]));
      return sql.purge("DELETE FROM subagents WHERE id IN (SELECT value ->> 0 FROM json_each($1))", [ids]);
    },
  };
}
