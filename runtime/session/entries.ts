// What a run writes to the transcript, and what it can read back there after a crash.
import { type Conversation, unansweredCalls } from "../context/conversation.ts";
import { noUsage } from "../context/entry-message.ts";
import type { ModelSpec } from "../models/model.ts";
import type { RunReply, RunRequest } from "../stores/run.ts";
import type { Entry, EntryBody, Message, RunMark } from "../stores/transcript.ts";

type MessageEntry = Extract<Entry, { type: "message" }>;

export function messageEntry(message: Message, run: RunMark): EntryBody {
  return { type: "message", message, run };
}

export function userEntry(request: RunRequest, text = request.prompt): EntryBody {
  const { id, senderName, senderId, trigger = "user", receivedAt } = request;
  const sender = senderName ?? senderId;
  const content = [{ type: "text" as const, text: /\S/.test(text) ? text : "[An image, with no text.]" }];
  const mark = { id, ...(sender != null && { sender: String(sender) }), ...(trigger !== "user" && { trigger }) };
  return messageEntry({ role: "user", content, timestamp: receivedAt }, mark);
}

/** What the user saw of an answer that was never finished, if anything. `errorMessage` is the code that the run failed with. */
export function partialEntry(
  text: string,
  model: ModelSpec | undefined,
  mark: RunMark,
  errorMessage?: string,
): EntryBody {
  const { api = "unknown", provider = "unknown", id = "unknown" } = model ?? {};
  const content = text ? [{ type: "text" as const, text }] : [];
  const ending = { stopReason: "aborted" as const, ...(errorMessage && { errorMessage }), timestamp: Date.now() };
  return messageEntry(
    { role: "assistant", content, api, provider, model: id, usage: noUsage(), ...ending },
    { ...mark, partial: true },
  );
}

const OUTCOME_UNKNOWN =
  "The outcome of this call is unknown: the run was stopped while it may have been running. It was not run again. " +
  "Check what it did before you repeat it.";
const NOT_RUN = "This call was not run: the run ended first.";

/** A result for each tool call that has none. */
export function missingResults(conversation: Conversation, runId: string, mayHaveRun: (id: string) => boolean) {
  return unansweredCalls(conversation).map(({ id: toolCallId, name: toolName }) => {
    const content = [{ type: "text" as const, text: mayHaveRun(toolCallId) ? OUTCOME_UNKNOWN : NOT_RUN }];
    const result = { toolCallId, toolName, content, isError: true, timestamp: Date.now() };
    return messageEntry({ role: "toolResult", ...result }, { id: runId });
  });
}

/** Whether the run's message is stored. A result proves nothing: a run gives one to calls that others left open. */
export function hasRecorded({ entries }: Conversation, runId: string): boolean {
  const isItsOwn = (entry: Entry) =>
    entry.type === "message" &&
    entry.message.role !== "toolResult" &&
    (entry.run?.id === runId || entry.run?.merged?.includes(runId));
  return entries.findLast(isItsOwn) !== undefined;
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
  const texts = unrecorded(conversation, runId, replies).map((reply) => reply.text);
  return texts.filter(Boolean).join("\n\n");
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
