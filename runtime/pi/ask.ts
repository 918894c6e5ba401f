import type { Failure, ThinkLevel } from "../../machines/failure.ts";
import type { Credential } from "../auth/pool.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AssistantMessage, UserMessage } from "../stores/transcript.ts";
import type { ExtensionHooks } from "./extension-hooks.ts";
import { callModel } from "./model-call.ts";
import type { OutgoingRequest } from "./wire/transport.ts";

/** Whom one model call goes to, and how. */
export interface CallTarget {
  readonly model: ModelSpec;
  readonly credential: Credential;
  readonly thinkLevel: ThinkLevel;
  readonly idleTimeoutMs: number;
  readonly sessionId: string;
  readonly params?: Readonly<Record<string, unknown>>;
  /** Optional fields of the request that the server does not support, such as `store` or `tools`. */
  readonly without?: readonly string[];
  /** The JSON Schema to hold the answer to, where the API can. */
  readonly output?: { readonly schema: Readonly<Record<string, unknown>>; readonly isRepair: boolean };
  /** The model has said nothing yet in this run. Only then may `toolChoice` make it call a tool. */
  readonly isFirst?: boolean;
  /** Is shown the request as it leaves, keys and all. */
  readonly onRequest?: (request: OutgoingRequest, outcome: Promise<CallOutcome>) => void;
}

export interface CallOutcome {
  readonly message: AssistantMessage;
  readonly failure?: Failure;
  readonly aborted: boolean;
}

export interface Question {
  readonly systemPrompt?: string;
  readonly content: UserMessage["content"];
  readonly maxTokens?: number;
}

/** One model call outside the conversation, with no tools: a summary, or a look at a picture. */
export function ask(
  target: CallTarget,
  question: Question,
  signal: AbortSignal,
  hooks?: ExtensionHooks,
): Promise<CallOutcome> {
  const { systemPrompt, content, maxTokens } = question;
  const context = { systemPrompt, messages: [{ role: "user" as const, content, timestamp: Date.now() }] };
  const params = maxTokens ? { maxTokens } : undefined;
  return callModel({ ...target, ...hooks?.callHooks(), params, context, signal, onText() {} }).outcome;
}
