// What to make of a run that an earlier process left behind.
import { ABORTED, type Ending, failed } from "../../../machines/ending.ts";
import type { Conversation } from "../../context/conversation.ts";
import type { StoredRun, TranscriptStore } from "../../stores/stores.ts";
import { isBackground } from "../lanes.ts";
import type { LiveRun } from "../run/live-run.ts";
import { answeredBy, hasRecorded, lastAnswer } from "./entries.ts";

/** A run that has waited for an approval gave up its turn, so its counts do not tell whether it has had another. */
export function hasBegun({ starts, replies, result, approvals }: StoredRun): boolean {
  return result !== undefined || (!approvals && (starts > 0 || replies.length > 0));
}

/** The ids of the pending runs that have had their turn, and so must end before any other begins. */
export async function begunRuns(pending: readonly StoredRun[], transcript: TranscriptStore): Promise<Set<string>> {
  const begun = new Set(pending.filter(hasBegun).map(({ request }) => request.id));
  // A suspended run looks as if it had only waited. That matters where the order is not simply that of arrival.
  const isDoubtful = ({ request, approvals }: StoredRun) =>
    (isBackground(request) || approvals) && !begun.has(request.id);
  if (pending.length === 1 || !pending.some(isDoubtful)) return begun;
  const last = (await transcript.read())?.entries.findLast((entry) => entry.type === "message");
  if (last?.run) begun.add(last.run.id);
  return begun;
}

/** How far a run had got, by the transcript. */
export function progressOf(conversation: Conversation, run: LiveRun): "unasked" | "asked" | "whole" | "partial" {
  const { id } = run.request;
  // While it waited for an approval, other runs may have carried the conversation on, and compacted it.
  const hasWaited = run.stored?.approvals !== undefined;
  if (!hasWaited && !hasRecorded(conversation, id)) return "unasked";
  const answer = lastAnswer(conversation);
  if (!answer) return "asked";
  if (answer.run?.id !== id) return hasWaited ? "asked" : "unasked";
  // Version 0.1.0 stored such an entry for a run that was to go on under the next lease.
  if (failureIn(conversation) === "lease_lost") return "asked";
  return answer.run.partial ? "partial" : "whole";
}

/** How a run ended that stored a partial answer, if the process died before its result was stored. */
export function brokenEnding(conversation: Conversation): Ending {
  const code = failureIn(conversation);
  return code ? failed(code, `The run had failed (${code}) when its process died.`) : ABORTED;
}

function failureIn(conversation: Conversation): string | undefined {
  const { message } = lastAnswer(conversation) ?? {};
  return message?.role === "assistant" ? message.errorMessage : undefined;
}

/** The run that took this one's message in. While that waits for an approval, the transcript may have been compacted. */
export async function takenInBy({ session, request: { id } }: LiveRun): Promise<StoredRun | undefined> {
  const { record, host, address } = session;
  const otherId =
    answeredBy(record.conversation, id) ??
    (await host.stores.approvals.waiting(address)).find(({ merged }) => merged?.includes(id))?.origin.runId;
  return otherId === undefined ? undefined : record.store.inbox.get(otherId);
}
