// Callers' leases. A run's replies go to its caller for as long as that lasts, and then to one that adopts the run.
import type { Database } from "../../stores/postgres/database.ts";
import { LEASE_MS, NEW_EXPIRY } from "../../stores/postgres/leases.ts";

/** A condition on the column `caller`. Nobody can renew while the server is down, so a restart extends every lease. */
export function isPresent(schema: string, caller: string): string {
  return `EXISTS (SELECT FROM ${schema}.callers c WHERE c.id = ${caller} AND
    greatest(c.expires_at, pg_postmaster_start_time() + interval '${LEASE_MS} milliseconds') > clock_timestamp())`;
}

export async function renewCaller(database: Database, id: string): Promise<void> {
  await database.query(
    `INSERT INTO ${database.schema}.callers VALUES ($1, ${NEW_EXPIRY})
     ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`,
    [id],
  );
}

/** One try: a lease that is not given back runs out. */
export async function removeCaller(database: Database, id: string): Promise<void> {
  await database.attempt(`DELETE FROM ${database.schema}.callers WHERE id = $1`, [id]).catch(() => {});
}

/** Makes a question that is true until every other caller that has runs has renewed its lease, or lost it. */
export async function rollCall(database: Database, id: string): Promise<() => Promise<boolean>> {
  const { schema } = database;
  const [start] = await database.query<{ expiry: string }>(`SELECT to_json(${NEW_EXPIRY}) AS expiry`);
  const unheard = `SELECT FROM ${schema}.runs r JOIN ${schema}.callers other ON other.id = r.caller
    WHERE settled_order IS NULL AND other.id <> $1 AND other.expires_at < $2 AND ${isPresent(schema, "other.id")} LIMIT 1`;
  return async () => (await database.query(unheard, [id, start?.expiry])).length > 0;
}

/** Removes the callers that are gone, and the outcomes that they never came for. */
export async function forgetCallers(database: Database): Promise<void> {
  const { schema } = database;
  await database.query(
    `WITH gone AS (DELETE FROM ${schema}.callers old WHERE NOT ${isPresent(schema, "old.id")})
     DELETE FROM ${schema}.errands e WHERE outcome IS NOT NULL AND NOT ${isPresent(schema, "e.caller")}`,
  );
}

/** Takes over the unsettled runs that have no caller: those of `sessions`, or all. */
export async function adoptRuns(database: Database, id: string, sessions: readonly string[] | "all"): Promise<void> {
  const { schema } = database;
  await database.query(
    `UPDATE ${schema}.runs SET caller = $1, refusal = NULL WHERE (session, id) IN (
       SELECT session, id FROM ${schema}.runs r
       WHERE settled_order IS NULL AND ($2::text[] IS NULL OR session = ANY ($2))
         AND caller IS DISTINCT FROM $1 AND NOT ${isPresent(schema, "r.caller")}
       FOR UPDATE SKIP LOCKED)`,
    [id, sessions === "all" ? null : sessions],
  );
}
