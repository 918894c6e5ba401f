// A run that a worker has taken up, and its line to the run's caller.
import { map, merge } from "rxjs";
import type { Run } from "../../api.ts";
import type { RunReply } from "../../stores/run.ts";
import type { StoredRun } from "../../stores/stores.ts";
import type { OpenRun } from "../postgres/open-work.ts";
import type { Emission, Relay } from "../relay.ts";

export class Assignment {
  /** Its result is stored. */
  isFinished = false;
  isOver = false;
  readonly stored: StoredRun;
  readonly #abort = new AbortController();
  /** It was aborted between two workers. It is opened like any run that cannot resume, which ends it in the transcript. */
  readonly #isCalledOff: boolean;
  readonly #since: number;
  #confirmed = 0;
  #onNews?: () => void;
  private readonly session: string;
  private row: OpenRun;
  private readonly relay: Relay;

  constructor(session: string, row: OpenRun, stored: StoredRun, relay: Relay, isRecorded: boolean) {
    this.session = session;
    this.row = row;
    this.relay = relay;
    const { request } = stored;
    // The deadline counts from `send`, by the database's clock.
    const timeoutMs = request.timeoutMs && Math.max(1, request.timeoutMs - row.ageMs);
    this.#isCalledOff = row.aborted && isRecorded;
    const changed = this.#isCalledOff ? { resumable: false, timeoutMs: undefined } : { timeoutMs };
    this.stored = { ...stored, request: { ...request, ...changed } };
    this.#since = row.ageMs;
    this.#confirmed = row.confirmed;
    if (this.#mustAbort) this.#abort.abort();
  }

  get id(): string {
    return this.row.id;
  }

  get order(): number {
    return this.row.order;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get #mustAbort(): boolean {
    return this.row.aborted && !this.#isCalledOff;
  }

  update(row: OpenRun): void {
    this.row = row;
    this.confirm(row.confirmed);
    // The confirmations are taken in first: the transcript keeps what was confirmed.
    if (this.#mustAbort) setImmediate(() => this.#abort.abort());
  }

  confirm(count: number): void {
    this.#confirmed = Math.max(this.#confirmed, count);
    this.#onNews?.();
  }

  /** Waits for the caller's callback. With no caller the run goes on, and the reply waits in the outbox for one. */
  readonly deliver = ({ seq }: RunReply): Promise<void> =>
    new Promise((resolve, reject) => {
      this.#onNews = () => {
        if (this.#confirmed > seq || this.row.caller === null) resolve();
        else if (this.row.refusal !== null) reject(new Error(this.row.refusal));
      };
      this.#onNews();
    });

  relayFrom(run: Run): void {
    merge(
      run.events$,
      run.partials$.pipe(map((text): Emission => ({ type: "partial", text }))),
      run.reasoning$.pipe(map((text): Emission => ({ type: "reasoning", text }))),
      run.tools$.pipe(map((activity): Emission => ({ type: "tool", activity }))),
    ).subscribe((emission) => this.tell(emission));
  }

  /** A run that is suspended or lost here has not ended: another worker goes on with it. */
  tell(emission: Emission): void {
    const { caller, id, behind } = this.row;
    if (caller === null || (emission.type === "run_end" && !this.isFinished)) return;
    this.relay.add(caller, { session: this.session, id, behind, since: this.#since }, emission);
  }
}
