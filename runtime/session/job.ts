import { setMaxListeners } from "node:events";
import type { Ending } from "../../machines/run-state.ts";
import type { CompactResult, ReplyCallback } from "../api.ts";
import type { Origin, RunOptions, RunRequest } from "../stores/run.ts";
import type { StoredRun } from "../stores/stores.ts";
import type { AgentServices } from "./agent-services.ts";
import type { EventBus } from "./event-bus.ts";
import { RunFeed } from "./run-feed.ts";

/** The half of a run that lives only in this process. */
export interface Bindings {
  readonly agent: AgentServices;
  readonly onBlockReply?: ReplyCallback;
  readonly signal?: AbortSignal;
  /** Called when the host has every reply so far, before a tool runs and at the end. */
  readonly onFlush?: () => void;
  readonly workspaceDir?: string;
  /** The id to give the transcript, if it has to be created. */
  readonly sessionId?: string;
}

export const ABORTED: Ending = { status: "aborted" };
/** Aborted by a later message, whose run is to answer both. Told from `ABORTED` by its identity. */
export const INTERRUPTED: Ending = { status: "aborted" };
export const SUSPENDED: Ending = { status: "suspended" };
const TOO_LATE: Ending = { status: "failed", code: "deadline", message: "The run timed out waiting for its turn." };

/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export function originOf(agentId: string, sessionKey: string, request: RunRequest): Origin {
  const { id, trigger = "user", context, chat, senderId, senderName } = request;
  return {
    agentId,
    sessionKey,
    runId: id,
    trigger,
    ...(context !== undefined && { context }),
    ...(chat && { chat }),
    ...(senderId != null && { senderId }),
    ...(senderName != null && { senderName }),
  };
}

/** A run that names no sender is the host's own. */
export function isOwner({ senderIsOwner, senderId, senderName }: RunOptions): boolean {
  return senderIsOwner ?? (senderId === undefined && senderName === undefined);
}

/** A run, from `send` to its result. */
export class Job {
  readonly feed: RunFeed;
  readonly startedAt = Date.now();
  /** What the inbox already had of it: it outlived a process, or was sent twice. */
  stored?: StoredRun;
  /** Set for a run of the backlog: whether it has had its turn before. */
  standing?: "begun" | "waiting";
  /** The messages that it interrupted, which the model is still to see. */
  overtaken: readonly RunRequest[] = [];
  /** Set for a compaction by hand, which has no message and is not stored as a run. */
  compaction?: { readonly instructions?: string; result?: CompactResult["result"] };
  /** Why it was told to stop. */
  ending?: Ending;
  /** Whatever is carrying the job at the moment, be it the queue or the chart. */
  onStop?: (ending: Ending) => void;
  #queueTimer?: NodeJS.Timeout;
  request: RunRequest;
  readonly bindings: Bindings;

  constructor(request: RunRequest, bindings: Bindings, sessionKey: string, bus: EventBus) {
    this.request = request;
    this.bindings = bindings;
    this.feed = new RunFeed(originOf(bindings.agent.id, sessionKey, request), bus, this.abort);
  }

  readonly abort = (): void => this.stop(ABORTED);

  stop(ending: Ending): void {
    if (this.ending) return;
    // Nobody would come back for a run that cannot be resumed.
    this.ending = ending.status === "suspended" && !this.request.resumable ? ABORTED : ending;
    this.onStop?.(this.ending);
  }

  /** Starts listening for the host's signal and, until the chart takes over, for the deadline. */
  arm(): void {
    const { signal } = this.bindings;
    if (signal?.aborted) this.abort();
    // One signal may well serve all of a host's runs.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", this.abort);
    const { timeoutMs } = this.request;
    if (timeoutMs) this.#queueTimer = setTimeout(() => this.stop(TOO_LATE), Math.min(timeoutMs, MAX_TIMER_MS));
  }

  /** The deadline, which is the chart's to keep from now on. */
  handOverDeadline(now: number): number {
    clearTimeout(this.#queueTimer);
    const { timeoutMs } = this.request;
    const deadline = timeoutMs ? this.startedAt + timeoutMs : now + this.bindings.agent.settings.timeoutSeconds * 1000;
    return Math.min(deadline, now + MAX_TIMER_MS);
  }

  disarm(): void {
    clearTimeout(this.#queueTimer);
    this.bindings.signal?.removeEventListener("abort", this.abort);
    this.onStop = undefined;
  }
}
