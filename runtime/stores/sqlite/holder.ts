// Tells whether the process that holds a lease is still there.
import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../../config/error.ts";

export const RENEW_MS = 1000;
const SILENT_MS = 2800;
/** A silent holder gets time for one more renewal: it may have been held up along with us, or the clock may have jumped. */
export const LAST_CHANCE_MS = 1200;
const NAMESPACE = "/proc/self/ns/pid";

/** Where our process ids mean something. Containers that share a folder may share a host name, but not this. */
export const HOST = existsSync(NAMESPACE) ? `${hostname()} ${readlinkSync(NAMESPACE)}` : hostname();

export interface Holder {
  readonly pid: number;
  readonly host: string;
  readonly renewedAt: number;
}

export function stateOf({ pid, host, renewedAt }: Holder): "live" | "silent" | "gone" {
  if (renewedAt < 0) return "gone";
  try {
    if (host === HOST) process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return "gone";
  }
  return Math.abs(Date.now() - renewedAt) > SILENT_MS ? "silent" : "live";
}
