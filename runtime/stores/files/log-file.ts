// A file of JSON lines that one lease holder at a time appends to.
import { fstatSync, ftruncateSync, type Stats, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../../config/error.ts";
import { storageError } from "../errors.ts";
import { AppendHandle } from "./append-handle.ts";
import { copyDurably, replaceFile, syncFile, syncFolder, writing } from "./disk.ts";
import { endsWith, toLines } from "./json-lines.ts";
import type { FileLock } from "./lock.ts";
import { copyPath } from "./names.ts";

export class LogFile {
  /** The file as we left it. A missing file counts as empty. */
  #inode = -1;
  #size = 0;
  #changedAt = 0;
  /** Someone wrote without the lock while we held it, or a write of ours failed. */
  #disturbed = false;
  /** By our clock, when the file was last known to be ours alone. Asking for its own time would cost each write a call. */
  #oursAt = 0;
  /** Its time was seen to be later. As the clocks may differ, that is ground for doubt only. */
  #inDoubt = false;
  #nameSynced = false;
  #unsynced = false;
  #syncing: Promise<unknown> | undefined;
  #handle: AppendHandle | undefined;
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  get size(): number {
    return this.#size;
  }

  /** Call on taking the lock. Says whether the file differs from how we left it. */
  enter(): boolean {
    const stats = this.#look();
    const changed = this.#differs(stats);
    if (changed) this.#nameSynced = this.#inDoubt = false;
    this.#disturbed = false;
    this.#remember(stats);
    return changed;
  }

  /** Whether the file is how we left it. While the lock is `held`, our own writes move its time on. */
  isUntouched(held: boolean): boolean {
    const stats = this.#look();
    this.#doubt(stats);
    return !this.#inDoubt && !this.#differs(stats, held);
  }

  /** Call before giving up the lock. */
  async leave(): Promise<void> {
    await this.#syncing?.catch(() => {});
    this.#syncing = undefined;
    this.#close();
    const stats = this.#look();
    if (!this.#isAsLeft(stats)) this.#disturbed = true;
    this.#doubt(stats);
    this.#remember(stats);
  }

  /** Appends whole lines, or nothing. With `header`, a missing or empty file is begun with it. */
  append(lock: FileLock, lines: string, header?: object): void {
    try {
      this.#write(this.#open(lock, header !== undefined), lines, header);
      // Had we frozen, `fence` would have made the write go nowhere, and the caller must not take it for stored.
      lock.check();
    } catch (error) {
      this.#disturbed = true;
      this.#close();
      throw storageError(`write ${this.path}`, error);
    } finally {
      if (!this.#handle?.mayBeKept) this.#close();
    }
  }

  /** Resolves once all that was appended is on the disk, and the file's name too. */
  async sync(): Promise<void> {
    if (this.#unsynced) {
      const content = this.#handle?.sync() ?? syncFile(this.path);
      const name = this.#nameSynced ? undefined : syncFolder(dirname(this.path));
      this.#syncing = Promise.all([this.#syncing, content, name]);
      this.#unsynced = false;
      this.#nameSynced = true;
    }
    const syncing = this.#syncing;
    try {
      await syncing;
    } catch (error) {
      // A file that was erased meanwhile has nothing left to sync.
      if (codeOf(error) === "ENOENT" && this.#size === 0) return;
      this.#disturbed = this.#unsynced = true;
      this.#nameSynced = false;
      throw storageError(`sync ${this.path}`, error);
    } finally {
      if (this.#syncing === syncing) this.#syncing = undefined;
    }
  }

  /** Replaces the content with `records`. `beforeSwap` runs once the new content is safe, with the lock checked. */
  rewrite(lock: FileLock, records: Iterable<object>, beforeSwap?: () => void): Promise<void> {
    return this.#replace(lock, writing(toLines(records)), beforeSwap);
  }

  /** Rewrites a file in which `faults` were found, keeping a backup. Returns a sentence for each. */
  async repair(lock: FileLock, records: Iterable<object>, faults: readonly string[]): Promise<string[]> {
    const backup = copyPath(this.path, "bak");
    await this.#replace(lock, async (draft) => {
      await writing(toLines(records))(draft);
      await copyDurably(this.path, backup);
    });
    return faults.map((fault) => `${this.path} was rewritten because ${fault}; the original is kept as ${backup}.`);
  }

  /** Swaps the file for a copy, so that a write which the last holder had already begun goes nowhere. */
  async fence(lock: FileLock): Promise<void> {
    if (this.#look()?.isFile()) await this.#replace(lock, (draft) => copyDurably(this.path, draft));
  }

  /** Call after removing the file. */
  forget(): void {
    this.#close();
    this.#remember(undefined);
    this.#unsynced = false;
  }

  #open(lock: FileLock, create: boolean): { fd: number; stats: Stats } {
    if (this.#handle) {
      const stats = fstatSync(this.#handle.fd);
      if (stats.nlink > 0) return { fd: this.#handle.fd, stats };
      this.#close();
    }
    // Opened before the check, so that whoever takes the lock after it fences this descriptor off.
    this.#handle = new AppendHandle(this.path, create);
    lock.check();
    return { fd: this.#handle.fd, stats: fstatSync(this.#handle.fd) };
  }

  #close(): void {
    this.#handle?.close();
    this.#handle = undefined;
  }

  #write({ fd, stats }: { fd: number; stats: Stats }, lines: string, header: object | undefined): void {
    let lead = "";

    if (!this.#isAsLeft(stats)) this.#disturbed = true;
    this.#doubt(stats);
    if (stats.size === 0) {
      if (!header) throw new Error("the file was emptied while it was in use");
      lead = `${JSON.stringify(header)}\n`;
      this.#nameSynced = false;
    } else if (this.#disturbed && !endsWith(this.path, "\n")) {
      lead = "\n";
    }
    const bytes = Buffer.from(lead + lines);
    try {
      writeFileSync(fd, bytes);
    } catch (error) {
      ftruncateSync(fd, stats.size);
      throw error;
    }
    this.#inode = stats.ino;
    this.#size = stats.size + bytes.length;
    this.#oursAt = Date.now();
    this.#unsynced = true;
  }

  async #replace(lock: FileLock, fill: (draft: string) => Promise<void>, beforeSwap?: () => void): Promise<void> {
    this.#close();
    try {
      lock.check();
      await replaceFile(this.path, fill, () => {
        lock.check();
        beforeSwap?.();
      });
    } catch (error) {
      this.#disturbed = true;
      throw storageError(`rewrite ${this.path}`, error);
    }
    this.#remember(this.#look());
    this.#unsynced = false;
  }

  #look(): Stats | undefined {
    try {
      return statSync(this.path, { throwIfNoEntry: false });
    } catch {
      // Reading or writing the file will say what is wrong with it.
      this.#disturbed = true;
      return undefined;
    }
  }

  /** Catches an edit that keeps the length, made between two of our writes. */
  #doubt(stats: Stats | undefined): void {
    if (stats?.size && Math.floor(stats.ctimeMs) > this.#oursAt) this.#inDoubt = true;
  }

  #differs(stats: Stats | undefined, held = false): boolean {
    return this.#disturbed || !this.#isAsLeft(stats) || (!held && (stats?.ctimeMs ?? 0) !== this.#changedAt);
  }

  #isAsLeft(stats: Stats | undefined): boolean {
    return stats?.size ? stats.size === this.#size && stats.ino === this.#inode : this.#size === 0;
  }

  #remember(stats: Stats | undefined): void {
    this.#inode = stats?.ino ?? -1;
    this.#size = stats?.size ?? 0;
    this.#changedAt = this.#oursAt = stats?.ctimeMs ?? 0;
  }
}
