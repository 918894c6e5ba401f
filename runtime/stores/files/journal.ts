// A session's inbox and outbox. Only runs that are not settled stay in memory; the others are read when asked for.

import { SETTLED_RUNS_KEPT } from "../retention.ts";
import type { RunRequest, RunResult } from "../run.ts";
import type { StoredRun } from "../stores.ts";
import { IdFilter } from "./id-filter.ts";
import {
  IDLE,
  type JournalContent,
  JournalRun,
  journalHeader,
  type RunUpdate,
  readJournal,
} from "./journal-records.ts";
import type { FileLock } from "./lock.ts";
import { LogFile } from "./log-file.ts";
import { packResult } from "./packed-result.ts";

/** The prompts and images of settled runs are cleared out once they make up half the file, and at least this much. */
const SPENT_BYTES_ALLOWED = 256 * 1024;

export const IDLE_LINE = `${JSON.stringify(IDLE)}\n`;

/** Its methods must not overlap, and those that take a lock need `load` first. */
export class Journal {
  readonly file: LogFile;
  #open = new Map<string, JournalRun>();
  /** Undefined until the file has been read. */
  #settledIds: IdFilter | undefined;
  #settledCount = 0;
  #spentBytes = 0;
  #damage: readonly string[] = [];
  private readonly sessionKey: string;

  constructor(path: string, sessionKey: string) {
    this.sessionKey = sessionKey;
    this.file = new LogFile(path);
  }

  get loaded(): boolean {
    return this.#settledIds !== undefined;
  }

  /** Drops what is known of the file, because someone else has changed it. */
  unload(): void {
    this.#settledIds = undefined;
    this.#open.clear();
  }

  async load(lock: FileLock): Promise<void> {
    const content = await readJournal(this.file.path);
    if (content.faults.length > 0) {
      const repairs = await this.file.repair(lock, this.#records(content.runs), content.faults);
      this.#damage = [...this.#damage, ...repairs];
    } else if (content.runs.size === 0 && this.file.size > 0) {
      // It may hold nothing but white space, and so lack its header.
      await this.file.rewrite(lock, this.#records(content.runs));
    }
    this.#adopt(content);
  }

  /** The repairs made since the last call. */
  takeDamage(): readonly string[] {
    const damage = this.#damage;
    this.#damage = [];
    return damage;
  }

  async accept(lock: FileLock, request: RunRequest): Promise<StoredRun | undefined> {
    let known = this.#open.get(request.id);
    if (!known && this.#settledIds?.mayHave(request.id))
      known = (await readJournal(this.file.path)).runs.get(request.id);
    if (known) {
      lock.check();
      return known.toStored();
    }
    const record = { type: "run", request, startedTools: [] } as const;
    this.file.append(lock, `${JSON.stringify(record)}\n`, journalHeader(this.sessionKey));
    this.#open.set(request.id, new JournalRun(record));
    return undefined;
  }

  pending(): StoredRun[] {
    return Array.from(this.#open.values(), (run) => run.toStored());
  }

  async recent(limit: number): Promise<StoredRun[]> {
    const runs = [...(await readJournal(this.file.path)).runs.values()];
    return runs.slice(Math.max(0, runs.length - limit)).map((run) => run.toStored());
  }

  /** Does nothing to a run that is unknown or settled. */
  update(lock: FileLock, update: RunUpdate, after = ""): void {
    const run = this.#open.get(update.run);
    if (run) this.file.append(lock, `${JSON.stringify(update)}\n${after}`);
    else lock.check();
    run?.apply(update);
  }

  finish(lock: FileLock, result: RunResult): void {
    const replies = this.#open.get(result.runId)?.replies ?? new Map();
    this.update(lock, { type: "finish", run: result.runId, result: packResult(result, replies) });
  }

  async settle(lock: FileLock, runId: string): Promise<void> {
    const messageBytes = this.#open.get(runId)?.messageBytes ?? 0;
    this.update(lock, { type: "settle", run: runId }, this.#open.size === 1 ? IDLE_LINE : "");
    if (!this.#open.delete(runId)) return;
    this.#settledIds?.add(runId);
    this.#settledCount++;
    this.#spentBytes += messageBytes;
    const mostlySpent = this.#spentBytes > Math.max(SPENT_BYTES_ALLOWED, this.file.size / 2);
    if (mostlySpent || this.#settledCount >= 2 * SETTLED_RUNS_KEPT) await this.#compact(lock);
  }

  async #compact(lock: FileLock): Promise<void> {
    try {
      const { runs, settled, faults } = await readJournal(this.file.path);
      // A repair keeps a backup, which compacting would not.
      if (faults.length > 0) return this.unload();
      for (const id of settled.slice(0, -SETTLED_RUNS_KEPT)) runs.delete(id);
      await this.file.rewrite(lock, this.#records(runs));
      this.#adopt({ runs, settled: settled.slice(-SETTLED_RUNS_KEPT), spentBytes: 0, faults });
    } catch {
      // The run is settled and the journal is whole, so nothing has failed yet. Try again after as many runs.
      this.#settledCount = SETTLED_RUNS_KEPT;
      this.#spentBytes = 0;
    }
  }

  #adopt({ runs, settled, spentBytes }: JournalContent): void {
    this.#open = new Map([...runs].filter(([, run]) => !run.settled));
    this.#settledIds = new IdFilter(settled);
    this.#settledCount = settled.length;
    this.#spentBytes = spentBytes;
  }

  *#records(runs: ReadonlyMap<string, JournalRun>): Generator<object> {
    yield journalHeader(this.sessionKey);
    for (const run of runs.values()) yield run.toRecord();
    if ([...runs.values()].every((run) => run.settled)) yield IDLE;
  }
}
