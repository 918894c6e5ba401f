// Takes in what 0.1.0 left in files. Rows are synced before a file goes, and storing them twice changes nothing.
import { existsSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import type { DocumentPlace } from "../documents.ts";
import { failedTo, storageError } from "../errors.ts";
import { ADD_SUBAGENT, migratedSubagentRow } from "../family.ts";
import { removeFile, syncFolder } from "../files/disk.ts";
import { readFirstRecord } from "../files/json-lines.ts";
import { sessionFolders } from "../files/listing.ts";
import { addressOf, COPY_ENDING, copyEnding } from "../files/names.ts";
import { runRow } from "../runs.ts";
import { digest, type Value } from "../sql.ts";
import type { SessionAddress } from "../stores.ts";
import type { Database } from "./database.ts";
import { idOfFile } from "./databases.ts";
import { stateOf } from "./holder.ts";
import { type JournalRun, readJournal } from "./journal.ts";

const JOURNAL = ".journal";
/** So many journals share a commit and a sync. */
const AT_ONCE = 32;

export const ADD_COPY = "INSERT INTO copies VALUES ($1, $2) ON CONFLICT DO NOTHING";

/** The statement that gives a session its row. Paths are relative, so that a state folder can be moved. */
export function sessionRow(database: Database, file: string, address: SessionAddress): [string, Value[]] {
  const stored = { ...address, file: address.file && relative(database.folder, file) };
  const values = [idOfFile(database, file), digest(basename(dirname(dirname(file)))), JSON.stringify(stored)];
  return ["INSERT INTO sessions (id, agent, address) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", values];
}

export async function isMigrated(database: Database): Promise<boolean> {
  return (await database.read("SELECT 1 FROM migrated")).length > 0;
}

/** Resolves with the sessions whose journals are left. Using one says why, and the next start tries again. */
export async function migrateStateFolder(database: Database): Promise<SessionAddress[]> {
  if (await isMigrated(database)) return [];
  const left: SessionAddress[] = [];
  for await (const { agentId, folder, names } of sessionFolders(database.folder, database)) {
    const migrate = async (name: string) => {
      const ending = COPY_ENDING.exec(name)?.[0];
      const file = join(folder, name.slice(0, -(ending ?? JOURNAL).length));
      if (ending) await database.transact(() => database.run(ADD_COPY, [idOfFile(database, file), ending]));
      if (!name.endsWith(JOURNAL)) return;
      const key = readFirstRecord(file)?.sessionKey ?? readFirstRecord(file + JOURNAL)?.sessionKey;
      const address = addressOf(agentId, file, key);
      await migrateJournal(database, file, address).catch(() => left.push(address));
    };
    const rest = names.sort().values();
    await Promise.all(Array.from({ length: AT_ONCE }, () => Array.fromAsync(rest, migrate)));
  }
  if (left.length === 0) await database.transact(() => database.run("INSERT INTO migrated VALUES ($1)", [Date.now()]));
  return left;
}

/** What was wrong with the journal of each transcript, until that is opened. */
const damage = new Map<string, string[]>();

export function takeJournalDamage(file: string): string[] {
  const sentences = damage.get(file) ?? [];
  damage.delete(file);
  return sentences;
}

/** A journal that is damaged is kept as a backup. */
export async function migrateJournal(database: Database, file: string, address: SessionAddress): Promise<void> {
  const journal = file + JOURNAL;
  if (!existsSync(journal)) return;
  if (isInUse(`${file}.lease`))
    throw storageError(`migrate ${journal}`, "pi-reactor 0.1.0 is using it. Stop that first");
  const { runs, faults } = await readJournal(journal);
  const id = idOfFile(database, file);
  const backup = JOURNAL + copyEnding("bak");
  await database.transact(() => {
    // Another process has done it meanwhile, and may have erased the session since.
    if (!existsSync(journal)) return;
    database.run(...sessionRow(database, file, address));
    for (const run of runs) insertRun(database, id, run);
    const subagent = runs
      .map(({ request }) => migratedSubagentRow(address.agentId, address.key, request))
      .find(Boolean);
    if (subagent) database.run(ADD_SUBAGENT, subagent);
    if (faults.length > 0) database.run(ADD_COPY, [id, backup]);
  });
  await database.sync();
  try {
    if (faults.length > 0 && existsSync(journal)) renameSync(journal, file + backup);
    for (const leftover of [`${file}.lease`, `${file}.lease.claim`, journal]) removeFile(leftover);
    await syncFolder(dirname(file));
  } catch (error) {
    throw storageError(`remove ${journal}`, error);
  }
  const told = (fault: string) => `${journal} was migrated, but ${fault}; the original is kept as ${file + backup}.`;
  if (faults.length > 0) damage.set(file, faults.map(told));
}

function insertRun(database: Database, session: string, run: JournalRun): void {
  const { starts, confirmed, replies, settledAt = null } = run;
  const [id, request, message] = runRow(run.request);
  const payloads = run.result?.payloads.flatMap((reply) =>
    typeof reply === "number" ? (replies.get(reply) ?? []) : reply,
  );
  const result = payloads ? JSON.stringify({ ...run.result, payloads }) : null;
  const added = database.run(
    `INSERT INTO runs (session, id, request, message, starts, confirmed, result, settled_order, accepted_by, started_tools)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'journal', NULL) ON CONFLICT DO NOTHING`,
    [session, id, request, settledAt ? null : message, starts, confirmed, result, settledAt],
  );
  for (const [seq, reply] of added ? replies : []) {
    const values = [session, id, seq, JSON.stringify(reply)];
    database.run("INSERT INTO replies (session, run, seq, body) VALUES ($1, $2, $3, $4)", values);
  }
}

function isInUse(lease: string): boolean {
  try {
    return stateOf({ ...JSON.parse(readFileSync(lease, "utf8")), renewedAt: statSync(lease).mtimeMs }) === "live";
  } catch {
    return false;
  }
}

/** A document that 0.1.0 kept in `file`. Names cannot be read back from paths, so each moves when it next changes. */
export function movedFrom(file: Pick<DocumentPlace, "name" | "load">, row: DocumentPlace): DocumentPlace {
  async function removeOld() {
    if (!existsSync(file.name)) return;
    rmSync(file.name, { force: true });
    await syncFolder(dirname(file.name));
  }
  const thenRemoveOld = () => removeOld().catch(failedTo(`remove ${file.name}`));
  return {
    get name() {
      return existsSync(file.name) ? file.name : row.name;
    },
    lock: row.lock,
    // The file first: it goes only after the row has come.
    async load() {
      const old = existsSync(file.name) ? await file.load() : undefined;
      return (await row.load()) ?? old;
    },
    save: (...change) => row.save(...change).then(thenRemoveOld),
    remove: (lock) => thenRemoveOld().then(() => row.remove(lock)),
  };
}
