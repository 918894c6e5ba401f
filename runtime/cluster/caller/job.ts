import { setMaxListeners } from "node:events";
import { ABORTED, type Ending } from "../../../machines/ending.ts";
import { MAX_TIMER_MS } from "../../async/timeout.ts";
import type { Bindings } from "../../session/driver.ts";
import type { EventBus } from "../../session/event-bus.ts";
import { originOf } from "../../session/request.ts";
import { RunFeed } from "../../session/run-feed.ts";
import type { RunRequest } from "../../stores/run.ts";

const TOO_LATE: Ending = { status: "failed", code: "deadline", message: "The run timed out waiting for its turn." };

/** A run, from `send` to its result. */
export class Job {
  readonly feed: RunFeed;
  readonly startedAt = Date.now();
  /** Why it was told to stop. */
  ending?: Ending;
  /** Whatever is carrying the job at the moment, be it the queue or the chart. */
  onStop?: (ending: Ending) => void;
  #queueTimer?: NodeJS.Timeout;
  request: RunRequest;
  readonly bindings: Bindings;

  constructor(request: RunRequest, bindings: Bindings, sessionKey: string, bus: EventBus) {
    this.request = request;
    this.bindings = bindings;
    this.feed = new RunFeed(originOf(bindings.agent.id, sessionKey, request), bus, this.abort);
  }

  readonly abort = (): void => this.stop(ABORTED);

  stop(ending: Ending): void {
    if (this.ending) return;
    // Nobody would come back for a run that cannot be resumed.
    this.ending = ending.status === "suspended" && !this.request.resumable ? ABORTED : ending;
    this.onStop?.(this.ending);
  }

  /** Starts listening for the host's signal and, until the chart takes over, for the deadline. */
  arm(): void {
    const { signal } = this.bindings;
    if (signal?.aborted) this.abort();
    // One signal may well serve all of a host's runs.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", this.abort);
    const { timeoutMs } = this.request;
    if (timeoutMs) this.#queueTimer = setTimeout(() => this.stop(TOO_LATE), Math.min(timeoutMs, MAX_TIMER_MS));
  }

  disarm(): void {
    clearTimeout(this.#queueTimer);
    this.bindings.signal?.removeEventListener("abort", this.abort);
    this.onStop = undefined;
  }
}
