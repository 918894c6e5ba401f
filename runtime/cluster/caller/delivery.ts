// Runs the delivery chart on a caller, between the host's callbacks and the run's row.
import { setImmediate } from "node:timers/promises";
import { type Actor, createActor, waitFor } from "xstate";
import type { Fault } from "../../../machines/ending.ts";
import type { Charts, ReplyCallback } from "../../api.ts";
import { sessionIdOf } from "../../session/events/run-feed.ts";
import { type DeliveryEnds, deliveryLogic } from "../../session/run/delivery.ts";
import { boundTo, CLOCK } from "../../session/task.ts";
import type { RunReply, RunResult } from "../../stores/run.ts";
import type { RemoteRun } from "./remote-run.ts";

export function callersDelivery(chart: Charts["delivery"]) {
  return deliveryLogic(chart).provide({
    actions: { tellRun: (args, { type }) => type === "delivery.due" && void boundTo<Delivery>(args).finish("again") },
  });
}

export class Delivery implements DeliveryEnds {
  /** How many replies the host has. */
  confirmed = 0;
  readonly #run: RemoteRun;
  /** There is none while the run waits for an approval. */
  #actor?: Actor<ReturnType<typeof callersDelivery>>;
  #dropsTheRest = false;
  #result?: RunResult;

  constructor(run: RemoteRun) {
    this.#run = run;
  }

  get actor() {
    return this.#actor;
  }

  get fault(): Fault | undefined {
    return this.#actor?.getSnapshot().context.fault;
  }

  /** It waits to offer its replies or its result again. */
  get isOwing(): boolean {
    return ["backingOff", "outOfTries"].includes(this.#actor?.getSnapshot().value ?? "");
  }

  /** Resolves once the host has the replies so far, or has failed to take one. A session's runs take turns. */
  offer(again?: "again"): Promise<void> {
    const run = this.#run;
    return run.cluster.deliveries.run(run.key.session, async () => {
      if (!run.isOwn) return;
      this.#actor ??= this.#start();
      this.#actor.send({ type: "replies.stored", count: this.#dropsTheRest ? this.confirmed : run.replies.length });
      if (again) this.#actor.send({ type: "resume" });
      await waitFor(this.#actor, ({ value }) => value !== "offering" && value !== "confirming").catch(() => {});
      if (run.ended) return;
      if (this.fault) await run.tellWorker((rows, key) => rows.refuse(key, this.fault?.message ?? ""));
      else if (run.isParked) this.stop();
    });
  }

  /** For a run that has ended: offers what is left, shows the result, and has the chart report it and settle. */
  async finish(again?: "again"): Promise<void> {
    const run = this.#run;
    if (run.isOwn) await this.offer(again);
    this.#result ??= run.showResult();
    // Only the runtime's callback outlives a run.
    this.#dropsTheRest ||= run.bindings.onBlockReply !== undefined;
    if (run.isOwn) this.#actor?.send({ type: "run.ended", owesReplies: !this.#dropsTheRest });
    else run.cluster.drop(run);
  }

  /** Stops waiting for the callback. */
  pause(): void {
    if (this.#actor?.getSnapshot().matches("offering")) this.#actor.send({ type: "pause" });
  }

  /** Offers nothing more. A callback that has just returned still counts. */
  async dropTheRest(): Promise<void> {
    this.#dropsTheRest = true;
    await setImmediate();
    if (!this.#callback) this.confirmed = this.#run.replies.length;
    this.#actor?.send({ type: "pause" });
  }

  stop(): void {
    this.#actor?.stop();
    this.#actor = undefined;
  }

  onBlockReply(seq: number): unknown {
    return this.#callback?.(this.#run.replies[seq] as RunReply);
  }

  onResult(): unknown {
    return this.#run.cluster.host.onResult?.(this.#result as RunResult);
  }

  /** The worker goes on at the hint. The next reply waits for the write, which a later reading repeats if it fails. */
  async confirm(count: number): Promise<void> {
    const { key, cluster } = this.#run;
    this.confirmed = count;
    void cluster.connection.hint({ kind: "confirmed", session: key.session, run: key.id, count });
    if (!(await cluster.rows.confirm(key, count).catch(() => true))) this.#run.follow({ isOwn: false });
  }

  async settle(): Promise<void> {
    await this.#run.cluster.rows.settle(this.#run.key, this.confirmed);
    this.#run.cluster.drop(this.#run);
  }

  warn(text: string): void {
    this.#run.feed.bus.warn(`Run ${this.#run.request.id}: ${text}`);
  }

  get #callback(): ReplyCallback | undefined {
    return this.#run.bindings.onBlockReply ?? this.#run.cluster.host.onBlockReply;
  }

  #start() {
    const { cluster, bindings, address, request } = this.#run;
    const input = {
      // With the actor's id, this tells an inspector whose delivery it is.
      runId: request.id,
      bindings: () => this,
      hasCallback: this.#callback !== undefined,
      wantsResult: cluster.host.onResult !== undefined,
      timeoutMs: bindings.agent.settings.deliveryTimeoutSeconds * 1000,
    };
    const actor = createActor(cluster.deliveryLogic, {
      id: sessionIdOf(address.agentId, address.key),
      input,
      clock: CLOCK,
    });
    cluster.inspection.add(actor);
    // A guard or a delay of the host's has thrown. What is owed stays in the store.
    actor.subscribe({ error: (error) => this.warn(`Its delivery failed: ${error}`) });
    actor.start().send({ type: "replies.found", count: this.confirmed, confirmed: this.confirmed });
    actor.send({ type: "resume" });
    return actor;
  }
}
