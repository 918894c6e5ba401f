// The stores of a cluster. docs/storage.md describes the tables.
import type pg from "pg";
import { ReactorError } from "../../config/error.ts";
import { approvalRows } from "../approvals.ts";
import { documentAt, documentRow } from "../documents.ts";
import { familyRows } from "../family.ts";
import { jobRows } from "../jobs.ts";
import { Leases } from "../leases.ts";
import { UNSETTLED_SESSIONS } from "../runs.ts";
import { bodies, digest, sessionDigest } from "../sql.ts";
import type { SessionAddress, SessionSummary, Stores } from "../stores.ts";
import { Database, type PostgresOptions } from "./database.ts";
import { NEW_EXPIRY, RENEW_MS } from "./leases.ts";
import { migrate } from "./migrations.ts";
import { PostgresSession } from "./postgres-session.ts";

const RENEW = `UPDATE sessions s SET expires_at = ${NEW_EXPIRY} FROM unnest($1::uuid[], $2::text[]) AS held (token, id)
  WHERE s.id = held.id AND s.token = held.token AND s.expires_at <> '-infinity'`;

/** Rejects at once if the database cannot be reached. Later on, a short outage only delays. */
export async function openDatabase(options: PostgresOptions): Promise<Database> {
  const database = await Database.create(options);
  const clients = [database.client(), database.client()] as const;
  try {
    await Promise.all(clients.map((client) => client.on("error", () => {}).connect()));
    await refuseSharedConnections(database, ...clients);
    await migrate(database, clients[0]);
    return database;
  } catch (error) {
    await database.close();
    throw database.explain(error);
  } finally {
    for (const client of clients) void client.end();
  }
}

/** A pooler that hands a server connection from client to client shows it in which backend answers whom. */
async function refuseSharedConnections({ place }: Database, one: pg.Client, other: pg.Client): Promise<void> {
  const backends = new Set<number>();
  const pairs = new Set<string>();
  for (const client of [one, one, other, other, one, other]) {
    const { pid } = (await client.query("SELECT pg_backend_pid() AS pid")).rows[0];
    backends.add(pid);
    pairs.add(`${client === one} ${pid}`);
  }
  if (backends.size === 2 && pairs.size === 2) return;
  throw new ReactorError(
    "invalid_config",
    `${place} is behind a pooler that shares connections, such as PgBouncer in transaction mode. A cluster needs ` +
      "LISTEN and prepared statements: set pool_mode = session, or point cluster.databaseUrl at the server itself.",
  );
}

export async function openPostgresStores(options: PostgresOptions): Promise<Stores> {
  return postgresStores(await openDatabase(options));
}

/** Closing them closes the database. */
export function postgresStores(database: Database): Stores {
  const leases = new Leases<PostgresSession>({
    pollMs: 250,
    renewMs: RENEW_MS,
    renew: (held) =>
      database.write(RENEW, [Array.from(held.keys(), ({ token }) => token), Array.from(held.values(), ({ id }) => id)]),
  });

  async function summaries(condition: string, ...values: string[]): Promise<SessionSummary[]> {
    const rows = await database.read<{ address: string; transcript_id: string; updated_at: Date; bytes: string }>(
      `SELECT address, transcript_id, updated_at, bytes FROM sessions
       WHERE transcript_id IS NOT NULL AND ${condition} ORDER BY updated_at DESC`,
      values,
    );
    return rows.map((row) => ({
      ...JSON.parse(row.address),
      sessionId: JSON.parse(row.transcript_id),
      updatedAt: row.updated_at.getTime(),
      bytes: Number(row.bytes),
    }));
  }

  const session = (address: SessionAddress) => new PostgresSession(database, leases, address);
  const document: Stores["document"] = (spec) => {
    // A lock is the lease of a session that stores nothing.
    const lock = () => session({ agentId: "", key: "", file: digest(spec.name) }).acquire();
    return documentAt(documentRow(database, database.place, spec.name, lock), spec);
  };

  return {
    session,
    list: (agentId) => (agentId === undefined ? summaries("true") : summaries("agent = $1", digest(agentId))),
    summary: async (agentId, key) => (await summaries("id = $1", sessionDigest(agentId, key)))[0],
    unsettled: () => bodies(database.read(UNSETTLED_SESSIONS)),
    approvals: approvalRows(database, session),
    jobs: jobRows(database, document),
    family: familyRows(database),
    document,
    close: () => leases.close().then(() => database.close()),
  };
}
