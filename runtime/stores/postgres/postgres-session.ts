// One session in PostgreSQL. Each write is one statement, which begins by checking the lease and locking its row.
import { leaseLost, storageError } from "../errors.ts";
import type { Leases } from "../leases.ts";
import { SessionRows } from "../session-rows.ts";
import { HELD, type Value } from "../sql.ts";
import type { Lease, SessionAddress, TranscriptStore } from "../stores.ts";
import type { Transcript, TranscriptHeader } from "../transcript.ts";
import { type Database, inSchema } from "./database.ts";
import { NEW_EXPIRY, sessionRow } from "./leases.ts";
import { TranscriptRows } from "./transcript-rows.ts";

const TAKE = `INSERT INTO sessions AS s (id, agent, address, token, expires_at) VALUES ($1, $2, $3, $4, ${NEW_EXPIRY})
  ON CONFLICT (id) DO UPDATE SET
    previous_token = CASE WHEN s.token = $4 THEN s.previous_token ELSE s.token END,
    step = CASE WHEN s.token = $4 THEN s.step ELSE 0 END,
    token = $4,
    expires_at = ${NEW_EXPIRY}
  WHERE s.expires_at < clock_timestamp() OR s.token = $4
  RETURNING previous_token AS previous, transcript_id IS NULL AS empty`;

export class PostgresSession extends SessionRows {
  readonly id: string;
  protected readonly name: string;
  protected readonly leases: Leases<this>;
  readonly #database: Database;
  readonly #address: SessionAddress;
  readonly #rows: TranscriptRows;
  /** Counts the writes, so that the database can tell a retry from a new one. */
  #writes = 0;
  /** The lease under which a write failed. Nothing more is written, so its runs resume as after a crash. */
  #forfeited?: string;
  /** Taking the lease makes a row, also for a session that has nothing else. */
  #mayBeEmpty = false;

  constructor(database: Database, leases: Leases<PostgresSession>, address: SessionAddress) {
    super();
    this.id = sessionRow(address)[0];
    this.name = `the session ${JSON.stringify(address.key.slice(0, 100))}`;
    this.leases = leases as Leases<this>;
    this.#database = database;
    this.#address = address;
    this.#rows = new TranscriptRows(database, this.id);
  }

  readonly transcript: TranscriptStore = {
    read: () => this.step(undefined, () => this.#rows.read()),
    parts: () => this.#rows,
    archives: () => this.step(undefined, () => this.#rows.archives()),
    open: (lease, header) => this.step(lease, async () => (await this.#rows.read()) ?? this.#begin(lease, header)),
    append: async (lease, entries) => {
      const lines = entries.map((entry) => JSON.stringify(entry));
      const set = "lines = lines + cardinality($2::text[]), bytes = bytes + $3, updated_at = now()";
      const insert = `INSERT INTO transcript_lines SELECT $1, generation, lines - cardinality($2) + n, body
        FROM held, unnest($2) WITH ORDINALITY AS added (body, n) WHERE transcript_id IS NOT NULL`;
      const stored = await this.step(lease, () => this.#write(lease, [insert], [lines, bytesOf(lines)], set));
      if (stored === 0 && lines.length > 0) throw storageError(`write ${this.name}`, "it has no transcript");
    },
    restart: async (lease, header) => {
      await this.step(lease, () => this.#begin(lease, header));
    },
  };

  async erase(lease: Lease): Promise<void> {
    // Callers store messages without the lease. Those that they sent after asking for this stay.
    const earlier = `accepted_order <= coalesce(
      (SELECT min(accepted_order) FROM errands WHERE session = $1 AND outcome IS NULL), accepted_order)`;
    const changes = [
      `DELETE FROM transcript_lines WHERE session = $1 AND ${HELD}`,
      `DELETE FROM runs WHERE session = $1 AND ${HELD} AND (accepted_by <> 'caller' OR ${earlier})`,
    ];
    await this.step(lease, async () => {
      await this.#write(lease, changes, [], "transcript_id = NULL, lines = 0, bytes = 0");
      this.#mayBeEmpty = true;
    });
  }

  protected async take(token: string, signal?: AbortSignal) {
    const statement = inSchema(this.#database.schema, TAKE);
    const values = [...sessionRow(this.#address), token];
    const [taken] = await this.#database.query<{ previous: string | null; empty: boolean }>(statement, values, {
      signal,
    });
    if (taken) this.#mayBeEmpty = taken.empty;
    return taken;
  }

  protected async giveBack(token: string): Promise<void> {
    const ours = (action: string) => this.#database.write(`${action} WHERE id = $1 AND token = $2`, [this.id, token]);
    // The foreign keys refuse this if anything is stored for the session.
    if (this.#mayBeEmpty) await ours("DELETE FROM sessions").catch(() => {});
    await ours("UPDATE sessions SET expires_at = '-infinity'");
  }

  protected write(lease: Lease, changes: readonly string[], values: Value[]): Promise<number> {
    return this.step(lease, () => this.#write(lease, changes, values));
  }

  protected read<Row extends object>(statement: string, values: Value[]): Promise<Row[]> {
    return this.step(undefined, () => this.#database.read<Row>(statement, [this.id, ...values]));
  }

  async #begin(lease: Lease, fresh: TranscriptHeader): Promise<Transcript> {
    const header = { ...fresh, sessionKey: this.#address.key };
    const line = JSON.stringify(header);
    const set = "transcript_id = $2, generation = generation + 1, lines = 1, bytes = $3, updated_at = now()";
    const insert = "INSERT INTO transcript_lines SELECT $1, generation, 1, $4 FROM held";
    await this.#write(lease, [insert], [JSON.stringify(header.id), bytesOf([line]), line], set);
    this.#mayBeEmpty = false;
    return { header, entries: [], damage: [] };
  }

  /** `held` is the session's row after the assignments `set`, or no row. Gives -1 if an earlier try went through. */
  async #write(
    { token }: Lease,
    changes: readonly string[],
    values: readonly unknown[],
    set?: string,
  ): Promise<number> {
    if (token === this.#forfeited) throw leaseLost(this.name);
    const step = ++this.#writes;
    const [$token, $step] = [`$${values.length + 2}`, `$${values.length + 3}`];
    try {
      const [written] = await this.#database.write<{ rows: number }>(
        `WITH held AS (
           UPDATE sessions SET step = ${$step}, expires_at = ${NEW_EXPIRY} ${set ? `, ${set}` : ""}
           WHERE id = $1 AND token = ${$token} AND step < ${$step} AND expires_at <> '-infinity'
           RETURNING transcript_id, generation, lines
         ), ${changes.map((change, index) => `change${index} AS (${change} RETURNING 1)`).join(", ")}
         SELECT (SELECT count(*) FROM change0)::integer AS rows FROM held`,
        [this.id, ...values, token, step],
      );
      if (written) return written.rows;
      const done = "SELECT FROM sessions WHERE id = $1 AND token = $2 AND step = $3";
      if ((await this.#database.read(done, [this.id, token, step])).length === 0) throw leaseLost(this.name);
      return -1;
    } catch (error) {
      this.lastToken = undefined;
      this.#forfeited = token;
      throw error;
    }
  }
}

/** As they would measure in a file. */
function bytesOf(lines: readonly string[]): number {
  return lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
}
