// The journal's format, and the runs that its records add up to.

import { ReactorError } from "../../config/error.ts";
import { isRecord } from "../../config/values.ts";
import { newerFormat } from "../errors.ts";
import { withoutMessage } from "../retention.ts";
import type { RunReply, RunRequest } from "../run.ts";
import type { StoredRun } from "../stores.ts";
import { type JsonObject, readRecords } from "./json-lines.ts";
import { type PackedResult, unpackResult } from "./packed-result.ts";

const VERSION = 1;

/** Ends a journal in which every run is settled, so that the last bytes tell whether there is anything to resume. */
export const IDLE = { type: "idle" } as const;

export type RunUpdate =
  | { readonly type: "start" | "suspend" | "settle"; readonly run: string }
  | { readonly type: "tool"; readonly run: string; readonly call: string }
  | { readonly type: "replies"; readonly run: string; readonly replies: readonly RunReply[] }
  | { readonly type: "confirm"; readonly run: string; readonly count: number }
  | { readonly type: "finish"; readonly run: string; readonly result: PackedResult };

/** A run as it was accepted, or with all its updates folded in. */
type RunRecord = { readonly type: "run"; readonly request: RunRequest } & Partial<
  Pick<StoredRun, "starts" | "startedTools" | "replies" | "confirmed" | "settled"> & { readonly result: PackedResult }
>;

export function journalHeader(sessionKey: string) {
  return { type: "journal", version: VERSION, sessionKey };
}

export class JournalRun {
  request: RunRequest;
  settled: boolean;
  /** By `seq`. */
  readonly replies = new Map<number, RunReply>();
  #starts: number;
  #confirmed: number;
  #tools: readonly string[] | undefined;
  #result: PackedResult | undefined;

  constructor(record: RunRecord) {
    this.request = record.request;
    this.settled = record.settled ?? false;
    this.#starts = record.starts ?? 0;
    this.#confirmed = record.confirmed ?? 0;
    this.#result = record.result;
    this.#tools = record.startedTools;
    this.#add(record.replies ?? []);
  }

  /** Roughly how much of the journal is of no more use once the run is settled. */
  get messageBytes(): number {
    return (this.request.images ?? []).reduce((sum, image) => sum + image.data.length, this.request.prompt.length);
  }

  apply(update: RunUpdate): void {
    switch (update.type) {
      case "start":
        this.#starts++;
        break;
      case "tool":
        if (this.#tools && !this.#tools.includes(update.call)) this.#tools = [...this.#tools, update.call];
        break;
      case "suspend":
        this.#takeBackStart();
        break;
      case "replies":
        this.#add(update.replies);
        break;
      case "confirm":
        this.#confirmed = Math.max(this.#confirmed, update.count);
        break;
      case "finish":
        if (!this.#result) this.#takeBackStart();
        this.#result = update.result;
        break;
      case "settle":
        this.settled = true;
        this.request = withoutMessage(this.request);
    }
  }

  toStored(): StoredRun {
    const replies = [...this.replies.values()];
    return {
      request: this.request,
      starts: this.#starts,
      ...(this.#tools && { startedTools: this.#tools }),
      replies,
      // Counted by `seq`, in case a damaged line has left a gap.
      confirmed: replies.filter(({ seq }) => seq < this.#confirmed).length,
      ...(this.#result && { result: unpackResult(this.#result, this.replies) }),
      settled: this.settled,
    };
  }

  toRecord(): RunRecord {
    const { request, settled } = this;
    const replies = [...this.replies.values()];
    return {
      type: "run",
      request,
      starts: this.#starts,
      replies,
      confirmed: this.#confirmed,
      startedTools: this.#tools,
      result: this.#result,
      settled,
    };
  }

  #add(replies: readonly RunReply[]): void {
    for (const reply of replies) if (!this.replies.has(reply.seq)) this.replies.set(reply.seq, reply);
  }

  #takeBackStart(): void {
    this.#starts = Math.max(0, this.#starts - 1);
  }
}

export interface JournalContent {
  /** By id, in the order in which they were accepted. */
  readonly runs: Map<string, JournalRun>;
  /** The ids of the settled ones, in the order in which they were settled. */
  readonly settled: readonly string[];
  readonly spentBytes: number;
  /** Why the file should be rewritten, as clauses. */
  readonly faults: readonly string[];
}

export async function readJournal(file: string): Promise<JournalContent> {
  const runs = new Map<string, JournalRun>();
  const settled: string[] = [];
  let spentBytes = 0;
  let begun = false;

  const faults = await readRecords(file, {
    take(record) {
      if (!begun) {
        checkHeader(record, file);
        begun = true;
      } else if (isRunRecord(record)) {
        if (runs.has(record.request.id)) return true;
        runs.set(record.request.id, new JournalRun(record));
        if (record.settled) settled.push(record.request.id);
      } else if (isUpdate(record)) {
        const run = runs.get(record.run);
        if (!run || run.settled) return true;
        if (record.type === "settle") {
          settled.push(record.run);
          spentBytes += run.messageBytes;
        }
        run.apply(record);
      } else {
        return record.type === IDLE.type;
      }
      return true;
    },
    skip() {
      if (!begun) throw notAJournal(file);
    },
  });
  return { runs, settled, spentBytes, faults };
}

function checkHeader({ type, version }: JsonObject, file: string): void {
  if (type !== "journal" || typeof version !== "number") throw notAJournal(file);
  if (version > VERSION) throw newerFormat(file, version, VERSION);
}

function isRunRecord(record: JsonObject): record is RunRecord {
  const { type, request, replies = [], result } = record;
  if (type !== "run" || !isRecord(request) || !areReplies(replies)) return false;
  return (
    typeof request.id === "string" && typeof request.prompt === "string" && (result === undefined || isResult(result))
  );
}

function isUpdate(record: JsonObject): record is RunUpdate {
  if (typeof record.run !== "string") return false;
  if (record.type === "replies") return areReplies(record.replies);
  if (record.type === "tool") return typeof record.call === "string";
  if (record.type === "confirm") return typeof record.count === "number";
  if (record.type === "finish") return isResult(record.result);
  return record.type === "start" || record.type === "suspend" || record.type === "settle";
}

function areReplies(value: unknown): boolean {
  return Array.isArray(value) && value.every((reply) => isRecord(reply) && typeof reply.seq === "number");
}

function isResult(value: unknown): boolean {
  return isRecord(value) && Array.isArray(value.payloads);
}

function notAJournal(file: string): ReactorError {
  return new ReactorError(
    "unreadable",
    `${file} does not begin with a journal header, so it was left as it is. Restore its first line, or move the ` +
      "file away: the conversation is kept, but messages that were still waiting for an answer are not.",
  );
}
