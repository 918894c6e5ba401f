// What a host holds: a runtime, its agents, their sessions and their runs.
import type { Observable, OperatorFunction } from "rxjs";
import type { InspectionEvent, Observer } from "xstate";
import type { answerMachine } from "../machines/answer/chart.ts";
import type { Spend } from "../machines/answer/context.ts";
import type { deliveryMachine } from "../machines/delivery/chart.ts";
import type { SessionState } from "../machines/state.ts";
import type { Reply } from "../streams/reply.ts";
import type { ToolActivity } from "../streams/tool-activity.ts";
import type { HostCredentials } from "./auth/credentials.ts";
import type { ProfileStatus } from "./auth/pool.ts";
import type { Channel } from "./channels/channel.ts";
import type { AgentSettings } from "./config/agents.ts";
import type { Config, ConfigInput } from "./config/schema.ts";
import type { ToolPolicy } from "./config/tools.ts";
import type { HistoryItem, HistoryPage } from "./context/history.ts";
import type { ModelRequest } from "./diagnostics/model-request.ts";
import type { Notice, RuntimeEvent } from "./diagnostics/runtime-event.ts";
import type { RunReport } from "./diagnostics/session-report.ts";
import type { Extension } from "./pi/extension-api.ts";
import type { Job } from "./stores/jobs.ts";
import type { Approval, ModelCall, Origin, RunOptions, RunReply, RunResult } from "./stores/run.ts";
import type { SessionSummary, StoredRun } from "./stores/stores.ts";
import type { Transcript } from "./stores/transcript.ts";
import type { Approve } from "./tools/guard.ts";
import type { HostSchema, ValueOf } from "./tools/host-schema.ts";
import type { Tool } from "./tools/tool.ts";

/** Awaited, one reply at a time and in order. Its resolving confirms the reply. */
export type ReplyCallback = (reply: RunReply) => unknown;

export interface SendOptions<Output extends HostSchema = HostSchema> extends RunOptions {
  /** A schema of an object, as for a tool's `input`. The checked answer is `result.output`. */
  readonly output?: Output;
  readonly signal?: AbortSignal;
  /** Takes the place of the runtime's callback for this run. */
  readonly onBlockReply?: ReplyCallback;
}

/** Its observables complete and never error. */
export interface Run<Output = unknown> {
  readonly id: string;
  /** Resolves once the message is synced to disk, or rejects if it was refused. */
  readonly accepted: Promise<void>;
  /** Never rejects: failure is a value. */
  readonly result: Promise<RunResult<Output>>;
  abort(): void;
  /** A late subscriber gets every reply. */
  readonly replies$: Observable<RunReply>;
  /** The answer as it arrives, in pieces that only append and join to `result.text`. A late subscriber gets all of it. */
  readonly text$: Observable<string>;
  /** Snapshots of the text not yet delivered. */
  readonly partials$: Observable<string>;
  readonly reasoning$: Observable<string>;
  readonly tools$: Observable<ToolActivity>;
  readonly notices$: Observable<Notice>;
  /** Its tool calls that wait for a decision. A late subscriber gets them all. */
  readonly approvals$: Observable<Approval>;
  readonly events$: Observable<RuntimeEvent>;
  /** `events$` without the model's deltas. */
  readonly lifecycle$: Observable<RuntimeEvent>;
}

export interface Decision {
  readonly approved: boolean;
  /** The model is told it with a refusal. */
  readonly reason?: string;
}

export interface CompactResult {
  readonly ok: boolean;
  readonly compacted: boolean;
  /** Why nothing was compacted. */
  readonly reason?: string;
  readonly result?: { readonly summary: string; readonly tokensBefore: number; readonly tokensAfter: number };
  readonly meta: RunResult["meta"];
}

export interface AppendedMessage {
  readonly role: "user" | "assistant";
  readonly text: string;
  /** Who wrote it, for `history()`. The model is told the author of a user's message. */
  readonly author?: string;
}

