// A run as its sender sees it. The one caller that carries it delivers its replies; any other process only watches.
import { setImmediate as nextTurn } from "node:timers/promises";
import { ABORTED, type Ending } from "../../../machines/ending.ts";
import { createOutbox } from "../../../streams/outbox.ts";
import { messageOf } from "../../config/error.ts";
import type { DriverHost } from "../../session/driver.ts";
import { errorOf, resultOf } from "../../session/result.ts";
import type { RunReply, RunResult } from "../../stores/run.ts";
import type { Serial } from "../../stores/serial.ts";
import type { Connection } from "../connection.ts";
import type { Progress, RunKey, SentRuns } from "../postgres/sent-runs.ts";
import type { Emission } from "../relay.ts";
import { NO_WORKER_MS, START_A_WORKER } from "./errands.ts";
import type { Job } from "./job.ts";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
/** A result that was polled waits this long for the events that are being relayed ahead of it. */
const RELAY_GRACE_MS = 200;

export interface RunSetting {
  readonly host: DriverHost;
  readonly connection: Connection;
  readonly rows: SentRuns;
  /** The session's deliveries, which go one at a time. */
  readonly deliveries: Serial;
  /** Nothing is left to do for it here. */
  onDone(): void;
}

export class RemoteRun {
  /** Its row is there, so it is followed. */
  isStored = false;
  carried = false;
  /** The `since` of the latest worker heard from. */
  workerSince = 0;
  /** How it was told to end, once a worker that takes it up is sure to know. */
  stoppedAs?: Ending;
  /** Set while that could not be stored. */
  stopAgain?: () => void;
  /** What the host was given. */
  result?: RunResult;
  readonly replies: RunReply[] = [];
  #confirmed = 0;
  #ended?: RunResult;
  /** Why the callback is not to be called for now. */
  #fault?: string;
  #stopped = false;
  #reported = false;
  #tries = 0;
  #retry?: NodeJS.Timeout;
  #stopCall?: () => void;
  #unheard?: NodeJS.Timeout;
  readonly key: RunKey;
  readonly job: Job;
  private readonly setting: RunSetting;

  constructor(key: RunKey, job: Job, setting: RunSetting) {
    this.key = key;
    this.job = job;
    this.setting = setting;
  }

  follow(carried: boolean, confirmed = 0): void {
    if (carried && !this.carried) this.#confirmed = Math.max(this.#confirmed, confirmed);
    this.isStored = true;
    this.carried = carried;
    this.job.feed.quiet = !carried;
    if (carried) this.#deliverInTurn();
  }

  /** Has the host told if nothing is heard of a run that is next in its session. */
  expectWorker(): void {
    const warn = () => this.job.feed.warn(`No worker has taken this message up yet. ${START_A_WORKER}`);
    this.#unheard = setTimeout(warn, NO_WORKER_MS).unref();
  }

