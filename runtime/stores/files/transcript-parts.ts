import { randomUUID } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { crc32 } from "node:zlib";
import type { Spot, TranscriptParts, TranscriptStamp } from "../stores.ts";
import type { Entry } from "../transcript.ts";
import { isAtRest, withOpenFile } from "./disk.ts";
import { CHUNK_BYTES, type JsonObject, readRecords, readRecordsAt, type Span } from "./json-lines.ts";
import { isEntry, readTranscript } from "./transcript-reader.ts";

/** A spot is a range of bytes. */
export function transcriptParts(file: string): TranscriptParts {
  return {
    // Reading the file will say what is wrong with it.
    stamp: (earlier) => stampOf(file, earlier).catch(() => undefined),

    async all() {
      const spots: (Spot | undefined)[] = [];
      return { entries: (await readTranscript(file, spots))?.entries ?? [], spots };
    },

    async from(spot) {
      const entries: Entry[] = [];
      const spots: Spot[] = [];
      const take = (record: JsonObject, _line: number, span?: Span) => {
        const entry = asEntry(record);
        if (!entry || !span) return false;
        entries.push(entry);
        spots.push({ from: span.from, to: span.to, storedId: entry.id });
        return true;
      };
      let damaged = false;
      await readRecords(file, { take, skip: () => (damaged = true) }, spot.from);
      return damaged ? undefined : { entries, spots };
    },

    at: async (spots) => (await readRecordsAt(file, spots)).map(asEntry),
  };
}

/** An edit that keeps the length, and then a turn, look like the turn alone. Only the bytes can tell. */
async function stampOf(file: string, earlier: TranscriptStamp | undefined): Promise<TranscriptStamp> {
  const stats = statSync(file);
  const { size } = stats;
  const look = `${stats.ino} ${size} ${stats.ctimeMs}`;
  if (earlier?.evidence?.look === look) return earlier;
  const trusted = isAtRest(stats) ? look : undefined;
  const known = earlier && earlier.size <= size ? earlier : undefined;
  const start = await checksumOf(file, 0, known?.size ?? 0, 0);
  const checksum = await checksumOf(file, known?.size ?? 0, size, start);
  const edition = known?.evidence?.checksum === start ? known.edition : randomUUID();
  return { edition, size, evidence: { checksum, look: trusted } };
}

/** Carries `before`, the checksum of the bytes up to `start`, on to `end`. */
function checksumOf(file: string, start: number, end: number, before: number): Promise<number> {
  return withOpenFile(async () => {
    let checksum = before;
    const chunks = start < end ? createReadStream(file, { start, end: end - 1, highWaterMark: CHUNK_BYTES }) : [];
    for await (const chunk of chunks) checksum = crc32(chunk, checksum);
    return checksum;
  });
}

function asEntry(record: JsonObject | undefined): Entry | undefined {
  return record && record.type !== "session" && isEntry(record) ? (record as Entry) : undefined;
}
