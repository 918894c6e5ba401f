// The stores of a cluster. docs/storage.md describes the tables.
import type { SessionSummary, Stores } from "../stores.ts";
import { Database, digest, type PostgresOptions } from "./database.ts";
import { Leases, sessionRow } from "./leases.ts";
import { migrate } from "./migrations.ts";
import { postgresDocument } from "./postgres-document.ts";
import { PostgresSession } from "./postgres-session.ts";

/** Rejects at once if the database cannot be reached. Later on, a short outage only delays. */
export async function openDatabase(options: PostgresOptions): Promise<Database> {
  const database = await Database.create(options);
  try {
    await migrate(database);
    return database;
  } catch (error) {
    await database.close();
    throw database.explain(error);
  }
}

export async function openPostgresStores(options: PostgresOptions): Promise<Stores> {
  return postgresStores(await openDatabase(options));
}

/** Closing them closes the database. */
export function postgresStores(database: Database): Stores {
  const { schema } = database;
  const leases = new Leases(database);

  async function summaries(condition: string, values: unknown[], keyPrefix = "") {
    const rows = await database.query<{ address: string; transcript_id: string; updated_at: Date; bytes: string }>(
      `SELECT address, transcript_id, updated_at, bytes FROM ${schema}.sessions
       WHERE transcript_id IS NOT NULL AND ${condition} ORDER BY updated_at DESC`,
      values,
    );
    const found = rows.map(
      (row): SessionSummary => ({
        ...JSON.parse(row.address),
        sessionId: JSON.parse(row.transcript_id),
        updatedAt: row.updated_at.getTime(),
        bytes: Number(row.bytes),
      }),
    );
    return found.filter(({ key }) => key.startsWith(keyPrefix));
  }

  return {
    session: (address) => new PostgresSession(database, leases, address),
    list(agentId, keyPrefix = "") {
      if (agentId === undefined) return summaries("true", [], keyPrefix);
      // An address is JSON that begins with the agent and the key. Half a surrogate pair is written unlike a whole one.
      const start = JSON.stringify({ agentId, key: keyPrefix.replace(/\p{Surrogate}$/u, "") }).slice(0, -'"}'.length);
      return summaries("agent = $1 AND starts_with(address, $2)", [digest(agentId), start], keyPrefix);
    },
    summary: async (agentId, key) => (await summaries("id = $1", [sessionRow({ agentId, key })[0]]))[0],
    async unsettled() {
      const rows = await database.query<{ address: string }>(
        `SELECT address FROM ${schema}.sessions
         WHERE id IN (SELECT session FROM ${schema}.runs WHERE settled_order IS NULL)`,
      );
      return rows.map((row) => JSON.parse(row.address));
    },
    document: (spec) => postgresDocument(database, spec),
    async close() {
      await leases.tenancy.end();
      await database.close();
    },
  };
}
