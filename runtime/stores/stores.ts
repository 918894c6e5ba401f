// The seam between sessions and where they are kept: SQLite and files by default, PostgreSQL in a cluster.
import type { Approval, Approvals, AskedApproval } from "./approvals.ts";
import type { Family } from "./family.ts";
import type { Jobs } from "./jobs.ts";
import type { RunReply, RunRequest, RunResult } from "./run.ts";
import type { Entry, Transcript, TranscriptHeader } from "./transcript.ts";

export interface SessionAddress {
  readonly agentId: string;
  /** Any string. */
  readonly key: string;
  /** A transcript path that the host chose, in place of the one that follows from the key. */
  readonly file?: string;
}

/** The right to write one session. A write under a lease that was lost or released rejects. */
export interface Lease {
  readonly token: string;
  /** False only if nobody has written the session since this `SessionStore` last held it. Decisions do not count. */
  readonly changed: boolean;
  release(): Promise<void>;
}

/** Where an entry is stored, in its store's own measure. */
export interface Spot {
  readonly from: number;
  readonly to: number;
  /** The id found there, which is not the entry's own if it had to be given another. */
  readonly storedId: unknown;
}

export interface Located {
  readonly entries: readonly Entry[];
  /** One for each entry, unless it was cut out of a damaged line. */
  readonly spots: readonly (Spot | undefined)[];
}

/** Appending keeps the `edition` and raises the `size`. Any other change makes a new edition. */
export interface TranscriptStamp {
  readonly edition: string;
  readonly size: number;
  /** What the store needs to tell the two kinds of change apart. */
  readonly evidence?: { readonly checksum: number; readonly look?: string };
}

/** Reads a transcript in parts. It needs no lease, changes nothing and remembers nothing. */
export interface TranscriptParts {
  /** An edition can be compared only with that of the `earlier` stamp. */
  stamp(earlier?: TranscriptStamp): Promise<TranscriptStamp | undefined>;
  /** The entries that `read` gives. */
  all(): Promise<Located>;
  /** What is stored from `spot` on, not mended. Undefined if any of it is no entry. */
  from(spot: Spot): Promise<Located | undefined>;
  /** The entry that is now at each spot, if any, not mended. The spots are in rising order. */
  at(spots: readonly Spot[]): Promise<(Entry | undefined)[]>;
}

export interface TranscriptStore {
  /** Needs no lease and changes nothing. Undefined if nothing is stored. */
  read(): Promise<Transcript | undefined>;
  parts(): TranscriptParts;
  /** The transcripts that `restart` put away, oldest first. Needs no lease. */
  archives(): Promise<readonly Transcript[]>;
  /** True only if nobody has changed the transcript since this store last held it. Needs no lease. */
  isAsLeft?(): boolean;
  /** Reads the transcript for writing: creates it from `header` if there is none, and repairs or migrates it. */
  open(lease: Lease, header: TranscriptHeader): Promise<Transcript>;
  /** Resolves once the entries, and all before them, are synced. With `sync: false`, once they would survive kill -9. */
  append(lease: Lease, entries: readonly Entry[], options?: { readonly sync?: boolean }): Promise<void>;
  /** Archives the transcript and starts an empty one. */
  restart(lease: Lease, header: TranscriptHeader): Promise<void>;
}

export interface StoredRun {
  /** Once the run is settled, its prompt is empty and its images are gone: the transcript has the message. */
  readonly request: RunRequest;
  /** How often it was started and neither finished nor suspended: each is a crash. */
  readonly starts: number;
  /** The tool calls that began, in order. Undefined for a migrated run, where that is not known. */
  readonly startedTools?: readonly string[];
  readonly replies: readonly RunReply[];
  /** How many of the replies, from the first, are confirmed. */
  readonly confirmed: number;
  /** In the order of asking, if it asked for any. Settling removes those that are undecided. */
  readonly approvals?: readonly Approval[];
  /** Set while one of its approvals is undecided. */
  readonly parked?: true;
  readonly result?: RunResult;
  /** The host has the result, and no reply is left to offer. */
  readonly settled: boolean;
}

