// Runs as their senders write them, without the session's lease. Each statement is safe to repeat.

import { type Database, digest } from "../../stores/postgres/database.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import { forgetting, IS_OPEN, runRow, settling } from "../../stores/postgres/run-rows.ts";
import type { RunReply, RunRequest, RunResult } from "../../stores/run.ts";
import type { SessionAddress } from "../../stores/stores.ts";

/** A caller, or a worker that sends in the name of whoever last sent to the session `like`. */
export type Sender = { readonly caller: string; readonly card: string } | { readonly like: SessionAddress };

/** The ids of a run's row. */
export interface RunKey {
  readonly session: string;
  readonly id: string;
}

export interface Progress extends RunKey {
  /** It is not settled, and is the asking caller's to deliver. */
  readonly carried: boolean;
  readonly confirmed: number;
  readonly refused: boolean;
  /** No worker holds its session. */
  readonly unattended: boolean;
  /** Those that the asker does not have. */
  readonly replies: readonly RunReply[];
  readonly result?: RunResult;
  /** For a run that was not asked about. */
  readonly found?: { readonly address: SessionAddress; readonly request: RunRequest };
}

interface ProgressRow extends Omit<Progress, "replies" | "result" | "found"> {
  readonly replies: readonly string[];
  readonly result: string | null;
  readonly found: readonly [address: string, request: string] | null;
}

export function runKey(address: SessionAddress, runId: string): RunKey {
  return { session: sessionRow(address)[0], id: digest(runId) };
}

export class SentRuns {
  readonly #runs: string;
  readonly #sessions: string;
  private readonly database: Database;
  private readonly caller: string | undefined;

  /** `caller` is this process's id, unless it is a worker. */
  constructor(database: Database, caller: string | undefined) {
    this.database = database;
    this.caller = caller;
    this.#runs = `${database.schema}.runs`;
    this.#sessions = `${database.schema}.sessions`;
  }

  /** False if the run was there already, or more than `cap` are open. The session's row lock puts senders in order. */
  async insert(address: SessionAddress, request: RunRequest, sender: Sender, cap: number | null, aborted: boolean) {
    const given = "like" in sender ? [null, null, sessionRow(sender.like)[0]] : [sender.caller, sender.card, null];
    const inherited = (column: string) => `(SELECT ${column} FROM ${this.#sessions} WHERE id = $9)`;
    const rows = await this.database.query(
      `WITH sender AS (
         INSERT INTO ${this.#sessions} (id, agent, address, caller, card)
         VALUES ($1, $2, $3, coalesce($7, ${inherited("caller")}), coalesce($8, ${inherited("card")}))
         ON CONFLICT (id) DO UPDATE SET caller = excluded.caller, card = excluded.card
         RETURNING caller, card
       )
       INSERT INTO ${this.#runs} (session, id, request, message, accepted_by, caller, card, aborted)
       SELECT $1, $4, $5, $6, CASE WHEN $9 IS NULL THEN 'caller' ELSE 'worker' END, caller, card, $11 FROM sender
       WHERE $10::bigint IS NULL OR (SELECT count(*) FROM ${this.#runs} WHERE session = $1 AND ${IS_OPEN}) <= $10
       ON CONFLICT DO NOTHING RETURNING 1`,
      [...sessionRow(address), ...runRow(request), ...given, cap, aborted],
      { since: request.receivedAt },
    );
    return rows.length > 0;
  }

