// A run as a process sees it that does not run it. Its own caller delivers it, and any other process only watches.
import { ABORTED, type Ending, failed } from "../../../machines/ending.ts";
import type { SessionState } from "../../../machines/state.ts";
import { timeout } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import { approvalOf } from "../../session/approvals/approvals.ts";
import type { Bindings } from "../../session/driver.ts";
import { RunFeed } from "../../session/events/run-feed.ts";
import { originOf } from "../../session/run/request.ts";
import { errorOf, resultOf } from "../../session/run/result.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { Approval, RunReply, RunRequest, RunResult } from "../../stores/run.ts";
import { digest } from "../../stores/sql.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Progress, RunKey, SentRuns, StoredResult } from "../postgres/sent-runs.ts";
import type { Emission } from "../relay.ts";
import { Delivery } from "./delivery.ts";
import type { Follower } from "./follower.ts";

/** A result that was polled waits this long for the events that are being relayed ahead of it. */
const RELAY_GRACE_MS = 200;
const TOO_LATE = failed("deadline", "The run timed out waiting for its turn.");

export class RemoteRun {
  readonly key: RunKey;
  readonly address: SessionAddress;
  readonly bindings: Bindings;
  readonly cluster: Follower;
  readonly feed: RunFeed;
  readonly delivery = new Delivery(this);
  readonly replies: RunReply[] = [];
  request: RunRequest;
  /** Its row is there. */
  isStored = false;
  isOwn = false;
  isParked = false;
  /** The last that a worker told of. */
  state: SessionState = "idle";
  /** The `since` of the latest worker heard from, if any. */
  workerSince = -1;
  /** Why it was told to stop. */
  ending?: Ending;
  /** The result in its row. */
  ended?: StoredResult;
  /** What the host was given. With no worker to end a run that was stopped, this comes first. */
  result?: RunResult;
  #stopIs?: "stored" | "notStored";
  readonly #announced = new Set<string>();
  /** Resolves once it has ended or is parked, and so has no deadline. */
  readonly #rested = Promise.withResolvers<void>();

  constructor(cluster: Follower, address: SessionAddress, request: RunRequest, bindings: Bindings) {
    this.key = { session: sessionRow(address)[0], id: digest(request.id) };
    this.address = address;
    this.bindings = bindings;
    this.cluster = cluster;
    this.request = request;
    this.feed = new RunFeed(originOf(address.agentId, address.key, request), cluster.host.bus, () =>
      this.stop(ABORTED),
    );
    this.feed.text.onWanted = () => this.#askForText();
  }

