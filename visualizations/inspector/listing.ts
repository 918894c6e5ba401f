// Learns from the stores what no event will tell: which sessions there are, which have failed, and which wait.
import { setImmediate } from "node:timers/promises";
import type { SessionHistory } from "./history.ts";
import type { Recorder } from "./recorder.ts";

const LISTING_MS = 30_000;
const RUNS_READ = 20;

export class Listing {
  readonly #recorder: Recorder;
  readonly #read = new WeakSet<SessionHistory>();
  #listedAt = 0;
  #listed?: Promise<void>;
  #isReading = false;

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** Resolves once the sessions are listed. Their runs are read afterwards, a session at a time. */
  async refresh(): Promise<void> {
    if (this.#isOver || Date.now() - this.#listedAt < LISTING_MS) return this.#listed;
    this.#listedAt = Date.now();
    this.#listed = this.#list().catch((error) => this.#warn(error));
    await this.#listed;
    if (this.#isReading) return;
    this.#isReading = true;
    void this.#readRuns().finally(() => {
      this.#isReading = false;
    });
  }

  get #isOver(): boolean {
    return this.#recorder.isStopped || this.#recorder.runtimes.open.length === 0;
  }

  async #list(): Promise<void> {
    const { history, runtimes } = this.#recorder;
    const [stored, approvals] = await Promise.all([runtimes.current.sessions(), runtimes.current.approvals()]);
    history.reconcile(stored, this.#listedAt);
    for (const { agentId, sessionKey } of approvals) {
      const session = history.session(agentId, sessionKey, this.#listedAt);
      if (session.next === 0) session.row = { ...session.row, state: "awaitingApproval" };
    }
    this.#recorder.version += 1;
  }

  async #readRuns(): Promise<void> {
    const { history, runtimes } = this.#recorder;
    for (const session of history.byId.values()) {
      if (this.#read.has(session)) continue;
      await setImmediate();
      if (this.#isOver) return;
      this.#read.add(session);
      try {
        const runs = await runtimes.current.agent(session.row.agentId).session(session.row.key).recentRuns(RUNS_READ);
        if (!runs.some(({ status }) => status === "failed")) continue;
        session.row = { status: runs.at(-1)?.status, ...session.row, hasFailed: true };
        this.#recorder.version += 1;
      } catch (error) {
        this.#warn(error);
      }
    }
  }

  #warn(error: unknown): void {
    if (!this.#isOver) this.#recorder.warn(`The stored sessions could not be read: ${error}`);
  }
}
