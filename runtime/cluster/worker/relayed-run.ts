// A run that a worker has taken up, and its line to the run's caller, which does the delivering and the settling.
import { map, merge } from "rxjs";
import type { DeliveryEnds } from "../../session/run/delivery.ts";
import type { LiveRun } from "../../session/run/live-run.ts";
import type { RunResult } from "../../stores/run.ts";
import type { OpenRun } from "../postgres/open-work.ts";
import type { StoredResult } from "../postgres/sent-runs.ts";
import type { Emission, Relay } from "../relay.ts";

export class RelayedRun implements DeliveryEnds {
  row: OpenRun;
  /** Set once its result is stored. */
  result?: StoredResult;
  #run!: LiveRun;
  #confirmed = 0;
  #relaysText = false;
  #onNews?: () => void;
  readonly #session: string;
  readonly #since: number;
  readonly #relay: Relay;

  constructor(session: string, row: OpenRun, relay: Relay) {
    this.row = row;
    this.#session = session;
    this.#since = row.ageMs;
    this.#relay = relay;
  }

  relayFrom(run: LiveRun): void {
    const { events$, partials$, reasoning$, tools$ } = run.feed.run;
    this.#run = run;
    merge(
      events$,
      partials$.pipe(map((text): Emission => ({ type: "partial", text }))),
      reasoning$.pipe(map((text): Emission => ({ type: "reasoning", text }))),
      tools$.pipe(map((activity): Emission => ({ type: "tool", activity }))),
    ).subscribe((emission) => this.#tell(emission));
    this.#hear(this.row);
  }

  update(row: OpenRun): void {
    // The confirmations are taken in first: the transcript keeps what was confirmed.
    if (row.aborted && !this.row.aborted) setImmediate(this.#run.feed.run.abort);
    this.#hear(row);
  }

  noteConfirmed(count: number): void {
    this.#confirmed = Math.max(this.#confirmed, count);
    this.#onNews?.();
  }

  /** Waits for the caller's callback. With no caller the run goes on, and the reply waits in the outbox for one. */
  onBlockReply(seq: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#onNews = () => {
        const { caller, refusal } = this.row;
        if (this.#confirmed > seq || caller === null) resolve();
        else if (refusal !== null) reject(new Error(refusal.replace(/^onBlockReply failed: /, "")));
      };
      this.#onNews();
    });
  }

  /** Both are for the caller to do. */
  onResult(): void {}
  async confirm(): Promise<void> {}

  /** A worker's part ends with storing the result. In one process a compaction by hand has no row, but here it has. */
  async settle(): Promise<void> {
    const { compaction, session } = this.#run;
    const result = { ...(this.#run.result as RunResult), compaction: compaction?.result };
    await (compaction ? session.record.store.inbox.finish(session.record.lease, result) : this.#run.storeResult());
    this.result = result;
  }

  warn(text: string): void {
    this.#run.outbox.warn(text);
  }

  #hear(row: OpenRun): void {
    this.row = row;
    this.noteConfirmed(row.confirmed);
    if (!row.wantsText || this.#relaysText) return;
    this.#relaysText = true;
    let at = 0;
    this.#run.feed.run.text$.subscribe((text) => {
      this.#tell({ type: "text", at, text });
      at += text.length;
    });
  }

  /** A run that is suspended or lost here has not ended: another worker goes on with it. */
  #tell(emission: Emission): void {
    const { caller, id, behind } = this.row;
    const told = emission.type === "run_end" ? this.result && { ...emission, result: this.result } : emission;
    if (caller && told) this.#relay.add(caller, { session: this.#session, id, behind, since: this.#since }, told);
  }
}