/** `accept` is synced. The other writes survive kill -9, and are synced with the next write that is. */
export interface Inbox {
  /** Stores the request, unless its id is known: then it resolves with that run. */
  accept(lease: Lease, request: RunRequest): Promise<StoredRun | undefined>;
  /** The runs that are neither settled nor parked, oldest first. */
  pending(lease: Lease): Promise<readonly StoredRun[]>;
  start(lease: Lease, runId: string): Promise<void>;
  /** Call it before the tool runs: it rejects if the lease is lost. Synced, after the transcript. */
  startTool(lease: Lease, runId: string, callId: string): Promise<void>;
  /** Takes back the last `start`: the run was put aside on purpose. */
  suspend(lease: Lease, runId: string): Promise<void>;
  /** With `settle` it does that too, in the same write. */
  finish(lease: Lease, result: RunResult, options?: { readonly settle: boolean }): Promise<void>;
  /** Syncs the transcript first: from here on, only that has the message. */
  settle(lease: Lease, runId: string): Promise<void>;
  /** Any run that is remembered. Needs no lease. */
  get(runId: string): Promise<StoredRun | undefined>;
  /** Those that have no result, parked or not, oldest first. Needs no lease. */
  unfinished(): Promise<readonly StoredRun[]>;
  /** The latest runs, oldest first. Needs no lease. */
  recent(limit: number): Promise<readonly StoredRun[]>;
}

export interface OutboxStore {
  /** Resolves once the replies are synced. */
  add(lease: Lease, replies: readonly RunReply[]): Promise<void>;
  /** Confirms the first `count` replies of a run. Durable as `TranscriptStore.append` is. */
  confirm(lease: Lease, runId: string, count: number, options?: { readonly sync?: boolean }): Promise<void>;
}

/** Writes take effect in the order of the calls, awaited or not. While no lease is held it keeps nothing open. */
export interface SessionStore {
  /** Waits until no live process holds the session. */
  acquire(signal?: AbortSignal): Promise<Lease>;
  readonly transcript: TranscriptStore;
  readonly inbox: Inbox;
  readonly outbox: OutboxStore;
  readonly approvals: {
    /** Parks each one's run, `origin.runId`. An id that is known changes nothing. Synced, after the transcript. */
    ask(lease: Lease, approvals: readonly AskedApproval[]): Promise<void>;
  };
  /** Removes all that is stored for the session, archives and backups included. */
  erase(lease: Lease): Promise<void>;
}

export interface SessionSummary extends SessionAddress {
  readonly sessionId: string;
  readonly updatedAt: number;
  readonly bytes: number;
}

export interface DocumentSpec<T> {
  /** A relative path with no extension, such as `agents/main/agent/auth-state`. */
  readonly name: string;
  /** On one machine, keep it in this file and not in a row. */
  readonly file?: string;
  /** Validates what is stored, or gives the empty value for `undefined`. If it throws, nothing is overwritten. */
  parse(stored: unknown): T;
}

/** A small JSON value that processes share: cooldowns, OAuth tokens, chats' settings. */
export interface Document<T extends { readonly version: number }> {
  /** Cheap, and the same object, while nothing has changed. */
  read(): Promise<T>;
  /** Runs `change` on the latest value under a lock that all processes honour, and syncs what it returns. */
  update(change: (current: T) => T | Promise<T>): Promise<T>;
  /** Leaves no trace of it, its name included, whether or not it can be read. Cheap if nothing is stored. */
  remove(): Promise<void>;
}

export interface Stores {
  session(address: SessionAddress): SessionStore;
  /** The latest first. */
  list(agentId?: string): Promise<readonly SessionSummary[]>;
  /** What `list` says of the session that a key leads to. */
  summary(agentId: string, key: string): Promise<SessionSummary | undefined>;
  /** The sessions that have a run which is neither settled nor parked. */
  unsettled(): Promise<readonly SessionAddress[]>;
  readonly approvals: Approvals;
  readonly jobs: Jobs;
  readonly family: Family;
  document<T extends { readonly version: number }>(spec: DocumentSpec<T>): Document<T>;
  close(): Promise<void>;
}
