// A run as data: what was asked, what was said, and how it ended. All of it is plain JSON.
import type { FailureReason, ThinkLevel } from "../../machines/failure.ts";
import type { Reply, ReplySettings } from "../../streams/reply.ts";
import { forcedTool } from "../models/forced-tool.ts";

export type Trigger = "user" | "heartbeat" | "cron" | "subagent" | "session" | "compaction";

export type QueueMode = "followup" | "collect" | "steer" | "interrupt";

/** Where a message came from, for the prompt, the tool policy, history limits and the `message` tool. */
export interface Chat {
  /** The channel's id, such as `telegram`. */
  readonly channel: string;
  /** The platform's id for the conversation. */
  readonly to?: string;
  readonly threadId?: string;
  /** Set in group chats only. */
  readonly groupId?: string;
}

export interface AttachedFile {
  /** Any text. The file is saved under a safe form of it. */
  readonly name: string;
  /** Base64, or bytes. */
  readonly data: string | Uint8Array;
  readonly mimeType?: string;
}

export interface RunOptions extends ReplySettings {
  /** The platform's id for the message. The same id sent twice to a session is one run. */
  readonly messageId?: string;
  /** The host's JSON. It is stored, comes back with every reply, and is never shown to the model. */
  readonly context?: unknown;
  readonly chat?: Chat;
  readonly senderId?: string;
  readonly senderName?: string;
  /** Defaults to true when no sender is named: such a run is the host's own. */
  readonly senderIsOwner?: boolean;
  /** Base64 images that go with this message and the next few. */
  readonly images?: readonly { readonly type?: "image"; readonly data: string; readonly mimeType: string }[];
  /** They land in the workspace, and the model is given the text of each that is text or a PDF. */
  readonly files?: readonly AttachedFile[];
  /** `provider/model` or an alias. The configured fallbacks still apply. */
  readonly model?: string;
  readonly thinkLevel?: ThinkLevel;
  /** The auth profile to try first. */
  readonly authProfileId?: string;
  /** Counted from `send`, so it covers the queue too. */
  readonly timeoutMs?: number;
  readonly queueMode?: QueueMode;
  readonly trigger?: Trigger;
  readonly lane?: string;
  readonly promptMode?: "full" | "minimal" | "none";
  readonly extraSystemPrompt?: string;
  readonly streamParams?: Readonly<Record<string, unknown>>;
  readonly disableTools?: boolean;
  readonly toolsAllow?: readonly string[];
  /** The key of the session that started this one. */
  readonly spawnedBy?: string;
  /** For a subagent's run: the key of the session at the head of its family, whose workspace it shares. */
  readonly familyRoot?: string;
  /** For a subagent's run: the options of the run in `spawnedBy` that is to be told its result. */
  readonly announce?: RunOptions;
  /** How many such reports lie between this run and a user's message. */
  readonly relays?: number;
  /** Where `[[reply_to_current]]` points. Defaults to `messageId`. */
  readonly currentMessageId?: string;
}

/** Which of the user's messages a run goes back to, to replace it or to answer it again. By default, the last. */
export interface Redo {
  readonly kind: "edit" | "regenerate";
  readonly entryId?: string;
}

export interface RunRequest extends RunOptions {
  readonly redo?: Redo;
  /** The JSON Schema that the answer must fit. */
  readonly output?: Readonly<Record<string, unknown>>;
  readonly id: string;
  readonly prompt: string;
  readonly receivedAt: number;
  /** Of the sender's own words. It outlives the prompt, to tell a message that is sent again from an edited one. */
  readonly digest?: string;
  /** False for a run whose caller cannot outlive the process: after a crash it is recorded as aborted. */
  readonly resumable: boolean;
  /** Its agent was given options in code, so it must not be resumed until it is given them again. */
  readonly needsAgent?: boolean;
}