  /** False if a reply before this one was missed. */
  hear(emission: Emission): boolean {
    const { feed } = this.job;
    clearTimeout(this.#unheard);
    if (this.#ended) return true;
    if (emission.type === "reply") return this.#hearReply(emission.reply);
    if (emission.type === "run_end") this.#end(emission.result);
    else if (this.isLeft) return true;
    else if (emission.type === "partial") feed.partials.next(emission.text);
    else if (emission.type === "reasoning") feed.reasoning.next(emission.text);
    else if (emission.type === "tool") feed.tools.next(emission.activity);
    else feed.emit(emission);
    return true;
  }

  /** Takes in what the tables say, and writes again what an outage kept from them. No row means it was erased. */
  catchUp(progress: Progress | undefined): void {
    if (progress) this.follow(progress.carried, progress.confirmed);
    for (const reply of progress?.replies ?? []) this.#hearReply(reply);
    if (progress && !progress.result) {
      if (this.carried && progress.confirmed < this.#confirmed) void this.#confirm();
      if (this.carried && this.#fault !== undefined && !progress.refused) void this.#refuse(this.#fault);
      this.stopAgain?.();
      return;
    }
    const result = progress?.result ?? this.resultFor(ABORTED);
    if (this.carried && !this.#ended) setTimeout(() => this.#end(result), RELAY_GRACE_MS);
    else this.#end(result);
  }

  resultFor(ending: Ending): RunResult {
    return resultOf(this.job.feed.origin, { ending, startedAt: this.job.startedAt, replies: this.replies });
  }

  /** Offers nothing more. */
  stop(): void {
    this.#stopped = true;
    this.#stopCall?.();
  }

  /** An aborted run's transcript keeps the replies that were confirmed, so this goes ahead of the abort. */
  async confirmSeen(): Promise<void> {
    // A callback that has just returned counts.
    await nextTurn();
    if (!this.#callback) this.#confirmed = this.replies.length;
    if (this.carried && this.#confirmed > 0) await this.#confirm();
  }

  /** Gives the host its result now. The next worker ends it in the tables and the transcript. */
  leave(ending: Ending): void {
    this.#show(this.resultFor(ending));
  }

  get isLeft(): boolean {
    return this.result !== undefined && this.#ended === undefined;
  }

  /** Ends it for this process only: it was refused, or the runtime is closing. */
  abandon(ending: Ending): void {
    this.stop();
    clearTimeout(this.#retry);
    this.carried = false;
    this.#ended ??= this.resultFor(ending);
    this.#show(this.#ended.status === "answered" ? this.resultFor(ending) : this.#ended);
    this.setting.onDone();
  }

  /** It has ended, and waits to offer its replies or its result again. */
  get isOwing(): boolean {
    return this.#retry !== undefined;
  }

  retryNow(): void {
    if (!this.isOwing) return;
    clearTimeout(this.#retry);
    this.#retry = undefined;
    void this.#handOver();
  }

  #hearReply(reply: RunReply): boolean {
    if (reply.seq !== this.replies.length) return reply.seq < this.replies.length;
    this.replies.push(reply);
    if (reply.seq < this.#confirmed) this.job.feed.replies.add(reply);
    else this.job.feed.emit({ type: "reply", reply });
    this.#deliverInTurn();
    return true;
  }

  get #callback() {
    return this.job.bindings.onBlockReply ?? this.setting.host.onBlockReply;
  }

  get #hasMore(): boolean {
    return this.carried && !this.#stopped && this.#fault === undefined && this.#confirmed < this.replies.length;
  }

  #deliverInTurn(): void {
    if (this.#hasMore) void this.setting.deliveries.run(() => this.#deliver());
  }

  async #deliver(): Promise<void> {
    const callback = this.#callback;
    while (this.#hasMore) {
      const { taken, fault } = callback ? await this.#call(callback, this.replies[this.#confirmed] as RunReply) : TAKEN;
      if (fault !== undefined) {
        this.#fault = fault;
        await this.#refuse(fault);
      } else if (taken) {
        this.#confirmed = callback ? this.#confirmed + 1 : this.replies.length;
        await this.#confirm();
      }
    }
  }

  /** Waits for one of the host's callbacks, until its deadline or `stop`. */
  async #call<T>(deliver: (value: T) => unknown, value: T): Promise<{ taken: boolean; fault?: string }> {
    const outbox = createOutbox({ deliver, timeoutMs: this.job.bindings.agent.settings.deliveryTimeoutSeconds * 1000 });
    this.#stopCall = outbox.stop;
    outbox.offer(value);
    await outbox.flush();
    return { taken: outbox.undelivered.length === 0, fault: outbox.failure && messageOf(outbox.failure.error) };
  }

  /** The worker goes on at the hint. The next reply waits for the write, so at most one is ever in doubt. */
  async #confirm(): Promise<void> {
    const { connection, rows } = this.setting;
    void connection.hint({ kind: "confirmed", session: this.key.session, run: this.key.id, count: this.#confirmed });
    if (!(await rows.confirm(this.key, this.#confirmed).catch(() => true))) this.carried = false;
  }

  async #refuse(reason: string): Promise<void> {
    const { connection, rows } = this.setting;
    if (this.#ended) return;
    await rows.refuse(this.key, reason).catch(() => {});
    await connection.hint({ kind: "work", session: this.key.session });
  }

  #end(result: RunResult): void {
    if (this.#ended) return;
    this.#ended = result;
    if (result.status === "aborted") this.stop();
    if (result.error?.undelivered && this.job.bindings.onBlockReply) this.stop();
    for (const reply of result.payloads) this.#hearReply(reply);
    // The worker has given up on a reply, which this process may still be waiting for.
    if (result.error?.undelivered) this.#show(result);
    void this.#handOver();
  }

  /** Delivers what is left, gives the host the result, and settles. What fails is tried again, with backoff. */
  async #handOver(): Promise<void> {
    const { host, rows, deliveries, onDone } = this.setting;
    if (this.#tries++ > 0 && !this.job.bindings.onBlockReply) this.#fault = undefined;
    if (this.#hasMore) await deliveries.run(() => this.#deliver());
    const result = this.#show(this.#withFault(this.#ended as RunResult));
    if (this.carried && host.onResult && !this.#reported) {
      const { taken, fault } = await this.#call(host.onResult, result);
      this.#reported = taken;
      if (fault !== undefined) host.bus.warn(`onResult failed for run ${result.runId}: ${fault}`);
    }
    // Only the runtime's callback outlives a run.
    const owesReplies = this.#fault !== undefined && !this.job.bindings.onBlockReply && !this.#stopped;
    const mayRest = this.carried && !owesReplies && (this.#reported || !host.onResult);
    const settled = mayRest && (await rows.settle(this.key, this.#confirmed).then(...SUCCEEDED));
    if (settled || !this.carried) return onDone();
    const waitMs = Math.min(FIRST_RETRY_MS * 2 ** (this.#tries - 1), LONGEST_RETRY_MS);
    this.#retry = setTimeout(() => this.retryNow(), waitMs).unref();
  }

  /** A worker that had no caller to wait for does not know that a delivery failed. */
  #withFault(result: RunResult): RunResult {
    if (this.#fault === undefined || result.status !== "answered") return result;
    const failed = { status: "failed", code: "delivery", message: `onBlockReply failed: ${this.#fault}` } as const;
    return { ...result, status: "failed", error: errorOf(failed, this.replies.slice(this.#confirmed)) };
  }

  #show(result: RunResult): RunResult {
    if (this.result) return this.result;
    this.result = result;
    clearTimeout(this.#unheard);
    this.job.disarm();
    this.job.feed.end(result);
    return result;
  }
}

const TAKEN = { taken: true, fault: undefined };
const SUCCEEDED = [() => true, () => false] as const;
