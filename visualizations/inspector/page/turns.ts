// Joins what is stored of a conversation with the events that were recorded of it, run by run.
import type { Conversation, Entry, Message } from "../protocol.ts";

export interface Turn {
  readonly at: number;
  readonly runId?: string;
  readonly messages: Message[];
  readonly steps: Entry[];
  /** Why its run failed, by the store. */
  error?: string;
}

/** Oldest first. A message that belongs to no run is a turn of its own. */
export function turnsOf(stored: Conversation | undefined, steps: readonly Entry[]): Turn[] {
  const turns = new Map<string | object, Turn>();
  const turnOf = (runId: string | undefined, at: number) => {
    const turn = turns.get(runId ?? {}) ?? { at, runId, messages: [], steps: [] };
    turns.set(runId ?? turn, turn);
    return turn;
  };
  for (const message of stored?.messages ?? []) turnOf(message.runId, message.timestamp).messages.push(message);
  for (const step of steps) if (step.runId) turnOf(step.runId, step.at).steps.push(step);
  const first = stored?.isCut ? (stored.messages[0]?.timestamp ?? 0) : 0;
  for (const { runId, timestamp, error } of stored?.failures ?? []) turnOf(runId, timestamp).error = error;
  return [...turns.values()].filter(({ at }) => at >= first).sort((a, b) => a.at - b.at);
}
