// Callers' leases. A run's replies go to its caller for as long as that lasts, and then to one that adopts the run.
import type { Database } from "../../stores/postgres/database.ts";
import { LEASE_MS, NEW_EXPIRY } from "../../stores/postgres/leases.ts";
import type { RunKey } from "./sent-runs.ts";

/** A condition on the column `caller`. Nobody can renew while the server is down, so a restart extends every lease. */
export function isPresent(caller: string): string {
  return `EXISTS (SELECT FROM callers c WHERE c.id = ${caller} AND
    greatest(c.expires_at, pg_postmaster_start_time() + interval '${LEASE_MS} milliseconds') > clock_timestamp())`;
}

export async function renewCaller(database: Database, id: string): Promise<void> {
  await database.write(
    `INSERT INTO callers VALUES ($1, ${NEW_EXPIRY}) ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`,
    [id],
  );
}

/** One try: a lease that is not given back runs out. */
export async function removeCaller(database: Database, id: string): Promise<void> {
  await database.attempt(`DELETE FROM ${database.schema}.callers WHERE id = $1`, [id]).catch(() => {});
}

/** Makes a question that is true until every other caller that has runs has renewed its lease, or lost it. */
export async function rollCall(database: Database, id: string): Promise<() => Promise<boolean>> {
  const [start] = await database.read<{ expiry: string }>(`SELECT to_json(${NEW_EXPIRY}) AS expiry`);
  const unheard = `SELECT FROM runs r JOIN callers other ON other.id = r.caller
    WHERE settled_order IS NULL AND other.id <> $1 AND other.expires_at < $2 AND ${isPresent("other.id")} LIMIT 1`;
  return async () => (await database.read(unheard, [id, start?.expiry])).length > 0;
}

/** Removes the callers that are gone, and the outcomes that they never came for. */
export async function forgetCallers(database: Database): Promise<void> {
  await database.write(
    `WITH gone AS (DELETE FROM callers old WHERE NOT ${isPresent("old.id")})
     DELETE FROM errands o WHERE outcome IS NOT NULL AND NOT ${isPresent("o.caller")}`,
  );
}

/**
 * Takes over the unsettled runs that have no caller: those of `sessions`, or all. Resolves with the parked ones that
 * have a reply or an approval which no host has had, since nothing else would find those before their decision.
 */
export function adoptRuns(database: Database, id: string, sessions: readonly string[] | "all"): Promise<RunKey[]> {
  return database.write(
    `WITH adopted AS (
       UPDATE runs SET caller = $1, refusal = NULL WHERE (session, id) IN (
         SELECT session, id FROM runs r
         WHERE settled_order IS NULL AND ($2::text[] IS NULL OR session = ANY ($2))
           AND caller IS DISTINCT FROM $1 AND NOT ${isPresent("r.caller")}
         FOR UPDATE SKIP LOCKED)
       RETURNING session, id, parked, confirmed)
     SELECT session, id FROM adopted r WHERE parked > 0 AND (
       EXISTS (SELECT FROM replies WHERE session = r.session AND run = r.id AND seq >= r.confirmed) OR
       EXISTS (SELECT FROM approvals WHERE session = r.session AND run = r.id AND decision IS NULL AND NOT announced))`,
    [id, sessions === "all" ? null : sessions],
  );
}
