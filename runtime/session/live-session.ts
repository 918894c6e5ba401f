// A session in memory: the runs and errands that it has been given, and the backlog that it found in its store.
import type { SessionState } from "../../machines/session.ts";
import type { CompactResult, Run } from "../api.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import type { Conversation } from "../context/conversation.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress, StoredRun } from "../stores/stores.ts";
import type { AgentServices } from "./agent-services.ts";
import { Chart } from "./chart.ts";
import type { DriverHost, SessionDriver } from "./driver.ts";
import { endedRun, refusedRun } from "./ended-run.ts";
import { Handover } from "./handover.ts";
import { ABORTED, type Bindings, Job, SUSPENDED } from "./job.ts";
import type { Lanes } from "./lanes.ts";
import { failureOf } from "./result.ts";
import { begunRuns, hasBegun } from "./resumption.ts";
import { sessionIdOf } from "./run-feed.ts";
import { RunQueue, type Ticket } from "./run-queue.ts";
import { Runner } from "./runner.ts";
import { SessionRecord } from "./session-record.ts";

/** How many ended runs `run(id)` still finds. */
const RECENT_RUNS = 8;

export class LiveSession implements SessionDriver {
  readonly chart: Chart;
  readonly #record: SessionRecord;
  readonly #queue = new RunQueue();
  readonly #handover: Handover;
  readonly #runner: Runner;
  readonly #jobs = new Map<string, Job>();
  readonly #recent = new Map<string, RunResult>();
  /** The latest `delete`, while it is under way. */
  #erasing?: Promise<void>;
  #suspended = false;
  readonly address: SessionAddress;
  /** Serves the runs that come with no bindings. */
  agent: AgentServices;
  private readonly host: DriverHost;
  /** Told whenever the session may have become idle. */
  private readonly onIdle: () => void;

  constructor(address: SessionAddress, agent: AgentServices, host: DriverHost, lanes: Lanes, onIdle: () => void) {
    this.address = address;
    this.agent = agent;
    this.host = host;
    this.onIdle = onIdle;
    const { bus, stores, onResult } = host;
    this.chart = new Chart(sessionIdOf(address.agentId, address.key));
    const onChanged = () => this.#loadBacklog({ underNewLease: true });
    const record = new SessionRecord(address.key, stores.session(address), onChanged, onIdle);
    const handover = new Handover(record, { onResult, warn: bus.warn }, () => record.hold(() => this.#loadBacklog()));
    this.#record = record;
    this.#handover = handover;
    this.#runner = new Runner({ host, lanes, record, handover, chart: this.chart, queue: this.#queue });
  }

  get state(): SessionState {
    return this.chart.state;
  }

  get isBusy(): boolean {
    return this.#jobs.size > 0 || this.#record.isHeld;
  }

  get isOwing(): boolean {
    return this.#handover.isOwing;
  }

  conversation(): Conversation | undefined {
    const record = this.#record;
    return record.isOpen && record.store.transcript.isAsLeft?.() ? record.conversation : undefined;
  }

  send(request: RunRequest, bindings: Bindings): Run {
    const same = this.#jobs.get(request.id);
    if (same) return same.feed.run;
    const { cap } = bindings.agent.config.messages.queue;
    // A subagent's report cannot be sent again later, and their number is limited where they start.
    if (this.#jobs.size > cap && request.trigger !== "session") {
      const error = new ReactorError("queue_full", `${cap} messages are waiting in this session (messages.queue.cap).`);
      return refusedRun(request, this.address, this.host.bus, error);
    }
    const job = new Job(request, bindings, this.address.key, this.host.bus);
    // Only a `delete` that came first is waited for: a later one waits for this job.
    const erasing = this.#erasing;
    this.#carry(job, async (ticket) => {
      if (!job.stored) await this.#accept(job, erasing);
      return this.#runner.answer(job, ticket);
    });
    return job.feed.run;
  }

  async compact(request: RunRequest, bindings: Bindings, instructions: string | undefined): Promise<CompactResult> {
    const job = new Job(request, bindings, this.address.key, this.host.bus);
    job.compaction = { instructions };
    this.#carry(job, (ticket) => this.#runner.compact(job, ticket));
    const { status, error, meta } = await job.feed.run.result;
    const { result } = job.compaction;
    if (result) return { ok: true, compacted: true, result, meta };
    const reason = error?.message ?? (status === "silent" ? "A summary would free nothing." : `It was ${status}.`);
    return { ok: status === "silent", compacted: false, reason, meta };
  }

  async abort(): Promise<void> {
    const jobs = [...this.#jobs.values()];
    for (const job of jobs) job.stop(ABORTED);
    await Promise.all(jobs.map((job) => job.feed.run.result));
  }

  reset(): Promise<void> {
    return this.#errand(async () => this.#record.restart(await this.#workspaceRoot()));
  }

  branch(entryId: string): Promise<void> {
    return this.#errand(async () => this.#record.branch(entryId, await this.#workspaceRoot()));
  }

  prewarm(): Promise<void> {
    return this.#record.hold(async () => {
      if (this.#jobs.size > 0) return;
      await this.#errand(async () =>
        (await this.#record.open(await this.#workspaceRoot())).forEach(this.host.bus.warn),
      );
    });
  }

