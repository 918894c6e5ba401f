import { onTestFinished, vi } from "vitest";
import { storageError } from "../../../runtime/stores/errors.ts";
import { SqliteSession } from "../../../runtime/stores/sqlite/sqlite-session.ts";

const WRITES = {
  transcript: ["append"],
  inbox: ["accept", "start", "startTool", "suspend", "finish", "settle"],
  outbox: ["add", "confirm"],
  approvals: ["ask"],
};

/** Puts a switch in front of the file stores' writes: those for which `fails` says so find the disk full. */
export function failingDisk() {
  const disk = {
    fails: (_write: string, _argument: any): boolean => false,
    /** Fails the first write that matches, and every write after it. */
    fillAt(matches: (write: string, argument: any) => boolean) {
      let full = false;
      disk.fails = (write, argument) => {
        full ||= matches(write, argument);
        return full;
      };
    },
    free() {
      disk.fails = () => false;
    },
  };
  const { acquire } = SqliteSession.prototype;
  const wrapped = new WeakSet();
  const spy = vi.spyOn(SqliteSession.prototype, "acquire").mockImplementation(function (this: any, signal) {
    for (const [part, names] of wrapped.has(this) ? [] : Object.entries(WRITES)) {
      for (const name of names) {
        const write = this[part][name];
        this[part][name] = (...args: unknown[]) =>
          disk.fails(name, args[1]) ? Promise.reject(storageError("write", new Error("ENOSPC"))) : write(...args);
      }
    }
    wrapped.add(this);
    return acquire.call(this, signal);
  });
  onTestFinished(() => spy.mockRestore());
  return disk;
}
