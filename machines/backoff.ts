/** How the waits between tries grow. */
export interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
  /** What each wait is multiplied by. 2 unless given. */
  readonly factor?: number;
  /** The share of a wait, from 0 to 1, that may be left off at random, so that many who failed together part ways. */
  readonly jitter?: number;
}

/** How long to wait after the given number of failures in a row, from 1. */
export function backoffMs({ firstMs, maxMs, factor = 2, jitter = 0 }: Backoff, failures: number): number {
  return Math.min(firstMs * factor ** (failures - 1), maxMs) * (1 - jitter * Math.random());
}
