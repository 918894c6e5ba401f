// What a run writes to the transcript, and what it can read back there after a crash.
import { exactText } from "../../../streams/exact-text.ts";
import type { Conversation } from "../../context/conversation.ts";
import { noUsage, textPart } from "../../context/entry-message.ts";
import type { ModelSpec } from "../../models/model.ts";
import type { AskedApproval } from "../../stores/approvals.ts";
import type { RunReply, RunRequest } from "../../stores/run.ts";
import type {
  AssistantMessage,
  Entry,
  EntryBody,
  Message,
  RunMark,
  ToolCallPart,
  ToolResultMessage,
} from "../../stores/transcript.ts";
import { type BranchMark, branchedFor } from "./host-entries.ts";

type MessageEntry = Extract<Entry, { type: "message" }>;

export function messageEntry(message: Message, run: RunMark): EntryBody {
  return { type: "message", message, run };
}

/** `fileNotes` tell the model of the request's files. */
export function userEntry(request: RunRequest, text = request.prompt, fileNotes: readonly string[] = []): EntryBody {
  const { id, senderName, senderId, messageId, trigger = "user", receivedAt, images, files } = request;
  const sender = senderName ?? senderId;
  const words = /\S/.test(text) ? text : `[${files?.length ? "A file" : "An image"}, with no text.]`;
  const content = [words, ...fileNotes].map(textPart);
  const mark = {
    id,
    ...(sender != null && { sender: String(sender) }),
    ...(senderId != null && { senderId: String(senderId) }),
    ...(messageId && { messageId }),
    ...(trigger !== "user" && { trigger }),
    ...(images?.length && { images: images.length }),
    ...(files?.length && { files: files.map(({ name }) => name) }),
  };
  return messageEntry({ role: "user", content, timestamp: receivedAt }, mark);
}

const OVERSIZED_CHARS_KEPT = 2000;

/** What the user saw of an answer that was never finished, if anything. `errorMessage` is the code that the run failed with. */
export function partialEntry(
  text: string,
  model: ModelSpec | undefined,
  mark: RunMark,
  errorMessage?: string,
): EntryBody {
  const { api = "unknown", provider = "unknown", id = "unknown" } = model ?? {};
  // Whole, it would overflow every later request.
  const kept = errorMessage === "response_too_large" ? text.slice(0, OVERSIZED_CHARS_KEPT).toWellFormed() : text;
  const content = kept ? [{ type: "text" as const, text: kept }] : [];
  const ending = { stopReason: "aborted" as const, ...(errorMessage && { errorMessage }), timestamp: Date.now() };
  return messageEntry(
    { role: "assistant", content, api, provider, model: id, usage: noUsage(), ...ending },
    { ...mark, partial: true },
  );
}

/** The model's latest message, whose tool calls are the only ones that can be open. */
export function lastCaller({ entries }: Conversation) {
  return entries.findLast(
    (entry): entry is MessageEntry & { message: AssistantMessage } =>
      entry.type === "message" && entry.message.role === "assistant",
  );
}

/** The run's tool results with which the conversation ends. */
export function lastResults({ entries }: Conversation, runId: string): ToolResultMessage[] {
  const start = entries.findLastIndex((entry) => entry.type === "message" && entry.message.role !== "toolResult");
  return entries
    .slice(start + 1)
    .flatMap((entry) =>
      entry.type === "message" && entry.run?.id === runId ? (entry.message as ToolResultMessage) : [],
    );
}

/** A message that makes the calls again, as the model had made them if that entry is still at hand. */
export function callsEntry({ entries }: Conversation, calls: readonly AskedApproval[], mark: RunMark): EntryBody {
  const found = entries.findLast((entry) => entry.id === mark.repeats);
  const original = found?.type === "message" && found.message.role === "assistant" ? found.message : undefined;
  const content = calls.map(
    ({ callId: id, tool: name, args }) =>
      original?.content.find((part) => part.type === "toolCall" && part.id === id) ??
      ({ type: "toolCall", id, name, arguments: args } as ToolCallPart),
  );
  const { api = "unknown", provider = "unknown", model = "unknown" } = original ?? {};
  const rest = { api, provider, model, usage: noUsage(), stopReason: "toolUse" as const, timestamp: Date.now() };
  return messageEntry({ role: "assistant", content, ...rest }, mark);
}

/** Whether the run's message is stored. A result proves nothing: a run gives one to calls that others left open. */
export function hasRecorded({ entries }: Conversation, runId: string): boolean {
  const isItsOwn = (entry: Entry) =>
    entry.type === "message" &&
    entry.message.role !== "toolResult" &&
    (entry.run?.id === runId || entry.run?.merged?.includes(runId));
  const regenerates = (mark?: BranchMark) => mark?.runId === runId && mark.kind === "regenerate";
  return entries.findLast((entry) => isItsOwn(entry) || regenerates(branchedFor(entry))) !== undefined;
}

/** The id of the other run that has answered this run's message, in whole or in part. */
export function answeredBy({ entries }: Conversation, runId: string): string | undefined {
  const answers = (entry: Entry): entry is MessageEntry =>
    entry.type === "message" && !!entry.run?.merged?.includes(runId);
  return entries.findLast(answers)?.run?.id;
}

/** The answer with which the conversation ends, if it ends with one. */
export function lastAnswer({ entries }: Conversation): MessageEntry | undefined {
  const last = entries.findLast((entry): entry is MessageEntry => entry.type === "message");
  if (last?.message.role !== "assistant") return undefined;
  return last.message.content.some((part) => part.type === "toolCall") ? undefined : last;
}

export function awaitsAnswer(conversation: Conversation, runId: string): boolean {
  return lastAnswer(conversation) === undefined && hasRecorded(conversation, runId);
}

/** The replies that no stored message accounts for: they belong to the answer under way, or to one that broke off. */
function unrecorded({ entries }: Conversation, runId: string, replies: readonly RunReply[]): readonly RunReply[] {
  if (replies.length === 0) return replies;
  const last = entries.findLast(
    (entry): entry is MessageEntry => entry.type === "message" && entry.run?.id === runId && "replies" in entry.run,
  );
  return replies.slice(last?.run?.replies ?? 0);
}

export function unrecordedText(conversation: Conversation, runId: string, replies: readonly RunReply[]): string {
  return exactText(unrecorded(conversation, runId, replies));
}

/** A message's text names all the media that the model asked for. Only its mark can tell what went out. */
export function mediaMark(
  conversation: Conversation,
  runId: string,
  replies: readonly RunReply[],
): Pick<RunMark, "media"> {
  if (!replies.some((reply) => reply.mediaUrls)) return {};
  const media = unrecorded(conversation, runId, replies).flatMap((reply) => reply.mediaUrls ?? []);
  return media.length > 0 ? { media } : {};
}
