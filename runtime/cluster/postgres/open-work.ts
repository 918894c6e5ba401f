// What sessions have yet to do, as workers read it.
import { leaseLost } from "../../stores/errors.ts";
import type { Database } from "../../stores/postgres/database.ts";
import { IS_OPEN, type RunRow, runColumns, storedRunOf } from "../../stores/postgres/run-rows.ts";
import type { SessionAddress, StoredRun } from "../../stores/stores.ts";
import { isPresent } from "./callers.ts";
import type { Errand } from "./errand-rows.ts";

interface Open {
  readonly id: string;
  /** Its place in line. */
  readonly order: number;
  readonly card: string | null;
  readonly aborted: boolean;
  /** Null if it has none that is still there. */
  readonly caller: string | null;
}

export interface OpenRun extends Open {
  readonly kind: "run";
  readonly confirmed: number;
  readonly refusal: string | null;
  /** It was read before, by this worker or another. */
  readonly taken: boolean;
  readonly ageMs: number;
  /** An earlier run of the session is not settled, and has no caller. */
  readonly behind: boolean;
  /** Left out for a run that the worker has. */
  readonly stored?: StoredRun;
}

export interface OpenErrand extends Open {
  readonly kind: "errand";
  readonly errand: Errand;
}

interface Row {
  readonly runs: readonly (Omit<OpenRun, "stored"> & { readonly stored: RunRow | null })[];
  readonly errands: readonly (Omit<OpenErrand, "errand"> & { readonly body: string })[];
}

/** In order. `known` holds the `order` of each run that the worker has. Rejects if the lease `token` is lost. */
export async function openWork(database: Database, session: string, token: string, known: readonly number[]) {
  const { schema } = database;
  const shared = `id, accepted_order AS order, card, aborted, CASE WHEN ${isPresent(schema, "r.caller")} THEN caller END AS caller`;
  const [row] = await database.query<Row>(
    // The mark need not wait for the disk: whatever is then written for the run does, and comes later in the log.
    `WITH marked AS (UPDATE ${schema}.runs SET taken = true WHERE session = $1 AND ${IS_OPEN} AND NOT taken)
     SELECT set_config('synchronous_commit', 'off', true),
       (SELECT coalesce(json_agg(run), '[]') FROM (
         SELECT 'run' AS kind, ${shared}, confirmed, refusal::json, taken,
           extract(epoch FROM now() - accepted_at) * 1000 AS "ageMs",
           EXISTS (SELECT FROM ${schema}.runs earlier WHERE session = $1 AND settled_order IS NULL
             AND accepted_order < r.accepted_order AND NOT ${isPresent(schema, "earlier.caller")}) AS behind,
           CASE WHEN accepted_order <> ALL ($3::bigint[])
             THEN (SELECT to_json(stored) FROM (SELECT ${runColumns(schema)}) stored) END AS stored
         FROM ${schema}.runs r WHERE session = $1 AND ${IS_OPEN}) run) AS runs,
       (SELECT coalesce(json_agg(errand), '[]') FROM (
         SELECT 'errand' AS kind, ${shared}, body
         FROM ${schema}.errands r WHERE session = $1 AND outcome IS NULL) errand) AS errands
     FROM ${schema}.sessions WHERE id = $1 AND token = $2`,
    [session, token, known],
  );
  if (!row) throw leaseLost("a session");
  const runs = row.runs.map(
    ({ stored, ...run }): OpenRun => ({ ...run, stored: stored ? storedRunOf(stored) : undefined }),
  );
  const errands = row.errands.map(({ body, ...errand }): OpenErrand => ({ ...errand, errand: JSON.parse(body) }));
  return [...runs, ...errands].sort((a, b) => a.order - b.order);
}

/** The sessions that have something to do and no worker. */
export async function unattended(database: Database): Promise<SessionAddress[]> {
  const { schema } = database;
  const rows = await database.query<{ address: string }>(
    `SELECT address FROM (
       SELECT id, address FROM ${schema}.sessions WHERE id IN (SELECT session FROM ${schema}.runs WHERE ${IS_OPEN})
       UNION SELECT session, address FROM ${schema}.errands WHERE outcome IS NULL) waiting
     WHERE NOT EXISTS (SELECT FROM ${schema}.sessions WHERE id = waiting.id AND expires_at > clock_timestamp())`,
  );
  return rows.map((row) => JSON.parse(row.address));
}
