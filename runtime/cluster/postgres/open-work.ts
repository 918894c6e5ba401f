// What sessions have yet to do, as workers read it.
import type { Change } from "../../session/driver.ts";
import { leaseLost } from "../../stores/errors.ts";
import type { Database } from "../../stores/postgres/database.ts";
import { RUN_COLUMNS, type RunRow } from "../../stores/runs.ts";
import { bodies } from "../../stores/sql.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import { isPresent } from "./callers.ts";
import { IS_RUNNABLE } from "./sent-runs.ts";

interface Open {
  readonly id: string;
  /** Its place in line. */
  readonly order: number;
  readonly spec: string | null;
}

export interface OpenRun extends Open {
  readonly change: null;
  /** Null if it has none that is still there. */
  readonly caller: string | null;
  readonly aborted: boolean;
  readonly confirmed: number;
  /** Why the caller could not deliver the next reply. */
  readonly refusal: string | null;
  readonly wantsText: boolean;
  /** It was read before, by this worker or another. */
  readonly taken: boolean;
  readonly ageMs: number;
  /** An earlier run of the session is not settled, and has no caller. */
  readonly behind: boolean;
  /** Null for a run that the worker has. */
  readonly stored: RunRow | null;
}

export interface OpenOperation extends Open {
  readonly change: Change;
}

/** In order. `known` holds the `order` of each run that the worker has. Rejects if the lease `token` is lost. */
export async function openWork(database: Database, session: string, token: string, known: readonly number[]) {
  const [row] = await database.write<{ runs: OpenRun[]; operations: OpenOperation[] }>(
    // The mark need not wait for the disk: whatever is then written for the run does, and comes later in the log.
    `WITH marked AS (UPDATE runs SET taken = true WHERE session = $1 AND ${IS_RUNNABLE} AND NOT taken AND NOT EXISTS (
       SELECT FROM errands WHERE session = $1 AND outcome IS NULL AND accepted_order < runs.accepted_order))
     SELECT set_config('synchronous_commit', 'off', true),
       (SELECT coalesce(json_agg(run), '[]') FROM (
         SELECT id, accepted_order AS order, card AS spec, NULL AS change, aborted, confirmed, refusal::json, taken,
           wants_text AS "wantsText", CASE WHEN ${isPresent("r.caller")} THEN caller END AS caller,
           extract(epoch FROM now() - accepted_at) * 1000 AS "ageMs",
           EXISTS (SELECT FROM runs earlier WHERE session = $1 AND settled_order IS NULL
             AND accepted_order < r.accepted_order AND NOT ${isPresent("earlier.caller")}) AS behind,
           CASE WHEN accepted_order <> ALL ($3::bigint[])
             THEN (SELECT to_json(stored) FROM (SELECT ${RUN_COLUMNS}) stored) END AS stored
         FROM runs r WHERE session = $1 AND ${IS_RUNNABLE}) run) AS runs,
       (SELECT coalesce(json_agg(operation), '[]') FROM (
         SELECT id, accepted_order AS order, card AS spec, body::json AS change
         FROM errands WHERE session = $1 AND outcome IS NULL) operation) AS operations
     FROM sessions WHERE id = $1 AND token = $2`,
    [session, token, known],
  );
  if (!row) throw leaseLost("a session");
  return [...row.runs, ...row.operations].sort((a, b) => a.order - b.order);
}

/** Has a run wait with the one that took its message in. */
export async function parkWith(database: Database, session: string, id: string, hostId: string): Promise<void> {
  await database.write(
    `WITH host AS (SELECT parked FROM runs WHERE session = $1 AND id = $3 FOR UPDATE)
     UPDATE runs SET merged_into = $3, parked = host.parked FROM host WHERE session = $1 AND id = $2 AND NOT aborted`,
    [session, id, hostId],
  );
}

/** The sessions that have something to do and no worker. */
export function unattended(database: Database): Promise<SessionAddress[]> {
  return bodies(
    database.read(
      `SELECT address AS body FROM (
         SELECT id, address FROM sessions WHERE id IN (SELECT session FROM runs WHERE ${IS_RUNNABLE})
         UNION SELECT session, address FROM errands WHERE outcome IS NULL) waiting
       WHERE NOT EXISTS (SELECT FROM sessions WHERE id = waiting.id AND expires_at > clock_timestamp())`,
    ),
  );
}
