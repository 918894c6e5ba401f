// A reset, branch, append or deletion. It waits in line with the session's runs, in the table `errands`, for a worker.
import type { Change } from "../../session/driver.ts";
import type { Database } from "../../stores/postgres/database.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";

export interface Outcome {
  readonly error?: { readonly code: string; readonly message: string };
}

const GONE = { code: "storage", message: "It was done while this process stood still, and its outcome is gone." };

export type Operations = ReturnType<typeof operationRows>;

export function operationRows(database: Database) {
  return {
    insert(id: string, address: SessionAddress, change: Change, caller?: string, spec?: string) {
      const [session, , text] = sessionRow(address);
      return database.write(
        `INSERT INTO errands (id, session, address, body, caller, card) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING`,
        [id, session, text, JSON.stringify(change), caller, spec],
      );
    },

    /** Gives it an outcome if no worker holds its session. */
    withdraw: (id: string, outcome: Outcome) =>
      database.write(
        `UPDATE errands o SET outcome = $2 WHERE id = $1 AND outcome IS NULL
         AND NOT EXISTS (SELECT FROM sessions WHERE id = o.session AND expires_at > clock_timestamp())`,
        [id, JSON.stringify(outcome)],
      ),

    /** Only under the lease `token`. */
    finish: (id: string, token: string, outcome: Outcome) =>
      database.write(
        "UPDATE errands o SET outcome = $3 WHERE id = $1 AND EXISTS (SELECT FROM sessions WHERE id = o.session AND token = $2)",
        [id, token, JSON.stringify(outcome)],
      ),

    /** Removes the row once it has an outcome. */
    async takeOutcome(id: string): Promise<Outcome | undefined> {
      const [row] = await database.read<{ outcome: string | null }>("SELECT outcome FROM errands WHERE id = $1", [id]);
      if (row?.outcome === null) return undefined;
      await database.write("DELETE FROM errands WHERE id = $1", [id]);
      return row ? JSON.parse(row.outcome) : { error: GONE };
    },

    /** Whether the session has no transcript, or is about to lose it. */
    async isDeleted(address: SessionAddress): Promise<boolean> {
      const rows = await database.read(
        `SELECT FROM sessions WHERE id = $1 AND transcript_id IS NOT NULL
         AND NOT EXISTS (SELECT FROM errands WHERE session = $1 AND outcome IS NULL AND body = $2)`,
        [sessionRow(address)[0], JSON.stringify({ kind: "delete" } satisfies Change)],
      );
      return rows.length === 0;
    },
  };
}