/** Plain JSON. Transcripts are in pi's format, with every branch. */
export interface SessionExport {
  readonly agentId: string;
  readonly key: string;
  readonly transcript: Omit<Transcript, "damage"> | undefined;
  /** What `reset()` put away, oldest first. */
  readonly archives: readonly Omit<Transcript, "damage">[];
  /** With their options, replies, approvals and results. */
  readonly runs: readonly StoredRun[];
  readonly jobs: readonly Job[];
  readonly chatSettings: object;
  readonly recentImages: object;
  readonly subagents: readonly Omit<SessionExport, "subagents">[];
}

export interface Session {
  readonly agentId: string;
  readonly key: string;
  send<const Output extends HostSchema>(prompt: string, options?: SendOptions<Output>): Run<ValueOf<Output>>;
  /** Adds to the run under way, before its next model call. With none under way, it is `send`. */
  steer(text: string, options?: SendOptions): Run;
  /** Adds a message with no model call, after the runs already sent: a person who takes over, or a group's talk. */
  append(message: AppendedMessage): Promise<void>;
  /** Answers the user's last message again, or the one that `entryId` names, on a new branch and as from its sender. */
  regenerate<const Output extends HostSchema>(
    options?: SendOptions<Output> & { readonly entryId?: string },
  ): Run<ValueOf<Output>>;
  /** Puts `text` in the place of a user's message, on a new branch, and answers it. */
  edit<const Output extends HostSchema>(
    entryId: string,
    text: string,
    options?: SendOptions<Output>,
  ): Run<ValueOf<Output>>;
  /** All that is stored of the session, but for its workspace's files. */
  export(): Promise<SessionExport>;
  /** Aborts the run under way and those waiting, and resolves once they have ended. */
  abort(): Promise<void>;
  compact(
    options?: Pick<SendOptions, "model" | "signal" | "timeoutMs"> & { instructions?: string },
  ): Promise<CompactResult>;
  /** Starts a fresh conversation. The old one is archived. */
  reset(): Promise<void>;
  /** Erases everything stored for the session. */
  delete(): Promise<void>;
  /** Carries on from an earlier entry. What came after it stays in the transcript, on a branch of its own. */
  branch(entryId: string): Promise<void>;
  /** What the user saw, oldest first: the last `limit` items before the entry `before`. */
  history(options?: Partial<HistoryPage>): Promise<HistoryItem[]>;
  /** How its last `limit` runs stand in the store, oldest first, each with its model calls. */
  recentRuns(limit: number): Promise<RunReport[]>;
  /** Loads the session ahead of its next message. */
  prewarm(): Promise<void>;
  /** A run that is under way, waiting, or among the last few that ended. */
  run(id: string): Run | undefined;
  /** Those that this process is answering or has in line. In a cluster, those that this caller delivers. */
  activeRuns(): Run[];
  /** Every run that has no result yet, oldest first: another process's too, and those that wait for approval or `resume()`. */
  openRuns(): Promise<Run[]>;
  /** Its tool calls that wait for a decision, oldest first. */
  approvals(): Promise<Approval[]>;
  readonly replies$: Observable<RunReply>;
  readonly events$: Observable<RuntimeEvent>;
  /** The chart's state: the current one at once, then each as it is entered. */
  readonly state$: Observable<SessionState>;
}

export interface InputMessage extends Pick<RunOptions, "images" | "files"> {
  readonly text: string;
  /** Set when `text` is what an attached file says. */
  readonly fileName?: string;
}

export interface PlannedCall {
  /** `provider/model`. */
  readonly model: string;
  readonly purpose: ModelCall["purpose"];
  /** By this run so far. The cost is in US dollars, of the calls whose price is known. */
  readonly spent: Spend;
}

/** `refuse` is what the user is told. `model` is called in the place of the one that was planned. */
export type ModelCallVerdict = boolean | { readonly refuse: string } | { readonly model: string };

/** Where the runtime and an agent both have one, both are called. */
export interface Hooks {
  /** Runs before anything of a message is stored. A throw refuses the message. */
  readonly transformInput?: (message: InputMessage, origin: Origin) => InputMessage | Promise<InputMessage>;
  /** Gives an operator that may change, delay, drop or add a run's replies, before any is stored or sent. */
  readonly transformReplies?: (origin: Origin) => OperatorFunction<Reply, Reply>;
  /** Asked once before each model call, retries, summaries and tools' calls included. A throw refuses the call. */
  readonly beforeModelCall?: (call: PlannedCall, origin: Origin) => ModelCallVerdict | Promise<ModelCallVerdict>;
  /** Gets each tool call that waits for a decision, at least once. */
  readonly onApproval?: (approval: Approval) => unknown;
}

