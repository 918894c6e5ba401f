// A worker's turn with one session: it holds the lease, and feeds the session what is stored for it, in order.
import { filter } from "rxjs";
import { ReactorError } from "../../config/error.ts";
import type { AgentServices } from "../../session/agent-services.ts";
import { refusedRun } from "../../session/ended-run.ts";
import type { EventBus } from "../../session/event-bus.ts";
import type { LiveSession } from "../../session/live-session.ts";
import { failureOf } from "../../session/result.ts";
import { sessionIdOf } from "../../session/run-feed.ts";
import type { WarmSessions } from "../../session/warm-sessions.ts";
import { RENEW_MS } from "../../stores/postgres/leases.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import type { Lease, SessionAddress, SessionStore, StoredRun } from "../../stores/stores.ts";
import type { Connection, Hint } from "../connection.ts";
import type { ErrandRows, Outcome } from "../postgres/errand-rows.ts";
import { type OpenErrand, type OpenRun, openWork } from "../postgres/open-work.ts";
import type { Relay } from "../relay.ts";
import { Assignment } from "./assignment.ts";
import type { Hold } from "./tenure-stores.ts";

export interface TenureSetting {
  readonly connection: Connection;
  readonly sessions: WarmSessions;
  readonly relay: Relay;
  readonly errands: ErrandRows;
  readonly bus: EventBus;
  /** How many runs may wait in a session. */
  readonly cap: number;
  /** Fires when the worker is to take up nothing more. */
  readonly closing: AbortSignal;
  /** With `lack` if the agent must not answer here. */
  agentFor(agentId: string, card: string | null): Promise<{ agent: AgentServices; lack?: unknown }>;
  afterRun(request: RunRequest, result: RunResult): Promise<void>;
}

const NO_RESULT = "A run ended, and its result was not stored.";

export class Tenure implements Hold {
  /** By their place in line, for as long as a reading may show them as open. */
  readonly #assignments = new Map<number, Assignment>();
  /** The places of the runs that no earlier tenure has seen. */
  readonly #new = new Set<number>();
  readonly #underWay = new Set<Promise<unknown>>();
  #errand?: { readonly order: number; readonly abort: AbortController; isOver: boolean };
  #loss?: { readonly reason: unknown };
  #news = Promise.withResolvers<void>();
  /** The tables may hold something that has not been taken up. */
  #isBehind = true;
  private readonly address: SessionAddress;
  private readonly id: string;
  readonly store: SessionStore;
  readonly lease: Lease;
  private readonly setting: TenureSetting;

  constructor(address: SessionAddress, id: string, store: SessionStore, lease: Lease, setting: TenureSetting) {
    this.address = address;
    this.id = id;
    this.store = store;
    this.lease = lease;
    this.setting = setting;
  }

  get isLost(): boolean {
    return this.#loss !== undefined;
  }

