import { closeSync, constants, openSync } from "node:fs";
import { FILE_MODE, syncDescriptor } from "./disk.ts";

const APPEND = constants.O_WRONLY | constants.O_APPEND;

/** So many may stay open between writes. Others are opened for each, so no limit binds the sessions in flight. */
const MAX_KEPT = 32;
let open = 0;

/** A file that is open for appending. */
export class AppendHandle {
  readonly fd: number;
  readonly mayBeKept = open < MAX_KEPT;
  /** The owner and each sync under way: a number that is closed too soon may come to mean another file. */
  #users = 1;

  constructor(path: string, create: boolean) {
    this.fd = openSync(path, create ? APPEND | constants.O_CREAT : APPEND, FILE_MODE);
    open++;
  }

  sync(): Promise<void> {
    this.#users++;
    return syncDescriptor(this.fd).finally(() => this.close());
  }

  close(): void {
    if (--this.#users > 0) return;
    open--;
    closeSync(this.fd);
  }
}