/** The terms of a run, for another that follows from it. What is left out is named, so no limit is dropped by oversight. */
export function lastingOptions(request: RunRequest): RunOptions {
  const { id, prompt, digest, receivedAt, resumable, redo, output, ...options } = request;
  const { messageId, currentMessageId, images, files, timeoutMs, ...lasting } = options;
  if (!lasting.streamParams) return lasting;
  const { toolChoice, tool_choice, ...streamParams } = lasting.streamParams;
  // A tool that had to be called was meant for that one message.
  return forcedTool(toolChoice ?? tool_choice) ? { ...lasting, streamParams } : lasting;
}

/** Which message a reply, a result or a tool call belongs to. */
export interface Origin {
  readonly agentId: string;
  readonly sessionKey: string;
  readonly runId: string;
  readonly trigger: Trigger;
  readonly senderId?: string;
  readonly senderName?: string;
  readonly context?: unknown;
  readonly chat?: Chat;
}

export interface RunReply extends Reply, Origin {
  /** The same each time this reply is offered, so it serves as an idempotency key. */
  readonly id: string;
  /** Its place in the run, from 0. */
  readonly seq: number;
}

/** A tool call that waits for a person's decision. */
export interface Approval extends Origin {
  readonly id: string;
  /** The model's id for the call. */
  readonly callId: string;
  readonly tool: string;
  /** Exactly what the tool will be given. */
  readonly args: unknown;
  /** In milliseconds since 1970. */
  readonly createdAt: number;
  readonly expiresAt: number;
}

export interface Usage {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly total: number;
}

/** One request to a provider. */
export interface ModelCall {
  readonly provider: string;
  readonly model: string;
  readonly profileId: string;
  readonly purpose: "answer" | "summary" | "image";
  readonly outcome: "ok" | "aborted" | FailureReason;
  readonly status?: number;
  /** The provider's own words for a failure, with secrets removed. */
  readonly error?: string;
  readonly thinkLevel: ThinkLevel;
  readonly usage: Usage;
  /** In US dollars. Left out if a model's price is unknown. */
  readonly cost?: number;
  readonly startedAt: number;
  readonly durationMs: number;
}

export interface RunError {
  /** A failure reason, or one of the runtime's own codes, such as `storage` or `delivery`. */
  readonly code: string;
  /** For the host: the cause and, where there is one, the remedy. */
  readonly message: string;
  /** A sentence fit to show a chat user. */
  readonly userMessage: string;
  readonly retryable: boolean;
  /** The ids of the replies that did not reach the user. */
  readonly undelivered?: readonly string[];
}

export interface RunMeta {
  readonly durationMs: number;
  readonly aborted: boolean;
  readonly calls: readonly ModelCall[];
  /** Milliseconds spent in each of the chart's states, in the queue (`queued`) and in tools (`tools`). */
  readonly timings: Readonly<Record<string, number>>;
  readonly agentMeta: {
    readonly sessionId: string;
    readonly provider: string;
    readonly model: string;
    readonly usage: Usage;
    /** In US dollars. Left out if a model's price is unknown. */
    readonly cost?: number;
    readonly compactionCount: number;
    readonly thinkLevel?: { readonly asked: ThinkLevel; readonly used: ThinkLevel };
    readonly contextTokens?: number;
    readonly contextWindow?: number;
  };
}

export interface RunResult<Output = unknown> extends Origin {
  readonly status: "answered" | "silent" | "aborted" | "suspended" | "failed";
  readonly payloads: readonly RunReply[];
  /** The text of all the replies, with its own white space and no cuts. A blank line parts two messages. */
  readonly text: string;
  /** The checked value, if the message was sent with `output` and is `answered`. */
  readonly output?: Output;
  readonly error?: RunError;
  readonly meta: RunMeta;
  /** The run that answered this message along with its own, in the `collect` and `steer` queue modes. */
  readonly mergedInto?: string;
  readonly didSendViaMessagingTool: boolean;
  readonly messagingToolSentTexts: readonly string[];
}