/** The charts with guards and delays of the host's own, made by their `provide`. */
export interface Charts {
  readonly answer?: typeof answerMachine;
  readonly delivery?: typeof deliveryMachine;
}

export interface AgentOptions extends Hooks {
  readonly workspace?: string;
  /** The agent's own instructions, which open the system prompt. */
  readonly systemPrompt?: string;
  readonly model?: string | { readonly primary?: string; readonly fallbacks?: readonly string[] };
  /** Keys by provider (`{ anthropic: "sk-…" }`), or profiles as in `auth-profiles.json`. They stay in memory. */
  readonly auth?: HostCredentials;
  readonly tools?: readonly Tool[];
  /**
   * As `agents.list[].tools`. An agent that is neither `main` nor configured has only the tools given in code, until
   * this or the configuration names a `profile`.
   */
  readonly toolPolicy?: ToolPolicy;
  /** The most that one run may use. What is not given is as in the configuration. */
  readonly budget?: Partial<AgentSettings["budget"]>;
}

/** A tenant: its sessions, files, keys and tools are its own. */
export interface Agent {
  readonly id: string;
  session(key: string): Session;
  sessions(): Promise<readonly SessionSummary[]>;
  profiles(): Promise<readonly ProfileStatus[]>;
}

export interface RuntimeOptions extends Hooks {
  /** An object, or the path of a JSON5 file. By default `config.json5` in the state folder, if it exists. */
  readonly config?: ConfigInput | string;
  readonly stateDir?: string;
  readonly tools?: readonly Tool[];
  /** Gives the agent the `message` tool and these channels' prompt hints. */
  readonly channels?: readonly Channel[];
  /** Serves every run that has no callback of its own: resumed, scheduled and subagent runs too. */
  readonly onBlockReply?: ReplyCallback;
  /** Gets every run's result at least once. */
  readonly onResult?: (result: RunResult) => unknown;
  /** Asked before each tool call. Only `true` allows it, and a string is the reason that the model is given. */
  readonly approveToolCall?: Approve;
  /** pi extensions, as absolute paths or factories. Each session loads its own. */
  readonly extensions?: readonly Extension[];
  readonly charts?: Charts;
  readonly inspect?: InspectionObserver;
}

export type InspectionObserver = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

export interface Runtime {
  readonly config: Config;
  readonly stateDir: string;
  /** The paths of the configuration's keys that mean nothing here. */
  readonly ignoredKeys: readonly string[];
  /** A session of the agent `main`. */
  session(key: string): Session;
  /**
   * With no options it is the agent as it was last given. Other options replace those from its next run on. An id that
   * is neither configured nor given options can be read and deleted, but takes no messages.
   */
  agent(id: string, options?: AgentOptions): Agent;
  /** Every stored session, of all agents. */
  sessions(): Promise<readonly SessionSummary[]>;
  readonly replies$: Observable<RunReply>;
  readonly events$: Observable<RuntimeEvent>;
  /** `events$` without the deltas of the model, and so cheaper to follow. */
  readonly lifecycle$: Observable<RuntimeEvent>;
  /** Each model call that this process makes, as it goes on the wire. Nothing is done for it while nobody subscribes. */
  readonly requests$: Observable<ModelRequest>;
  /** Follows every session's chart through XState's inspection API, until unsubscribed. */
  inspect(observer: InspectionObserver): { unsubscribe(): void };
  /** Replaces every secret that the runtime knows. */
  redact(text: string): string;
  /** The tool calls that wait for a decision, of all sessions, oldest first. */
  approvals(): Promise<Approval[]>;
  /** Resolves with the call's run once the decision is stored. The first decision stands. */
  decide(id: string, decision: Decision): Promise<Run>;
  /** Restarts interrupted runs and the scheduler. Call it once the host is listening. */
  resume(): Promise<Run[]>;
  /** Lets runs finish, and leaves those still unfinished at the deadline `suspended`. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
