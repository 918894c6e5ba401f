// The tool calls of the conversation's last message that have no result: what they are called, and what is said of them.
import { hash } from "node:crypto";
import { type Conversation, unansweredCalls } from "../../context/conversation.ts";
import type { StoredRun } from "../../stores/stores.ts";
import type { EntryBody, RunMark, ToolCallPart } from "../../stores/transcript.ts";
import { lastCaller, messageEntry } from "./entries.ts";
import type { SessionRecord } from "./session-record.ts";

export const OUTCOME_UNKNOWN =
  "The outcome of this call is unknown: the run was stopped while it may have been running. It was not run again. " +
  "Check what it did before you repeat it.";
export const NOT_RUN = "This call was not run: the run ended first.";
export const WAITS =
  "This call has not run: it still waits for a person's approval. Do not call it again. " +
  "You will get its result if it is approved.";

/** The entry in which the model made them. */
export function callsEntryId(conversation: Conversation): string {
  const entry = lastCaller(conversation);
  return entry?.run?.repeats ?? entry?.id ?? "";
}

/** Names one of them for good, and is its approval's id. Its own id will not do: some servers use one again and again. */
export function callKey(conversation: Conversation, runId: string, callId: string): string {
  return hash("sha256", JSON.stringify([runId, callsEntryId(conversation), callId])).slice(0, 24);
}

/** Of a run that an earlier version stored, any call may have. */
export function hasStarted(stored: StoredRun | undefined, key: string): boolean {
  return stored !== undefined && (stored.startedTools?.includes(key) ?? true);
}

export function errorResult({ id: toolCallId, name: toolName }: ToolCallPart, text: string, mark: RunMark): EntryBody {
  const result = { toolCallId, toolName, content: [{ type: "text" as const, text }], isError: true };
  return messageEntry({ role: "toolResult", ...result, timestamp: Date.now() }, mark);
}

/** Gives each a result, so that the conversation can go on. The run `ownId` sees to its own. */
export async function closeOpenCalls(record: SessionRecord, ownId?: string): Promise<void> {
  const { conversation, store } = record;
  const open = unansweredCalls(conversation);
  if (open.length === 0) return;
  const id = lastCaller(conversation)?.run?.id ?? "";
  if (id === ownId) return;
  const stored = await store.inbox.get(id);
  const entryFor = (call: ToolCallPart) => {
    const approval = stored?.approvals?.find((asked) => asked.id === callKey(conversation, id, call.id));
    if (!approval || hasStarted(stored, approval.id)) return errorResult(call, OUTCOME_UNKNOWN, { id });
    const isOver = approval.decision?.approved === false || stored?.result;
    return isOver ? errorResult(call, NOT_RUN, { id }) : errorResult(call, WAITS, { id, standIn: true });
  };
  await record.append(open.map(entryFor));
}
