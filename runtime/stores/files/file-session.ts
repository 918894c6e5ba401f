// One session on files: its transcript, its journal, and the lease that guards both.
import { randomUUID } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { leaseLost, storageError } from "../errors.ts";
import { Serial } from "../serial.ts";
import type { Inbox, Lease, OutboxStore, SessionStore, TranscriptStore } from "../stores.ts";
import type { Tenancy } from "../tenancy.ts";
import type { Entry, Transcript, TranscriptHeader } from "../transcript.ts";
import { syncFolder } from "./disk.ts";
import { Journal } from "./journal.ts";
import { type FileLock, lockFile } from "./lock.ts";
import { LogFile } from "./log-file.ts";
import { belongsTo, copyPath, JOURNAL } from "./names.ts";
import { transcriptParts } from "./transcript-parts.ts";
import { readTranscript } from "./transcript-reader.ts";

export class FileSession implements SessionStore {
  readonly #steps = new Serial();
  readonly #log: LogFile;
  readonly #journal: Journal;
  #held: { readonly lease: Lease; readonly lock: FileLock } | undefined;
  #heldBefore = false;
  /** The journal has an inbox write that the next synced write must take along, whichever file that goes to. */
  #inboxUnsynced = false;
  private readonly key: string;
  private readonly tenancy: Tenancy;
  /** Runs under the first lease, before anything is written. */
  private readonly prepare: (() => Promise<unknown>) | undefined;

  constructor(key: string, file: string, tenancy: Tenancy, prepare?: () => Promise<unknown>) {
    this.key = key;
    this.tenancy = tenancy;
    this.prepare = prepare;
    this.#log = new LogFile(file);
    this.#journal = new Journal(file + JOURNAL, key);
  }

