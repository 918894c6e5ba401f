// Tool calls that wait for a person. A trigger counts each run's undecided ones in its column `parked`.
import type { ModelCall, Origin } from "./run.ts";
import { bodies, digest, limitOf, type Sql } from "./sql.ts";
import type { SessionAddress } from "./stores.ts";

export interface Decision {
  readonly approved: boolean;
  readonly reason?: string;
  readonly expired?: boolean;
  readonly aborted?: boolean;
}

export interface AskedApproval {
  /** Unique among all sessions. */
  readonly id: string;
  /** The transcript entry that has the call. */
  readonly entryId: string;
  readonly callId: string;
  readonly tool: string;
  readonly args: unknown;
  readonly origin: Origin;
  readonly createdAt: number;
  readonly expiresAt: number;
  /** The run's bill so far. */
  readonly calls: readonly ModelCall[];
  /** The runs whose messages this one has taken in. They wait with it. */
  readonly merged?: readonly string[];
}

export interface Approval extends AskedApproval {
  /** The host has been told of it. */
  readonly announced: boolean;
  readonly decision?: Decision;
}

export type Approvals = ReturnType<typeof approvalRows>;

/** A row of `approvals` as the JSON of an `Approval`. */
export const APPROVAL = `substr(body, 1, length(body) - 1) || ',"announced":' ||
  CASE WHEN announced THEN 'true' ELSE 'false' END || coalesce(',"decision":' || decision, '') || '}'`;

export const SELECT_APPROVALS = `SELECT ${APPROVAL} AS body FROM approvals`;

export function approvalRows(
  sql: Sql,
  sessionOf: (address: SessionAddress) => { waitingApprovals(): Promise<Approval[]> },
) {
  async function get(id: string): Promise<Approval | undefined> {
    return (await bodies<Approval>(sql.read(`${SELECT_APPROVALS} WHERE id = $1`, [digest(id)])))[0];
  }

  return {
    /** One that is decided can be found for as long as its run is remembered. */
    get,

    /** Those that are undecided, oldest first: all, or one session's. */
    async waiting(address?: SessionAddress): Promise<Approval[]> {
      if (address) return sessionOf(address).waitingApprovals();
      const found = await bodies<Approval>(
        sql.read(`${SELECT_APPROVALS} WHERE decision IS NULL ORDER BY expires_at, place`),
      );
      return found.sort((a, b) => a.createdAt - b.createdAt);
    },

    /** Changes when one is asked or decided, and is cheap to read. */
    async fingerprint(): Promise<string> {
      const statement = "SELECT count(*) AS count, avg(expires_at) AS mean FROM approvals WHERE decision IS NULL";
      return JSON.stringify(await sql.read(statement));
    },

    /** Gives a test of whether a run now has an undecided one. It takes one query, however many are tested. */
    async waitingRuns(): Promise<(runId: string) => boolean> {
      const rows = await sql.read<{ run: string }>("SELECT run FROM approvals WHERE decision IS NULL");
      const digests = new Set(rows.map(({ run }) => run));
      return (runId) => digests.has(digest(runId));
    },

    /** The first decision stands, whether or not the time is up. Resolves with the approval as it then is. */
    async decide(id: string, decision: Decision): Promise<Approval | undefined> {
      const values = [digest(id), JSON.stringify(decision)];
      await sql.write("UPDATE approvals SET decision = $2 WHERE id = $1 AND decision IS NULL", values);
      return get(id);
    },

    async announced(id: string): Promise<void> {
      await sql.write("UPDATE approvals SET announced = true WHERE id = $1", [digest(id)]);
    },

    /** The earliest `expiresAt` of those that are undecided. */
    async nextExpiry(): Promise<number | undefined> {
      const statement = "SELECT min(expires_at) AS time FROM approvals WHERE decision IS NULL";
      return (await sql.read<{ time: number | null }>(statement))[0]?.time ?? undefined;
    },

    /** Those that are undecided and whose time was up by `now`, the earliest first. */
    expired(now: number, limit: number): Promise<Approval[]> {
      const statement = `${SELECT_APPROVALS} WHERE decision IS NULL AND expires_at <= $1 ORDER BY expires_at LIMIT $2`;
      return bodies(sql.read(statement, [now, limitOf(limit)]));
    },
  };
}
