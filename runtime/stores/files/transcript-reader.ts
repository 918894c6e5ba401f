// Reads pi's session files, versions 1 to 3, as version 3.

import { ReactorError } from "../../config/error.ts";
import { isRecord } from "../../config/values.ts";
import { EntryTree } from "../entry-tree.ts";
import { newerFormat } from "../errors.ts";
import type { Spot } from "../stores.ts";
import type { Entry, TranscriptHeader } from "../transcript.ts";
import { type JsonObject, readRecords } from "./json-lines.ts";

const VERSION = 3;

export interface TranscriptContent {
  readonly header: TranscriptHeader;
  readonly entries: readonly Entry[];
  /** Why the file should be rewritten, as clauses. */
  readonly faults: readonly string[];
}

export function isHeader(record: JsonObject | undefined): record is JsonObject & { id: string } {
  return record?.type === "session" && typeof record.id === "string";
}

/**
 * Undefined if the file is missing or blank. Rejects if it is not a transcript that we can read.
 * `spots` is filled with where each entry lies.
 */
export async function readTranscript(
  file: string,
  spots?: (Spot | undefined)[],
): Promise<TranscriptContent | undefined> {
  let start: { header: TranscriptHeader; version: number; tree: EntryTree } | undefined;

  const faults = await readRecords(file, {
    take(record, line, span) {
      if (!start) {
        const version = versionOf(record, file);
        start = {
          header: { ...record, version: VERSION } as TranscriptHeader,
          version,
          tree: new EntryTree(version > 1),
        };
      } else if (record.type === "session") {
        start.tree.faults.add("it has more than one header");
      } else {
        // The parts of a message have a type too, and a torn line may end in one. Only entries have a time.
        if (!isEntry(record) || (!span && typeof record.timestamp !== "string")) return false;
        if (start.version < VERSION) migrate(record, start.tree.entries);
        if (spots) spots[start.tree.entries.length] = span && { from: span.from, to: span.to, storedId: record.id };
        start.tree.add(record, line);
      }
      return true;
    },
    skip(text) {
      if (!start) throw notATranscript(file);
      start.tree.lose(text);
    },
  });

  if (!start) return undefined;
  const { header, version, tree } = start;
  if (version < VERSION) faults.push(`it has the older format version ${version}`);
  return { header, entries: tree.entries, faults: [...faults, ...tree.faults] };
}

function versionOf(header: JsonObject, file: string): number {
  const version = header.version ?? 1;
  if (!isHeader(header) || typeof version !== "number" || version < 1) throw notATranscript(file);
  if (version > VERSION) throw newerFormat(file, version, VERSION);
  return version;
}

/** Types and roles that we do not know are kept: they may be an extension's. */
export function isEntry({ type, message, summary }: JsonObject): boolean {
  if (type === "compaction" || type === "branch_summary") return typeof summary === "string";
  if (type !== "message") return typeof type === "string";
  if (!isRecord(message) || typeof message.role !== "string") return false;
  if (!["user", "assistant", "toolResult"].includes(message.role)) return true;
  return typeof message.content === "string" || (Array.isArray(message.content) && message.content.every(isRecord));
}

function migrate(record: JsonObject, earlier: readonly Entry[]): void {
  // Version 1 counted entries, the header being number 0.
  if (record.type === "compaction" && typeof record.firstKeptEntryIndex === "number") {
    record.firstKeptEntryId = earlier[Math.max(0, record.firstKeptEntryIndex - 1)]?.id;
    delete record.firstKeptEntryIndex;
  }
  if (isRecord(record.message) && record.message.role === "hookMessage") record.message.role = "custom";
}

function notATranscript(file: string): ReactorError {
  return new ReactorError(
    "unreadable",
    `${file} does not begin with a pi session header, so it was left as it is. ` +
      "Restore its first line, move the file away, or choose another.",
  );
}
