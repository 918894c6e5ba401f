import type { ActorRefFrom } from "xstate";
import type { AnswerContext } from "../../../machines/answer/context.ts";
import type { Ending } from "../../../machines/ending.ts";
import type { runMachine } from "../../../machines/run/chart.ts";
import type { RunInput } from "../../../machines/run/context.ts";
import type { CompactResult, ReplyCallback } from "../../api.ts";
import type { Workspace } from "../../sandbox/workspace.ts";
import type { ModelCall, RunRequest, RunResult } from "../../stores/run.ts";
import type { Inbox, Lease, StoredRun } from "../../stores/stores.ts";
import type { Answerer } from "../answer/answerer.ts";
import type { Compactor } from "../answer/compactor.ts";
import type { ModelCaller } from "../answer/model-caller.ts";
import type { ReplyStream } from "../answer/reply-stream.ts";
import type { RunBriefings } from "../answer/run-briefings.ts";
import { ToolCalls } from "../answer/tool-calls.ts";
import type { Bindings } from "../driver.ts";
import type { RunFeed } from "../events/run-feed.ts";
import type { LaneSlot } from "../lanes.ts";
import type { LiveSession } from "../live-session.ts";
import { Outbox } from "./outbox.ts";
import { RunMessages } from "./run-messages.ts";
import { Stopwatch } from "./stopwatch.ts";
import { hasInputToTransform } from "./transform-input.ts";

/** What `prepare` makes ready for the answer. */
export interface Prepared {
  readonly workspace: Workspace;
  readonly caller: ModelCaller;
  readonly compactor: Compactor;
  readonly stream: ReplyStream;
  readonly briefings: RunBriefings;
  readonly answerer: Answerer;
  /** As an extension has changed it. */
  systemPrompt?: string;
}

/** What a run has in this process, for its chart's actors to work with. The chart alone says where the run stands. */
export class LiveRun {
  readonly session: LiveSession;
  /** Its id in the session's queue. */
  readonly id: string;
  readonly bindings: Bindings;
  readonly feed: RunFeed;
  readonly startedAt = Date.now();
  readonly stopwatch = new Stopwatch(this.startedAt);
  readonly outbox = new Outbox(this);
  readonly messages = new RunMessages(this);
  readonly tools = new ToolCalls(this);
  /** Its bill. */
  readonly calls: ModelCall[] = [];
  request: RunRequest;
  actor?: ActorRefFrom<typeof runMachine>;
  /** What the inbox already had of it: it outlived a process, waited for an approval, or was sent twice. */
  stored?: StoredRun;
  /** For a run of the backlog: the lease under which `stored` was read. */
  readUnder?: Lease;
  /** In a cluster, where the message has passed `transformInput` too. */
  isStoredBySender = false;
  /** Set for a compaction by hand, which has no message and is not stored. */
  compaction?: { readonly instructions?: string; result?: CompactResult["result"] };
  /** Something was ahead of it when it came. */
  cameMidRun = false;
  slot?: LaneSlot;
  /** The inbox has been told of a start, which counts as a crash unless the run ends or takes it back. */
  isStartCounted = false;
  /** It has opened the transcript in its turn, and so may have left something unfinished there. */
  hasBegun = false;
  prepared?: Prepared;
  /** The answer chart's latest, which outlives that actor. */
  answer?: AnswerContext;
  /** The run that answered this one's message. */
  mergedInto?: { readonly request: RunRequest; readonly result?: RunResult };
  result?: RunResult;
  #isResultStored = false;
  #isSettled = false;

  constructor(session: LiveSession, id: string, request: RunRequest, bindings: Bindings, feed: RunFeed) {
    this.session = session;
    this.id = id;
    this.request = request;
    this.bindings = bindings;
    this.feed = feed;
  }

  get input(): RunInput {
    const { timeoutMs, id: runId } = this.request;
    const { timeoutSeconds, deliveryTimeoutSeconds } = this.bindings.agent.settings;
    const { deliveryEnds } = this.bindings;
    const delivery = {
      bindings: () => deliveryEnds ?? this.outbox,
      hasCallback: (deliveryEnds ?? this.onBlockReply) !== undefined,
      wantsResult: this.session.host.onResult !== undefined,
      timeoutMs: deliveryTimeoutSeconds * 1000,
    };
    const turnLimitMs = timeoutMs ?? timeoutSeconds * 1000;
    const transforms = !this.stored && !this.isStoredBySender && hasInputToTransform(this.bindings.agent, this.request);
    return { id: this.id, transforms, runId, timeoutMs, turnLimitMs, delivery, bindings: () => this };
  }

  get onBlockReply(): ReplyCallback | undefined {
    return this.bindings.onBlockReply ?? this.session.host.onBlockReply;
  }

  get inbox(): Inbox | undefined {
    return this.compaction ? undefined : this.session.record.store.inbox;
  }

  /** It has been told that the session holds the lease. */
  get isAdmitted(): boolean {
    return this.result !== undefined || this.actor?.getSnapshot().matches("awaitingLease") === false;
  }

  get isStopped(): boolean {
    return this.actor?.getSnapshot().context.ending !== undefined;
  }

  get ready(): Prepared {
    if (!this.prepared) throw new Error("The chart left `preparing` before the run was prepared.");
    return this.prepared;
  }

  stop(ending: Ending): void {
    if (this.actor?.getSnapshot().status === "active") this.actor.send({ type: "stop", ending });
  }

  /** The message was sent before: the stored run is the one that counts. */
  adopt(stored: StoredRun): void {
    this.request = stored.request;
    this.result = stored.result;
    this.#isResultStored = stored.result !== undefined;
    for (const call of stored.approvals?.at(-1)?.calls ?? []) this.calls.push(call);
    this.outbox.load(stored);
  }

  async countStart(): Promise<void> {
    if (this.isStartCounted) return;
    await this.inbox?.start(this.session.record.lease, this.request.id);
    this.isStartCounted = true;
  }

  /** Should this fail, the run is still resumed, with one start counted against it. */
  async uncountStart(): Promise<void> {
    if (!this.isStartCounted) return;
    this.isStartCounted = false;
    await this.inbox?.suspend(this.session.record.lease, this.request.id).catch(() => {});
  }

  async storeResult(): Promise<void> {
    if (this.result && !this.#isResultStored) await this.inbox?.finish(this.session.record.lease, this.result);
    this.#isResultStored = true;
  }

  /** Stores that nothing is owed. A result that is not yet stored goes in the same write. */
  async settle(): Promise<void> {
    if (this.#isSettled) return;
    const { lease } = this.session.record;
    if (this.result && !this.#isResultStored) await this.inbox?.finish(lease, this.result, { settle: true });
    else await this.inbox?.settle(lease, this.request.id);
    this.#isResultStored = true;
    this.#isSettled = true;
  }
}
