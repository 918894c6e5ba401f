// A transcript that the holder of its lease appends to. pi and people may write it too, so it notices their changes.
import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { storageError } from "../errors.ts";
import { FILE_MODE, syncFile, syncFolder } from "./disk.ts";

const APPEND = constants.O_RDWR | constants.O_APPEND;

export class TranscriptFile {
  readonly path: string;
  /** The file as we left it. */
  stats: Stats | undefined;
  /** Someone else wrote between two of our writes, or one of ours failed. */
  #disturbed = false;
  #nameSynced = false;
  #unsynced = false;
  #syncing: Promise<unknown> | undefined;

  constructor(path: string) {
    this.path = path;
  }

  isAsLeft(stats = this.#look()): boolean {
    const left = this.stats;
    return (
      !this.#disturbed && stats?.ino === left?.ino && stats?.size === left?.size && stats?.ctimeMs === left?.ctimeMs
    );
  }

  /** Takes the file as it now is for ours. Says whether it differs from how we left it. */
  adopt(): boolean {
    const stats = this.#look();
    const changed = !this.isAsLeft(stats);
    // Its last writer may have died before a sync.
    if (changed) [this.#unsynced, this.#nameSynced] = [stats !== undefined, false];
    this.#disturbed = false;
    this.stats = stats;
    return changed;
  }

  /** Appends whole lines, or nothing. */
  append(lines: string, create = false): void {
    let fd: number | undefined;
    try {
      fd = openSync(this.path, create ? APPEND | constants.O_CREAT : APPEND, FILE_MODE);
      const before = fstatSync(fd);
      if (create) this.#nameSynced = false;
      else if (before.size === 0) throw new Error("the file was emptied while it was in use");
      else this.#disturbed = !this.isAsLeft(before);
      try {
        writeFileSync(fd, this.#disturbed && isTorn(fd, before.size) ? `\n${lines}` : lines);
      } catch (error) {
        ftruncateSync(fd, before.size);
        throw error;
      }
      this.stats = fstatSync(fd);
      this.#unsynced = true;
    } catch (error) {
      this.#disturbed = true;
      throw storageError(`write ${this.path}`, error);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  /** Resolves once all that was appended is on the disk, and the file's name too. */
  async sync(): Promise<void> {
    if (this.#unsynced) {
      this.#syncing = Promise.all([
        this.#syncing,
        syncFile(this.path),
        this.#nameSynced || syncFolder(dirname(this.path)),
      ]);
      [this.#unsynced, this.#nameSynced] = [false, true];
    }
    const syncing = this.#syncing;
    try {
      await syncing;
    } catch (error) {
      // A file that was removed meanwhile has nothing left to sync.
      if (!this.#look()) return;
      [this.#disturbed, this.#unsynced, this.#nameSynced] = [true, true, false];
      throw storageError(`sync ${this.path}`, error);
    } finally {
      if (this.#syncing === syncing) this.#syncing = undefined;
    }
  }

  #look(): Stats | undefined {
    try {
      return statSync(this.path, { throwIfNoEntry: false });
    } catch {
      // Reading or writing the file will say what is wrong with it.
      return undefined;
    }
  }
}

function isTorn(fd: number, size: number): boolean {
  const last = Buffer.alloc(1);
  return size > 0 && readSync(fd, last, 0, 1, size - 1) === 1 && last.toString() !== "\n";
}
