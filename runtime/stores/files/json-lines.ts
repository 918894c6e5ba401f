// Reads files of one JSON object a line, whatever their size and whatever a crash or an editor did to them.

import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { codeOf } from "../../config/error.ts";
import { isRecord } from "../../config/values.ts";
import { storageError } from "../errors.ts";
import { withOpenFile } from "./disk.ts";

export type JsonObject = Record<string, unknown>;

/** A line's bytes, without its line feed. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

export interface LineReader {
  /** Takes a record, or returns false if it is none. One that was cut out of a damaged line has no `span`. */
  take(record: JsonObject, line: number, span?: Span): boolean;
  /** Text that holds no record. It may throw to refuse the file. */
  skip(text: string): void;
}

export const CHUNK_BYTES = 1 << 20;
const NEWLINE = 0x0a;
const LINES_NAMED = 10;

/** Feeds `reader` from the byte `offset` on, and returns the faults found, as clauses. A missing file reads as empty. */
export async function readRecords(file: string, reader: LineReader, offset = 0): Promise<string[]> {
  const faults = new Set<string>();
  const damaged: number[] = [];
  let number = 0;

  await eachLine(file, offset, (raw, span, ended) => {
    number++;
    if (raw.startsWith("\uFEFF")) faults.add("it has a byte-order mark");
    if (raw.endsWith("\r")) faults.add("its lines end in CRLF");
    const text = raw.trim();
    if (text === "") return;
    const record = parseObject(text);
    if (record && reader.take(record, number, span)) {
      if (!ended) faults.add("its last line has no line ending");
      return;
    }
    damaged.push(number);
    for (const piece of record ? [text] : splitGlued(text)) {
      const whole = record ? undefined : parseObject(piece);
      // After a power cut, a file may end in zeros where its last write should be.
      if (!(whole && reader.take(whole, number)) && /[^\0\s]/.test(piece)) reader.skip(piece);
    }
  });

  if (damaged.length === 0) return [...faults];
  const more = damaged.length > LINES_NAMED ? ` and ${damaged.length - LINES_NAMED} more` : "";
  const lines =
    damaged.length === 1 ? `line ${damaged[0]} is` : `lines ${damaged.slice(0, LINES_NAMED).join(", ")}${more} are`;
  return [...faults, `${lines} damaged, and what could not be read there is left out`];
}

/** The record on the first line that has text, if the file can be read and that line is one. */
export function readFirstRecord(file: string): JsonObject | undefined {
  return peek(file, (fd) => {
    for (let size = 1024; size <= 64 * CHUNK_BYTES; size *= 16) {
      const buffer = Buffer.allocUnsafe(size);
      const length = readSync(fd, buffer, 0, size, 0);
      const text = buffer.toString("utf8", 0, length).trimStart();
      if (!text.startsWith("{")) return undefined;
      const end = text.indexOf("\n");
      if (end >= 0 || length < size) return parseObject(end >= 0 ? text.slice(0, end) : text);
    }
    return undefined;
  });
}

/** The record in each span, if the file can be read and there is one. */
export async function readRecordsAt(file: string, spans: readonly Span[]): Promise<(JsonObject | undefined)[]> {
  const read = (fd: number, { from, to }: Span) => {
    const buffer = Buffer.allocUnsafe(to - from);
    return parseObject(buffer.toString("utf8", 0, readSync(fd, buffer, 0, buffer.length, from)).trim());
  };
  const records: (JsonObject | undefined)[] = [];
  while (records.length < spans.length) {
    // A chunk at a time, as in `eachLine`: messages with images are megabytes each.
    const rest = spans.slice(records.length);
    const chunk = rest.filter(({ from }) => from - (rest[0]?.from ?? 0) < CHUNK_BYTES);
    await breathe();
    records.push(...(peek(file, (fd) => chunk.map((span) => read(fd, span))) ?? chunk.map(() => undefined)));
  }
  return records;
}

/** Lines for `records`, in pieces that are worth a write each and stay far below the limit of a string. */
export function* toLines(records: Iterable<object>): Generator<string> {
  let chunk = "";
  for (const record of records) {
    chunk += `${JSON.stringify(record)}\n`;
    if (chunk.length < CHUNK_BYTES) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function peek<T>(file: string, read: (fd: number) => T): T | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(file, "r");
    return read(fd);
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function eachLine(
  file: string,
  offset: number,
  visit: (line: string, span: Span, ended: boolean) => void,
): Promise<void> {
  return withOpenFile(async () => {
    let fd: number | undefined;
    try {
      fd = openSync(file, "r");
      let begun: Buffer[] = [];
      let from = offset;
      let position = offset;
      for (const { size } = fstatSync(fd); position < size; ) {
        const buffer = Buffer.allocUnsafe(Math.min(size - position, CHUNK_BYTES));
        const chunk = buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, position));
        if (chunk.length === 0) break;
        let start = 0;
        for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
          const rest = chunk.subarray(start, end);
          const to = position + end;
          visit((begun.length > 0 ? Buffer.concat([...begun, rest]) : rest).toString(), { from, to }, true);
          from = to + 1;
          begun = [];
          start = end + 1;
        }
        if (start < chunk.length) begun.push(chunk.subarray(start));
        position += chunk.length;
        // Other sessions, and the renewal of our own lease, go on while a long file is read.
        if (position < size) await breathe();
      }
      if (begun.length > 0) visit(Buffer.concat(begun).toString(), { from, to: position }, false);
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw storageError(`read ${file}`, error);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  });
}

/**
 * Splits a line where a write began before the last one had ended, into the balanced objects at either end and the
 * fragment between them: `{"a":1}{"b":"to{"c":3}` gives `{"a":1}`, `{"b":"to` and `{"c":3}`.
 */
function splitGlued(line: string): string[] {
  const leading: string[] = [];
  const trailing: string[] = [];
  let rest = line;
  while (rest.startsWith("{")) {
    const piece = rest.slice(0, matchingBrace(rest, 0, 1) + 1);
    if (!parseObject(piece)) break;
    leading.push(piece);
    rest = rest.slice(piece.length).trimStart();
  }
  while (rest.endsWith("}")) {
    const start = matchingBrace(rest, rest.length - 1, -1);
    if (start < 0) break;
    trailing.push(rest.slice(start));
    rest = rest.slice(0, start).trimEnd();
  }
  return [...leading, rest, ...trailing.reverse()];
}

/** The index of the brace that pairs with the one at `from`, looking in the direction of `step`, or -1. */
function matchingBrace(text: string, from: number, step: 1 | -1): number {
  let depth = 0;
  let inString = false;
  for (let at = from; at >= 0 && at < text.length; at += step) {
    const char = text[at];
    if (char === '"') {
      let backslashes = 0;
      while (text[at - backslashes - 1] === "\\") backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (!inString && (char === "{" || char === "}")) {
      depth += char === "{" ? step : -step;
      if (depth === 0) return at;
    }
  }
  return -1;
}
