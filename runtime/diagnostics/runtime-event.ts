import type { Recovery } from "../../machines/answer/context.ts";
import type { FailureReason } from "../../machines/failure.ts";
import type { SessionState } from "../../machines/state.ts";
import type { AgentEvent } from "../../streams/agent-event.ts";
import type { Approval, ModelCall, RunReply, RunResult, Trigger } from "../stores/run.ts";

/** A recovery that the chart made, or something that the host should know. */
export interface Notice {
  readonly kind:
    | Recovery["kind"]
    | "compacted"
    /** Its text is fit for the sender. */
    | "unread_file"
    | "warning";
  readonly reason?: FailureReason | "threshold" | "manual";
  /** The profile, model or level given up, and the one taken. */
  readonly from?: string;
  readonly to?: string;
  /** The same in a sentence. */
  readonly text: string;
}

export type RunEvent =
  | AgentEvent
  | { readonly type: "run_queued"; readonly trigger: Trigger }
  | { readonly type: "run_start" }
  | { readonly type: "state"; readonly state: SessionState }
  | ({ readonly type: "call_start" } & Pick<ModelCall, "provider" | "model" | "profileId" | "purpose" | "thinkLevel">)
  | { readonly type: "call_end"; readonly call: ModelCall }
  | { readonly type: "notice"; readonly notice: Notice }
  | { readonly type: "approval"; readonly approval: Approval }
  | { readonly type: "reply"; readonly reply: RunReply }
  | { readonly type: "run_end"; readonly result: RunResult };

/** Everything that happens, as plain JSON. A warning that concerns no run, session or agent leaves those out. */
export type RuntimeEvent = RunEvent & {
  readonly at: number;
  readonly agentId?: string;
  readonly sessionKey?: string;
  readonly runId?: string;
};
