// A connection to SQLite that never waits inside it for another process's lock, and shares commits and syncs.
import { closeSync, existsSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../machines/backoff.ts";
import { retry } from "../../async/retry.ts";
import { codeOf, messageOf, ReactorError } from "../../config/error.ts";
import { newerFormat, storageError } from "../errors.ts";
import { FILE_MODE, flushData, makeFolder, syncFolder } from "../files/disk.ts";
import { HELD, type Sql, type Value } from "../sql.ts";
import { PAGE_BYTES, STEPS } from "./schema.ts";

/** How long an operation waits for another process's commit. */
const BUSY_MS = 10_000;
const POLLING = { firstMs: 1, maxMs: 20, jitter: 0.5 };
/** Keeps a commit short, for other processes and for our own event loop. */
const MAX_BATCH = 256;

/** With `NORMAL` a commit does not sync the log. `sync()` does, once the lock is free again. */
const SETTINGS = `PRAGMA page_size = ${PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
  PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000;
  PRAGMA journal_size_limit = ${8 << 20}`;

const [BUSY, CORRUPT, PROTOCOL, NOT_A_DATABASE] = [5, 11, 15, 26];
const resultCode = (error: unknown) => ((error as { errcode?: number }).errcode ?? 0) & 0xff;
const isBusy = (error: unknown) => resultCode(error) === BUSY || resultCode(error) === PROTOCOL;

interface Write extends PromiseWithResolvers<unknown> {
  readonly work: () => unknown;
  readonly giveUpAt: number;
}

export class Database implements Sql {
  readonly folder: string;
  readonly file: string;
  /** How many leases are held in it. */
  users = 0;
  /** Counts the transactions begun. */
  transaction = 0;
  #open: { readonly connection: DatabaseSync; readonly inode: number; readonly log: number } | undefined;
  readonly #statements = new Map<string, { readonly statement: StatementSync; readonly arity: number }>();
  readonly #onOpen: ((database: Database) => void) | undefined;
  #queue: Write[] = [];
  #flushing: Promise<void> | undefined;
  #syncing: Promise<unknown> | undefined;
  #nextSync: Promise<void> | undefined;
  #nameSynced = false;

  /** Neither the folder nor the file is made before the first write. */
  constructor(folder: string, onOpen?: (database: Database) => void) {
    this.#onOpen = onOpen;
    this.folder = folder;
    this.file = join(folder, "pi-reactor.sqlite");
  }

  /** For `transact`'s work, like `run`. */
  all<Row extends object>(sql: string, values: readonly Value[] = []): Row[] {
    const { statement, arity } = this.#prepared(sql);
    return statement.all(...values.slice(0, arity)) as Row[];
  }

  /** Gives the number of rows changed. */
  run(sql: string, values: readonly Value[] = []): number {
    const { statement, arity } = this.#prepared(sql);
    return Number(statement.run(...values.slice(0, arity)).changes);
  }

  async read<Row extends object>(sql: string, values?: readonly Value[]): Promise<Row[]> {
    return this.#open || existsSync(this.file) ? this.#patiently(() => this.all<Row>(sql, values)) : [];
  }

  async write<Row extends object>(sql: string, values: readonly Value[]): Promise<Row[]> {
    const rows = await this.transact(() => this.all<Row>(sql, values));
    await this.sync();
    return rows;
  }

  async purge(sql: string, values: readonly Value[]): Promise<void> {
    if ((await this.transact(() => this.run(sql, values))) > 0) await this.emptyLog();
  }

  /**
   * Runs `work` in one transaction with whatever else is asked for in this tick, and resolves once that would survive
   * kill -9. It may be run again after a rollback. It may throw a `ReactorError`, but only before it has changed a row.
   */
  transact<T>(work: () => T): Promise<T> {
    const write = { work, giveUpAt: performance.now() + BUSY_MS, ...Promise.withResolvers<unknown>() };
    this.#queue.push(write);
    this.#flushing ??= this.#flush();
    return write.promise as Promise<T>;
  }

  /** Resolves once all that is committed is on the disk. Those who ask while a sync is under way share the next. */
  sync(): Promise<void> {
    this.#nextSync ??= Promise.resolve(this.#syncing).then(() => {
      this.#nextSync = undefined;
      const synced = this.#syncLog();
      this.#syncing = synced.catch(() => {});
      return synced;
    });
    return this.#nextSync;
  }

  /** The log holds earlier versions of pages, and so what was deleted from them. Syncs too. */
  emptyLog(): Promise<void> {
    return this.#patiently(() => {
      const [outcome] = this.all<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)");
      if (outcome?.busy) throw Object.assign(new Error("database is locked"), { errcode: BUSY });
    });
  }

  /** Lets go of a file that has been removed or replaced, as with its folder. */
  async followFile(): Promise<void> {
    if (this.#open && statSync(this.file, { throwIfNoEntry: false })?.ino !== this.#open.inode) await this.close();
  }

  /** It opens again if it is used. */
  async close(): Promise<void> {
    do await Promise.allSettled([this.#flushing, this.#nextSync, this.#syncing]);
    while (this.#flushing || this.#nextSync);
    const open = this.#open;
    this.#open = undefined;
    this.#statements.clear();
    open?.connection.close();
    if (open) void Promise.resolve(this.#syncing).then(() => closeSync(open.log));
  }

  async #flush(): Promise<void> {
    // After a failure the writes go one by one, so that only the one to blame fails.
    let suspects = 0;
    for (let waits = 0; this.#queue.length > 0; ) {
      await (waits > 0 ? sleep(backoffMs(POLLING, waits)) : nextTick());
      const batch = this.#queue.splice(0, suspects > 0 ? 1 : MAX_BATCH);
      try {
        if (!this.#open) await makeFolder(this.folder);
        this.#commit(batch);
        waits = 0;
        suspects--;
      } catch (error) {
        waits = isBusy(error) ? waits + 1 : 0;
        if (waits === 0) suspects = batch.length > 1 ? batch.length : suspects - 1;
        const now = performance.now();
        const fails = (write: Write) => (waits > 0 ? write.giveUpAt < now : batch.length === 1 && write === batch[0]);
        const { failed = [], left = [] } = Object.groupBy([...batch, ...this.#queue], (write) =>
          fails(write) ? "failed" : "left",
        );
        for (const write of failed) write.reject(this.#explain(error));
        this.#queue = left;
      }
    }
    this.#flushing = undefined;
  }

  #commit(batch: readonly Write[]): void {
    const outcomes: (() => void)[] = [];
    this.run("BEGIN IMMEDIATE");
    this.transaction++;
    try {
      for (const { work, resolve, reject } of batch) {
        try {
          const value = work();
          outcomes.push(() => resolve(value));
        } catch (error) {
          if (!(error instanceof ReactorError)) throw error;
          outcomes.push(() => reject(error));
        }
      }
      this.run("COMMIT");
    } finally {
      if (this.#open?.connection.isTransaction) this.run("ROLLBACK");
    }
    for (const tell of outcomes) tell();
  }

  async #syncLog(): Promise<void> {
    try {
      this.#open ??= this.#connect();
      await Promise.all([flushData(this.#open.log), this.#nameSynced || syncFolder(this.folder)]);
      this.#nameSynced = true;
    } catch (error) {
      throw this.#explain(error);
    }
  }

  #prepared(sql: string) {
    let prepared = this.#statements.get(sql);
    if (!prepared) {
      this.#open ??= this.#connect();
      const arity = Math.max(0, ...Array.from(sql.matchAll(/\$(\d+)/g), ([, number]) => Number(number)));
      // Here the lease is checked once, at the start of the write.
      const statement = this.#open.connection.prepare(sql.replaceAll(HELD, "true").replaceAll("$", "?"));
      prepared = { statement, arity };
      this.#statements.set(sql, prepared);
    }
    return prepared;
  }

  #connect() {
    try {
      // SQLite gives the log the mode of this file.
      closeSync(openSync(this.file, "wx", FILE_MODE));
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    const connection = new DatabaseSync(this.file);
    try {
      const version = () => Number(connection.prepare("PRAGMA user_version").get()?.user_version);
      if (version() > STEPS.length) throw newerFormat(this.file, version(), STEPS.length);
      connection.exec(SETTINGS);
      if (version() < STEPS.length) {
        connection.exec("BEGIN IMMEDIATE");
        connection.exec(`${STEPS.slice(version()).join("")}; PRAGMA user_version = ${STEPS.length}; COMMIT`);
      }
      this.#nameSynced = false;
      this.#onOpen?.(this);
      // Closing a file drops a process's locks on it, but SQLite keeps none on the log.
      return { connection, inode: statSync(this.file).ino, log: openSync(`${connection.location()}-wal`, "r+") };
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #patiently<T>(work: () => T): Promise<T> {
    return retry(work, { ...POLLING, withinMs: BUSY_MS, when: isBusy }).catch((error) => {
      throw this.#explain(error);
    });
  }

  #explain(cause: unknown): ReactorError {
    if (resultCode(cause) === CORRUPT || resultCode(cause) === NOT_A_DATABASE) {
      const remedy = "Restore it, or move it away: conversations are kept, but not waiting messages or scheduled jobs.";
      return new ReactorError("unreadable", `${this.file} is damaged (${messageOf(cause)}). ${remedy}`, { cause });
    }
    const locked = `another process has kept it locked for ${BUSY_MS / 1000} s, and may be frozen`;
    return storageError(`use ${this.file}`, isBusy(cause) ? locked : cause);
  }
}
