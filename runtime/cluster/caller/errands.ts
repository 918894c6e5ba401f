// Asks a worker to reset, branch, compact or delete a session, and waits until it has.
import { filter, firstValueFrom, merge, Subject, timer } from "rxjs";
import { ReactorError } from "../../config/error.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import { type Errand, ErrandRows, type Outcome } from "../postgres/errand-rows.ts";

/** Longer than a takeover. */
export const NO_WORKER_MS = 15_000;
export const START_A_WORKER = "Start one with `pi-reactor worker`, or raise cluster.concurrency.";

const NO_WORKER: Outcome = {
  error: { code: "no_worker", message: `No worker took this up in ${NO_WORKER_MS / 1000} seconds. ${START_A_WORKER}` },
};

export class Errands {
  /** The addresses of those that are being waited for, by id. */
  readonly waiting = new Map<string, SessionAddress>();
  readonly #rows: ErrandRows;
  readonly #closing = new Subject<void>();
  #closed = false;
  private readonly connection: Connection;
  private readonly caller: string | undefined;

  constructor(connection: Connection, caller: string | undefined) {
    this.connection = connection;
    this.caller = caller;
    this.#rows = new ErrandRows(connection.database);
  }

  /** Resolves once it is stored. */
  async post(id: string, address: SessionAddress, errand: Errand, card: string | undefined): Promise<void> {
    await this.#rows.insert(id, address, errand, this.caller, card);
    await this.connection.summonWorker(address);
  }

  /** Rejects with the error that the worker met. */
  async outcome(id: string, address: SessionAddress, posted: Promise<void>, signal?: AbortSignal): Promise<Outcome> {
    this.waiting.set(id, address);
    try {
      await posted;
      const outcome = await this.#watch(id, sessionRow(address)[0], signal);
      await this.#rows.remove(id);
      if (outcome.error) throw new ReactorError(outcome.error.code, outcome.error.message);
      return outcome;
    } finally {
      this.waiting.delete(id);
    }
  }

  close(): void {
    this.#closed = true;
    this.#closing.next();
  }

  async #watch(id: string, session: string, signal?: AbortSignal): Promise<Outcome> {
    const ended$ = this.connection.hints$.pipe(filter((hint) => hint.kind === "ended" && hint.run === id));
    const patientUntil = performance.now() + NO_WORKER_MS;
    const abort = () =>
      this.#rows.abort(id).then(
        () => this.connection.hint({ kind: "work", session }),
        () => {},
      );
    if (signal?.aborted) await abort();
    signal?.addEventListener("abort", abort);
    try {
      while (!this.#closed) {
        const news = firstValueFrom(merge(ended$, this.#closing, timer(RENEW_MS)));
        if (performance.now() > patientUntil) await this.#rows.withdraw(id, NO_WORKER);
        const outcome = await this.#rows.outcome(id);
        if (outcome) return outcome;
        await news;
      }
      throw new ReactorError("closed", "The runtime was closed first. A worker will still do what was asked.");
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }
}