  readonly transcript: TranscriptStore = {
    read: () => this.#read(),
    parts: () => transcriptParts(this.#log.path),
    isAsLeft: () => this.#log.isUntouched(this.#held !== undefined),
    open: (lease, header) => this.#withJournal(lease, (lock) => this.#open(lock, header)),
    append: (lease, entries, options) => this.#append(lease, entries, options?.sync ?? true),
    restart: (lease, header) => this.#with(lease, (lock) => this.#restart(lock, header)),
  };

  readonly inbox: Inbox = {
    accept: async (lease, request) => {
      const known = await this.#withJournal(lease, (lock) => this.#journal.accept(lock, request));
      await this.#syncJournal();
      return known;
    },
    pending: (lease) => this.#withJournal(lease, () => this.#journal.pending()),
    start: (lease, run) => this.#note(lease, (lock) => this.#journal.update(lock, { type: "start", run })),
    startTool: async (lease, run, call) => {
      await this.#withJournal(lease, (lock) => this.#journal.update(lock, { type: "tool", run, call }));
      await this.#syncJournal();
    },
    suspend: (lease, run) => this.#note(lease, (lock) => this.#journal.update(lock, { type: "suspend", run })),
    finish: (lease, result) => this.#note(lease, (lock) => this.#journal.finish(lock, result)),
    settle: (lease, run) =>
      this.#note(lease, async (lock) => {
        // From here on only the transcript has the message, so the transcript must reach the disk first.
        await this.#log.sync();
        await this.#journal.settle(lock, run);
      }),
    recent: (limit) => this.#steps.drained().then(() => this.#journal.recent(limit)),
  };

  readonly outbox: OutboxStore = {
    add: async (lease, replies) => {
      await this.#withJournal(lease, (lock) => {
        for (const run of new Set(replies.map(({ runId }) => runId))) {
          this.#journal.update(lock, { type: "replies", run, replies: replies.filter(({ runId }) => runId === run) });
        }
      });
      await this.#syncJournal();
    },
    confirm: async (lease, run, count, options) => {
      await this.#withJournal(lease, (lock) => this.#journal.update(lock, { type: "confirm", run, count }));
      if (options?.sync ?? true) await this.#syncJournal();
    },
  };

  async acquire(signal?: AbortSignal): Promise<Lease> {
    const giveUp = () => this.tenancy.throwIfOver(signal);
    const lock = await lockFile(this.#log.path, giveUp);
    try {
      if (!this.#heldBefore) await this.prepare?.();
      if (lock.seized) await Promise.all([this.#log.fence(lock), this.#journal.file.fence(lock)]);
      giveUp();
    } catch (error) {
      lock.release();
      this.#heldBefore = false;
      throw error;
    }

    const fresh = !this.#heldBefore || lock.seized;
    const transcriptChanged = this.#log.enter();
    const journalChanged = this.#journal.file.enter();
    if (fresh || journalChanged) this.#journal.unload();
    const lease: Lease = {
      token: randomUUID(),
      changed: fresh || transcriptChanged || journalChanged,
      release: () => this.#steps.run(() => this.#release(lease)),
    };
    this.#held = { lease, lock };
    this.#heldBefore = true;
    this.tenancy.leases.add(lease);
    return lease;
  }

  erase(lease: Lease): Promise<void> {
    return this.#with(lease, async (lock) => {
      const folder = dirname(this.#log.path);
      const transcript = basename(this.#log.path);
      try {
        const names = (await readdir(folder)).filter((name) => belongsTo(transcript, name));
        lock.check();
        this.#journal.unload();
        // The transcript goes last: should we crash, the session is still listed and can be deleted again.
        for (const name of names.sort().reverse()) rmSync(join(folder, name), { force: true });
        this.#log.forget();
        this.#journal.file.forget();
        await syncFolder(folder);
      } catch (error) {
        throw storageError(`erase ${this.#log.path}`, error);
      }
    });
  }

  async #release(lease: Lease): Promise<void> {
    if (this.#held?.lease !== lease) return;
    const { lock } = this.#held;
    await Promise.all([this.#log.leave(), this.#journal.file.leave()]);
    this.#held = undefined;
    this.tenancy.leases.delete(lease);
    lock.release();
  }

  async #read(): Promise<Transcript | undefined> {
    await this.#steps.drained();
    const found = await readTranscript(this.#log.path);
    if (!found) return undefined;
    const damage = found.faults.map((fault) => `${this.#log.path} will be rewritten when next used, because ${fault}.`);
    return { header: found.header, entries: found.entries, damage };
  }

  async #open(lock: FileLock, fresh: TranscriptHeader): Promise<Transcript> {
    const found = await readTranscript(this.#log.path).catch((error) => {
      // The next lease must not pass the file off as one that the caller has already read.
      this.#heldBefore = false;
      throw error;
    });
    const { header, entries, faults } = found ?? { header: this.#named(fresh), entries: [], faults: [] };
    let damage: string[] = [];
    if (faults.length > 0) {
      damage = await this.#log.repair(lock, [header, ...entries], faults);
    } else if (!found && existsSync(this.#log.path)) {
      await this.#log.rewrite(lock, [header]);
      damage = [`${this.#log.path} was empty, so the conversation begins anew.`];
    } else if (!found) {
      this.#log.append(lock, "", header);
    }
    return { header, entries, damage: [...damage, ...this.#journal.takeDamage()] };
  }

  async #append(lease: Lease, entries: readonly Entry[], sync: boolean): Promise<void> {
    const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    await this.#with(lease, (lock) => this.#log.append(lock, lines));
    if (sync) await Promise.all([this.#log.sync(), this.#inboxUnsynced && this.#syncJournal()]);
  }

  async #restart(lock: FileLock, header: TranscriptHeader): Promise<void> {
    const { path } = this.#log;
    await this.#log.sync();
    await this.#log.rewrite(lock, [this.#named(header)], () => {
      if (existsSync(path)) renameSync(path, copyPath(path, "archive"));
    });
  }

  /** A file's name may not give its key back, so the header does. */
  #named(header: TranscriptHeader): TranscriptHeader {
    return { ...header, sessionKey: this.key };
  }

  #syncJournal(): Promise<void> {
    this.#inboxUnsynced = false;
    return this.#journal.file.sync();
  }

  #note(lease: Lease, write: (lock: FileLock) => void | Promise<void>): Promise<void> {
    return this.#withJournal(lease, async (lock) => {
      await write(lock);
      this.#inboxUnsynced = true;
    });
  }

  #withJournal<T>(lease: Lease, step: (lock: FileLock) => T | Promise<T>): Promise<T> {
    return this.#with(lease, (lock) =>
      this.#journal.loaded ? step(lock) : this.#journal.load(lock).then(() => step(lock)),
    );
  }

  #with<T>(lease: Lease, step: (lock: FileLock) => T | Promise<T>): Promise<T> {
    return this.#steps.run(() => {
      if (this.#held?.lease.token !== lease.token) throw leaseLost(this.#log.path);
      return step(this.#held.lock);
    });
  }
}
