/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export class TimeoutError extends Error {
  override readonly name = "TimeoutError";
}

interface Limits {
  /** Rejects with a `TimeoutError` after this long. */
  readonly ms?: number;
  /** Rejects with its reason, `graceMs` after it fires. */
  readonly signal?: AbortSignal;
  readonly graceMs?: number;
  /** Whether `ms` keeps the process alive, for work that does not do so itself. */
  readonly ref?: boolean;
}

/** Stops waiting for `work` at a time limit or on a signal. The work itself goes on, and its outcome is dropped. */
export function timeout<T>(work: Promise<T>, { ms, signal, graceMs = 0, ref = false }: Limits): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const tooLate = () => reject(new TimeoutError(`There was no answer within ${(ms ?? 0) / 1000} s.`));
  const limit = ms === undefined ? undefined : setTimeout(tooLate, Math.min(ms, MAX_TIMER_MS));
  if (!ref) limit?.unref();
  let grace: NodeJS.Timeout | undefined;
  const abort = () => {
    grace = setTimeout(() => reject(signal?.reason), graceMs);
  };
  if (signal?.aborted) abort();
  else signal?.addEventListener("abort", abort);
  work.then(resolve, reject);
  return promise.finally(() => {
    clearTimeout(limit);
    clearTimeout(grace);
    signal?.removeEventListener("abort", abort);
  });
}

/** Waits for `event`, but no longer than `ms`, and keeps the process alive meanwhile. */
export async function waitUpTo(ms: number, event: Promise<unknown>): Promise<void> {
  await timeout(event, { ms, ref: true }).catch((error) => {
    if (!(error instanceof TimeoutError)) throw error;
  });
}
