/** Adds up where a run's time went. */
export class Stopwatch {
  readonly timings: Record<string, number> = {};
  turnBeganAt = 0;
  #phase = "queued";
  #since: number;
  #toolsRunning = 0;
  #toolsSince = 0;

  constructor(startedAt: number) {
    this.#since = startedAt;
  }

  enter(phase: string): void {
    const now = Date.now();
    this.turnBeganAt ||= now;
    this.#add(this.#phase, now - this.#since);
    this.#phase = phase;
    this.#since = now;
  }

  /** Tools that run side by side count once. */
  async timeTool<T>(execute: () => Promise<T>): Promise<T> {
    if (this.#toolsRunning++ === 0) this.#toolsSince = Date.now();
    try {
      return await execute();
    } finally {
      if (--this.#toolsRunning === 0) this.#add("tools", Date.now() - this.#toolsSince);
    }
  }

  #add(phase: string, ms: number): void {
    if (ms > 0) this.timings[phase] = (this.timings[phase] ?? 0) + ms;
  }
}
