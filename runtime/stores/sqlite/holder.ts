// Tells whether the process that holds a lease is still there.
import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../../config/error.ts";

export const RENEW_MS = 1000;
const STALE_MS = 4000;
const NAMESPACE = "/proc/self/ns/pid";

/** Where our process ids mean something. Containers that share a folder may share a host name, but not this. */
export const HOST = existsSync(NAMESPACE) ? `${hostname()} ${readlinkSync(NAMESPACE)}` : hostname();

export interface Holder {
  readonly pid: number;
  readonly host: string;
  readonly renewedAt: number;
}

export function isThere({ pid, host, renewedAt }: Holder): boolean {
  // The clock may have been set back.
  if (Math.abs(Date.now() - renewedAt) > STALE_MS) return false;
  try {
    if (host === HOST) process.kill(pid, 0);
    return true;
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
