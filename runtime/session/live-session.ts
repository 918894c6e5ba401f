// A session in memory: turns the host's calls into events for its chart, and the charts' states into events for the host.
import { type Actor, type ActorRefFrom, type AnyActorRef, createActor } from "xstate";
import { ABORTED, SUSPENDED } from "../../machines/ending.ts";
import type { runMachine } from "../../machines/run/chart.ts";
import { mergeable, type Queue, type QueueEntry } from "../../machines/session/queue.ts";
import type { SessionEvent } from "../../machines/session/setup.ts";
import { type SessionState, stateOf } from "../../machines/state.ts";
import type { CompactResult, Run } from "../api.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import type { Conversation } from "../context/conversation.ts";
import type { Mirrored } from "../pi/agent-session.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress, StoredRun } from "../stores/stores.ts";
import type { SessionLogic } from "./actors.ts";
import type { AgentServices } from "./agents/agent-services.ts";
import { type Parked, ParkedRuns } from "./approvals/parked-runs.ts";
import { makeChange, openTranscript } from "./changes.ts";
import type { Bindings, Change, DriverHost, SessionDriver } from "./driver.ts";
import { endedRun, refusedRun } from "./events/ended-run.ts";
import { RunFeed, sessionIdOf } from "./events/run-feed.ts";
import { RunFollower } from "./events/run-follower.ts";
import { isBackground, type Lanes } from "./lanes.ts";
import { addBacklog, type Operation } from "./leasing.ts";
import { LiveRun } from "./run/live-run.ts";
import { isSameMessage, originOf, otherMessage } from "./run/request.ts";
import { compactResultOf } from "./run/result.ts";
import { CLOCK } from "./task.ts";
import { SessionRecord } from "./transcript/session-record.ts";

/** How many ended runs `run(id)` still finds. */
const RECENT_RUNS = 8;

export interface SessionHost extends DriverHost {
  readonly logic: SessionLogic;
  readonly lanes: Lanes;
  /** Told of each actor of the session chart before it has done anything. */
  onActor(actor: AnyActorRef): void;
  /** Told when `isBusy` changes. */
  onActivity(session: LiveSession): void;
  /** Told when one more of its runs is parked. */
  watch(session: LiveSession): void;
}

export class LiveSession implements SessionDriver {
  readonly address: SessionAddress;
  readonly host: SessionHost;
  readonly record: SessionRecord;
  readonly parked = new ParkedRuns(this);
  /** Serves the runs that come with no bindings. */
  agent: AgentServices;
  /** There is none while the session only waits for approvals. */
  actor?: Actor<SessionLogic>;
  /** It holds the lease, or has something that needs it. */
  isBusy = false;
  lastMessageAt = 0;
  /** By their ids in the queue. */
  readonly #runs = new Map<string, LiveRun>();
  readonly recent = new Map<string, RunResult>();
  readonly #follower = new RunFollower(this);
  #entries = 0;
  #isSuspended = false;

  constructor(address: SessionAddress, agent: AgentServices, host: SessionHost) {
    this.address = address;
    this.agent = agent;
    this.host = host;
    this.record = new SessionRecord(address.key, host.stores.session(address));
  }

  get state(): SessionState {
    const state = this.actor ? stateOf(this.actor.getSnapshot()) : "idle";
    return state === "idle" && this.parked.awaitApproval ? "awaitingApproval" : state;
  }

