// pi's session format, version 3, in our own types: they match pi's shapes without depending on pi.

export interface TextPart {
  type: "text";
  text: string;
  textSignature?: string;
}

export interface ImagePart {
  type: "image";
  /** Base64. */
  data: string;
  mimeType: string;
}

interface ThinkingPart {
  type: "thinking";
  thinking: string;
  thinkingSignature?: string;
  redacted?: boolean;
}

export interface ToolCallPart {
  type: "toolCall";
  id: string;
  name: string;
  arguments: Record<string, unknown>;
  thoughtSignature?: string;
}

interface MessageUsage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  totalTokens: number;
  cost: { input: number; output: number; cacheRead: number; cacheWrite: number; total: number };
}

export interface UserMessage {
  role: "user";
  content: string | (TextPart | ImagePart)[];
  timestamp: number;
}

export interface AssistantMessage {
  role: "assistant";
  content: (TextPart | ThinkingPart | ToolCallPart)[];
  api: string;
  provider: string;
  model: string;
  usage: MessageUsage;
  stopReason: "stop" | "length" | "toolUse" | "error" | "aborted";
  errorMessage?: string;
  timestamp: number;
}

export interface ToolResultMessage {
  role: "toolResult";
  toolCallId: string;
  toolName: string;
  content: (TextPart | ImagePart)[];
  details?: unknown;
  isError: boolean;
  timestamp: number;
}

/** What a model can be sent. A transcript that pi wrote may hold other roles too (`bashExecution`, `custom`). */
export type Message = UserMessage | AssistantMessage | ToolResultMessage;

/** Our one addition to pi's message entry, which pi ignores: the run that wrote it. */
export interface RunMark {
  id: string;
  /** On a user message: who wrote it, as the model is told. */
  sender?: string;
  senderId?: string;
  messageId?: string;
  /** The host added the message, so `id` is no run's. */
  appended?: boolean;
  author?: string;
  /** On a user message: how many images were attached. They are kept apart, and only for a few turns. */
  images?: number;
  /** On a user message: the names of its files. The parts after its first tell the model of them. */
  files?: string[];
  /** On a user message that no user wrote: what caused it. */
  trigger?: string;
  /** On an assistant message: how many replies the run had made by its end. */
  replies?: number;
  /** On an assistant message: it broke off, and holds only what the user saw of it. */
  partial?: boolean;
  /** On an assistant message: what the user saw, where that is not its text. */
  shown?: string;
  /** On an assistant message: the media that went out with it, as its replies carried it. */
  media?: string[];
  /** On an assistant message: the runs whose messages it answers too. */
  merged?: string[];
  /** On an assistant message: it makes again the calls of this entry, which have waited for a decision. */
  repeats?: string;
  /** On a tool result: the approval that its call waited for. */
  approval?: string;
  /** On a tool result: it only says that the call still waits for approval. */
  standIn?: boolean;
}

export type EntryBody =
  | { type: "message"; message: Message; run?: RunMark }
  | { type: "compaction"; summary: string; firstKeptEntryId: string; tokensBefore: number; details?: unknown }
  | { type: "branch_summary"; fromId: string; summary: string }
  | { type: "custom"; customType: string; data?: unknown }
  | { type: "custom_message"; customType: string; content: UserMessage["content"]; display: boolean; details?: unknown }
  | { type: "context_edit"; targetId: string; replacement: { content: Message["content"] } | null }
  | { type: "model_change" | "thinking_level_change" | "label" | "session_info" };

/** A node of the conversation tree. The last entry stored is the leaf of the current branch. */
export type Entry = EntryBody & { id: string; parentId: string | null; timestamp: string };

export interface TranscriptHeader {
  type: "session";
  version: number;
  id: string;
  timestamp: string;
  cwd: string;
  /** Ours: the key that hosts know the session by. */
  sessionKey?: string;
}

export interface Transcript {
  readonly header: TranscriptHeader;
  readonly entries: readonly Entry[];
  /** One sentence for each fault found in the stored form, naming the backup if one was made. */
  readonly damage: readonly string[];
}
