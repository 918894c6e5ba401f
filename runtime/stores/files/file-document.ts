import { existsSync, readFileSync, type Stats, statSync } from "node:fs";
import { codeOf } from "../../config/error.ts";
import { DocumentText } from "../document-text.ts";
import { storageError } from "../errors.ts";
import { Serial } from "../serial.ts";
import type { Document, DocumentSpec } from "../stores.ts";
import { isAtRest, removeFile, replaceFile, writing } from "./disk.ts";
import { lockFile } from "./lock.ts";
import { chosenPath } from "./names.ts";

/** A JSON file that people may also edit by hand. */
export function fileDocument<T extends { readonly version: number }>(file: string, spec: DocumentSpec<T>): Document<T> {
  const content = new DocumentText(spec, file);
  const updates = new Serial();
  let seen: { readonly stats: Stats; readonly text: string } | undefined;

  function currentText(): string {
    try {
      const stats = statSync(file, { throwIfNoEntry: false });
      if (!stats) return "";
      if (stats.ino === seen?.stats.ino && stats.ctimeMs === seen.stats.ctimeMs && stats.size === seen.stats.size) {
        return seen.text;
      }
      const atRest = isAtRest(stats);
      const text = new TextDecoder().decode(readFileSync(file));
      seen = atRest ? { stats, text } : undefined;
      return text;
    } catch (error) {
      if (codeOf(error) === "ENOENT") return "";
      throw storageError(`read ${file}`, error);
    }
  }

  async function update(change: (current: T) => T | Promise<T>): Promise<T> {
    const target = chosenPath(file);
    const lock = await lockFile(target);
    const save = (text: string) =>
      replaceFile(target, writing([text]), () => lock.check()).catch((error) => {
        throw storageError(`write ${file}`, error);
      });
    try {
      seen = undefined;
      return await content.update(currentText(), change, save);
    } finally {
      lock.release();
    }
  }

  async function remove(): Promise<void> {
    const target = chosenPath(file);
    if (!existsSync(target)) return;
    const lock = await lockFile(target);
    try {
      await removeFile(target);
    } catch (error) {
      throw storageError(`remove ${file}`, error);
    } finally {
      lock.release();
    }
  }

  return {
    read: async () => content.parse(currentText()),
    update: (change) => updates.run(() => update(change)),
    remove: () => updates.run(remove),
  };
}
