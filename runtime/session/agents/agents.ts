// A runtime's agents. Of one that is idle, little is kept but its options, and the rest is made again when it is needed.
import type { AgentOptions } from "../../api.ts";
import { MAX_TIMER_MS } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import type { Config } from "../../config/schema.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import { fingerprintOf, keptOptions } from "./agent-options.ts";
import { AgentResources } from "./agent-resources.ts";
import { type AgentServices, type AgentSource, createAgentServices } from "./agent-services.ts";

/** How often idle agents are looked for, at most. In a cluster, asking which are busy is a query. */
const SWEEP_MS = 250;

const NO_OPTIONS = fingerprintOf({});

interface AgentsHost {
  readonly config: Config;
  sourceOf(id: string, options?: AgentOptions): AgentSource;
  /** The sessions that have a run under way or waiting. */
  busy(): Promise<readonly SessionAddress[]>;
  warn(text: string): void;
}

interface Entry {
  readonly resources: AgentResources;
  readonly options?: AgentOptions;
  readonly fingerprint?: string;
}

export class Agents {
  readonly #host: AgentsHost;
  readonly #entries = new Map<string, Entry>();
  /** Least recently used first. */
  readonly #warm = new Map<string, { readonly services: AgentServices; readonly usedAt: number }>();
  readonly #releasing = new Set<Promise<void>>();
  #sweep?: { readonly at: number; readonly timer: NodeJS.Timeout };
  #closed = false;

  constructor(host: AgentsHost) {
    this.#host = host;
  }

  /** Whether it may take messages. */
  isKnown(id: string): boolean {
    return this.#isConfigured(id) || this.isCustom(id);
  }

  /** Whether the host has given it options that its runs must not go without. */
  isCustom(id: string, entry = this.#entries.get(id)): boolean {
    return entry?.fingerprint !== undefined && (entry.fingerprint !== NO_OPTIONS || !this.#isConfigured(id));
  }

  /** Throws if the options will not do, and then the agent stays as it was. */
  describe(id: string, given: AgentOptions): void {
    const options = keptOptions(given);
    const fingerprint = fingerprintOf(options);
    const known = this.#entries.get(id);
    if (known?.fingerprint === fingerprint) return;
    const entry = { resources: known?.resources ?? new AgentResources(this.#host.config), options, fingerprint };
    const services = this.#create(id, entry);
    this.#entries.set(id, entry);
    if (this.#warm.has(id)) this.#touch(id, services);
    // A host may describe all its tenants as it starts, and most will not be needed for a while.
    else this.#release(entry);
  }

  services(id: string): AgentServices {
    const entry = this.#entries.getOrInsertComputed(id, () => ({ resources: new AgentResources(this.#host.config) }));
    const services = this.#warm.get(id)?.services ?? this.#create(id, entry);
    this.#touch(id, services);
    return services;
  }

  /** Replaces every secret of every agent. */
  redact(text: string): string {
    return this.#entries.values().reduce((rest, { resources }) => resources.redactor.redact(rest), text);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#sweep?.timer);
    for (const entry of this.#entries.values()) this.#release(entry);
    await Promise.all(this.#releasing);
  }

  #isConfigured(id: string): boolean {
    return id === "main" || this.#host.config.agents.list.some((listed) => listed.id === id);
  }

  #create(id: string, entry: Entry): AgentServices {
    const standing = { isConfigured: this.#isConfigured(id), isCustom: this.isCustom(id, entry) };
    return createAgentServices({ ...this.#host.sourceOf(id, entry.options), ...standing }, entry.resources);
  }

  #touch(id: string, services: AgentServices): void {
    const usedAt = Date.now();
    this.#warm.delete(id);
    this.#warm.set(id, { services, usedAt });
    if (!this.#isConfigured(id)) this.#sweepBy(this.#dueAt(usedAt));
  }

  /** Agents go by the limits of sessions. */
  #dueAt(usedAt: number): number {
    const { idleMinutes, maxWarm } = this.#host.config.session;
    return this.#warm.size > maxWarm ? usedAt : usedAt + idleMinutes * 60_000;
  }

  #sweepBy(time: number): void {
    const at = Math.max(time, Date.now() + SWEEP_MS);
    if (this.#closed || (this.#sweep && this.#sweep.at <= at)) return;
    clearTimeout(this.#sweep?.timer);
    const timer = setTimeout(() => void this.#putAwayIdle(), Math.min(at - Date.now(), MAX_TIMER_MS)).unref();
    this.#sweep = { at, timer };
  }

  /** Configured agents stay: there are only so many. */
  async #putAwayIdle(): Promise<void> {
    const askedAt = Date.now();
    const busy = await this.#host.busy().then(
      (sessions) => new Set(sessions.map(({ agentId }) => agentId)),
      () => new Set(this.#warm.keys()),
    );
    this.#sweep = undefined;
    for (const [id, { services, usedAt }] of [...this.#warm]) {
      const entry = this.#entries.get(id);
      if (!entry || this.#isConfigured(id)) continue;
      if (this.#dueAt(usedAt) >= askedAt) return this.#sweepBy(this.#dueAt(usedAt));
      if (busy.has(id) || entry.resources.hasCommands) {
        this.#touch(id, services);
        continue;
      }
      this.#warm.delete(id);
      if (!entry.options) this.#entries.delete(id);
      this.#release(entry);
    }
  }

  #release({ resources }: Entry): void {
    const released = resources
      .release()
      .catch((error) => this.#host.warn(`An agent's tools failed to close: ${messageOf(error)}`))
      .finally(() => this.#releasing.delete(released));
    this.#releasing.add(released);
  }
}
