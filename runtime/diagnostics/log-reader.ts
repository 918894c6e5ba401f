import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { olderLogFile } from "./log-file.ts";

const CHUNK_BYTES = 1 << 16;

/** Reads a log from its older file on, and follows it through rotation, truncation and removal. */
export class LogReader {
  #open?: { readonly fd: number; readonly decoder: StringDecoder; position: number; rest: string };
  #olderMark?: string;
  private readonly file: string;

  constructor(file: string) {
    this.file = file;
  }

  /** The whole lines that have been written since the last call. */
  *read(): Generator<string> {
    const previous = this.#open && fstatSync(this.#open.fd).ino;
    const current = statSync(this.file, { throwIfNoEntry: false });
    yield* this.#drain();
    if (previous !== undefined && previous === current?.ino) return;
    // The older file is news at first, and later only if the log turned over twice between two reads.
    const older = statSync(olderLogFile(this.file), { throwIfNoEntry: false });
    const mark = older && `${older.ino} ${older.size} ${older.mtimeMs}`;
    if (older?.isFile() && older.ino !== previous && mark !== this.#olderMark)
      yield* this.#turnTo(olderLogFile(this.file));
    this.#olderMark = mark;
    if (current?.isFile()) yield* this.#turnTo(this.file);
  }

  close(): void {
    if (this.#open) closeSync(this.#open.fd);
    this.#open = undefined;
  }

  *#turnTo(file: string): Generator<string> {
    this.close();
    this.#open = { fd: openSync(file, "r"), decoder: new StringDecoder(), position: 0, rest: "" };
    yield* this.#drain();
  }

  *#drain(): Generator<string> {
    const open = this.#open;
    if (!open) return;
    if (fstatSync(open.fd).size < open.position) Object.assign(open, { position: 0, rest: "" });
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (;;) {
      const bytes = readSync(open.fd, chunk, 0, CHUNK_BYTES, open.position);
      if (bytes === 0) return;
      open.position += bytes;
      const lines = open.decoder.write(chunk.subarray(0, bytes)).split("\n");
      lines[0] = open.rest + lines[0];
      open.rest = lines.pop() ?? "";
      yield* lines;
    }
  }
}
