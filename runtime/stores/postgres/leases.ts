// Session leases. They expire by the database's clock, so the workers' clocks need not agree.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionAddress } from "../stores.ts";
import { Tenancy } from "../tenancy.ts";
import { type Database, digest } from "./database.ts";

export const LEASE_MS = 8000;
export const RENEW_MS = 2000;
export const NEW_EXPIRY = `clock_timestamp() + interval '${LEASE_MS} milliseconds'`;
const MAX_POLL_MS = 250;

/** The `id`, `agent` and `address` of a session's row. */
export function sessionRow({ agentId, key, file }: SessionAddress): readonly [string, string, string] {
  const id = digest(JSON.stringify(file === undefined ? [agentId, key] : [file]));
  return [id, digest(agentId), JSON.stringify({ agentId, key, file })];
}

export class Leases {
  readonly tenancy = new Tenancy();
  /** Session ids by token. */
  readonly #held = new Map<string, string>();
  #heartbeat: NodeJS.Timeout | undefined;
  #renewing = false;
  private readonly database: Database;

  constructor(database: Database) {
    this.database = database;
  }

  /** Waits for the session, and keeps renewing its lease. `previous` is the token of whoever held it last. */
  async take(address: SessionAddress, signal?: AbortSignal): Promise<{ token: string; previous: string | null }> {
    const row = sessionRow(address);
    const token = randomUUID();
    for (let delay = 5; ; delay = Math.min(delay * 2, MAX_POLL_MS)) {
      this.tenancy.throwIfOver(signal);
      const [taken] = await this.database.query<{ previous: string | null }>(
        `INSERT INTO ${this.database.schema}.sessions AS s (id, agent, address, token, expires_at)
         VALUES ($1, $2, $3, $4, ${NEW_EXPIRY})
         ON CONFLICT (id) DO UPDATE SET
           previous_token = CASE WHEN s.token = $4 THEN s.previous_token ELSE s.token END,
           step = CASE WHEN s.token = $4 THEN s.step ELSE 0 END,
           token = $4,
           expires_at = ${NEW_EXPIRY}
         WHERE s.expires_at < clock_timestamp() OR s.token = $4
         RETURNING previous_token AS previous`,
        [...row, token],
        { signal },
      );
      if (taken) {
        this.#held.set(token, row[0]);
        this.#heartbeat ??= setInterval(() => void this.#renew(), RENEW_MS).unref();
        return { token, previous: taken.previous };
      }
      await sleep(delay * (0.5 + Math.random()));
    }
  }

  /** Never rejects: a lease that cannot be given back expires. With `vacated`, an empty session's row goes too. */
  async giveBack(token: string, vacated: boolean): Promise<void> {
    const { schema } = this.database;
    const values = [this.#held.get(token), token];
    this.#held.delete(token);
    if (this.#held.size === 0) {
      clearInterval(this.#heartbeat);
      this.#heartbeat = undefined;
    }
    const ours = "WHERE id = $1 AND token = $2";
    const run = (sql: string) => this.database.query(sql, values).catch(() => {});
    // The foreign keys refuse this if anything has been stored for the session since.
    if (vacated) await run(`DELETE FROM ${schema}.sessions ${ours}`);
    await run(`UPDATE ${schema}.sessions SET expires_at = '-infinity' ${ours}`);
  }

  async #renew(): Promise<void> {
    if (this.#renewing) return;
    this.#renewing = true;
    await this.database
      .query(
        `UPDATE ${this.database.schema}.sessions s SET expires_at = ${NEW_EXPIRY}
         FROM unnest($1::uuid[], $2::text[]) AS held (token, id)
         WHERE s.id = held.id AND s.token = held.token AND s.expires_at <> '-infinity'`,
        [[...this.#held.keys()], [...this.#held.values()]],
      )
      // If this costs a lease, the next write under it says so.
      .catch(() => {});
    this.#renewing = false;
  }
}
