// What the inspector needs of a runtime. `createRuntime`'s result fits.
import type { Observable } from "rxjs";
import type { InspectionEvent } from "xstate";
import type { AgentEvent } from "../../streams/agent-event.ts";
import type { Reply } from "../../streams/reply.ts";
import type { Profile } from "./protocol.ts";

interface CallStart {
  readonly provider: string;
  readonly model: string;
  readonly profileId: string;
  readonly purpose: string;
  readonly thinkLevel: string;
}

interface CallEnd {
  readonly outcome: string;
  readonly status?: number;
  readonly error?: string;
  readonly usage: Readonly<Record<"input" | "output" | "cacheRead" | "cacheWrite", number>>;
  readonly cost?: number;
}

interface Result {
  readonly status: string;
  readonly error?: { readonly code: string; readonly message: string };
}

export type InspectedEvent = (
  | AgentEvent
  | { readonly type: "run_queued"; readonly trigger: string }
  | { readonly type: "run_start" | "approval" }
  | { readonly type: "state"; readonly state: string }
  | ({ readonly type: "call_start" } & CallStart)
  | { readonly type: "call_end"; readonly call: CallEnd }
  | { readonly type: "notice"; readonly notice: { readonly kind: string; readonly text: string } }
  | { readonly type: "reply"; readonly reply: Reply }
  | { readonly type: "run_end"; readonly result: Result }
) & { readonly at: number; readonly agentId?: string; readonly sessionKey?: string; readonly runId?: string };

export interface StoredSession {
  readonly agentId: string;
  readonly key: string;
  readonly updatedAt: number;
}

export type Redact = (text: string) => string;

export interface InspectedRuntime {
  readonly events$: Observable<InspectedEvent>;
  inspect(observer: (event: InspectionEvent) => void): { unsubscribe(): void };
  sessions(): Promise<readonly StoredSession[]>;
  agent(id: string): { profiles(): Promise<readonly Profile[]> };
  redact(text: string): string;
}
