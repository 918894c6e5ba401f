import { setImmediate } from "node:timers/promises";
import { type ActorRefFrom, waitFor } from "xstate";
import type { deliveryMachine } from "../../../machines/delivery/chart.ts";
import type { Fault } from "../../../machines/ending.ts";
import type { Reply } from "../../../streams/reply.ts";
import type { RunReply, RunResult } from "../../stores/run.ts";
import type { StoredRun } from "../../stores/stores.ts";
import type { DeliveryEnds } from "./delivery.ts";
import type { LiveRun } from "./live-run.ts";
import { faultOf, owedReplies } from "./result.ts";

/** No lease is lost this soon after a write that was made under it. */
const LEASE_IS_SURE_MS = 1000;

/** One run's replies on their way into the store. From there the delivery chart takes them to the host. */
export class Outbox implements DeliveryEnds {
  /** Every reply that is stored, those from before a restart too. */
  readonly replies: RunReply[] = [];
  readonly #run: LiveRun;
  readonly #waiting: (Reply | Promise<Reply | undefined>)[] = [];
  #delivery?: ActorRefFrom<typeof deliveryMachine>;
  #storing?: Promise<void>;
  #storageFault?: Fault;
  /** When the latest write that succeeded was begun. */
  #wroteAt = -Infinity;

  constructor(run: LiveRun) {
    this.#run = run;
  }

  /** The run's child actor, once the run has one. It is remembered, since a run that has ended lists no children. */
  get delivery(): ActorRefFrom<typeof deliveryMachine> {
    this.#delivery ??= this.#run.actor?.getSnapshot().children.delivery as ActorRefFrom<typeof deliveryMachine>;
    return this.#delivery;
  }

  get undelivered(): readonly RunReply[] {
    return this.replies.length === 0 ? [] : this.replies.slice(this.delivery.getSnapshot().context.taken);
  }

  get fault(): Fault | undefined {
    return this.#storageFault ?? this.delivery.getSnapshot().context.fault;
  }

  /** Takes in what an earlier process stored. Those that the host has are only replayed to the run's subscribers. */
  load({ replies, confirmed: noted, result, request }: StoredRun): void {
    const owed = result ? (request.resumable ? owedReplies(result) : 0) : Infinity;
    const confirmed = Math.max(noted, replies.length - owed);
    const { feed } = this.#run;
    for (const reply of replies) this.replies.push(reply);
    for (const reply of replies.slice(feed.replies.values.length, confirmed)) feed.replies.add(reply);
    this.delivery.send({ type: "replies.found", count: replies.length, confirmed });
  }

  /** Has what is stored and not confirmed offered again. */
  resume(): void {
    const { feed } = this.#run;
    for (const reply of this.replies.slice(feed.replies.values.length)) feed.emit({ type: "reply", reply });
    this.delivery.send({ type: "resume" });
  }

  /** Offers nothing more. */
  pause(): void {
    if (this.undelivered.length > 0 || this.#storing) this.delivery.send({ type: "pause" });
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

  /** Resolves once the host has all that was added, or with the reason why it will not get it. */
  async flush(signal: AbortSignal): Promise<Fault | undefined> {
    await this.#storing;
    await waitFor(this.delivery, ({ value }) => value === "waiting", { signal });
    return this.fault;
  }

  /** A process that has stood still repeats its last confirmation, which fails if the session has been taken over. */
  checkLease(seq: number): Promise<void> | undefined {
    if (performance.now() - this.#wroteAt < LEASE_IS_SURE_MS) return undefined;
    return this.confirm(seq, { sync: false }).catch((error) => {
      if (faultOf(error).code === "lease_lost") throw error;
    });
  }

  onBlockReply(seq: number): unknown {
    return this.#run.onBlockReply?.(this.replies[seq] as RunReply);
  }

  onResult(): unknown {
    return this.#run.session.host.onResult?.(this.#run.result as RunResult);
  }

  confirm(count: number, options: { sync: boolean }): Promise<void> {
    const { store, lease } = this.#run.session.record;
    return this.#write(() => store.outbox.confirm(lease, this.#run.request.id, count, options));
  }

  settle(): Promise<void> {
    return this.#run.settle();
  }

  warn(text: string): void {
    this.#run.feed.bus.warn(`Run ${this.#run.request.id}: ${text}`);
  }

  async #write(write: () => Promise<void>): Promise<void> {
    const begunAt = performance.now();
    await write();
    this.#wroteAt = begunAt;
  }

  /** Replies that come together, or while a write is under way, share one write and one sync. */
  async #store(): Promise<void> {
    const { feed, session } = this.#run;
    const { origin } = feed;
    do {
      await setImmediate();
      const ready = (await Promise.all(this.#waiting.splice(0))).filter((reply) => reply !== undefined);
      if (ready.length === 0 || this.#storageFault) continue;
      const batch = ready.map((reply, index) => {
        const seq = this.replies.length + index;
        return { ...reply, id: `${origin.runId}:${seq}`, seq, ...origin };
      });
      try {
        await this.#write(() => session.record.store.outbox.add(session.record.lease, batch));
        for (const reply of batch) this.replies.push(reply);
        this.delivery.send({ type: "replies.stored", count: this.replies.length });
        for (const reply of batch) feed.emit({ type: "reply", reply });
      } catch (error) {
        this.#storageFault = faultOf(error);
        this.#run.actor?.send(this.#storageFault);
      }
    } while (this.#waiting.length > 0);
    this.#storing = undefined;
  }
}
