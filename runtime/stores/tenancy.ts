import { storesClosed } from "./errors.ts";
import type { Lease } from "./stores.ts";

/** The leases that one `Stores` holds, so that closing it gives them all back and ends every wait for another. */
export class Tenancy {
  readonly leases = new Set<Lease>();
  #ended = false;

  throwIfOver(signal?: AbortSignal): void {
    signal?.throwIfAborted();
    if (this.#ended) throw storesClosed();
  }

  async end(): Promise<void> {
    this.#ended = true;
    await Promise.all(Array.from(this.leases, (lease) => lease.release()));
  }
}
