// The changes to a transcript that take several steps: beginning, repairing, archiving and erasing it.
import { existsSync, renameSync, rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { failedTo } from "../errors.ts";
import { copyDurably, type Fence, makeFolder, removeFile, replaceFile, syncFolder, writing } from "../files/disk.ts";
import { toLines } from "../files/json-lines.ts";
import { namesIn } from "../files/listing.ts";
import { COPY_ENDING, copyEnding } from "../files/names.ts";
import type { TranscriptFile } from "../files/transcript-file.ts";
import { readTranscript } from "../files/transcript-reader.ts";
import type { Value } from "../sql.ts";
import type { Transcript, TranscriptHeader } from "../transcript.ts";
import type { Database } from "./database.ts";
import { idOfFile } from "./databases.ts";
import { ADD_COPY, isMigrated } from "./migration.ts";

/** A session while its lease is held. */
export interface Held {
  readonly file: TranscriptFile;
  readonly database: Database;
  readonly fence: Fence;
  /** One transaction. `$1` is the session's id. */
  change(statements: readonly string[], ...values: Value[]): Promise<unknown>;
}

const SET_TRANSCRIPT = "UPDATE sessions SET transcript_id = $2, bytes = NULL WHERE id = $1 AND transcript_id IS NOT $2";
const ERASE = ["DELETE FROM runs WHERE session = $1", "DELETE FROM copies WHERE session = $1", SET_TRANSCRIPT];

export async function openTranscript(held: Held, fresh: TranscriptHeader): Promise<Transcript> {
  const { path } = held.file;
  const found = await readTranscript(path);
  const { header = fresh, entries = [], faults = [] } = found ?? {};
  let damage: string[] = [];
  if (faults.length > 0) {
    const backup = await newCopy(held, "bak");
    await copyDurably(path, backup).catch(failedTo(`back up ${path}`));
    await rewrite(held, [header, ...entries]);
    damage = faults.map((fault) => `${path} was rewritten because ${fault}; the original is kept as ${backup}.`);
  } else if (!found && existsSync(path)) {
    await rewrite(held, [header]);
    damage = [`${path} was empty, so the conversation begins anew.`];
  } else if (!found) {
    await makeFolder(dirname(path)).catch(failedTo(`create the folder of ${path}`));
  }
  const begun = existsSync(path) || held.fence(() => held.file.append(`${JSON.stringify(header)}\n`, true));
  await Promise.all([begun, held.change([SET_TRANSCRIPT], JSON.stringify(header.id))]);
  return { header, entries, damage };
}

export async function restartTranscript(held: Held, header: TranscriptHeader): Promise<void> {
  const { path } = held.file;
  await held.file.sync();
  const archive = existsSync(path) && (await newCopy(held, "archive"));
  await rewrite(held, [header], () => archive && renameSync(path, archive));
  await held.change([SET_TRANSCRIPT], JSON.stringify(header.id));
}

/** The transcript goes last: should we crash, the session is still listed and can be deleted again. */
export async function eraseSession({ file, database, fence, change }: Held): Promise<void> {
  const copies = await copiesOf(database, file.path);
  await Promise.all(copies.map((copy) => fence(() => rmSync(copy, { force: true }))));
  await change(ERASE, null);
  await fence(() => removeFile(file.path));
  file.adopt();
  if (existsSync(dirname(file.path))) await syncFolder(dirname(file.path)).catch(failedTo(`erase ${file.path}`));
  await database.emptyLog();
}

/** Oldest first. Reading the folder costs by the number of sessions, so it is done only where rows may be missing. */
export async function copiesOf(database: Database, path: string): Promise<string[]> {
  const statement = "SELECT ending FROM copies WHERE session = $1 ORDER BY rowid";
  const rows = await database.read<{ ending: string }>(statement, [idOfFile(database, path)]);
  const known = rows.map(({ ending }) => ending);
  const own = basename(path);
  const beside = (await isMigrated(database)) ? [] : await namesIn(dirname(path));
  const endings = beside.filter((name) => name.replace(COPY_ENDING, "") === own).map((name) => name.slice(own.length));
  return [...endings.filter((ending) => ending && !known.includes(ending)), ...known].map((ending) => path + ending);
}

async function rewrite({ file, fence }: Held, records: readonly object[], beforeSwap?: () => void): Promise<void> {
  await replaceFile(file.path, writing(toLines(records)), beforeSwap, fence).catch(failedTo(`rewrite ${file.path}`));
  file.adopt();
}

/** The row comes first, so that no crash leaves a copy that erasing would miss. */
async function newCopy({ file, database, change }: Held, kind: "bak" | "archive"): Promise<string> {
  const ending = copyEnding(kind);
  await change([ADD_COPY], ending);
  await database.sync();
  return file.path + ending;
}
