// Small JSON values that processes share, in a row or a file.
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { storageError } from "./errors.ts";
import { digest, type Sql } from "./sql.ts";
import type { Document, DocumentSpec, Lease } from "./stores.ts";

/** Where a document's text is kept. */
export interface DocumentPlace<Lock extends Lease = Lease> {
  /** For errors. */
  readonly name: string;
  load(): Promise<string | undefined>;
  lock(): Promise<Lock>;
  save(text: string, before: string | undefined, lock: Lock): Promise<void>;
  remove(lock: Lock): Promise<void>;
}

const encode = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;

export function documentAt<T extends { readonly version: number }, Lock extends Lease>(
  place: DocumentPlace<Lock>,
  spec: DocumentSpec<T>,
): Document<T> {
  const updates = new KeyedMutex<void>();
  let last: { readonly text: string; readonly value: T } | undefined;

  function parse(text = ""): T {
    if (last?.text !== text) last = { text, value: decode(text, spec, place.name) };
    return last.value;
  }

  async function locked<R>(work: (lock: Lock) => Promise<R>): Promise<R> {
    const lock = await place.lock();
    return work(lock).finally(() => lock.release());
  }

  async function update(change: (current: T) => T | Promise<T>, lock: Lock): Promise<T> {
    const stored = await place.load();
    const current = parse(stored);
    // A person's text may be laid out differently.
    const before = encode(current);
    try {
      const value = await change(current);
      const text = encode(value);
      if (text === before) return current;
      await place.save(text, stored, lock);
      last = { text, value };
      return value;
    } catch (error) {
      // `change` may have altered the value in place.
      last = undefined;
      throw error;
    }
  }

  return {
    read: async () => parse(await place.load()),
    update: (change) => updates.run(undefined, () => locked((lock) => update(change, lock))),
    remove: () =>
      updates.run(undefined, async () => {
        if ((await place.load()) !== undefined) await locked(place.remove);
      }),
  };
}

/** `database` names it in errors. */
export function documentRow(sql: Sql, database: string, name: string, lock: DocumentPlace["lock"]): DocumentPlace {
  const id = digest(name);
  return {
    name: `The document ${JSON.stringify(name)} in ${database}`,
    lock,
    load: async () => (await sql.read<{ body: string }>("SELECT body FROM documents WHERE id = $1", [id]))[0]?.body,
    // The change may have spent a refresh token, so it is stored even if the lock was lost, unless the row has changed.
    async save(text, before) {
      const stored = await sql.write(
        `INSERT INTO documents AS d (id, name, body) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET body = $3 WHERE d.body IN ($3, $4) RETURNING 1`,
        [id, JSON.stringify(name), text, before ?? null],
      );
      if (stored.length === 0) throw storageError(`write the document ${name}`, "it changed while its lock was lost");
    },
    remove: () => sql.purge("DELETE FROM documents WHERE id = $1", [id]),
  };
}

function decode<T>(text: string, spec: DocumentSpec<T>, place: string): T {
  let stored: unknown;
  try {
    stored = text.trim() === "" ? undefined : JSON.parse(text);
  } catch (error) {
    // The parser's own message may quote the text, and documents hold keys.
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const near = position ? ` (line ${text.slice(0, Number(position)).split("\n").length})` : "";
    throw new ReactorError("unreadable", `${place} is not valid JSON${near}. Correct it or remove it.`);
  }
  try {
    return spec.parse(stored);
  } catch (cause) {
    if (cause instanceof ReactorError) throw cause;
    throw new ReactorError("unreadable", `${place} cannot be used: ${messageOf(cause)}`, { cause });
  }
}
