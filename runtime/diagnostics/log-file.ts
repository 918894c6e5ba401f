import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Config } from "../config/schema.ts";

/** Where the `pi-reactor` command logs. */
export function logFileOf({ logging }: Config, stateDir: string): string {
  return logging.file ?? join(stateDir, "logs", "pi-reactor.log");
}

export function olderLogFile(file: string): string {
  return `${file}.1`;
}

/**
 * Appends whole lines, keeping the file and its one predecessor within `maxBytes` together. Nothing stays open between
 * calls, so processes can share the file, and it can be moved or removed at any time.
 */
export function appendBounded(file: string, lines: readonly string[], maxBytes: number): void {
  const most = maxBytes / 2;
  const stored = statSync(file, { throwIfNoEntry: false });
  if (!stored) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // A device or a pipe, such as /dev/stderr, has no size and must keep its name.
  const bounded = stored?.isFile() ?? true;
  let size = stored?.size ?? 0;
  let batch = "";
  for (const line of lines) {
    const bytes = Buffer.byteLength(line);
    if (bounded && bytes > most) continue;
    if (bounded && size + bytes > most) {
      appendFileSync(file, batch, { mode: 0o600 });
      renameSync(file, olderLogFile(file));
      batch = "";
      size = 0;
    }
    batch += line;
    size += bytes;
  }
  appendFileSync(file, batch, { mode: 0o600 });
}
