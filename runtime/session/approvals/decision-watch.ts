// Any process on the state folder may decide an approval. One timer and one poll tell this one, for all that wait here.
import type { Approvals } from "../../stores/approvals.ts";
import type { LiveSession } from "../live-session.ts";
import type { Parked } from "./parked-runs.ts";

const POLL_MS = 1000;

export class DecisionWatch {
  readonly #approvals: Approvals;
  readonly #onEmpty: (session: LiveSession) => void;
  readonly #sessions = new Set<LiveSession>();
  /** Those for which this process has offered to go on, in case the one that decided does not. */
  readonly #offered = new WeakSet<Parked>();
  /** The approvals' fingerprint when all that are parked here were last seen to wait. */
  #allWaitedAt?: string;
  #timer?: NodeJS.Timeout;

  /** `onEmpty` is told of a session that has no parked run left. */
  constructor(approvals: Approvals, onEmpty: (session: LiveSession) => void) {
    this.#approvals = approvals;
    this.#onEmpty = onEmpty;
  }

  add(session: LiveSession): void {
    this.#sessions.add(session);
    this.#allWaitedAt = undefined;
    this.#timer ??= setTimeout(() => void this.#poll(), POLL_MS).unref();
  }

  close(): void {
    this.#sessions.clear();
    clearTimeout(this.#timer);
  }

  async #poll(): Promise<void> {
    for (const session of this.#sessions) {
      if (session.parked.size === 0 && this.#sessions.delete(session)) this.#onEmpty(session);
    }
    // A store that is away is asked again next time.
    if (this.#sessions.size > 0) await this.#look().catch(() => (this.#allWaitedAt = undefined));
    this.#timer = this.#sessions.size > 0 ? setTimeout(() => void this.#poll(), POLL_MS).unref() : undefined;
  }

  async #look(): Promise<void> {
    const fingerprint = await this.#approvals.fingerprint();
    if (fingerprint === this.#allWaitedAt) return;
    this.#allWaitedAt = fingerprint;
    const isWaiting = await this.#approvals.waitingRuns();
    for (const session of this.#sessions) {
      const decided: Parked[] = [];
      for (const parked of session.parked.values()) {
        // One that waits for no approval may be another process's, which ends it without a word.
        if (parked.waitsFor && isWaiting(parked.waitsFor)) this.#offered.delete(parked);
        else decided.push(parked);
      }
      if (decided.length === 0) continue;
      this.#allWaitedAt = undefined;
      await this.#follow(session, decided).catch(() => {});
    }
  }

  async #follow({ parked: runs, host, address }: LiveSession, decided: readonly Parked[]): Promise<void> {
    await runs.endThoseGone(decided);
    for (const parked of decided) {
      if (runs.get(parked.request.id) !== parked || this.#offered.has(parked) || !parked.waitsFor) continue;
      this.#offered.add(parked);
      host.onParked?.(address, parked.waitsFor);
    }
  }
}
