// Takes sessions from the queue while the worker has room, and serves each for as long as it has something to do.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../config/error.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { SessionJob } from "../queues.ts";
import { Tenure, type TenureSetting } from "./tenure.ts";
import type { TenureStores } from "./tenure-stores.ts";

/** Finds the jobs that no hint announces: those that were given back, or whose worker has died. */
const POLL_MS = 500;
/** Small, so that the first worker to hear of a burst does not take all of it. */
const BATCH_SIZE = 8;
const PAUSE_AFTER_FAULT_MS = 1000;

export interface IntakeSetting extends TenureSetting {
  readonly stores: TenureStores<Tenure>;
  /** How many sessions the worker may hold at the moment. */
  capacity(): number;
  warn(text: string): void;
}

export class Intake {
  readonly #jobs = new Map<SessionJob, Promise<void>>();
  /** The sessions that it holds, or whose lease it waits for. */
  readonly #serving = new Set<string>();
  readonly #timers: NodeJS.Timeout[] = [];
  #fetching?: Promise<void>;
  #fetchAgain = false;
  private readonly setting: IntakeSetting;

  constructor(setting: IntakeSetting) {
    this.setting = setting;
  }

  start(): void {
    const { hints$, queues } = this.setting.connection;
    hints$.subscribe((hint) => {
      this.setting.stores.holds.get(hint.session)?.hear(hint);
      if (hint.kind === "work") this.#fetch();
    });
    this.#timers.push(
      setInterval(() => this.#fetch(), POLL_MS),
      setInterval(() => queues.heartbeat([...this.#jobs.keys()]).catch(this.#report), RENEW_MS),
    );
    this.#fetch();
  }

  /** Call it once `closing` has fired. Resolves when every session has been given back. */
  async drained(): Promise<void> {
    await this.#fetching;
    await Promise.all(this.#jobs.values());
    for (const timer of this.#timers) clearInterval(timer);
  }

  #fetch(): void {
    this.#fetchAgain = true;
    this.#fetching ??= this.#fill();
  }

  async #fill(): Promise<void> {
    const { connection, closing, capacity } = this.setting;
    await undefined;
    while (this.#fetchAgain && !closing.aborted && this.#jobs.size < capacity()) {
      this.#fetchAgain = false;
      const wanted = Math.min(BATCH_SIZE, capacity() - this.#jobs.size);
      const jobs = (await connection.queues.fetch(wanted).catch(this.#report)) ?? [];
      for (const job of jobs) this.#jobs.set(job, this.#work(job));
      this.#fetchAgain ||= jobs.length === wanted;
    }
    this.#fetching = undefined;
  }

  async #work(job: SessionJob): Promise<void> {
    const { connection, closing, warn } = this.setting;
    try {
      await this.#serve(job.address);
      await connection.queues.done(job);
    } catch (error) {
      if (!closing.aborted) {
        warn(`The session ${JSON.stringify(job.address.key)} goes back to the queue. ${messageOf(error)}`);
        await sleep(PAUSE_AFTER_FAULT_MS);
      }
      // Failing that, its heartbeat stops.
      await connection.queues.giveBack(job, error).catch(this.#report);
    }
    this.#jobs.delete(job);
    this.#fetch();
  }

  /** The job says whose turn it is, and the lease makes it so: a worker that was taken for dead may still be there. */
  async #serve(address: SessionAddress): Promise<void> {
    const { stores, sessions, closing } = this.setting;
    const [id] = sessionRow(address);
    // After an outage, a job may come back to the worker that has been serving it all along.
    while (this.#serving.has(id)) await sleep(POLL_MS);
    this.#serving.add(id);
    try {
      const store = stores.storeOf(address, id);
      const lease = await store.acquire(closing);
      const tenure = new Tenure(address, id, store, lease, this.setting);
      if (lease.changed) await sessions.discard(address);
      stores.holds.set(id, tenure);
      try {
        await tenure.serve();
      } finally {
        if (tenure.isLost) await sessions.discard(address);
        stores.holds.delete(id);
        await lease.release();
      }
    } finally {
      this.#serving.delete(id);
    }
  }

  readonly #report = (error: unknown): undefined => {
    this.setting.warn(this.setting.connection.database.explain(error).message);
  };
}
