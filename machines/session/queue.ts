// The order in which a session does things. Each entry stands for one child actor: a run, or an operation.
import type { Ending, Fault } from "../ending.ts";

export interface QueueEntry {
  /** The id of its actor. */
  readonly id: string;
  /** A `background` run is a heartbeat or a scheduled job. An `operation`, such as a reset, comes between two runs. */
  readonly kind: "user" | "background" | "other" | "operation" | "delete";
  /** For a run that was found in the store: whether it has had its turn before. */
  readonly backlog?: "begun" | "waiting";
  readonly status:
    | "awaitingLease"
    /** It may write: a run is storing its message. */
    | "admitted"
    | "queued"
    | "current"
    /** It needs the lease, but no turn: it was merged, or it is ending. */
    | "aside"
    /** It has ended, and needs nothing until its delivery is tried again. */
    | "owing";
  /** The entry whose run answers this one's message too. */
  readonly mergedInto?: string;
}

export type Queue = readonly QueueEntry[];

/** What a session tells its runs and operations. */
export type SessionNews =
  | { type: "lease.held" }
  | { type: "lease.failed"; fault: Fault }
  | { type: "lease.lost"; fault: Fault }
  | { type: "turn.granted" }
  | { type: "merged" }
  /** The run that it was merged into has had its turn. */
  | { type: "merge.ended"; ending: Ending }
  | { type: "delivery.due" }
  /** Another process has had the session, so the store knows better what is owed. */
  | { type: "superseded" }
  | { type: "stop"; ending: Ending };

/** What they tell it. */
export type EntryNews =
  | { type: "entry.queued"; id: string; isBegun?: boolean; interrupts?: boolean }
  | { type: "entry.dequeued"; id: string; ending?: Ending }
  | { type: "entry.owing"; id: string }
  | { type: "entry.due"; id: string }
  | { type: "lease.lost"; fault: Fault };

const isInLine = ({ status }: QueueEntry) => status === "awaitingLease" || status === "admitted" || status === "queued";

const isOperation = ({ kind }: QueueEntry) => kind === "operation" || kind === "delete";

/** First what was under way before a restart, then the rest of the backlog, then what is new. Users before background runs. */
function rankOf({ backlog, kind }: QueueEntry): number {
  return backlog === "begun" ? 0 : (backlog ? 1 : 3) + (kind === "background" ? 1 : 0);
}

/** Puts an entry in its place, taking it from any that it had. An operation waits for all that came before it. */
export function place(queue: Queue, entry: QueueEntry): Queue {
  const others = queue.filter(({ id }) => id !== entry.id);
  const after = others.findLastIndex(
    (other) => isOperation(entry) || (isInLine(other) && rankOf(other) <= rankOf(entry)),
  );
  return others.toSpliced(after + 1, 0, entry);
}

export function update(queue: Queue, ids: readonly string[], change: Partial<QueueEntry>): Queue {
  return queue.map((entry) => (ids.includes(entry.id) ? { ...entry, ...change } : entry));
}

export function idsOf(queue: Queue, ...statuses: QueueEntry["status"][]): string[] {
  return queue.filter(({ status }) => statuses.includes(status)).map(({ id }) => id);
}

/** Those that may now write. A message sent after `delete()` is stored only once the session has been erased. */
export function admissible(queue: Queue): string[] {
  const deletion = queue.findIndex(({ kind }) => kind === "delete");
  return idsOf(deletion < 0 ? queue : queue.slice(0, deletion + 1), "awaitingLease");
}

/** The entry whose turn has come, if any. Nothing overtakes a message that is still being stored. */
export function nextUp(queue: Queue): QueueEntry | undefined {
  const first = queue.some(({ status }) => status === "current") ? undefined : queue.find(isInLine);
  return first?.status === "queued" ? first : undefined;
}

/** The waiting runs whose messages the current run could answer too. None is taken past an operation. */
export function mergeable(queue: Queue): string[] {
  const line = queue.filter(isInLine);
  const operation = line.findIndex(isOperation);
  return idsOf(operation < 0 ? line : line.slice(0, operation), "queued");
}

/** What a message in the mode `interrupt` stops: the run under way, and the users' messages that wait ahead of it. */
export function interruptedBy(queue: Queue, id: string): string[] {
  const ahead = queue.slice(
    0,
    queue.findIndex((entry) => entry.id === id),
  );
  const current = queue.filter((entry) => entry.status === "current" && !isOperation(entry));
  return [...current, ...ahead.filter((entry) => isInLine(entry) && entry.kind === "user")].map((entry) => entry.id);
}
