// A model call's request as it went on the wire, and what came back.
import type { ModelCall, Origin } from "../stores/run.ts";

export type CallFacts = Pick<Origin, "agentId" | "sessionKey" | "runId"> &
  Pick<ModelCall, "provider" | "model" | "profileId" | "purpose">;

export interface SentRequest extends CallFacts {
  readonly at: number;
  readonly url: string;
  /** Only those that are known to hold no secret have their values. */
  readonly headers: Readonly<Record<string, string>>;
  /** JSON, with the secrets that the runtime knows replaced. */
  readonly body: string;
}

/** What the model said, before any tag or directive was read. Of a call that failed, it is what had arrived. */
export interface ModelResponse {
  readonly text: string;
  readonly reasoning: string;
  readonly toolCalls: readonly { readonly id: string; readonly name: string; readonly arguments: object }[];
  /** When a provider that refused the call said to come back, in epoch milliseconds. */
  readonly resetAt?: number;
}

export interface ModelRequest extends SentRequest {
  /** Never rejects. */
  readonly response: Promise<ModelResponse>;
}