  /** Of the runs `asked` about that exist, and of any other that is this caller's to deliver. Oldest first. */
  async progress(asked: readonly (RunKey & { readonly heard: number })[]): Promise<Progress[]> {
    const { schema } = this.database;
    const rows = await this.database.query<ProgressRow>(
      `WITH wanted AS (
         SELECT session, id, heard FROM unnest($2::text[], $3::text[], $4::integer[]) AS asked (session, id, heard)
         FULL JOIN (SELECT session, id FROM ${this.#runs} WHERE settled_order IS NULL AND caller = $1) own
         USING (session, id)
       )
       SELECT session, id, confirmed, result, refusal IS NOT NULL AS refused,
         (caller = $1 AND settled_order IS NULL) IS TRUE AS carried,
         (SELECT expires_at < clock_timestamp() FROM ${this.#sessions} WHERE id = r.session) AS unattended,
         to_json(ARRAY(SELECT body FROM ${schema}.replies
           WHERE session = r.session AND run = r.id AND seq >= coalesce(heard, 0) ORDER BY seq)) AS replies,
         CASE WHEN heard IS NULL
           THEN json_build_array((SELECT address FROM ${this.#sessions} WHERE id = r.session), request) END AS found
       FROM wanted JOIN ${this.#runs} r USING (session, id) ORDER BY accepted_order`,
      [this.caller, asked.map((run) => run.session), asked.map((run) => run.id), asked.map((run) => run.heard)],
    );
    return rows.map(({ replies, result, found, ...row }) => ({
      ...row,
      replies: replies.map((body) => JSON.parse(body)),
      ...(result !== null && { result: JSON.parse(result) }),
      ...(found && { found: { address: JSON.parse(found[0]), request: JSON.parse(found[1]) } }),
    }));
  }

  /** False if the run has gone to another caller, or is gone. */
  confirm(key: RunKey, count: number): Promise<boolean> {
    return this.#updateOwn(key, "confirmed = greatest(confirmed, $4)", [count]);
  }

  async refuse(key: RunKey, reason: string): Promise<void> {
    await this.#updateOwn(key, "refusal = $4", [JSON.stringify(reason)]);
  }

  async settle(key: RunKey, confirmed: number): Promise<void> {
    const { schema } = this.database;
    await this.#updateOwn(
      key,
      `confirmed = $4, ${settling(schema)}`,
      [confirmed],
      `WITH forgotten AS (${forgetting(schema)})`,
    );
  }

  /** Asks for one open run to be aborted, or for all of a session's and its compactions. Resolves with the runs. */
  async abort(session: string, id?: string): Promise<RunRequest[]> {
    const rows = await this.database.query<{ request: string }>(
      `WITH errands AS (UPDATE ${this.database.schema}.errands SET aborted = true WHERE session = $1 AND $2::text IS NULL)
       UPDATE ${this.#runs} SET aborted = true WHERE session = $1 AND ${IS_OPEN} AND ($2 IS NULL OR id = $2)
       RETURNING request`,
      [session, id],
    );
    return rows.map((row) => JSON.parse(row.request));
  }

  /** Ends a run that no worker has seen, unless one holds its session and so will see to it. */
  async withdraw({ session, id }: RunKey, result: RunResult): Promise<boolean> {
    const rows = await this.database.query(
      `WITH unheld AS (SELECT FROM ${this.#sessions} WHERE id = $1 AND expires_at < clock_timestamp() FOR UPDATE)
       UPDATE ${this.#runs} SET result = $3 FROM unheld WHERE session = $1 AND id = $2 AND ${IS_OPEN} AND NOT taken
       RETURNING 1`,
      [session, id, JSON.stringify(result)],
    );
    return rows.length > 0;
  }

  /** The sessions that have an open run: all of them, or just `session` if it has. */
  async busy(session?: string): Promise<SessionAddress[]> {
    const rows = await this.database.query<{ address: string }>(
      `SELECT address FROM ${this.#sessions}
       WHERE id IN (SELECT session FROM ${this.#runs} WHERE ${IS_OPEN} ${session ? "AND session = $1" : ""})`,
      session ? [session] : [],
    );
    return rows.map((row) => JSON.parse(row.address));
  }

  async #updateOwn({ session, id }: RunKey, set: string, values: unknown[], before = ""): Promise<boolean> {
    const rows = await this.database.query(
      `${before} UPDATE ${this.#runs} SET ${set}
       WHERE session = $1 AND id = $2 AND caller = $3 AND settled_order IS NULL RETURNING 1`,
      [session, id, this.caller, ...values],
    );
    return rows.length > 0;
  }
}
