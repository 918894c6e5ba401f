// One session in PostgreSQL. Each write is one statement, which begins by checking the lease and locking its row.
import { leaseLost, storageError } from "../errors.ts";
import type { RunReply, RunRequest } from "../run.ts";
import { Serial } from "../serial.ts";
import type { Inbox, Lease, OutboxStore, SessionAddress, SessionStore, StoredRun, TranscriptStore } from "../stores.ts";
import type { Transcript, TranscriptHeader } from "../transcript.ts";
import { type Database, digest } from "./database.ts";
import { type Leases, NEW_EXPIRY, sessionRow } from "./leases.ts";
import { forgetting, runRow, selectRuns, settling } from "./run-rows.ts";
import { TranscriptRows } from "./transcript-rows.ts";

interface Hold {
  readonly token: string;
  /** Counts the writes, so that the database can tell a retry from a new one. */
  step: number;
  erased: boolean;
}

interface Write {
  /** More assignments to the session's row. */
  readonly set?: string;
  /** Statements that may refer to `held`: the session's row, or no row if the write must not happen. */
  readonly changes: readonly string[];
  /** From `$4` on. `$1` is the session's id. */
  readonly values?: readonly unknown[];
}

const IF_HELD = "EXISTS (SELECT FROM held)";
const TAKE_BACK_START = "greatest(starts - 1, 0)";

export class PostgresSession implements SessionStore {
  readonly #steps = new Serial();
  readonly #id: string;
  readonly #schema: string;
  readonly #rows: TranscriptRows;
  #hold: Hold | undefined;
  /** Of our last lease, if we know the outcome of every write made under it. */
  #lastToken: string | undefined;
  private readonly database: Database;
  private readonly leases: Leases;
  private readonly address: SessionAddress;

  constructor(database: Database, leases: Leases, address: SessionAddress) {
    this.database = database;
    this.leases = leases;
    this.address = address;
    this.#id = sessionRow(address)[0];
    this.#schema = database.schema;
    this.#rows = new TranscriptRows(database, this.#id);
  }

