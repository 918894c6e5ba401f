import { randomUUID } from "node:crypto";
import type { Entry, EntryBody, ToolCallPart } from "../stores/transcript.ts";
import { modelMessage } from "./entry-message.ts";

export type CompactionEntry = Extract<Entry, { type: "compaction" }>;

/** The part of a transcript that a model can still be sent. */
export class Conversation {
  #entries: Entry[];
  #compaction: CompactionEntry | undefined;

  /** Takes a whole transcript, in the order stored. */
  constructor(entries: readonly Entry[]) {
    this.#entries = currentBranch(entries);
    const compaction = this.#entries.findLast((entry) => entry.type === "compaction");
    if (compaction) this.#forgetBefore(compaction);
  }

  /** The current branch from the last compaction's first kept entry. The array only grows, until a compaction replaces it. */
  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** The last compaction, whose summary stands for everything before `entries`. */
  get compaction(): CompactionEntry | undefined {
    return this.#compaction;
  }

  get leafId(): string | null {
    return this.#entries.at(-1)?.id ?? null;
  }

  /** Adds an entry at once. Storing it is the caller's job. */
  append(body: EntryBody): Entry {
    // Longer than pi's eight digits, since the ids that were let go cannot be checked for a clash.
    const id = randomUUID().slice(-12);
    const entry: Entry = { ...body, id, parentId: this.leafId, timestamp: new Date().toISOString() };
    this.#entries.push(entry);
    if (entry.type === "compaction") this.#forgetBefore(entry);
    return entry;
  }

  #forgetBefore(compaction: CompactionEntry) {
    const first = compaction.firstKeptEntryId;
    // If the first kept entry was a damaged line, its child takes its place.
    const start = this.#entries.findIndex(
      (entry) => entry.id === first || entry.parentId === first || entry === compaction,
    );
    this.#entries = this.#entries.slice(start);
    this.#compaction = compaction;
  }
}

/** The path from the root to the last entry. An entry whose parent is lost follows the one stored before it. */
export function currentBranch(entries: readonly Entry[]): Entry[] {
  const places = new Map<string, number>();
  const parents = entries.map(({ id, parentId }, place) => {
    const parent = parentId === null ? -1 : (places.get(parentId) ?? place - 1);
    places.set(id, place);
    return parent;
  });
  const branch: Entry[] = [];
  for (let place = entries.length - 1; place >= 0; place = parents[place] ?? -1) branch.push(entries[place] as Entry);
  return branch.reverse();
}

/** The calls of the last assistant message that have no result: after a crash, their outcome is unknown. */
export function unansweredCalls({ entries }: Conversation): ToolCallPart[] {
  const answered: string[] = [];
  for (let place = entries.length - 1; place >= 0; place--) {
    const message = modelMessage(entries[place] as Entry);
    if (message?.role === "toolResult") answered.push(message.toolCallId);
    if (message?.role !== "assistant") continue;
    return message.content
      .filter((part) => part.type === "toolCall")
      .filter((call) => {
        // Some servers give every call the same id, so one result answers one call.
        const result = answered.indexOf(call.id);
        if (result >= 0) answered.splice(result, 1);
        return result < 0;
      });
  }
  return [];
}
