import type { InspectionEvent } from "xstate";
import type { InspectionObserver } from "../api.ts";
import { messageOf } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import type { SessionAddress } from "../stores/stores.ts";
import type { AgentServices } from "./agent-services.ts";
import type { DriverHost, SessionDrivers } from "./driver.ts";
import { shield } from "./guarded.ts";
import { MAX_TIMER_MS } from "./job.ts";
import { Lanes } from "./lanes.ts";
import { LiveSession } from "./live-session.ts";
import { sessionIdOf } from "./run-feed.ts";

interface Warm {
  readonly session: LiveSession;
  usedAt: number;
  inspection?: { unsubscribe(): void };
}

const idOf = ({ agentId, key, file }: SessionAddress) => (file ? `\0${file}` : sessionIdOf(agentId, key));

/** The sessions of this process. Those not used for a while, or beyond the limit, are put away until next asked for. */
export class WarmSessions implements SessionDrivers {
  /** Least recently used first. */
  readonly #warm = new Map<string, Warm>();
  readonly #lanes = new Lanes();
  readonly #inspectors = new Set<(event: InspectionEvent) => void>();
  #sweeper?: NodeJS.Timeout;
  #sweepingSoon = false;
  #suspended = false;
  #onIdle?: () => void;
  private readonly host: DriverHost;
  private readonly limits: Config["session"];

  constructor(host: DriverHost, limits: Config["session"]) {
    this.host = host;
    this.limits = limits;
  }

  open(address: SessionAddress, agent: AgentServices): LiveSession {
    const id = idOf(address);
    const warm = this.#warm.get(id) ?? this.#wake(address, agent);
    warm.session.agent = agent;
    this.#touch(id, warm);
    return warm.session;
  }

  peek(address: SessionAddress): LiveSession | undefined {
    return this.#warm.get(idOf(address))?.session;
  }

  /** Puts a session away at once. Its runs, if it has any, are suspended. */
  async discard(address: SessionAddress): Promise<void> {
    const id = idOf(address);
    const warm = this.#warm.get(id);
    if (warm) await this.#putAway(id, warm);
  }

  async busy(): Promise<SessionAddress[]> {
    return [...this.#warm.values()].flatMap(({ session }) => (session.activeRuns().length > 0 ? session.address : []));
  }

  inspect(observer: InspectionObserver): { unsubscribe(): void } {
    const next = typeof observer === "function" ? observer : (event: InspectionEvent) => observer.next?.(event);
    const inspector = shield(next, this.host.bus.reportSubscriber);
    this.#inspectors.add(inspector);
    for (const warm of this.#warm.values()) this.#attach(warm, [inspector]);
    return {
      unsubscribe: () => {
        this.#inspectors.delete(inspector);
        if (this.#inspectors.size > 0) return;
        for (const warm of this.#warm.values()) {
          warm.inspection?.unsubscribe();
          warm.inspection = undefined;
        }
      },
    };
  }

  async close(timeoutMs: number): Promise<void> {
    const sessions = () => [...this.#warm.values()].map((warm) => warm.session);
    const suspend = () => {
      this.#suspended = true;
      for (const session of sessions()) session.suspend();
    };
    const deadline = setTimeout(suspend, Math.min(timeoutMs, MAX_TIMER_MS));
    for (;;) {
      const busy = sessions().filter((session) => session.isBusy);
      if (busy.length === 0) break;
      await new Promise<void>((resolve) => {
        this.#onIdle = () => {
          while (busy.at(-1)?.isBusy === false) busy.pop();
          if (busy.length === 0) resolve();
        };
      });
    }
    clearTimeout(deadline);
    await Promise.all([...this.#warm].map(([id, warm]) => this.#putAway(id, warm)));
    clearTimeout(this.#sweeper);
  }

  #wake(address: SessionAddress, agent: AgentServices): Warm {
    const id = idOf(address);
    const onIdle = () => {
      if (this.#warm.get(id) === warm) this.#touch(id, warm);
      this.#onIdle?.();
    };
    const warm: Warm = { session: new LiveSession(address, agent, this.host, this.#lanes, onIdle), usedAt: 0 };
    if (this.#inspectors.size > 0) this.#attach(warm, this.#inspectors);
    if (this.#suspended) warm.session.suspend();
    return warm;
  }

  #touch(id: string, warm: Warm): void {
    warm.usedAt = Date.now();
    this.#warm.delete(id);
    this.#warm.set(id, warm);
    if (this.#warm.size > this.limits.maxWarm && !this.#sweepingSoon) {
      this.#sweepingSoon = true;
      this.#sweepIn(0);
    } else if (!this.#sweeper) {
      this.#sweepIn(this.limits.idleMinutes * 60_000);
    }
  }

  #sweepIn(ms: number): void {
    clearTimeout(this.#sweeper);
    this.#sweeper = setTimeout(() => this.#sweep(), Math.min(ms, MAX_TIMER_MS)).unref();
  }

  #sweep(): void {
    this.#sweeper = undefined;
    this.#sweepingSoon = false;
    for (const [id, warm] of this.#warm) {
      if (warm.session.isBusy || warm.session.isOwing) continue;
      const rest = warm.usedAt + this.limits.idleMinutes * 60_000 - Date.now();
      if (rest > 0 && this.#warm.size <= this.limits.maxWarm) {
        this.#sweepIn(rest);
        return;
      }
      void this.#putAway(id, warm);
    }
  }

  async #putAway(id: string, { session }: Warm): Promise<void> {
    this.#warm.delete(id);
    await session.close().catch((error) => this.host.bus.warn(`Closing a session failed: ${messageOf(error)}`));
  }

  /** An actor announces itself only as it starts, so those who come later are told what they missed. */
  #attach(warm: Warm, newcomers: Iterable<(event: InspectionEvent) => void>): void {
    const actorRef = warm.session.chart.actor;
    warm.inspection ??= actorRef.system.inspect((event) => {
      for (const inspector of this.#inspectors) inspector(event);
    });
    const base = { actorRef, rootId: actorRef.sessionId };
    for (const inspector of newcomers) {
      inspector({ ...base, type: "@xstate.actor" });
      inspector({
        ...base,
        type: "@xstate.snapshot",
        event: { type: "xstate.init" },
        snapshot: actorRef.getSnapshot(),
      });
    }
  }
}
