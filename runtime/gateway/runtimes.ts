import type { Run, Runtime } from "../api.ts";
import { ReactorError } from "../config/error.ts";

interface Observer {
  close(): unknown;
}

/** What it returns is closed when the runtime is replaced or closed. */
export type Observe = (runtime: Runtime) => Observer | undefined | Promise<Observer | undefined>;

/**
 * The gateway's runtime. A runtime's configuration is fixed, so a reload makes another: that takes new messages at
 * once, while the old one finishes its runs. Session leases keep the two apart, as they would two processes.
 */
export class Runtimes {
  #current?: Runtime;
  #retiring?: Runtime;
  #observer?: Observer;
  #resumed?: Runtime;
  #closed = false;
  private readonly observe: Observe | undefined;

  constructor(observe?: Observe) {
    this.observe = observe;
  }

  get current(): Runtime {
    if (!this.#current) throw new ReactorError("closed", "The gateway has not started.");
    return this.#current;
  }

  async install(runtime: Runtime): Promise<void> {
    if (this.#closed) {
      await runtime.close();
      throw new ReactorError("closed", "The gateway is stopping.");
    }
    this.#retiring = this.#current;
    this.#current = runtime;
    await this.#stopObserving();
    this.#observer = await this.observe?.(runtime);
  }

  /** Drains the runtime that was replaced, if one was, and has the current one resume whatever is unfinished. */
  async takeOver(timeoutMs: number): Promise<Run[]> {
    await this.#retiring?.close({ timeoutMs });
    this.#retiring = undefined;
    if (this.#closed || this.#resumed === this.#current) return [];
    this.#resumed = this.#current;
    return this.current.resume();
  }

  /** Reaches a session's runs in whichever runtime has them. */
  async abort(key: string, agentId = "main"): Promise<void> {
    await Promise.all([this.#retiring, this.current].map((runtime) => runtime?.agent(agentId).session(key).abort()));
  }

  async close(timeoutMs: number): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#retiring?.close({ timeoutMs }), this.#current?.close({ timeoutMs })]);
    await this.#stopObserving();
  }

  async #stopObserving(): Promise<void> {
    const observer = this.#observer;
    this.#observer = undefined;
    await observer?.close();
  }
}
