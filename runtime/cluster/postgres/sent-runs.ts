// Runs as their senders write them, without the session's lease. Each statement is safe to repeat.
import type { CompactResult } from "../../api.ts";
import { APPROVAL, type Approval } from "../../stores/approvals.ts";
import { type Database, inSchema } from "../../stores/postgres/database.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { RunReply, RunRequest, RunResult } from "../../stores/run.ts";
import { FORGETTING, IS_PENDING, runRow, SETTLING } from "../../stores/runs.ts";
import { bodies } from "../../stores/sql.ts";
import type { SessionAddress } from "../../stores/stores.ts";

/** A condition on `runs`: it is under way or in line, and waits for no approval. */
export const IS_RUNNABLE = `${IS_PENDING} AND result IS NULL`;

/** The ids of a run's row. */
export interface RunKey {
  readonly session: string;
  readonly id: string;
}

/** A compaction by hand is a run too, and its result has what `compact()` resolves with. */
export type StoredResult = RunResult & { readonly compaction?: CompactResult["result"] };

export interface Progress extends RunKey {
  /** It is not settled, and is the asking caller's to deliver. */
  readonly isOwn: boolean;
  readonly isParked: boolean;
  readonly confirmed: number;
  readonly refused: boolean;
  readonly wantsText: boolean;
  /** No worker holds its session. */
  readonly unattended: boolean;
  /** Those that the asker does not have. */
  readonly replies: readonly RunReply[];
  /** Those that wait for a decision. */
  readonly approvals: readonly Approval[];
  readonly result: StoredResult | null;
  /** For a run that the asker does not follow yet. */
  readonly found: { readonly address: SessionAddress; readonly request: RunRequest } | null;
}

interface Sending {
  /** A worker has none, and sends in the name of whoever last sent to the head of the run's family. */
  readonly spec?: string;
  /** How many may be open in the session already. */
  readonly cap?: number;
  readonly aborted: boolean;
  readonly wantsText: boolean;
}

export class SentRuns {
  readonly #database: Database;
  readonly #caller: string | undefined;

  /** `caller` is this process's id, unless it is a worker. */
  constructor(database: Database, caller: string | undefined) {
    this.#database = database;
    this.#caller = caller;
  }

