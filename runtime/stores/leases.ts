import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../machines/backoff.ts";
import { storesClosed } from "./errors.ts";
import type { Lease } from "./stores.ts";

interface Options<Session> {
  /** The longest wait between two tries for a lease that another holds. */
  readonly pollMs: number;
  readonly renewMs: number;
  renew(held: ReadonlyMap<Lease, Session>): Promise<unknown>;
}

/** The leases that one `Stores` holds. It renews them, and on closing gives them back and ends every wait. */
export class Leases<Session> {
  readonly #held = new Map<Lease, Session>();
  readonly #options: Options<Session>;
  #heartbeat: NodeJS.Timeout | undefined;
  #renewing = false;
  #closed = false;

  constructor(options: Options<Session>) {
    this.#options = options;
  }

  /** Tries `take` until it gives a lease. */
  async acquire(session: Session, take: () => Promise<Lease | undefined>, signal?: AbortSignal): Promise<Lease> {
    for (let tries = 1; !signal?.aborted && !this.#closed; tries++) {
      const lease = await take();
      if (lease && !signal?.aborted && !this.#closed) {
        this.#held.set(lease, session);
        this.#heartbeat ??= setInterval(() => void this.#renew(), this.#options.renewMs).unref();
        return lease;
      }
      await (lease?.release() ?? sleep(backoffMs({ firstMs: 2, maxMs: this.#options.pollMs, jitter: 0.5 }, tries)));
    }
    throw signal?.aborted ? signal.reason : storesClosed();
  }

  forget(lease: Lease): void {
    this.#held.delete(lease);
    if (this.#held.size > 0) return;
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(Array.from(this.#held.keys(), (lease) => lease.release()));
  }

  async #renew(): Promise<void> {
    if (this.#renewing) return;
    this.#renewing = true;
    // If a failure costs a lease, the next write under it says so.
    await this.#options.renew(this.#held).catch(() => {});
    this.#renewing = false;
  }
}
