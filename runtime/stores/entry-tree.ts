// Builds a sound conversation tree from stored entries: ids are unique, and every parent comes before its children.
import { isDeepStrictEqual } from "node:util";
import type { Entry } from "./transcript.ts";

export class EntryTree {
  readonly entries: Entry[] = [];
  /** What had to be mended, as clauses. */
  readonly faults = new Set<string>();
  /** By the id in the file, which is not the entry's own if it had to be given another. */
  readonly #byStoredId = new Map<string, Entry>();
  readonly #ids = new Set<string>();
  /** For an entry that is gone: the parent that its children get instead, and the first of those children. */
  readonly #standIns = new Map<string, string | null>();
  readonly #heirs = new Map<string, string>();
  private readonly linked: boolean;

  /** `linked` is false for version 1, whose entries have no ids and simply follow each other. */
  constructor(linked: boolean) {
    this.linked = linked;
  }

  /** Takes `record` over, and may alter it. */
  add(record: Record<string, unknown>, line: number): void {
    const storedId = this.linked && typeof record.id === "string" && record.id !== "" ? record.id : undefined;
    const twin = storedId === undefined ? undefined : this.#byStoredId.get(storedId);
    if (twin && isDeepStrictEqual(twin, record)) {
      this.faults.add("some entries are stored twice");
      return;
    }
    const id = storedId === undefined || this.#ids.has(storedId) ? this.#newId(line) : storedId;
    if (this.linked && id !== storedId) this.faults.add("some entries have no id of their own");

    const parentId = this.#parentOf(id, this.linked ? record.parentId : undefined);
    const entry = Object.assign(record, { id, parentId }) as Entry;
    if (entry.type === "compaction") {
      const kept = entry.firstKeptEntryId;
      entry.firstKeptEntryId = this.#byStoredId.get(kept)?.id ?? this.#heirs.get(kept) ?? kept;
    }
    this.entries.push(entry);
    this.#ids.add(id);
    this.#byStoredId.set(storedId ?? id, entry);
  }

  /** What is left of a damaged line may still say where its entry hung, which keeps its children on their branch. */
  lose(fragment: string): void {
    const [, id, parentId] = /"id":"([^"]+)","parentId":"([^"]+)"/.exec(fragment) ?? [];
    if (id === undefined || parentId === undefined) return;
    const parent = this.#byStoredId.get(parentId)?.id ?? this.#standIns.get(parentId);
    if (parent !== undefined) this.#standIns.set(id, parent);
  }

  #parentOf(id: string, stored: unknown): string | null {
    if (stored === null) return null;
    const parent = typeof stored === "string" ? this.#byStoredId.get(stored) : undefined;
    if (parent) return parent.id;

    if (this.linked) this.faults.add("some entries have no parent before them, and now follow an earlier entry");
    const previous = this.entries.at(-1)?.id ?? null;
    if (typeof stored !== "string") return previous;
    if (!this.#heirs.has(stored)) this.#heirs.set(stored, id);
    if (!this.#standIns.has(stored)) this.#standIns.set(stored, previous);
    return this.#standIns.get(stored) ?? null;
  }

  /** Follows from the line, so that reading a file and later repairing it give the same ids. */
  #newId(line: number): string {
    let id = line.toString(16).padStart(8, "0");
    if (this.#ids.has(id)) id = `${id}-${this.entries.length}`;
    return id;
  }
}
