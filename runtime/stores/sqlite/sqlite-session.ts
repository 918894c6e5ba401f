// One session on one machine: rows in SQLite, and a transcript that is changed only inside a transaction which has
// checked the lease. Nobody can take the lease until that ends.
import { existsSync, renameSync, rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { failedTo, leaseLost, storageError } from "../errors.ts";
import { copyDurably, type Fence, makeFolder, removeFile, replaceFile, syncFolder, writing } from "../files/disk.ts";
import { toLines } from "../files/json-lines.ts";
import { namesIn } from "../files/listing.ts";
import { COPY_ENDING, copyEnding } from "../files/names.ts";
import { TranscriptFile } from "../files/transcript-file.ts";
import { transcriptParts } from "../files/transcript-parts.ts";
import { readTranscript } from "../files/transcript-reader.ts";
import type { Leases } from "../leases.ts";
import { type Durability, SessionRows } from "../session-rows.ts";
import type { Value } from "../sql.ts";
import type { Lease, SessionAddress, TranscriptStore } from "../stores.ts";
import type { Transcript, TranscriptHeader } from "../transcript.ts";
import type { Database } from "./database.ts";
import { idOfFile } from "./databases.ts";
import { HOST, type Holder, isThere } from "./holder.ts";
import { ADD_COPY, isMigrated, migrateJournal, sessionRow } from "./migration.ts";

const HOLDER = "SELECT token, pid, host, renewed_at AS renewedAt FROM sessions WHERE id = $1";
const TAKE = "UPDATE sessions SET token = $2, pid = $3, host = $4, renewed_at = $5 WHERE id = $1";
const OURS = "WHERE id = $1 AND token = $2 AND renewed_at > 0";
const CHECK = `SELECT 1 FROM sessions ${OURS}`;
const RENEW = `UPDATE sessions SET renewed_at = $3 ${OURS}`;
const GIVE_BACK = `UPDATE sessions SET renewed_at = -renewed_at, bytes = $3, updated_at = $4 ${OURS}`;
const REMOVE_IF_EMPTY = `DELETE FROM sessions ${OURS}
  AND transcript_id IS NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE session = $1)`;
const SET_TRANSCRIPT = "UPDATE sessions SET transcript_id = $2, bytes = NULL WHERE id = $1 AND transcript_id IS NOT $2";

export class SqliteSession extends SessionRows {
  protected readonly name: string;
  protected readonly leases: Leases<this>;
  readonly #database: Database;
  readonly #id: string;
  readonly #address: SessionAddress;
  readonly #key: string;
  readonly #file: TranscriptFile;
  /** Settles once the latest write, and so all before it, has been committed or has failed. */
  #committed: Promise<unknown> | undefined;
  #appended: Promise<unknown> | undefined;
  /** Gives a sentence for each fault in the journal that 0.1.0 left. */
  #migrated: Promise<string[]> | undefined;

  /** `address` is what it is listed under, and `key` what its transcript's header says. */
  constructor(leases: Leases<SqliteSession>, database: Database, file: string, address: SessionAddress, key: string) {
    super();
    this.leases = leases as Leases<this>;
    this.name = file;
    this.#database = database;
    this.#id = idOfFile(database, file);
    this.#address = address;
    this.#key = key;
    this.#file = new TranscriptFile(file);
  }

  readonly transcript: TranscriptStore = {
    read: () => this.#alone(undefined, () => {}).then(() => readAsItIs(this.name)),
    parts: () => transcriptParts(this.name),
    archives: async () => {
      const endings = (await this.#copies()).filter((ending) => ending.endsWith(".archive"));
      return (await Array.fromAsync(endings, (ending) => readAsItIs(this.name + ending))).flatMap((one) => one ?? []);
    },
    isAsLeft: () => this.#file.isAsLeft(),
    open: (lease, header) => this.#alone(lease, () => this.#open(lease, header)),
    append: async (lease, entries, options) => {
      const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
      const [appended] = await this.step(lease, () => {
        const written = this.fence(lease)(() => this.#file.append(lines));
        this.#appended = this.#committed;
        return [written];
      });
      await appended;
      if (options?.sync ?? true) await this.#file.sync();
    },
    restart: (lease, header) => this.#alone(lease, () => this.#restart(lease, header)),
  };

  erase(lease: Lease): Promise<void> {
    return this.#alone(lease, async () => {
      const copies = await this.#copies();
      // The transcript goes last: should we crash, the session is still listed and can be deleted again.
      await this.fence(lease)(() => {
        for (const ending of copies) rmSync(this.name + ending, { force: true });
      });
      await this.#transact(lease, () => {
        for (const table of ["runs", "copies"])
          this.#database.run(`DELETE FROM ${table} WHERE session = $1`, [this.#id]);
        this.#database.run(SET_TRANSCRIPT, [this.#id, null]);
      });
      await this.fence(lease)(() => removeFile(this.name));
      this.#file.adopt();
      if (existsSync(dirname(this.name))) await syncFolder(dirname(this.name)).catch(failedTo(`erase ${this.name}`));
      await this.#database.emptyLog();
    });
  }

  fence(lease: Lease): Fence {
    return (step) => {
      // A rollback does not take back what was done to a file, so that must not be done again.
      let done = false;
      return this.#transact(undefined, () => {
        if (done) return;
        this.#check(lease);
        try {
          step();
        } catch (error) {
          throw storageError(`write ${this.name}`, error);
        }
        done = true;
      });
    };
  }

  renew(token: string): Promise<unknown> {
    return this.#database.transact(() => this.#database.run(RENEW, [this.#id, token, Date.now()]));
  }

  protected async take(token: string) {
    const database = this.#database;
    await database.followFile().catch(failedTo(`use ${database.file}`));
    await this.#migrate();
    const taken = await database.transact(() => {
      const [holder] = database.all<Holder & { token: string | null }>(HOLDER, [this.#id]);
      if (holder && holder.renewedAt > 0 && isThere(holder)) return undefined;
      if (!holder) database.run(...sessionRow(database, this.name, this.#address));
      database.run(TAKE, [this.#id, token, process.pid, HOST, Date.now()]);
      return { previous: holder?.token ?? null };
    });
    if (!taken) return undefined;
    database.users++;
    return { previous: taken.previous, changed: this.#file.adopt() };
  }

  protected async giveBack(token: string): Promise<void> {
    const database = this.#database;
    database.users--;
    const removed = await this.#transact(undefined, () => {
      const { size = null, mtimeMs = null } = this.#file.stats ?? {};
      if (size === null && database.run(REMOVE_IF_EMPTY, [this.#id, token]) > 0) return true;
      database.run(GIVE_BACK, [this.#id, token, size, mtimeMs && Math.floor(mtimeMs)]);
      return false;
    });
    // The row had the session's key.
    if (removed && this.#key !== "") await database.emptyLog();
  }

  protected async write(lease: Lease, changes: readonly string[], values: Value[], how: Durability): Promise<number> {
    const all = [this.#id, ...values];
    // The step ends once the write is in line, so that the next can join its transaction.
    const [committed] = await this.step(lease, async () => {
      if (how.afterTranscript) await Promise.resolve(this.#appended).then(() => this.#file.sync());
      return [this.#transact(lease, () => changes.map((change) => this.#database.run(change, all)))];
    });
    const counts = await committed;
    if (how.sync) await this.#database.sync();
    return counts?.[0] ?? 0;
  }

  protected read<Row extends object>(statement: string, values: Value[]): Promise<Row[]> {
    return this.#alone(undefined, async () => {
      await this.#migrate();
      return this.#database.read<Row>(statement, [this.#id, ...values]);
    });
  }

  /** Runs `work` after all earlier writes and before any later one. */
  #alone<T>(lease: Lease | undefined, work: () => T | Promise<T>): Promise<T> {
    return this.step(lease, () => Promise.resolve(this.#committed).then(work));
  }

  #transact<T>(lease: Lease | undefined, work: () => T): Promise<T> {
    const committed = this.#database.transact(() => {
      if (lease) this.#check(lease);
      return work();
    });
    this.#committed = committed.catch(() => {});
    return committed;
  }

  #check({ token }: Lease): void {
    if (this.#database.all(CHECK, [this.#id, token]).length === 0) throw leaseLost(this.name);
  }

  #migrate(): Promise<string[]> {
    this.#migrated ??= migrateJournal(this.#database, this.name, this.#address).catch((error) => {
      this.#migrated = undefined;
      throw error;
    });
    return this.#migrated;
  }

  async #open(lease: Lease, fresh: TranscriptHeader): Promise<Transcript> {
    const found = await readTranscript(this.name).catch((error) => {
      // The next lease must not pass the file off as one that the caller has already read.
      this.lastToken = undefined;
      throw error;
    });
    const { header, entries, faults } = found ?? {
      header: { ...fresh, sessionKey: this.#key },
      entries: [],
      faults: [],
    };
    const damage = (await this.#migrate()).splice(0);
    if (faults.length > 0) {
      const backup = await this.#newCopy(lease, "bak");
      await copyDurably(this.name, backup).catch(failedTo(`back up ${this.name}`));
      await this.#rewrite(lease, [header, ...entries]);
      damage.push(
        ...faults.map((why) => `${this.name} was rewritten because ${why}; the original is kept as ${backup}.`),
      );
    } else if (!found && existsSync(this.name)) {
      await this.#rewrite(lease, [header]);
      damage.push(`${this.name} was empty, so the conversation begins anew.`);
    } else if (!found) {
      await makeFolder(dirname(this.name)).catch(failedTo(`create the folder of ${this.name}`));
    }
    await Promise.all([
      existsSync(this.name) || this.fence(lease)(() => this.#file.append(`${JSON.stringify(header)}\n`, true)),
      this.#setTranscript(lease, header),
    ]);
    return { header, entries, damage };
  }

  async #restart(lease: Lease, header: TranscriptHeader): Promise<void> {
    await this.#file.sync();
    const archive = existsSync(this.name) && (await this.#newCopy(lease, "archive"));
    await this.#rewrite(lease, [{ ...header, sessionKey: this.#key }], () => archive && renameSync(this.name, archive));
    await this.#setTranscript(lease, header);
  }

  async #rewrite(lease: Lease, records: readonly object[], beforeSwap?: () => void): Promise<void> {
    const fill = writing(toLines(records));
    await replaceFile(this.name, fill, beforeSwap, this.fence(lease)).catch(failedTo(`rewrite ${this.name}`));
    this.#file.adopt();
  }

  #setTranscript(lease: Lease, { id }: TranscriptHeader): Promise<unknown> {
    return this.#transact(lease, () => this.#database.run(SET_TRANSCRIPT, [this.#id, JSON.stringify(id)]));
  }

  /** The row comes first, so that no crash leaves a copy that `erase` would miss. */
  async #newCopy(lease: Lease, kind: "bak" | "archive"): Promise<string> {
    const ending = copyEnding(kind);
    await this.#transact(lease, () => this.#database.run(ADD_COPY, [this.#id, ending]));
    await this.#database.sync();
    return this.name + ending;
  }

  /** Oldest first. Reading the folder would cost by the number of sessions, so that is left for where rows may lack. */
  async #copies(): Promise<string[]> {
    const statement = "SELECT ending FROM copies WHERE session = $1 ORDER BY rowid";
    const known = (await this.#database.read<{ ending: string }>(statement, [this.#id])).map((row) => row.ending);
    if (await isMigrated(this.#database)) return known;
    const own = basename(this.name);
    const beside = (await namesIn(dirname(this.name))).filter(
      (name) => name !== own && name.replace(COPY_ENDING, "") === own,
    );
    return [...beside.map((name) => name.slice(own.length)).filter((ending) => !known.includes(ending)), ...known];
  }
}

async function readAsItIs(file: string): Promise<Transcript | undefined> {
  const found = await readTranscript(file);
  const damage = found?.faults.map((fault) => `${file} will be rewritten when next used, because ${fault}.`) ?? [];
  return found && { header: found.header, entries: found.entries, damage };
}
