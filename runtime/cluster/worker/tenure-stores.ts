// The stores as a worker's sessions see them. Their logic is one process's, so this takes over what differs here:
// senders have stored the messages already, callers confirm and settle, and the lease is held for a whole tenure.
import { LRUCache } from "lru-cache";
import { leaseLost } from "../../stores/errors.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { Lease, SessionAddress, SessionStore, StoredRun, Stores } from "../../stores/stores.ts";

/** A worker's hold on one session. */
export interface Hold {
  readonly store: SessionStore;
  readonly lease: Lease;
  readonly isLost: boolean;
  /** The unfinished runs that an earlier tenure may have begun. To the session, all others are new messages. */
  readonly backlog: readonly StoredRun[];
  finished(runId: string): void;
  /** A write has failed. The session is given up unchanged, so that its runs resume as after a crash. */
  lose(reason: unknown): void;
}

export class TenureStores<H extends Hold> {
  /** By the ids of the sessions' rows. */
  readonly holds = new Map<string, H>();
  /** A store that is kept knows whether another worker has had the session since. */
  readonly #kept: LRUCache<string, SessionStore>;
  readonly stores: Stores;
  private readonly real: Stores;

  constructor(real: Stores, maxWarm: number) {
    this.real = real;
    this.#kept = new LRUCache({ maxSize: maxWarm, sizeCalculation: () => 1 });
    this.stores = { ...real, session: (address) => this.#wrap(address) };
  }

  storeOf(address: SessionAddress, id: string): SessionStore {
    const store = this.holds.get(id)?.store ?? this.#kept.get(id) ?? this.real.session(address);
    this.#kept.set(id, store);
    return store;
  }

  #wrap(address: SessionAddress): SessionStore {
    const [id] = sessionRow(address);
    const store = () => this.storeOf(address, id);
    const nothing = async () => {};
    const write = async <T>(lease: Lease, change: (store: SessionStore) => Promise<T>): Promise<T> => {
      const hold = this.holds.get(id);
      if (hold?.lease.token !== lease.token) return change(store());
      if (hold.isLost) throw leaseLost("a session");
      return change(hold.store).catch((error) => {
        hold.lose(error);
        throw error;
      });
    };
    return {
      acquire: async (signal) => {
        const hold = this.holds.get(id);
        // An extension may write between tenures.
        return hold ? { token: hold.lease.token, changed: false, release: nothing } : store().acquire(signal);
      },
      erase: (lease) => write(lease, (real) => real.erase(lease)),
      transcript: {
        read: () => store().transcript.read(),
        parts: () => store().transcript.parts(),
        archives: () => store().transcript.archives(),
        open: (lease, ...rest) => write(lease, (real) => real.transcript.open(lease, ...rest)),
        append: (lease, ...rest) => write(lease, (real) => real.transcript.append(lease, ...rest)),
        restart: (lease, ...rest) => write(lease, (real) => real.transcript.restart(lease, ...rest)),
      },
      inbox: {
        accept: async (_lease, request) => this.holds.get(id)?.backlog.find((run) => run.request.id === request.id),
        pending: async () => this.holds.get(id)?.backlog ?? [],
        start: (lease, runId) => write(lease, (real) => real.inbox.start(lease, runId)),
        startTool: (lease, ...rest) => write(lease, (real) => real.inbox.startTool(lease, ...rest)),
        suspend: (lease, runId) => write(lease, (real) => real.inbox.suspend(lease, runId)),
        finish: async (lease, result) => {
          await write(lease, (real) => real.inbox.finish(lease, result));
          this.holds.get(id)?.finished(result.runId);
        },
        settle: nothing,
        get: (runId) => store().inbox.get(runId),
        recent: (limit) => store().inbox.recent(limit),
      },
      approvals: { ask: (lease, approvals) => write(lease, (real) => real.approvals.ask(lease, approvals)) },
      outbox: {
        add: (lease, replies) => write(lease, (real) => real.outbox.add(lease, replies)),
        confirm: nothing,
      },
    };
  }
}