  readonly transcript: TranscriptStore = {
    read: () => this.#steps.drained().then(() => this.#rows.read()),
    parts: () => this.#rows,
    open: (lease, header) => this.#with(lease, async (hold) => (await this.#rows.read()) ?? this.#begin(hold, header)),
    append: (lease, entries) =>
      this.#with(lease, async (hold) => {
        const lines = entries.map((entry) => JSON.stringify(entry));
        const stored = await this.#write(hold, {
          set: "lines = lines + cardinality($4::text[]), bytes = bytes + $5, updated_at = now()",
          changes: [
            `INSERT INTO ${this.#schema}.transcript_lines
             SELECT $1, generation, lines - cardinality($4) + n, body
             FROM held, unnest($4) WITH ORDINALITY AS added (body, n) WHERE transcript_id IS NOT NULL`,
          ],
          values: [lines, bytesOf(lines)],
        });
        if (stored === 0 && lines.length > 0) throw storageError(`write ${this.#name}`, "it has no transcript");
      }),
    restart: async (lease, header) => {
      await this.#with(lease, (hold) => this.#begin(hold, header));
    },
  };

  readonly inbox: Inbox = {
    accept: (lease, request) => this.#with(lease, (hold) => this.#accept(hold, request)),
    pending: (lease) =>
      this.#with(lease, () =>
        selectRuns(this.database, "AND settled_order IS NULL ORDER BY accepted_order", [this.#id]),
      ),
    start: (lease, runId) => this.#update(lease, runId, "starts = starts + 1"),
    startTool: (lease, runId, callId) => {
      const added = "CASE WHEN NOT $5 = ANY (started_tools) THEN started_tools || $5::text ELSE started_tools END";
      return this.#update(lease, runId, `started_tools = ${added}`, [JSON.stringify(callId)]);
    },
    suspend: (lease, runId) => this.#update(lease, runId, `starts = ${TAKE_BACK_START}`),
    finish: (lease, result) => {
      const starts = `CASE WHEN result IS NULL THEN ${TAKE_BACK_START} ELSE starts END`;
      return this.#update(lease, result.runId, `result = $5, starts = ${starts}`, [JSON.stringify(result)]);
    },
    settle: (lease, runId) =>
      this.#update(lease, runId, settling(this.#schema), [], [`${forgetting(this.#schema)} AND ${IF_HELD}`]),
    recent: async (limit) => {
      await this.#steps.drained();
      const count = Number.isFinite(limit) ? Math.max(0, Math.trunc(limit)) : null;
      return (await selectRuns(this.database, "ORDER BY accepted_order DESC LIMIT $2", [this.#id, count])).reverse();
    },
  };

  readonly outbox: OutboxStore = {
    add: (lease, replies) => this.#with(lease, (hold) => this.#add(hold, replies)),
    confirm: (lease, runId, count) => this.#update(lease, runId, "confirmed = greatest(confirmed, $5)", [count]),
  };

  async acquire(signal?: AbortSignal): Promise<Lease> {
    const { tenancy } = this.leases;
    const { token, previous } = await this.leases.take(this.address, signal);
    const hold: Hold = { token, step: 0, erased: false };
    const lease: Lease = {
      token,
      changed: previous !== this.#lastToken,
      release: () =>
        this.#steps.run(async () => {
          if (this.#hold === hold) this.#hold = undefined;
          // Taking the lease makes a row, also for a session that has just been deleted.
          const mayBeEmpty = hold.erased || (previous === null && hold.step === 0);
          if (tenancy.leases.delete(lease)) await this.leases.giveBack(token, mayBeEmpty);
        }),
    };
    this.#hold = hold;
    this.#lastToken = token;
    tenancy.leases.add(lease);
    try {
      tenancy.throwIfOver(signal);
      return lease;
    } catch (error) {
      this.#lastToken = undefined;
      await lease.release();
      throw error;
    }
  }

  erase(lease: Lease): Promise<void> {
    return this.#with(lease, async (hold) => {
      const remove = (table: string) => `DELETE FROM ${this.#schema}.${table} WHERE session = $1 AND ${IF_HELD}`;
      // Callers store messages without the lease. Those that they sent after asking for this stay.
      const earlier = `accepted_order <= coalesce(
        (SELECT min(accepted_order) FROM ${this.#schema}.errands WHERE session = $1 AND outcome IS NULL), accepted_order)`;
      await this.#write(hold, {
        set: "transcript_id = NULL, lines = 0, bytes = 0",
        changes: [remove("transcript_lines"), `${remove("runs")} AND (accepted_by <> 'caller' OR ${earlier})`],
      });
      hold.erased = true;
    });
  }

  get #name(): string {
    return `the session ${JSON.stringify(this.address.key.slice(0, 100))}`;
  }

  async #begin(hold: Hold, fresh: TranscriptHeader): Promise<Transcript> {
    const header = { ...fresh, sessionKey: this.address.key };
    const line = JSON.stringify(header);
    await this.#write(hold, {
      set: "transcript_id = $4, generation = generation + 1, lines = 1, bytes = $5, updated_at = now()",
      changes: [`INSERT INTO ${this.#schema}.transcript_lines SELECT $1, generation, 1, $6 FROM held`],
      values: [JSON.stringify(header.id), bytesOf([line]), line],
    });
    return { header, entries: [], damage: [] };
  }

  async #accept(hold: Hold, request: RunRequest): Promise<StoredRun | undefined> {
    const row = runRow(request);
    const mark = `${hold.token} ${hold.step}`;
    const stored = await this.#write(hold, {
      changes: [
        `INSERT INTO ${this.#schema}.runs (session, id, request, message, accepted_by)
         SELECT $1, $4, $5, $6, $7 FROM held ON CONFLICT DO NOTHING`,
      ],
      values: [...row, mark],
    });
    if (stored === 1) return undefined;
    return (await selectRuns(this.database, "AND id = $2 AND accepted_by <> $3", [this.#id, row[0], mark]))[0];
  }

  async #add(hold: Hold, replies: readonly RunReply[]): Promise<void> {
    await this.#write(hold, {
      changes: [
        `INSERT INTO ${this.#schema}.replies
         SELECT $1, run, seq, body FROM held, unnest($4::text[], $5::integer[], $6::text[]) AS added (run, seq, body)
         WHERE EXISTS (SELECT FROM ${this.#schema}.runs WHERE session = $1 AND id = run AND settled_order IS NULL)
         ON CONFLICT DO NOTHING`,
      ],
      values: [
        replies.map(({ runId }) => digest(runId)),
        replies.map(({ seq }) => seq),
        replies.map((reply) => JSON.stringify(reply)),
      ],
    });
  }

  /** Does nothing to a run that is unknown or settled. `values` start at `$5`. */
  #update(lease: Lease, runId: string, set: string, values: unknown[] = [], also: string[] = []): Promise<void> {
    const update = `UPDATE ${this.#schema}.runs SET ${set}
      WHERE session = $1 AND id = $4 AND settled_order IS NULL AND ${IF_HELD}`;
    return this.#with(lease, async (hold) => {
      await this.#write(hold, { changes: [update, ...also], values: [digest(runId), ...values] });
    });
  }

  /**
   * Makes the changes once, however often the statement is sent, and only under the lease. Resolves with the number of
   * rows that the first change touched, or with undefined if an earlier try had already gone through.
   */
  async #write(hold: Hold, { set, changes, values = [] }: Write): Promise<number | undefined> {
    const fence = [this.#id, hold.token, ++hold.step];
    try {
      const [written] = await this.database.query<{ rows: number }>(
        `WITH held AS (
           UPDATE ${this.#schema}.sessions SET step = $3, expires_at = ${NEW_EXPIRY} ${set ? `, ${set}` : ""}
           WHERE id = $1 AND token = $2 AND step < $3 AND expires_at <> '-infinity'
           RETURNING transcript_id, generation, lines
         ), ${changes.map((change, index) => `change${index} AS (${change} RETURNING 1)`).join(", ")}
         SELECT (SELECT count(*) FROM change0)::integer AS rows FROM held`,
        [...fence, ...values],
      );
      if (written) return written.rows;
      const done = `SELECT FROM ${this.#schema}.sessions WHERE id = $1 AND token = $2 AND step = $3`;
      if ((await this.database.query(done, fence)).length === 0) throw leaseLost(this.#name);
      return undefined;
    } catch (error) {
      this.#lastToken = undefined;
      throw error;
    }
  }

  #with<T>(lease: Lease, step: (hold: Hold) => Promise<T>): Promise<T> {
    return this.#steps.run(() => {
      if (this.#hold?.token !== lease.token) throw leaseLost(this.#name);
      return step(this.#hold);
    });
  }
}

/** As they would measure in a file. */
function bytesOf(lines: readonly string[]): number {
  return lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
}
