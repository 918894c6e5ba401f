import { setImmediate } from "node:timers/promises";
import { createOutbox } from "../../streams/outbox.ts";
import type { Reply } from "../../streams/reply.ts";
import type { ReplyCallback } from "../api.ts";
import { messageOf } from "../config/error.ts";
import { extend } from "../config/extend.ts";
import type { RunReply } from "../stores/run.ts";
import type { Job } from "./job.ts";
import { type Failed, failureOf } from "./result.ts";
import type { SessionRecord } from "./session-record.ts";

/** One run's replies on their way out. Each is stored, then offered, then confirmed. */
export class Delivery {
  /** Every reply that is stored, those from before a restart too. */
  readonly replies: RunReply[];
  #confirmed: number;
  readonly #outbox;
  #waiting: (Reply | Promise<Reply | undefined>)[] = [];
  #storing?: Promise<void>;
  #storageFault?: Failed;
  #stopped = false;
  private readonly job: Job;
  private readonly session: SessionRecord;

  constructor(
    job: Job,
    session: SessionRecord,
    callback: ReplyCallback | undefined,
    /** For a run that has ended: how many of its last replies are owed, at most. A confirmation may not have been stored. */
    owed = Number.POSITIVE_INFINITY,
  ) {
    this.job = job;
    this.session = session;
    this.replies = [...(job.stored?.replies ?? [])];
    this.#confirmed = Math.max(job.stored?.confirmed ?? 0, this.replies.length - owed);
    const deliver = async (reply: RunReply) => {
      await callback?.(reply);
      // Replies stored together have no later write to sync their confirmations.
      if (!this.#stopped) await this.#confirm(reply.seq + 1, reply.seq + 1 < this.replies.length);
    };
    const timeoutMs = job.bindings.agent.settings.deliveryTimeoutSeconds * 1000;
    this.#outbox = callback && createOutbox({ deliver, timeoutMs });
  }

  get undelivered(): readonly RunReply[] {
    return this.replies.slice(this.#confirmed);
  }

  get fault(): Failed | undefined {
    const failure = this.#outbox?.failure;
    const message = failure && `onBlockReply failed: ${messageOf(failure.error).replace(/\.?$/, ".")}`;
    return this.#storageFault ?? (message ? { status: "failed", code: "delivery", message } : undefined);
  }

  /** Offers again what was stored and never confirmed. What was confirmed is only replayed to the run's subscribers. */
  async resume(): Promise<void> {
    for (const reply of this.replies.slice(0, this.#confirmed)) this.job.feed.replies.add(reply);
    await this.#offer(this.undelivered);
  }

  /** A promise keeps its place in the order, and may come to nothing. */
  add(reply: Reply | Promise<Reply | undefined>): void {
    this.#waiting.push(reply);
    this.#storing ??= this.#store();
  }

  /** Resolves once all that was added is stored, or cannot be, and says which. */
  async stored(): Promise<boolean> {
    await this.#storing;
    return this.#storageFault === undefined;
  }

  /** Resolves once the host has all that was added, or will not get it: see `fault`. */
  async flush(): Promise<void> {
    await this.#storing;
    await this.#outbox?.flush();
  }

  /** Offers nothing more. */
  stop(): void {
    this.#stopped = true;
    this.#outbox?.stop();
  }

  /** Replies that come together, or while a write is under way, share one write and one sync. */
  async #store(): Promise<void> {
    const { origin } = this.job.feed;
    do {
      await setImmediate();
      const ready = (await Promise.all(this.#waiting.splice(0))).filter((reply) => reply !== undefined);
      if (ready.length === 0 || this.#storageFault) continue;
      const batch = ready.map((reply, index) => {
        const seq = this.replies.length + index;
        return extend(reply, { id: `${origin.runId}:${seq}`, seq, ...origin });
      });
      try {
        await this.session.store.outbox.add(this.session.lease, batch);
        for (const reply of batch) this.replies.push(reply);
        await this.#offer(batch);
      } catch (error) {
        this.#failStorage(error);
      }
    } while (this.#waiting.length > 0);
    this.#storing = undefined;
  }

  async #offer(replies: readonly RunReply[]): Promise<void> {
    if (replies.length === 0 || (this.#stopped && this.#outbox)) return;
    for (const reply of replies) {
      this.job.feed.emit({ type: "reply", reply });
      if (this.#outbox) this.#outbox.offer(reply);
      else await this.#confirm(reply.seq + 1, false);
    }
  }

  async #confirm(count: number, sync: boolean): Promise<void> {
    this.#confirmed = count;
    try {
      await this.session.store.outbox.confirm(this.session.lease, this.job.request.id, count, { sync });
    } catch (error) {
      this.#failStorage(error);
    }
  }

  #failStorage(error: unknown): void {
    this.#storageFault ??= failureOf(error);
    this.stop();
    this.job.stop(this.#storageFault);
  }
}