  /** Calls `overdue` unless it has ended or is parked by then. */
  after(ms: number, overdue: () => void): void {
    timeout(this.#rested.promise, { ms }).catch(overdue);
  }

  /** Listens for the host's signal, and for the deadline in case no worker is there to keep it. */
  arm(): void {
    if (this.bindings.signal) this.feed.abortOn(this.bindings.signal);
    if (this.request.timeoutMs) this.after(this.request.timeoutMs, () => this.stop(TOO_LATE));
  }

  follow({ isOwn, confirmed = 0 }: { isOwn: boolean; confirmed?: number }): void {
    if (!isOwn) this.delivery.stop();
    if (isOwn && !this.isOwn) this.delivery.confirmed = Math.max(this.delivery.confirmed, confirmed);
    const changesHands = isOwn !== this.isOwn;
    this.isStored = true;
    this.isOwn = isOwn;
    this.feed.quiet = !isOwn;
    if (changesHands && this.ended) void this.delivery.finish();
    else if (changesHands && this.replies.length > 0) void this.delivery.offer();
  }

  /** False if a reply before this one was missed. */
  hear(emission: Emission): boolean {
    const { feed } = this;
    if (this.ended) return true;
    if (emission.type === "reply") return this.#hearReply(emission.reply);
    if (emission.type === "run_end") this.#end(emission.result);
    else if (this.result) return true;
    else if (emission.type === "text") feed.text.addAt(emission.at, emission.text);
    else if (emission.type === "partial") feed.partials.next(emission.text);
    else if (emission.type === "reasoning") feed.reasoning.next(emission.text);
    else if (emission.type === "tool") feed.tools.next(emission.activity);
    else if (emission.type === "approval") this.#hearApproval(emission.approval);
    else if (emission.type === "state") this.#enter(emission.state);
    else feed.emit(emission);
    return true;
  }

  /** Takes in what the tables say, and writes again what an outage kept from them. No row means it was erased. */
  catchUp(progress: Progress | undefined): void {
    if (progress) this.follow(progress);
    for (const reply of progress?.replies ?? []) this.#hearReply(reply);
    this.isParked = progress?.isParked ?? false;
    if (!progress || progress.result) {
      const result = progress?.result ?? this.#resultFor(ABORTED);
      if (this.isOwn && !this.ended) setTimeout(() => this.#end(result), RELAY_GRACE_MS);
      else this.#end(result);
      return;
    }
    const { delivery, ending } = this;
    for (const approval of progress.approvals) this.#hearApproval(approvalOf(approval));
    if (this.isParked) this.#rested.resolve();
    if (this.isOwn) {
      const untold = progress.approvals.filter(({ id, announced }) => !announced && !this.#announced.has(id));
      for (const { id } of untold) this.#announced.add(id);
      this.cluster.host.onAsked?.(untold);
      if (progress.confirmed < delivery.confirmed) void delivery.confirm(delivery.confirmed);
      if (delivery.fault ? !progress.refused : this.isParked) void delivery.offer();
      if (!progress.wantsText) this.#askForText();
    }
    // It may have been parked just as it was aborted.
    if (this.#stopIs === "notStored" || (this.isParked && ending === ABORTED)) this.#storeStop();
    else if (ending && this.#stopIs && progress.unattended && !this.isParked) this.#show(this.#resultFor(ending));
  }

  /** The first reason stands, but for an abort, which is the only one that a worker does not find by itself. */
  stop(ending: Ending): void {
    if (this.result || this.ending === ABORTED || (this.ending && ending !== ABORTED)) return;
    this.ending = ending;
    this.#storeStop();
  }

  /** Ends it for this process only: it was refused or erased, or the runtime is closing. */
  abandon(ending: Ending): void {
    this.isOwn = false;
    this.delivery.stop();
    if (!this.ended || this.ended.status === "answered") this.ended = this.#resultFor(ending);
    this.showResult();
    this.cluster.drop(this);
  }

  /** A worker that had no caller to wait for does not know that a delivery failed. */
  showResult(): RunResult {
    const { compaction: _compaction, ...result } = this.ended as StoredResult;
    const { fault, confirmed } = this.delivery;
    const error = fault && errorOf(failed(fault.code, fault.message), this.replies.slice(confirmed));
    const shown: RunResult = error && result.status === "answered" ? { ...result, status: "failed", error } : result;
    this.#show(shown);
    return shown;
  }

  /** If the write fails, the next reading shows that it is missing. */
  async tellWorker(write: (rows: SentRuns, key: RunKey) => Promise<unknown>): Promise<void> {
    await write(this.cluster.rows, this.key).catch(() => {});
    await this.cluster.connection.hint({ kind: "work", session: this.key.session });
  }

  /** Only then does the worker send text ahead of the replies, since what has left counts as seen. */
  #askForText(): void {
    if (this.isOwn && this.feed.text.isWanted) void this.tellWorker((rows, key) => rows.askForText(key));
  }

  #storeStop(): void {
    const { cluster, key, delivery } = this;
    const ending = this.ending as Ending;
    const dropped = ending === ABORTED && delivery.dropTheRest();
    this.#stopIs = undefined;
    const store = async () => {
      if (!this.isStored) return;
      if (await cluster.rows.withdraw(key, this.#resultFor(ending))) {
        await cluster.connection.hint({ kind: "ended", session: key.session });
      } else if (dropped) {
        await dropped;
        // The transcript keeps the replies that were confirmed, so this goes first.
        if (this.isOwn && delivery.confirmed > 0) await delivery.confirm(delivery.confirmed);
        await cluster.rows.abort(key.session, key.id);
        await cluster.connection.summonWorker(this.address);
      }
      this.#stopIs = "stored";
      await cluster.catchUp(key.session);
    };
    cluster.writes.run(key.session, store).catch((error) => {
      if (!this.result) delivery.warn(`Its worker is yet to be told to stop it: ${messageOf(error)}`);
      this.#stopIs = "notStored";
      this.#show(this.#resultFor(ending));
    });
  }

  #hearReply(reply: RunReply): boolean {
    if (reply.seq !== this.replies.length) return reply.seq < this.replies.length;
    this.replies.push(reply);
    if (reply.seq < this.delivery.confirmed) this.feed.replies.add(reply);
    else this.feed.emit({ type: "reply", reply });
    if (this.isOwn) void this.delivery.offer();
    return true;
  }

  #hearApproval(approval: Approval): void {
    if (!this.feed.approvals.values.some(({ id }) => id === approval.id)) this.feed.ask([approval]);
  }

  /** The host is told the session's state, as only this process knows of all its parked runs. */
  #enter(state: SessionState): void {
    const before = this.cluster.stateOf(this.key.session);
    this.state = state;
    const after = this.cluster.stateOf(this.key.session);
    if (after !== before) this.feed.emit({ type: "state", state: after });
  }

  #end(result: StoredResult): void {
    if (this.ended) return;
    this.ended = result;
    this.isParked = false;
    if (result.status === "aborted" || result.error?.code === "crashed") void this.delivery.dropTheRest();
    // The worker has given up on a reply, which this process may still be waiting for.
    else if (result.error?.undelivered) this.delivery.pause();
    for (const reply of result.payloads) this.#hearReply(reply);
    void this.delivery.finish();
  }

  #resultFor(ending: Ending): RunResult {
    return resultOf(this.feed.origin, { ending, startedAt: this.request.receivedAt, replies: this.replies });
  }

  #show(result: RunResult): void {
    if (this.result) return;
    this.#enter("idle");
    this.result = result;
    this.#rested.resolve();
    this.feed.end(result);
  }
}