  /** False if the run was there already, or is over the cap. The session's row lock puts senders in order. */
  async insert(address: SessionAddress, request: RunRequest, { spec, cap, aborted, wantsText }: Sending) {
    const [head] = this.#caller ? [] : sessionRow({ ...address, key: request.familyRoot ?? address.key });
    const inherited = (column: string) => `(SELECT ${column} FROM sessions WHERE id = $9)`;
    const statement = `WITH sender AS (
        INSERT INTO sessions (id, agent, address, caller, card)
        VALUES ($1, $2, $3, coalesce($7, ${inherited("caller")}), coalesce($8, ${inherited("card")}))
        ON CONFLICT (id) DO UPDATE SET caller = excluded.caller, card = excluded.card
        RETURNING caller, card)
      INSERT INTO runs (session, id, request, message, accepted_by, caller, card, aborted, wants_text)
      SELECT $1, $4, $5, $6, CASE WHEN $9 IS NULL THEN 'caller' ELSE 'worker' END, caller, card, $11, $12 FROM sender
      WHERE $10::bigint IS NULL OR (SELECT count(*) FROM runs WHERE session = $1 AND ${IS_RUNNABLE}) <= $10
      ON CONFLICT DO NOTHING RETURNING 1`;
    const values = [...sessionRow(address), ...runRow(request), this.#caller, spec, head, cap, aborted, wantsText];
    const patience = { since: request.receivedAt };
    return (await this.#database.query(inSchema(this.#database.schema, statement), values, patience)).length > 0;
  }

  /** Of the runs `asked` about that exist, and of this caller's others that are not parked. Oldest first. */
  progress(asked: readonly (RunKey & { readonly heard?: number })[]): Promise<Progress[]> {
    return this.#database.read(
      `WITH wanted AS (
         SELECT session, id, heard FROM unnest($2::text[], $3::text[], $4::integer[]) AS asked (session, id, heard)
         FULL JOIN (SELECT session, id FROM runs WHERE ${IS_PENDING} AND caller = $1) own USING (session, id))
       SELECT session, r.id, confirmed, result::json, refusal IS NOT NULL AS refused, wants_text AS "wantsText",
         parked > 0 AND result IS NULL AS "isParked",
         (r.caller = $1 AND settled_order IS NULL) IS TRUE AS "isOwn", expires_at < clock_timestamp() AS unattended,
         array_to_json(ARRAY(SELECT body::json FROM replies
           WHERE session = r.session AND run = r.id AND seq >= coalesce(heard, 0) ORDER BY seq)) AS replies,
         array_to_json(ARRAY(SELECT (${APPROVAL})::json FROM approvals
           WHERE session = r.session AND run = r.id AND decision IS NULL ORDER BY place)) AS approvals,
         CASE WHEN heard IS NULL THEN json_build_object('address', address::json, 'request', request::json) END AS found
       FROM wanted JOIN runs r USING (session, id) JOIN sessions s ON s.id = session ORDER BY accepted_order`,
      [this.#caller, asked.map((run) => run.session), asked.map((run) => run.id), asked.map((run) => run.heard)],
    );
  }

  unsettled(): Promise<RunKey[]> {
    return this.#database.read("SELECT session, id FROM runs WHERE settled_order IS NULL");
  }

  /** This and the next three resolve with false if the run has gone to another caller, or is gone. */
  confirm(key: RunKey, count: number): Promise<boolean> {
    return this.#updateOwn(key, "confirmed = greatest(confirmed, $4)", [count]);
  }

  refuse(key: RunKey, reason: string): Promise<boolean> {
    return this.#updateOwn(key, "refusal = $4", [JSON.stringify(reason)]);
  }

  askForText(key: RunKey): Promise<boolean> {
    return this.#updateOwn(key, "wants_text = true", []);
  }

  settle(key: RunKey, confirmed: number): Promise<boolean> {
    return this.#updateOwn(key, `confirmed = $4, ${SETTLING}`, [confirmed], `WITH forgotten AS (${FORGETTING})`);
  }

  /** Asks for one open run to be aborted, or for all of a session's, and refuses their approvals. Resolves with the runs. */
  abort(session: string, id?: string): Promise<RunRequest[]> {
    const statement = `WITH stopped AS (
        UPDATE runs SET aborted = true, merged_into = NULL, parked = CASE WHEN merged_into IS NULL THEN parked ELSE 0 END
        WHERE session = $1 AND settled_order IS NULL AND result IS NULL AND ($2::text IS NULL OR id = $2)
        RETURNING id, request),
      refused AS (
        UPDATE approvals SET decision = $3 WHERE session = $1 AND run IN (SELECT id FROM stopped) AND decision IS NULL)
      SELECT request AS body FROM stopped`;
    return bodies(this.#database.write(statement, [session, id, JSON.stringify({ approved: false, aborted: true })]));
  }

  /** Ends a run that no worker has seen, unless one holds its session and so will see to it. */
  async withdraw({ session, id }: RunKey, result: RunResult): Promise<boolean> {
    const rows = await this.#database.write(
      `WITH unheld AS (SELECT FROM sessions WHERE id = $1 AND expires_at < clock_timestamp() FOR UPDATE)
       UPDATE runs SET result = $3 FROM unheld WHERE session = $1 AND id = $2 AND ${IS_RUNNABLE} AND NOT taken
       RETURNING 1`,
      [session, id, JSON.stringify(result)],
    );
    return rows.length > 0;
  }

  /** The sessions that have a run under way or in line: all of them, or just `session` if it has. */
  busy(session?: string): Promise<SessionAddress[]> {
    const statement = `SELECT address AS body FROM sessions
      WHERE id IN (SELECT session FROM runs WHERE ${IS_RUNNABLE} ${session ? "AND session = $1" : ""})`;
    return bodies(this.#database.read(statement, session ? [session] : []));
  }

  async #updateOwn({ session, id }: RunKey, set: string, values: unknown[], before = ""): Promise<boolean> {
    const rows = await this.#database.write(
      `${before} UPDATE runs SET ${set} WHERE session = $1 AND id = $2 AND caller = $3 AND settled_order IS NULL RETURNING 1`,
      [session, id, this.#caller, ...values],
    );
    return rows.length > 0;
  }
}
