import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../machines/backoff.ts";

export interface RetryOptions extends Backoff {
  /** How many tries in all. No limit unless given. */
  readonly tries?: number;
  /** No wait begins that would end later than this after the first try. */
  readonly withinMs?: number;
  /** Whether the failure may pass, or how many milliseconds it says to wait. Any may unless this is given. */
  readonly when?: (error: unknown, failures: number) => boolean | number;
  /** Ends the waiting. */
  readonly signal?: AbortSignal;
  /** Whether a wait keeps the process alive. It does unless this is false. */
  readonly ref?: boolean;
}

/** Tries `work` until it succeeds. On giving up, for whatever reason, it rejects with the last failure. */
export async function retry<T>(work: () => T | Promise<T>, options: RetryOptions): Promise<T> {
  const { tries = Infinity, withinMs = Infinity, when = () => true, signal, ref } = options;
  const giveUpAt = performance.now() + withinMs;
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      const verdict = failures < tries && when(error, failures);
      if (verdict === false) throw error;
      const waitMs = verdict === true ? backoffMs(options, failures) : verdict;
      if (performance.now() + waitMs > giveUpAt) throw error;
      if (!(await sleep(waitMs, true, { signal, ref }).catch(() => false))) throw error;
    }
  }
}
