// Reads the journal in which 0.1.0 kept a session's runs: a header, then a record for each run and each change to one.
import { ReactorError } from "../../config/error.ts";
import { isRecord } from "../../config/values.ts";
import { newerFormat } from "../errors.ts";
import { type JsonObject, readRecords } from "../files/json-lines.ts";
import type { RunReply, RunRequest } from "../run.ts";

export interface JournalRun {
  readonly request: RunRequest;
  /** By `seq`. */
  readonly replies: Map<number, RunReply>;
  starts: number;
  confirmed: number;
  /** A number among its payloads stands for the reply with that `seq`. */
  result?: { readonly payloads: readonly (RunReply | number)[] };
  /** The line that settled it. */
  settledAt?: number;
}

/** The runs are in the order in which they were accepted. `faults` are clauses. */
export async function readJournal(file: string) {
  const runs = new Map<string, JournalRun>();
  let header: JsonObject | undefined;
  const faults = await readRecords(file, {
    take(record, line) {
      if (header) return apply(runs, record, line);
      if (record.type !== "journal" || typeof record.version !== "number") throw notAJournal(file);
      if (record.version > 1) throw newerFormat(file, record.version, 1);
      header = record;
      return true;
    },
    skip() {
      if (!header) throw notAJournal(file);
    },
  });
  return { runs: [...runs.values()], faults };
}

/** False if it is no record of a journal. A `run` record may have later changes folded in. */
function apply(runs: Map<string, JournalRun>, record: JsonObject, line: number): boolean {
  const { type, request, replies = [], result, starts = 0, confirmed = record.count ?? 0 } = record;
  if (!Array.isArray(replies) || !replies.every((reply) => typeof reply?.seq === "number")) return false;
  if (result !== undefined && !(isRecord(result) && Array.isArray(result.payloads))) return false;
  if (typeof starts !== "number" || typeof confirmed !== "number") return false;
  let id = record.run;
  if (type === "run" && isRecord(request) && typeof request.id === "string" && typeof request.prompt === "string") {
    if (runs.has(request.id)) return true;
    runs.set(request.id, { request: request as unknown as RunRequest, replies: new Map(), starts, confirmed });
    id = request.id;
  }
  if (typeof id !== "string") return type === "idle";
  const run = runs.get(id);
  if (!run || run.settledAt !== undefined) return true;
  if (type === "start") run.starts++;
  if (type === "suspend" || (type === "finish" && !run.result)) run.starts = Math.max(0, run.starts - 1);
  for (const reply of replies) run.replies.getOrInsert(reply.seq, reply);
  run.confirmed = Math.max(run.confirmed, confirmed);
  if (result) run.result = result as JournalRun["result"];
  if (type === "settle" || record.settled) run.settledAt = line;
  return true;
}

function notAJournal(file: string): ReactorError {
  return new ReactorError(
    "unreadable",
    `${file} does not begin with a journal header, so it was left as it is. Restore its first line, or move the ` +
      "file away: the conversation is kept, but messages that were still waiting for an answer are not.",
  );
}
