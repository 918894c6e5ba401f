// What the terminal UI needs of a runtime. The runtime's own types fit these as they are.

import type { Observable } from "rxjs";
import type { ThinkLevel } from "../../machines/failure.ts";
import type { SessionState } from "../../machines/state.ts";
import type { AgentEvent } from "../../streams/agent-event.ts";
import type { Reply, ReplySettings } from "../../streams/reply.ts";
import type { ToolActivity } from "../../streams/tool-activity.ts";
import type { WaitingCall } from "../approval.ts";
import type { EndedRun } from "../error-gist.ts";

export interface TuiResult extends EndedRun {
  readonly status: string;
  readonly mergedInto?: string;
  readonly meta: EndedRun["meta"] & { readonly agentMeta: { readonly contextWindow?: number } };
}

interface Call {
  readonly provider: string;
  readonly model: string;
  readonly profileId: string;
  readonly purpose: string;
}

export type TuiEvent = { readonly runId?: string } & (
  | AgentEvent
  | { readonly type: "run_queued" | "run_start" | "state" | "approval" }
  | ({ readonly type: "call_start" } & Call)
  | { readonly type: "call_end"; readonly call: Call & { readonly usage: { readonly total: number } } }
  | { readonly type: "notice"; readonly notice: { readonly text: string } }
  | { readonly type: "reply"; readonly reply: Reply }
  | { readonly type: "run_end"; readonly result: TuiResult }
);

export interface TuiRun {
  readonly id: string;
  readonly partials$: Observable<string>;
  readonly reasoning$: Observable<string>;
  readonly tools$: Observable<ToolActivity>;
}

interface PastMessage extends Reply {
  readonly id: string;
  readonly role: "user" | "assistant";
}

export interface TuiSession {
  readonly key: string;
  steer(text: string, options: ReplySettings & { model?: string; thinkLevel?: ThinkLevel; context?: unknown }): TuiRun;
  abort(): Promise<void>;
  compact(options: { model?: string; instructions?: string }): Promise<{
    readonly ok: boolean;
    readonly reason?: string;
    readonly result?: { readonly tokensAfter: number };
  }>;
  reset(): Promise<void>;
  branch(entryId: string): Promise<void>;
  history(options?: { limit?: number }): Promise<readonly PastMessage[]>;
  run(id: string): TuiRun | undefined;
  activeRuns(): readonly TuiRun[];
  readonly events$: Observable<TuiEvent>;
  /** The current state at once, then each as it is entered. */
  readonly state$: Observable<SessionState>;
}

interface TuiModel {
  readonly ref: string;
  readonly contextWindow: number;
}

export interface TuiHost {
  /** Goes with every message. */
  readonly context?: unknown;
  /** The tool calls that wait for a decision, in any of the agent's sessions. */
  approvals(): Promise<readonly WaitingCall[]>;
  /** Each as it is asked for, a subagent's too. */
  readonly approvals$: Observable<WaitingCall>;
  decide(id: string, decision: { approved: boolean; reason?: string }): Promise<unknown>;
  session(key: string): TuiSession;
  sessions(): Promise<readonly { readonly key: string; readonly updatedAt: number }[]>;
  /** Those that have a key. */
  models(): Promise<readonly TuiModel[]>;
  /** The model of that name, or the default one. Rejects, with the remedy, if it cannot be used. */
  model(name?: string): Promise<TuiModel>;
  /** Warnings that concern no one session. */
  readonly warnings$: Observable<string>;
}
