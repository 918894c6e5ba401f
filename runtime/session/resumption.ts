// What to make of a run that an earlier process left behind.
import type { SessionEvent } from "../../machines/run-state.ts";
import type { Conversation } from "../context/conversation.ts";
import { SETTLED_RUNS_KEPT } from "../stores/retention.ts";
import type { RunResult } from "../stores/run.ts";
import type { StoredRun, TranscriptStore } from "../stores/stores.ts";
import { answeredBy, hasRecorded, lastAnswer } from "./entries.ts";
import type { Job } from "./job.ts";
import { isBackground } from "./lanes.ts";
import type { SessionRecord } from "./session-record.ts";

/** A message whose run was started this often and never ended is taken to be what kills the process. */
export const MAX_STARTS = 4;

/** A crash counts against every run under way, so last tries go one at a time: the one to blame takes no other along. */
export function isLastTry({ stored }: Job): boolean {
  return stored?.starts === MAX_STARTS - 1;
}

export function hasBegun({ starts, replies, result }: StoredRun): boolean {
  return starts > 0 || replies.length > 0 || result !== undefined;
}

/** The ids of the pending runs that have had their turn, and so must end before any other begins. */
export async function begunRuns(pending: readonly StoredRun[], transcript: TranscriptStore): Promise<Set<string>> {
  const begun = new Set(pending.filter(hasBegun).map(({ request }) => request.id));
  // A suspended run looks as if it had only waited. That matters for a background run, which users would overtake.
  const doubtful = pending.filter(({ request }) => isBackground(request) && !begun.has(request.id));
  if (doubtful.length === 0 || pending.length === 1) return begun;
  const last = (await transcript.read())?.entries.findLast((entry) => entry.type === "message");
  if (last?.run) begun.add(last.run.id);
  return begun;
}

/** How far a run had got, by the transcript. */
export type Progress = "unasked" | "asked" | "whole" | "partial";

export function progressOf(conversation: Conversation, runId: string): Progress {
  if (!hasRecorded(conversation, runId)) return "unasked";
  const answer = lastAnswer(conversation);
  if (!answer) return "asked";
  // Someone else has carried the conversation on, and their answer is not this run's.
  if (answer.run?.id !== runId) return "unasked";
  return answer.run.partial ? "partial" : "whole";
}

/** How a run ended that stored a partial answer, if the process died before its result was stored. */
export function brokenEnding(conversation: Conversation): SessionEvent {
  const { message } = lastAnswer(conversation) ?? {};
  const code = message?.role === "assistant" ? message.errorMessage : undefined;
  return code
    ? { type: "fault", code, message: `The run had failed (${code}) when its process died.` }
    : { type: "abort" };
}

/** The result of the run that took this one's message in, if the process died between the two results. */
export async function hostResult({ conversation, store }: SessionRecord, id: string): Promise<RunResult | undefined> {
  const hostId = answeredBy(conversation, id);
  if (hostId === undefined) return undefined;
  return (await store.inbox.recent(SETTLED_RUNS_KEPT)).find(({ request }) => request.id === hostId)?.result;
}