  delete(): Promise<void> {
    for (const job of this.#jobs.values()) job.stop(ABORTED);
    const erase = async () => {
      await this.#record.forget();
      await this.#record.store.erase(this.#record.lease);
      await this.agent.toolbox.closeSession(this.address.key, { erase: true });
      this.#handover.keepOnly([]);
      this.#recent.clear();
    };
    const abortBacklog = (ticket: Ticket) => {
      for (const job of this.#queue.aheadOf(ticket)) job.stop(ABORTED);
    };
    const erased = this.#errand(erase, abortBacklog);
    const over = () => {
      if (this.#erasing === erasing) this.#erasing = undefined;
    };
    const erasing = erased.then(over, over);
    this.#erasing = erasing;
    return erased;
  }

  resume(): Promise<Run[]> {
    const before = new Set(this.#jobs.keys());
    return this.#record.hold(async () => {
      await this.#loadBacklog({ insist: true });
      return [...this.#jobs].flatMap(([id, job]) => (job.stored && !before.has(id) ? job.feed.run : []));
    });
  }

  run(id: string): Run | undefined {
    const result = this.#recent.get(id);
    return this.#jobs.get(id)?.feed.run ?? (result && endedRun(result, this.host.bus));
  }

  activeRuns(): Run[] {
    return [...this.#jobs.values()].map((job) => job.feed.run);
  }

  suspend(): void {
    this.#suspended = true;
    // First, so that a message which cannot be stored in time is refused as `closed`, and not taken for aborted.
    this.#record.stopWaiting();
    for (const job of this.#jobs.values()) job.stop(SUSPENDED);
    this.#handover.close();
  }

  /** Frees what an idle session holds. */
  async close(): Promise<void> {
    // An extension that writes as it shuts down takes the lease, which must start no run on the stopped chart.
    this.suspend();
    await Promise.all(this.activeRuns().map(({ result }) => result));
    this.chart.close();
    await this.#record.forget();
  }

  /** Whatever happens in `serve`, the job ends with one result, after its lease is given back. */
  #carry(job: Job, serve: (ticket: Ticket) => Promise<RunResult>): void {
    const { id } = job.request;
    const ticket = this.#queue.join(job);
    const stopped = new AbortController();
    this.#jobs.set(id, job);
    job.onStop = () => stopped.abort(new ReactorError("aborted", "The run was stopped before its message was stored."));
    job.arm();
    const underLease = () => {
      if (this.#suspended) job.stop(SUSPENDED);
      return serve(ticket).finally(() => this.#queue.leave(ticket));
    };
    void this.#record
      .hold(underLease, stopped.signal)
      .catch((error) => {
        this.#queue.leave(ticket);
        job.feed.accepted.reject(error);
        if (error !== stopped.signal.reason) return this.#runner.unstarted(job, failureOf(error));
        // What was never stored cannot be resumed.
        return this.#runner.unstarted(job, job.ending && job.ending !== SUSPENDED ? job.ending : ABORTED);
      })
      .then((result) => {
        job.disarm();
        this.#jobs.delete(id);
        this.#recent.delete(id);
        this.#recent.set(id, result);
        if (this.#recent.size > RECENT_RUNS) this.#recent.delete(this.#recent.keys().next().value ?? id);
        job.feed.end(result);
        this.onIdle();
      });
  }

  async #accept(job: Job, erasing: Promise<void> | undefined): Promise<void> {
    await erasing;
    const known = await this.#record.store.inbox.accept(this.#record.lease, job.request).catch((error) => {
      // That code promises that the next holder has the message.
      throw failureOf(error).code === "lease_lost" ? new ReactorError("storage", messageOf(error)) : error;
    });
    if (known) this.#adopt(job, known, hasBegun(known) ? "begun" : undefined);
    // What is still owed from earlier runs goes out ahead of this one's replies.
    if (this.#handover.isOwing) await this.#loadBacklog().catch((error) => this.host.bus.warn(messageOf(error)));
  }

  /** Queues the stored runs that are not settled, ahead of any message sent since. */
  async #loadBacklog({ insist = false, underNewLease = false } = {}): Promise<void> {
    const busy = new Set(this.#jobs.keys());
    const { store, lease } = this.#record;
    const pending = await store.inbox.pending(lease);
    if (underNewLease) this.#handover.keepOnly(pending);
    if (!this.agent.isCustom && pending.some(({ request, result }) => request.needsAgent && !result)) {
      if (this.#erasing) return;
      const remedy = `Call runtime.agent(${JSON.stringify(this.agent.id)}, options) first, or delete the session.`;
      throw new ReactorError("needs_agent", `The session has runs to finish that need its agent's options. ${remedy}`);
    }
    const begun = await begunRuns(pending, store.transcript);
    for (const stored of pending) {
      const { id } = stored.request;
      const job = this.#jobs.get(id);
      const standing = begun.has(id) ? "begun" : "waiting";
      if (job && !job.stored && underNewLease) this.#adopt(job, stored, standing);
      if (job || busy.has(id) || this.#suspended || !this.#handover.isDue(id, insist)) continue;
      const resumed = new Job(stored.request, { agent: this.agent }, this.address.key, this.host.bus);
      resumed.stored = stored;
      resumed.standing = standing;
      this.#carry(resumed, (ticket) => this.#runner.answer(resumed, ticket));
    }
  }

  /** The message was sent before: the stored run is the one that counts. */
  #adopt(job: Job, stored: StoredRun, standing: Job["standing"]): void {
    job.stored = stored;
    job.request = stored.request;
    job.standing = standing;
    if (standing) this.#queue.promote(job);
  }

  /** Runs between two runs, in its turn. */
  #errand(work: () => Promise<void>, onHeld?: (ticket: Ticket) => void): Promise<void> {
    const ticket = this.#queue.join();
    const done = this.#record.hold(async () => {
      onHeld?.(ticket);
      await this.#queue.wait(ticket);
      await work();
    });
    return done.finally(() => this.#queue.leave(ticket));
  }

  async #workspaceRoot(): Promise<string> {
    return (await this.agent.toolbox.workspace(this.address.key)).root;
  }
}