  /** Those that have an actor. */
  get runs(): LiveRun[] {
    return [...this.#runs.values()];
  }

  /** It has nothing to do, and no retry is planned. */
  get isIdle(): boolean {
    return this.#queue.length === 0 && (this.actor?.getSnapshot().matches("idle") ?? true);
  }

  get isDeleting(): boolean {
    return this.#queue.some(({ kind }) => kind === "delete");
  }

  conversation(): Conversation | undefined {
    const { record } = this;
    return record.isOpen && record.store.transcript.isAsLeft?.() ? record.conversation : undefined;
  }

  send(request: RunRequest, bindings: Bindings): Run {
    const { address, host } = this;
    const parked = this.parked.get(request.id);
    const same = this.#find(request.id) ?? parked;
    if (same && !isSameMessage(same.request, request))
      return refusedRun(request, address, host.bus, otherMessage(request));
    if (parked && !parked.waitsFor) {
      parked.bindings = { ...parked.bindings, ...bindings };
      this.parked.resume(parked);
    }
    if (same && !same.feed.hasEnded) return same.feed.run;
    const { cap } = bindings.agent.config.messages.queue;
    // A subagent's report cannot be sent again later, and their number is limited where they start.
    if (this.#runs.size > cap && this.#open.length > cap && request.trigger !== "session") {
      const error = new ReactorError("queue_full", `${cap} messages are waiting in this session (messages.queue.cap).`);
      return refusedRun(request, address, host.bus, error);
    }
    // It has ended, and its delivery has not.
    if (same && !this.isDeleting) return same.feed.run;
    this.lastMessageAt = Date.now();
    return this.#start(this.#create(request, bindings)).feed.run;
  }

  async compact(request: RunRequest, bindings: Bindings, instructions: string | undefined): Promise<CompactResult> {
    const run = this.#create(request, bindings);
    run.compaction = { instructions };
    return compactResultOf(await this.#start(run).feed.run.result, run.compaction.result);
  }

  async abort(): Promise<void> {
    const open = this.#open;
    for (const run of open) run.stop(ABORTED);
    await Promise.all([...open.map(({ feed }) => feed.run.result), this.parked.abortAll()]);
  }

  change(change: Change): Promise<void> {
    const isDeletion = change.kind === "delete";
    if (isDeletion) for (const run of this.#open) run.stop(ABORTED);
    return this.operate(() => makeChange(this, change), { kind: isDeletion ? "delete" : "operation" });
  }

  /** It waits for no run: one that is under way, or in the backlog, loads the transcript itself. */
  async prewarm(): Promise<void> {
    await this.operate(async () => {}, { needsTurn: false });
    if (this.#open.length === 0) await this.operate(() => openTranscript(this));
  }

  async resume(): Promise<Run[]> {
    const before = new Set(this.#open);
    let resumed: Run[] = [];
    for (const { actor } of this.runs) actor?.send({ type: "delivery.due" });
    const load = async () => {
      await addBacklog(this);
      resumed = this.#open.flatMap((run) => (run.stored && !before.has(run) ? run.feed.run : []));
    };
    await this.operate(load, { needsTurn: false });
    return resumed;
  }

  run(id: string): Run | undefined {
    const result = this.recent.get(id);
    return (this.#find(id) ?? this.parked.get(id))?.feed.run ?? (result && endedRun(result, this.host.bus));
  }

  activeRuns(): Run[] {
    return this.#open.map(({ feed }) => feed.run);
  }

  runOf({ request, result, parked }: StoredRun): Run {
    const known = this.run(request.id) ?? (result && endedRun(result, this.host.bus));
    if (known) return known;
    const feed = this.#feedFor(request);
    feed.accepted.resolve();
    this.park({ request, feed, bindings: {}, waitsFor: parked && request.id });
    return feed.run;
  }

  park(parked: Parked): void {
    this.parked.set(parked.request.id, parked);
    if (this.#isSuspended) this.#follower.afterRelease(() => this.parked.endAll(SUSPENDED));
    else this.host.watch(this);
  }

  /** Stops every run, and any that is sent from now on, for the next `resume()` to go on with. */
  suspend(): void {
    this.#isSuspended = true;
    if (this.actor) this.#send({ type: "suspend" });
  }

  /** Frees what an idle session holds. */
  async unload(): Promise<void> {
    await this.record.forget();
    this.#rest();
  }

  /** Does something under the lease: between two runs, unless it needs no turn. */
  operate(work: Operation["work"], { kind = "operation" as "operation" | "delete", needsTurn = true } = {}) {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const later = (settle: () => void) => this.#follower.afterRelease(settle);
    const operation: Operation = { work, resolve: () => later(resolve), reject: (error) => later(() => reject(error)) };
    const input = { id: `operation-${++this.#entries}`, needsTurn, bindings: () => operation };
    this.#send({ type: "operation.added", kind, input });
    if (this.#isSuspended) this.suspend();
    return promise;
  }

  /** Adds a run of the backlog, or moves it up if it has just been sent again. */
  addStored(stored: StoredRun, backlog: QueueEntry["backlog"]): LiveRun | undefined {
    const { request } = stored;
    const sent = this.#find(request.id);
    if (sent && isSameMessage(request, sent.request)) {
      if (!sent.isAdmitted) {
        sent.stored = stored;
        sent.readUnder = this.record.lease;
        this.#send({ type: "run.found", id: sent.id, backlog });
      }
      return undefined;
    }
    if (this.#isSuspended) return undefined;
    const parked = this.parked.get(request.id);
    this.parked.delete(request.id);
    const run = this.#create(request, { ...parked?.bindings, agent: this.agent }, parked?.feed);
    run.stored = stored;
    run.readUnder = this.record.lease;
    return this.#start(run, backlog, parked?.isAborted);
  }

  /** Adds a run that a cluster's sender has stored. With `earlier`, a worker has had it before. */
  addSent(request: RunRequest, bindings: Bindings, earlier?: { stored: StoredRun; isBegun: boolean }): LiveRun {
    const isCompaction = request.trigger === "compaction";
    const run = this.#create(isCompaction ? { ...request, prompt: "" } : request, bindings);
    run.isStoredBySender = true;
    if (isCompaction) run.compaction = { instructions: request.prompt || undefined };
    else if (earlier) run.stored = { ...earlier.stored, request };
    this.lastMessageAt = Date.now();
    return this.#start(run, run.stored && (earlier?.isBegun ? "begun" : "waiting"));
  }

  /** The waiting runs whose messages the run under way could answer too. */
  get mergeable(): LiveRun[] {
    const waiting = mergeable(this.#queue).flatMap((id) => this.#runs.get(id) ?? []);
    // One that has waited for an approval has an answer of its own under way.
    return waiting.filter((run) => !run.isStopped && !run.compaction && !run.result && !run.stored?.approvals);
  }

  merge(runs: readonly LiveRun[], into: LiveRun): void {
    for (const run of runs) run.mergedInto = into;
    if (runs.length > 0) this.#send({ type: "runs.merged", ids: runs.map(({ id }) => id), into: into.id });
  }

  passOnMessages(from: readonly string[], to: string): void {
    const stopped = from.flatMap((id) => this.#runs.get(id) ?? []).filter((run) => !run.isStopped && !run.result);
    const heir = this.#runs.get(to);
    if (!heir) return;
    heir.messages.interrupted = stopped.flatMap(({ messages, request, compaction }) =>
      compaction || isBackground(request) ? [] : [...messages.interrupted, request],
    );
  }

  follow(run: LiveRun, actor: ActorRefFrom<typeof runMachine>): void {
    this.#follower.follow(run, actor);
  }

  show(run: LiveRun): void {
    this.#follower.show(run);
  }

  showRest(feed: RunFeed): void {
    this.#follower.showRest(feed);
  }

  /** Its actor has ended. */
  remove(run: LiveRun): void {
    this.#runs.delete(run.id);
  }

  remember(result: RunResult): void {
    this.recent.delete(result.runId);
    this.recent.set(result.runId, result);
    if (this.recent.size > RECENT_RUNS) this.recent.delete(this.recent.keys().next().value ?? "");
  }

  /** The transcript as pi's extensions see it. They may write between runs too. */
  mirror(): Mirrored {
    const { record } = this;
    return record.mirror((body) => {
      const append = () => record.append([body]);
      const stored = this.actor?.getSnapshot().matches("holding") ? append() : this.operate(append);
      stored.catch((error) => this.host.bus.warn(`An extension's entry was not stored: ${messageOf(error)}`));
    });
  }

  get #queue(): Queue {
    return this.actor?.getSnapshot().context.queue ?? [];
  }

  /** The runs whose host is still waiting for their result. */
  get #open(): LiveRun[] {
    return this.runs.filter(({ feed }) => !feed.hasEnded);
  }

  #find(runId: string): LiveRun | undefined {
    for (const run of this.#runs.values()) if (run.request.id === runId) return run;
    return undefined;
  }

  #create(request: RunRequest, bindings: Bindings, feed = this.#feedFor(request, bindings.agent)): LiveRun {
    return new LiveRun(this, `run-${++this.#entries}`, request, bindings, feed);
  }

  #feedFor(request: RunRequest, agent = this.agent): RunFeed {
    const feed = new RunFeed(originOf(agent.id, this.address.key, request), this.host.bus, () => {
      const parked = this.parked.get(request.id);
      if (parked?.feed === feed) this.parked.abort(parked);
      else this.runs.find((run) => run.feed === feed)?.stop(ABORTED);
    });
    return feed;
  }

  #start(run: LiveRun, backlog?: QueueEntry["backlog"], isAborted = false): LiveRun {
    const { request, feed, bindings } = run;
    const kind = isBackground(request) ? "background" : (request.trigger ?? "user") === "user" ? "user" : "other";
    run.cameMidRun = this.#open.length > 0;
    this.#runs.set(run.id, run);
    this.#send({ type: "run.added", kind, backlog, input: run.input });
    if (isAborted) run.stop(ABORTED);
    if (this.#isSuspended) run.stop(SUSPENDED);
    if (bindings.signal) feed.abortOn(bindings.signal);
    return run;
  }

  #send(event: SessionEvent): void {
    (this.actor ?? this.#wake()).send(event);
  }

  #wake(): Actor<SessionLogic> {
    const id = sessionIdOf(this.address.agentId, this.address.key);
    const actor = createActor(this.host.logic, { id, clock: CLOCK, input: { bindings: () => this } });
    this.actor = actor;
    actor.subscribe((snapshot) => {
      this.#follower.sessionStepped();
      const isBusy = snapshot.hasTag("leased") || snapshot.context.queue.some(({ status }) => status !== "owing");
      // Only rows are left of a session that waits for approvals.
      if (this.isIdle && this.parked.size > 0) queueMicrotask(() => this.#rest());
      if (isBusy === this.isBusy) return;
      this.isBusy = isBusy;
      this.host.onActivity(this);
    });
    this.host.onActor(actor.start());
    return actor;
  }

  #rest(): void {
    if (!this.isIdle) return;
    this.actor?.stop();
    this.actor = undefined;
  }
}
