// The seam between the sessions that hosts hold and where they run: in this process, or on a cluster's workers.
import type { SessionState } from "../../machines/session.ts";
import type { CompactResult, InspectionObserver, Run, RuntimeOptions } from "../api.ts";
import type { Conversation } from "../context/conversation.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";
import type { AgentServices } from "./agent-services.ts";
import type { EventBus } from "./event-bus.ts";
import type { Bindings } from "./job.ts";

export interface SessionDriver {
  readonly state: SessionState;
  /** The request has passed `checkRequest`. */
  send(request: RunRequest, bindings: Bindings): Run;
  compact(request: RunRequest, bindings: Bindings, instructions: string | undefined): Promise<CompactResult>;
  abort(): Promise<void>;
  reset(): Promise<void>;
  delete(): Promise<void>;
  branch(entryId: string): Promise<void>;
  prewarm(): Promise<void>;
  /** Takes up the runs that are not settled. */
  resume(): Promise<Run[]>;
  run(id: string): Run | undefined;
  activeRuns(): Run[];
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

export interface DriverHost extends Pick<RuntimeOptions, "onBlockReply" | "onResult"> {
  readonly stores: Stores;
  readonly bus: EventBus;
  /** Awaited where a run has ended, before its result is stored. It never rejects. */
  afterRun?(request: RunRequest, result: RunResult): Promise<void>;
}