  /** Resolves when the session has nothing left to do. Rejects if it has, and this worker cannot go on. */
  async serve(): Promise<void> {
    const { closing } = this.setting;
    const poll = setInterval(() => this.#wake(), RENEW_MS);
    do {
      const news = Promise.withResolvers<void>();
      this.#news = news;
      await this.#look().catch((error) => this.lose(error));
      if (this.#underWay.size > 0) await news.promise;
    } while (this.#underWay.size > 0 || (this.#isBehind && !this.isLost && !closing.aborted));
    clearInterval(poll);
    if (this.#loss) throw this.#loss.reason;
    const isSuspended = [...this.#assignments.values()].some(({ isFinished }) => !isFinished);
    if (this.#isBehind || isSuspended) throw closing.reason;
  }

  hear({ kind, run, count = 0 }: Hint): void {
    if (kind === "work") this.#wake();
    if (kind === "confirmed") this.#active.find(({ id }) => id === run)?.confirm(count);
  }

  /** Asks the database, as a process that stood still cannot know. */
  async isHeld(): Promise<boolean> {
    if (!this.isLost) await this.#read().catch((error) => this.lose(error));
    return !this.isLost;
  }

  get backlog(): StoredRun[] {
    return this.#active.flatMap(({ order, isFinished, stored }) => (isFinished || this.#new.has(order) ? [] : stored));
  }

  finished(runId: string): void {
    const assignment = this.#active.find(({ stored }) => stored.request.id === runId);
    if (assignment) assignment.isFinished = true;
  }

  lose(reason: unknown): void {
    this.#loss ??= { reason };
    this.setting.sessions.peek(this.address)?.suspend();
  }

  get #active(): Assignment[] {
    return [...this.#assignments.values()].filter(({ isOver }) => !isOver);
  }

  async #read(): ReturnType<typeof openWork> {
    const known = [...this.#assignments.keys()];
    const open = await openWork(this.setting.connection.database, this.id, this.lease.token, known);
    for (const item of open) if (item.kind === "run" && !item.taken) this.#new.add(item.order);
    return open;
  }

  #wake(): void {
    this.#isBehind = true;
    this.#news.resolve();
  }

  /** Takes up what is next. Nothing goes past an errand, but aborts and confirmations are heard all the while. */
  async #look(): Promise<void> {
    const { agentFor, closing, cap } = this.setting;
    if (this.isLost) return;
    this.#isBehind = false;
    const open = await this.#read();
    const orders = new Set(open.map(({ order }) => order));
    for (const [order, { isOver }] of this.#assignments) {
      if (isOver && !orders.has(order)) this.#assignments.delete(order);
    }
    if (this.#errand?.isOver && !orders.has(this.#errand.order)) this.#errand = undefined;

    const fresh = open.filter((item) => {
      if (item.kind === "run") this.#assignments.get(item.order)?.update(item);
      if (item.order === this.#errand?.order && item.aborted) this.#errand.abort.abort();
      return !this.#assignments.has(item.order) && item.order !== this.#errand?.order;
    });
    // Found first, so that the runs join the session's queue together: one that resumes may have answered others too.
    const agents = await Promise.all(fresh.map(({ card }) => agentFor(this.address.agentId, card)));
    const recorded = fresh.some((item) => item.kind === "run" && item.aborted && item.taken)
      ? await this.#recorded()
      : [];
    for (const [index, item] of fresh.entries()) {
      const { agent, lack } = agents[index] as (typeof agents)[number];
      if (this.#errand || this.isLost || closing.aborted || (item.kind === "run" && this.#active.length > cap)) {
        this.#isBehind = true;
        return;
      }
      const live = this.setting.sessions.open(this.address, agent);
      this.#track(item.kind === "run" ? this.#run(item, live, lack, recorded) : this.#doErrand(item, live, lack));
    }
  }

  /** The ids of the runs that have something in the transcript. */
  async #recorded(): Promise<string[]> {
    const { entries = [] } = (await this.store.transcript.read()) ?? {};
    return entries.flatMap((entry) => (entry.type === "message" && entry.run?.id) || []);
  }

  #track(work: Promise<void>): void {
    const tracked = work
      .catch((error) => this.lose(error))
      .then(() => {
        this.#underWay.delete(tracked);
        if (this.#underWay.size === 0 || this.#isBehind) this.#news.resolve();
      });
    this.#underWay.add(tracked);
  }

  async #run(row: OpenRun, live: LiveSession, lack: unknown, recorded: readonly string[]): Promise<void> {
    const { relay, connection, closing, bus, afterRun } = this.setting;
    const stored = row.stored as StoredRun;
    const assignment = new Assignment(this.id, row, stored, relay, recorded.includes(stored.request.id));
    const { request, replies } = assignment.stored;
    const bindings = { agent: live.agent, signal: assignment.signal, onBlockReply: assignment.deliver };
    this.#assignments.set(row.order, assignment);
    try {
      if (lack) {
        const result = { ...(await refusedRun(request, this.address, bus, lack).result), payloads: replies };
        await afterRun(request, result);
        await this.store.inbox.finish(this.lease, result);
        assignment.isFinished = true;
        assignment.tell({ type: "run_end", result });
      } else {
        const run = live.send(request, bindings);
        assignment.relayFrom(run);
        const { error } = await run.result;
        if (!assignment.isFinished && !closing.aborted) throw new ReactorError("storage", error?.message ?? NO_RESULT);
      }
    } finally {
      assignment.isOver = true;
      this.#new.delete(row.order);
    }
    await connection.hint({ kind: "ended", session: this.id, run: row.id });
  }

  async #doErrand(row: OpenErrand, live: LiveSession, lack: unknown): Promise<void> {
    const { connection, relay, errands } = this.setting;
    const current = { order: row.order, abort: new AbortController(), isOver: false };
    this.#errand = current;
    if (row.aborted) current.abort.abort();
    const outcome = await this.#perform(row, live, current.abort.signal, lack).catch((error) => {
      const { code, message } = failureOf(error);
      return { error: { code, message } };
    });
    if (this.isLost) return;
    await relay.flush();
    await errands.finish(row.id, this.lease.token, outcome);
    current.isOver = true;
    await connection.hint({ kind: "ended", session: this.id, run: row.id });
  }

  async #perform({ id, errand, caller }: OpenErrand, live: LiveSession, signal: AbortSignal, lack: unknown) {
    const { bus, relay } = this.setting;
    if (errand.kind !== "compact") await live.change(errand);
    if (errand.kind !== "compact") return {} satisfies Outcome;
    if (lack) throw lack;
    const relaying = bus
      .session$(sessionIdOf(this.address.agentId, this.address.key), "events")
      .pipe(filter(({ runId }) => runId === id))
      .subscribe((event) => caller && relay.add(caller, { session: this.id, id, behind: false, since: 0 }, event));
    try {
      return { compacted: await live.compact(errand.request, { agent: live.agent, signal }, errand.instructions) };
    } finally {
      relaying.unsubscribe();
    }
  }
}
