// What a session is asked to do besides answering. An errand waits in line with the runs, and a worker does it.
import type { CompactResult } from "../../api.ts";
import type { Change } from "../../session/driver.ts";
import type { Database } from "../../stores/postgres/database.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest } from "../../stores/run.ts";
import type { SessionAddress } from "../../stores/stores.ts";

export type Errand =
  Change | { readonly kind: "compact"; readonly request: RunRequest; readonly instructions?: string };

export interface Outcome {
  readonly compacted?: CompactResult;
  readonly error?: { readonly code: string; readonly message: string };
}

export class ErrandRows {
  readonly #errands: string;
  readonly #sessions: string;
  private readonly database: Database;

  constructor(database: Database) {
    this.database = database;
    this.#errands = `${database.schema}.errands`;
    this.#sessions = `${database.schema}.sessions`;
  }

  async insert(id: string, address: SessionAddress, errand: Errand, caller?: string, card?: string): Promise<void> {
    const [session, , text] = sessionRow(address);
    await this.database.query(
      `INSERT INTO ${this.#errands} (id, session, address, body, caller, card) VALUES ($1, $2, $3, $4, $5, $6)
       ON CONFLICT DO NOTHING`,
      [id, session, text, JSON.stringify(errand), caller, card],
    );
  }

  async abort(id: string): Promise<void> {
    await this.database.query(`UPDATE ${this.#errands} SET aborted = true WHERE id = $1`, [id]);
  }

  /** Gives it an outcome if no worker holds its session. */
  async withdraw(id: string, outcome: Outcome): Promise<void> {
    await this.database.query(
      `UPDATE ${this.#errands} e SET outcome = $2 WHERE id = $1 AND outcome IS NULL
       AND NOT EXISTS (SELECT FROM ${this.#sessions} WHERE id = e.session AND expires_at > clock_timestamp())`,
      [id, JSON.stringify(outcome)],
    );
  }

  /** Only under the lease `token`. */
  async finish(id: string, token: string, outcome: Outcome): Promise<void> {
    await this.database.query(
      `UPDATE ${this.#errands} e SET outcome = $3
       WHERE id = $1 AND EXISTS (SELECT FROM ${this.#sessions} WHERE id = e.session AND token = $2)`,
      [id, token, JSON.stringify(outcome)],
    );
  }

  async outcome(id: string): Promise<Outcome | undefined> {
    const [row] = await this.database.query<{ outcome: string | null }>(
      `SELECT outcome FROM ${this.#errands} WHERE id = $1`,
      [id],
    );
    if (row) return row.outcome === null ? undefined : JSON.parse(row.outcome);
    return {
      error: { code: "storage", message: "It was done while this process stood still, and its outcome is gone." },
    };
  }

  /** Whether the session has no transcript, or is about to lose it. */
  async isDeleted(address: SessionAddress): Promise<boolean> {
    const rows = await this.database.query(
      `SELECT FROM ${this.#sessions} WHERE id = $1 AND transcript_id IS NOT NULL
       AND NOT EXISTS (SELECT FROM ${this.#errands} WHERE session = $1 AND outcome IS NULL AND body = $2)`,
      [sessionRow(address)[0], JSON.stringify({ kind: "delete" } satisfies Errand)],
    );
    return rows.length === 0;
  }

  async remove(id: string): Promise<void> {
    await this.database.query(`DELETE FROM ${this.#errands} WHERE id = $1`, [id]);
  }
}
