// A document in a JSON file, which people may also edit by hand.
import { readFileSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../../config/error.ts";
import { type DocumentPlace, documentAt } from "../documents.ts";
import { failedTo, storageError } from "../errors.ts";
import type { Document, DocumentSpec, Lease } from "../stores.ts";
import { type Fence, isAtRest, removeFile, replaceFile, syncFolder, writing } from "./disk.ts";
import { chosenPath } from "./names.ts";

type Lock = (file: string) => Promise<Lease & { readonly fence: Fence }>;

/** For reading only. To change a file, give `Stores.document` its path. */
export function fileDocument<T extends { readonly version: number }>(
  file: string,
  spec: DocumentSpec<T>,
): Pick<Document<T>, "read"> {
  return documentAt(
    documentFile(file, () => Promise.reject(storageError(`write ${file}`, "it is only read"))),
    spec,
  );
}

export function documentFile(file: string, lock: Lock): DocumentPlace<Awaited<ReturnType<Lock>>> {
  let seen: { readonly stats: Stats; readonly text: string } | undefined;
  return {
    name: file,
    lock: () => lock(chosenPath(file)),

    async load() {
      try {
        const stats = statSync(file, { throwIfNoEntry: false });
        if (!stats) return undefined;
        const { ino, ctimeMs, size } = stats;
        if (ino === seen?.stats.ino && ctimeMs === seen.stats.ctimeMs && size === seen.stats.size) return seen.text;
        const atRest = isAtRest(stats);
        const text = new TextDecoder().decode(readFileSync(file));
        seen = atRest ? { stats, text } : undefined;
        return text;
      } catch (error) {
        if (codeOf(error) === "ENOENT") return undefined;
        throw storageError(`read ${file}`, error);
      }
    },

    save: (text, _before, { fence }) =>
      replaceFile(chosenPath(file), writing([text]), undefined, fence).catch(failedTo(`write ${file}`)),

    async remove({ fence }) {
      const target = chosenPath(file);
      await fence(() => removeFile(target));
      await syncFolder(dirname(target)).catch(failedTo(`remove ${file}`));
    },
  };
}
