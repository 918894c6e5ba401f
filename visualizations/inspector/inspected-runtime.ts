// What the inspector needs of a runtime. `createRuntime`'s result fits.
import type { Observable } from "rxjs";
import type { InspectionEvent } from "xstate";
import type { AgentEvent } from "../../streams/agent-event.ts";
import type { Reply } from "../../streams/reply.ts";
import type { Message, Profile, SessionName } from "./protocol.ts";

interface CallStart {
  readonly provider: string;
  readonly model: string;
  readonly profileId: string;
  readonly purpose: string;
  readonly thinkLevel: string;
}

interface CallEnd {
  readonly purpose: string;
  readonly outcome: string;
  readonly status?: number;
  readonly error?: string;
  readonly usage: Readonly<Record<"input" | "output" | "cacheRead" | "cacheWrite", number>>;
  readonly cost?: number;
}

interface Result {
  readonly status: string;
  readonly text: string;
  readonly error?: RunError;
  readonly senderId?: string;
  readonly senderName?: string;
}

interface RunError {
  readonly code: string;
  readonly message: string;
  readonly undelivered?: readonly string[];
}

interface Approval extends Record<"id" | "callId" | "tool" | "agentId" | "sessionKey", string> {
  readonly args: unknown;
}

export type InspectedEvent = (
  | AgentEvent
  | { readonly type: "run_queued"; readonly trigger: string }
  | { readonly type: "run_start" }
  | { readonly type: "approval"; readonly approval: Approval }
  | { readonly type: "state"; readonly state: string }
  | ({ readonly type: "call_start" } & CallStart)
  | { readonly type: "call_end"; readonly call: CallEnd }
  | { readonly type: "notice"; readonly notice: { readonly kind: string; readonly text: string } }
  | { readonly type: "reply"; readonly reply: Reply & { readonly seq: number } }
  | { readonly type: "run_end"; readonly result: Result }
) & { readonly at: number; readonly agentId?: string; readonly sessionKey?: string; readonly runId?: string };

export interface InspectedRequest
  extends Record<"agentId" | "sessionKey" | "runId" | "purpose" | "url" | "body", string> {
  readonly at: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly response: Promise<{ readonly text: string; readonly resetAt?: number }>;
}

export interface InspectedSession extends SessionName {
  history(options?: { limit?: number }): Promise<readonly Message[]>;
  recentRuns(limit: number): Promise<readonly { id: string; receivedAt: number; status: string; error?: RunError }[]>;
  send(prompt: string, options: { onBlockReply(): void }): { readonly accepted: Promise<void> };
  abort(): Promise<void>;
}

export interface StoredSession extends SessionName {
  readonly updatedAt: number;
}

export type Redact = (text: string) => string;

export interface InspectedRuntime {
  readonly events$: Observable<InspectedEvent>;
  readonly requests$: Observable<InspectedRequest>;
  inspect(observer: (event: InspectionEvent) => void): { unsubscribe(): void };
  sessions(): Promise<readonly StoredSession[]>;
  agent(id: string): { profiles(): Promise<readonly Profile[]>; session(key: string): InspectedSession };
  approvals(): Promise<readonly Approval[]>;
  decide(id: string, decision: { approved: boolean }): Promise<unknown>;
  redact(text: string): string;
}
