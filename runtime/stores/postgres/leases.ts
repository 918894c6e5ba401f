// Session leases. They expire by the database's clock, so the workers' clocks need not agree.
import { digest, sessionDigest } from "../sql.ts";
import type { SessionAddress } from "../stores.ts";

export const LEASE_MS = 8000;
export const RENEW_MS = 2000;
export const NEW_EXPIRY = `clock_timestamp() + interval '${LEASE_MS} milliseconds'`;

/** The `id`, `agent` and `address` of a session's row. */
export function sessionRow({ agentId, key, file }: SessionAddress): readonly [string, string, string] {
  const id = file === undefined ? sessionDigest(agentId, key) : digest(JSON.stringify([file]));
  return [id, digest(agentId), JSON.stringify({ agentId, key, file })];
}
