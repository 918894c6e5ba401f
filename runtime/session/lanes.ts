import { AsyncLocalStorage } from "node:async_hooks";
import type { AgentSettings } from "../config/agents.ts";
import type { RunRequest } from "../stores/run.ts";

/** Users, and the sessions and subagents that they wait for, go before heartbeats and scheduled runs. */
export function isBackground({ trigger }: RunRequest): boolean {
  return trigger === "heartbeat" || trigger === "cron";
}

interface Waiter {
  readonly background: boolean;
  admit(): void;
}

class Lane {
  #running = 0;
  readonly #waiting: Waiter[] = [];
  limit: number;

  constructor(limit: number) {
    this.limit = limit;
  }

  enter(background: boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const giveUp = () => {
        this.#waiting.splice(this.#waiting.indexOf(waiter), 1);
        reject(signal.reason);
      };
      const waiter = {
        background,
        admit() {
          signal.removeEventListener("abort", giveUp);
          resolve();
        },
      };
      signal.addEventListener("abort", giveUp);
      const place = background ? this.#waiting.length : this.#waiting.findLastIndex((other) => !other.background) + 1;
      this.#waiting.splice(place, 0, waiter);
      this.#admit();
    });
  }

  leave(): void {
    this.#running -= 1;
    this.#admit();
  }

  #admit(): void {
    while (this.#running < this.limit && this.#waiting.length > 0) {
      this.#running += 1;
      this.#waiting.shift()?.admit();
    }
  }
}

/** The slot of the run whose tool is executing. Tracking it slows all promises, so it is on only while it is needed. */
const toolSlot = new AsyncLocalStorage<{ slot?: LaneSlot }>();
let trackedTools = 0;

/** A tool that sends to another session may wait for it, so its run gives up its slot until its next model call. */
export function freeCallersSlot(): void {
  toolSlot.getStore()?.slot?.leave();
}

/** One run's place in a lane that has a limit. */
export class LaneSlot {
  #taken = false;
  private readonly lane: Lane;
  private readonly background: boolean;

  constructor(lane: Lane, background: boolean) {
    this.lane = lane;
    this.background = background;
  }

  async take(signal: AbortSignal): Promise<void> {
    if (this.#taken) return;
    await this.lane.enter(this.background, signal);
    this.#taken = true;
  }

  leave(): void {
    if (this.#taken) this.lane.leave();
    this.#taken = false;
  }

  async runTool<T>(execute: () => Promise<T>): Promise<T> {
    const store: { slot?: LaneSlot } = { slot: this };
    trackedTools += 1;
    try {
      return await toolSlot.run(store, execute);
    } finally {
      store.slot = undefined;
      trackedTools -= 1;
      if (trackedTools === 0) toolSlot.disable();
    }
  }
}

/** Limits how many runs of a runtime go at once. */
export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  readonly #alone = new Lane(1);

  /** In the lane whose runs go one at a time. */
  slotAlone(): LaneSlot {
    return new LaneSlot(this.#alone, false);
  }

  /** Undefined in a lane with no limit. */
  slotFor(request: RunRequest, settings: AgentSettings): LaneSlot | undefined {
    const name = request.lane ?? (request.trigger === "subagent" ? "subagent" : "main");
    const limit = name === "subagent" ? settings.subagents.maxConcurrent : settings.maxConcurrent;
    if (limit === undefined) return undefined;
    const lane = this.#lanes.get(name) ?? new Lane(limit);
    lane.limit = limit;
    this.#lanes.set(name, lane);
    return new LaneSlot(lane, isBackground(request));
  }
}
