// The seam between the sessions that hosts hold and where they run: in this process, or on a cluster's workers.
import type { SessionState } from "../../machines/state.ts";
import type { AppendedMessage, CompactResult, InspectionObserver, ReplyCallback, Run, RuntimeOptions } from "../api.ts";
import type { Conversation } from "../context/conversation.ts";
import type { AskedApproval } from "../stores/approvals.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress, StoredRun, Stores } from "../stores/stores.ts";
import type { AgentServices } from "./agents/agent-services.ts";
import type { EventBus } from "./events/event-bus.ts";
import type { DeliveryEnds } from "./run/delivery.ts";

/** The half of a run that lives only in this process. */
export interface Bindings {
  readonly agent: AgentServices;
  readonly onBlockReply?: ReplyCallback;
  readonly signal?: AbortSignal;
  /** On a cluster's worker: the run's caller, in place of the host's callbacks and the store. */
  readonly deliveryEnds?: DeliveryEnds;
  /** Called when the host has every reply so far, before a tool runs and at the end. */
  readonly onFlush?: () => void;
  /** Applies the refinements of the `output` schema, which cannot be stored. */
  readonly parseOutput?: (value: unknown) => Promise<unknown>;
  readonly workspaceDir?: string;
  /** The id to give the transcript, if it has to be created. */
  readonly sessionId?: string;
}

/** What a host can do to a session between two runs. */
export type Change =
  | { readonly kind: "reset" }
  | { readonly kind: "delete" }
  | { readonly kind: "branch"; readonly entryId: string }
  | { readonly kind: "append"; readonly message: AppendedMessage; readonly id: string };

export interface SessionDriver {
  readonly state: SessionState;
  /** The request has passed `checkRequest`. */
  send(request: RunRequest, bindings: Bindings): Run;
  compact(request: RunRequest, bindings: Bindings, instructions: string | undefined): Promise<CompactResult>;
  abort(): Promise<void>;
  change(change: Change): Promise<void>;
  prewarm(): Promise<void>;
  /** Takes up the runs that are not settled. */
  resume(): Promise<Run[]>;
  run(id: string): Run | undefined;
  activeRuns(): Run[];
  /** The `Run` of one that is stored, which the host can follow once it is resumed. */
  runOf(stored: StoredRun): Run;
  /** Only if it is in memory, and is what is stored. */
  conversation?(): Conversation | undefined;
}

export interface SessionDrivers {
  open(address: SessionAddress, agent: AgentServices): SessionDriver;
  /** Only if it is in memory. */
  peek(address: SessionAddress): SessionDriver | undefined;
  /** The sessions that have a run under way or waiting. */
  busy(): Promise<readonly SessionAddress[]>;
  /** The same of one session, where `peek` cannot tell: its runs may have been sent by another process. */
  isBusy?(address: SessionAddress): Promise<boolean>;
  inspect(observer: InspectionObserver): { unsubscribe(): void };
  /** Lets runs finish until the deadline, and suspends the rest. */
  close(timeoutMs: number): Promise<void>;
}

export interface DriverHost extends Pick<RuntimeOptions, "onBlockReply" | "onResult" | "charts"> {
  readonly stores: Stores;
  readonly bus: EventBus;
  /** On a cluster's worker: adds what senders have stored for the session, in place of its unsettled runs. */
  loadBacklog?(address: SessionAddress): Promise<void>;
  /** Refuses the approvals that have expired, and tells the host of those that it has not had. */
  resumeApprovals?(): Promise<void>;
  /** Awaited where a run has ended, before its result is stored. It rejects only if the lease is lost. */
  afterRun?(request: RunRequest, result: RunResult): Promise<void>;
  /** Told of approvals once they are stored. */
  onAsked?(approvals: readonly AskedApproval[]): void;
  /** Told once a run that waits for them has no actor left. */
  onParked?(address: SessionAddress, runId: string): void;
}
