// How long the gateway waits for a platform.
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../config/error.ts";

const PASSING = ["channel_unavailable", "fetch_failed"];

/** Tries again after each of the waits, while the fault is one that may pass. `signal` ends the waiting. */
export async function retrying<T>(work: () => Promise<T>, waitsMs: Iterable<number>, signal?: AbortSignal): Promise<T> {
  for (const waitMs of waitsMs) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, ...PASSING) || !(await sleep(waitMs, true, { signal }).catch(() => false))) throw error;
    }
  }
  return work();
}
