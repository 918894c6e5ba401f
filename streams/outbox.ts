import { LONGEST_TIMER_MS } from "./settings.ts";

interface OutboxOptions<R> {
  /** Sends one reply. If it returns a promise, the next reply waits for that. */
  deliver(reply: R): unknown;
  /** How long one delivery may take. */
  readonly timeoutMs: number;
}

/** Delivers replies one at a time, in order. After a failure nothing more is delivered, so no gap can open. */
export interface Outbox<R> {
  offer(reply: R): void;
  /** Resolves when nothing is left to wait for. Never rejects: see `failure`. */
  flush(): Promise<void>;
  readonly failure?: { readonly error: unknown } | undefined;
  /** Every reply that was offered and is not confirmed, in order. */
  readonly undelivered: readonly R[];
  /** Starts no more deliveries, and stops waiting for the one under way. */
  stop(): void;
}

export function createOutbox<R>({ deliver, timeoutMs }: OutboxOptions<R>): Outbox<R> {
  const queue: R[] = [];
  let confirmed = 0;
  let state: "idle" | "delivering" | "closed" = "idle";
  let failure: { error: unknown } | undefined;
  let deadline: ReturnType<typeof setTimeout> | undefined;
  const flushes: (() => void)[] = [];

  function settle(next: "idle" | "closed"): void {
    clearTimeout(deadline);
    if (state !== "closed") state = next;
    for (const resolve of flushes.splice(0)) resolve();
  }

  function fail(error: unknown): void {
    if (state !== "closed") failure = { error };
    settle("closed");
  }

  function miss(): void {
    fail(new Error(`A reply was not delivered within ${timeoutMs} ms.`));
  }

  async function drain(): Promise<void> {
    state = "delivering";
    while (state === "delivering" && confirmed < queue.length) {
      deadline = setTimeout(miss, Math.min(timeoutMs, LONGEST_TIMER_MS));
      await deliver(queue[confirmed] as R);
      clearTimeout(deadline);
      // A delivery that ends after its deadline has been reported as undelivered, and stays so.
      if (!failure) confirmed++;
    }
    queue.splice(0, confirmed);
    confirmed = 0;
    settle("idle");
  }

  return {
    offer(reply) {
      queue.push(reply);
      if (state === "idle") drain().catch(fail);
    },
    flush: () => (state === "delivering" ? new Promise((resolve) => flushes.push(resolve)) : Promise.resolve()),
    get failure() {
      return failure;
    },
    get undelivered() {
      return queue.slice(confirmed);
    },
    stop: () => settle("closed"),
  };
}
