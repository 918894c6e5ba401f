import { SUSPENDED } from "../../machines/ending.ts";
import type { InspectionObserver } from "../api.ts";
import { MAX_TIMER_MS } from "../async/timeout.ts";
import { messageOf } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import type { SessionAddress } from "../stores/stores.ts";
import { sessionLogic } from "./actors.ts";
import type { AgentServices } from "./agents/agent-services.ts";
import { DecisionWatch } from "./approvals/decision-watch.ts";
import type { DriverHost, SessionDrivers } from "./driver.ts";
import { Inspection } from "./events/inspection.ts";
import { sessionIdOf } from "./events/run-feed.ts";
import { Lanes } from "./lanes.ts";
import { LiveSession, type SessionHost } from "./live-session.ts";

const idOf = ({ agentId, key, file }: SessionAddress) => (file ? `\0${file}` : sessionIdOf(agentId, key));

/** The sessions of this process. Those not used for a while, or beyond the limit, are put away until next asked for. */
export class WarmSessions implements SessionDrivers {
  /** Least recently used first. */
  readonly #warm = new Map<string, { readonly session: LiveSession; readonly usedAt: number }>();
  /** Put away, but for the `Run`s that wait for an approval. */
  readonly #parked = new Map<string, LiveSession>();
  readonly #busy = new Set<LiveSession>();
  readonly #host: SessionHost;
  readonly #limits: Config["session"];
  readonly #inspection: Inspection;
  readonly #decisions: DecisionWatch;
  /** Keeps the process alive while any session is busy. */
  readonly #keepAlive = setInterval(() => {}, MAX_TIMER_MS).unref();
  #sweeper?: NodeJS.Timeout;
  #sweepingSoon = false;
  #suspended = false;
  #onIdle?: () => void;

  constructor(host: DriverHost, limits: Config["session"]) {
    this.#limits = limits;
    this.#inspection = new Inspection(host.bus, () => this.#sessions.flatMap(({ actor }) => actor ?? []));
    this.#decisions = new DecisionWatch(host.stores.approvals, (session) => {
      if (this.#parked.get(idOf(session.address)) === session) this.#parked.delete(idOf(session.address));
    });
    this.#host = {
      ...host,
      logic: sessionLogic(host.charts),
      lanes: new Lanes(),
      onActor: (actor) => this.#inspection.add(actor),
      onActivity: (session) => this.#noteActivity(session),
      watch: (session) => this.#decisions.add(session),
    };
  }

  open(address: SessionAddress, agent: AgentServices): LiveSession {
    const session = this.peek(address) ?? new LiveSession(address, agent, this.#host);
    if (this.#suspended) session.suspend();
    session.agent = agent;
    this.#touch(session);
    return session;
  }

  peek(address: SessionAddress): LiveSession | undefined {
    const id = idOf(address);
    return this.#warm.get(id)?.session ?? this.#parked.get(id);
  }

  /** Puts a session away at once. Its runs, if it has any, are suspended. */
  async discard(address: SessionAddress): Promise<void> {
    const session = this.peek(address);
    if (!session) return;
    this.#warm.delete(idOf(address));
    this.#parked.delete(idOf(address));
    await this.#close(session);
  }

  async busy(): Promise<SessionAddress[]> {
    return [...this.#busy].flatMap((session) => (session.activeRuns().length > 0 ? session.address : []));
  }

  inspect(observer: InspectionObserver): { unsubscribe(): void } {
    return this.#inspection.subscribe(observer);
  }

  async close(timeoutMs: number): Promise<void> {
    const suspend = () => {
      this.#suspended = true;
      for (const session of this.#sessions) session.suspend();
    };
    const deadline = setTimeout(suspend, Math.min(timeoutMs, MAX_TIMER_MS));
    await this.#untilIdle();
    clearTimeout(deadline);
    this.#suspended = true;
    this.#decisions.close();
    await Promise.all(this.#sessions.map(({ address }) => this.discard(address)));
    // An extension may write as it shuts down.
    await this.#untilIdle();
    clearTimeout(this.#sweeper);
    clearInterval(this.#keepAlive);
  }

  get #sessions(): LiveSession[] {
    return [...Array.from(this.#warm.values(), ({ session }) => session), ...this.#parked.values()];
  }

  async #untilIdle(): Promise<void> {
    do {
      if (this.#busy.size > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
      // The results of the last runs go out first, and their hosts may have more to do.
      await new Promise(setImmediate);
    } while (this.#busy.size > 0);
  }

  #noteActivity(session: LiveSession): void {
    if (session.isBusy) this.#busy.add(session);
    else this.#busy.delete(session);
    if (this.peek(session.address) === session) this.#touch(session);
    if (this.#busy.size > 0) this.#keepAlive.ref();
    else {
      this.#keepAlive.unref();
      this.#onIdle?.();
    }
  }

  #touch(session: LiveSession): void {
    const id = idOf(session.address);
    this.#parked.delete(id);
    this.#warm.delete(id);
    this.#warm.set(id, { session, usedAt: Date.now() });
    if (this.#warm.size > this.#limits.maxWarm && !this.#sweepingSoon) {
      this.#sweepingSoon = true;
      this.#sweepIn(0);
    } else if (!this.#sweeper) {
      this.#sweepIn(this.#limits.idleMinutes * 60_000);
    }
  }

  #sweepIn(ms: number): void {
    clearTimeout(this.#sweeper);
    this.#sweeper = setTimeout(() => this.#sweep(), Math.min(ms, MAX_TIMER_MS)).unref();
  }

  #sweep(): void {
    const { idleMinutes, maxWarm } = this.#limits;
    this.#sweeper = undefined;
    this.#sweepingSoon = false;
    for (const [id, { session, usedAt }] of this.#warm) {
      if (!session.isIdle) continue;
      const rest = usedAt + idleMinutes * 60_000 - Date.now();
      if (rest > 0 && this.#warm.size <= maxWarm) {
        this.#sweepIn(rest);
        return;
      }
      this.#warm.delete(id);
      if (session.parked.size === 0) void this.#close(session);
      else {
        this.#parked.set(id, session);
        session.unload().catch(this.#report);
      }
    }
  }

  async #close(session: LiveSession): Promise<void> {
    // An extension that writes as it shuts down takes the lease, which must start no run.
    session.suspend();
    await Promise.all(session.activeRuns().map(({ result }) => result));
    session.parked.endAll(SUSPENDED);
    await session.unload().catch(this.#report);
  }

  readonly #report = (error: unknown): void => this.#host.bus.warn(`Closing a session failed: ${messageOf(error)}`);
}
