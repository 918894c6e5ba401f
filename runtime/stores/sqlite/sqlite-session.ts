// One session on one machine: rows in SQLite, and a transcript that is changed only inside a transaction which has
// checked the lease. Nobody can take the lease until that ends.
import { failedTo, leaseLost, storageError } from "../errors.ts";
import type { Fence } from "../files/disk.ts";
import { TranscriptFile } from "../files/transcript-file.ts";
import { transcriptParts } from "../files/transcript-parts.ts";
import { readTranscript } from "../files/transcript-reader.ts";
import type { Leases } from "../leases.ts";
import { RUN_COLUMNS } from "../runs.ts";
import { acceptance, type Durability, SessionRows } from "../session-rows.ts";
import type { Value } from "../sql.ts";
import type { Lease, SessionAddress, TranscriptStore } from "../stores.ts";
import type { Transcript } from "../transcript.ts";
import type { Database } from "./database.ts";
import { idOfFile } from "./databases.ts";
import { HOST, type Holder, LAST_CHANCE_MS, stateOf } from "./holder.ts";
import { migrateJournal, sessionRow, takeJournalDamage } from "./migration.ts";
import { copiesOf, eraseSession, type Held, openTranscript, restartTranscript } from "./transcript-changes.ts";

const HOLDER = "SELECT token, pid, host, renewed_at AS renewedAt FROM sessions WHERE id = $1";
const TAKE = "UPDATE sessions SET token = $2, pid = $3, host = $4, renewed_at = $5 WHERE id = $1";
const OURS = "WHERE id = $1 AND token = $2 AND renewed_at > 0";
const CHECK = `SELECT 1 FROM sessions ${OURS}`;
const RENEW = `UPDATE sessions SET renewed_at = $3 ${OURS}`;
const GIVE_BACK = `UPDATE sessions SET renewed_at = -renewed_at, bytes = $3, updated_at = $4 ${OURS}`;
const REMOVE_IF_EMPTY = `DELETE FROM sessions ${OURS}
  AND transcript_id IS NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE session = $1)`;

/** SQLite writes a row anew whenever its length changes, so a message with attachments gets a row of its own. */
const IS_LARGE = "octet_length($4) > 8000";
const LARGE_MESSAGE = "(SELECT body FROM large_messages WHERE session = r.session AND run = r.id)";
const MESSAGES = {
  accept: [
    acceptance(`CASE WHEN NOT ${IS_LARGE} THEN $4 END`),
    `INSERT INTO large_messages (session, run, body) SELECT $1, $2, $4 WHERE changes() = 1 AND ${IS_LARGE}`,
  ],
  columns: RUN_COLUMNS.replace("message", `coalesce(message, ${LARGE_MESSAGE}) AS message`),
};

export class SqliteSession extends SessionRows {
  protected readonly name: string;
  protected readonly leases: Leases<this>;
  protected override readonly messages = MESSAGES;
  readonly #database: Database;
  readonly #id: string;
  readonly #address: SessionAddress;
  readonly #key: string;
  readonly #file: TranscriptFile;
  /** Settles once the latest write, and so all before it, has been committed or has failed. */
  #committed: Promise<unknown> | undefined;
  #checked: { readonly transaction: number; readonly token: string } | undefined;
  #silence: { readonly renewedAt: number; readonly seenAt: number } | undefined;
  #appended: Promise<unknown> | undefined;
  #migrated: Promise<void> | undefined;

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
      const archives = (await copiesOf(this.#database, this.name)).filter((copy) => copy.endsWith(".archive"));
      return (await Array.fromAsync(archives, readAsItIs)).flatMap((one) => one ?? []);
    },
    isAsLeft: () => this.#file.isAsLeft(),
    open: async (lease, header) => {
      const opened = await this.#holding(lease, (held) => openTranscript(held, { ...header, sessionKey: this.#key }));
      return { ...opened, damage: [...opened.damage, ...takeJournalDamage(this.name)] };
    },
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
    restart: (lease, header) =>
      this.#holding(lease, (held) => restartTranscript(held, { ...header, sessionKey: this.#key })),
  };

  erase(lease: Lease): Promise<void> {
    return this.#holding(lease, eraseSession);
  }

  fence(lease: Lease): Fence {
    return (step) => {
      // A rollback does not take back what was done to a file, so that must not be done again.
      let done = false;
      return this.#transact(() => {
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
      if (holder && !this.#mayTakeFrom(holder)) return undefined;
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
    const removed = await this.#transact(() => {
      const { size = null, mtimeMs = null } = this.#file.stats ?? {};
      if (size === null && database.run(REMOVE_IF_EMPTY, [this.#id, token]) > 0) return true;
      database.run(GIVE_BACK, [this.#id, token, size, mtimeMs && Math.floor(mtimeMs)]);
      return false;
    });
    // The row had the session's key.
    if (removed && this.#key !== "") await database.emptyLog();
  }

  protected async write(lease: Lease, changes: readonly string[], values: Value[], how: Durability): Promise<number> {
    // The step ends once the write is in line, so that the next can join its transaction.
    const [committed] = await this.step(lease, async () => {
      if (how.afterTranscript) await Promise.resolve(this.#appended).then(() => this.#file.sync());
      return [this.#change(lease, changes, values)];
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

  #mayTakeFrom(holder: Holder): boolean {
    const state = stateOf(holder);
    if (state !== "silent") return state === "gone";
    const { renewedAt } = holder;
    if (this.#silence?.renewedAt !== renewedAt) this.#silence = { renewedAt, seenAt: performance.now() };
    return performance.now() - this.#silence.seenAt > LAST_CHANCE_MS;
  }

  /** Runs `work` after all earlier writes and before any later one. */
  #alone<T>(lease: Lease | undefined, work: () => T | Promise<T>): Promise<T> {
    return this.step(lease, () => Promise.resolve(this.#committed).then(work));
  }

  #holding<T>(lease: Lease, work: (held: Held) => Promise<T>): Promise<T> {
    const change: Held["change"] = (statements, ...values) => this.#change(lease, statements, values);
    const held = { file: this.#file, database: this.#database, fence: this.fence(lease), change };
    return this.#alone(lease, () => work(held)).catch((error) => {
      // The next lease must not pass the file off as one that the caller has already read.
      this.lastToken = undefined;
      throw error;
    });
  }

  #change(lease: Lease, statements: readonly string[], values: Value[]): Promise<number[]> {
    return this.#transact(() => {
      this.#check(lease);
      return statements.map((statement) => this.#database.run(statement, [this.#id, ...values]));
    });
  }

  #transact<T>(work: () => T): Promise<T> {
    const committed = this.#database.transact(work);
    this.#committed = committed.catch(() => {});
    return committed;
  }

  #check({ token }: Lease): void {
    const { transaction } = this.#database;
    if (this.#checked?.transaction === transaction && this.#checked.token === token) return;
    if (this.#database.all(CHECK, [this.#id, token]).length === 0) throw leaseLost(this.name);
    this.#checked = { transaction, token };
  }

  #migrate(): Promise<void> {
    this.#migrated ??= migrateJournal(this.#database, this.name, this.#address).catch((error) => {
      this.#migrated = undefined;
      throw error;
    });
    return this.#migrated;
  }
}

async function readAsItIs(file: string): Promise<Transcript | undefined> {
  const found = await readTranscript(file);
  const damage = found?.faults.map((fault) => `${file} will be rewritten when next used, because ${fault}.`) ?? [];
  return found && { header: found.header, entries: found.entries, damage };
}
