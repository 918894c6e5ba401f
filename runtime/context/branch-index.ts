// Where the messages of a transcript's current branch are stored, so that a page of its history reads only its own.
import type { Located, Spot, TranscriptParts, TranscriptStamp } from "../stores/stores.ts";
import type { Entry } from "../stores/transcript.ts";
import { type HistoryItem, type HistoryPage, itemReader, noteHeartbeat, notOnBranch } from "./history.ts";

/** How many messages are read at once. Some give no item, so a page may need more than its limit. */
const MIN_BATCH = 16;
const MAX_BATCH = 1000;
const OFF_BRANCH = -1;

interface Link {
  readonly id: string;
  readonly spot: Spot;
  readonly isResult: boolean;
}

export class BranchIndex {
  /** Oldest first. */
  readonly #messages: Link[] = [];
  /** For every entry: how many of the messages come before it. */
  readonly #places = new Map<string, number>();
  readonly #heartbeats = new Set<string>();
  #leaf: Link | undefined;
  stamp: TranscriptStamp;

  private constructor(stamp: TranscriptStamp) {
    this.stamp = stamp;
  }

  /**
   * `stamp` was taken before the transcript was read. An index holds no text, so there is none for a branch with an
   * entry that cannot be read again by itself. The next turn repairs such a transcript.
   */
  static of(stamp: TranscriptStamp, { entries, spots }: Located, branch: readonly Entry[]): BranchIndex | undefined {
    const index = new BranchIndex(stamp);
    let next = 0;
    for (const [place, entry] of entries.entries()) {
      const spot = spots[place];
      if (entry !== branch[next]) index.#places.set(entry.id, OFF_BRANCH);
      else if (!spot) return undefined;
      else {
        index.#add(entry, spot);
        next++;
      }
    }
    return index;
  }

  get size(): number {
    return this.#places.size;
  }

  /** Takes in entries that simply carry the branch on. After any other change it gives false, and is of no more use. */
  async catchUp(parts: TranscriptParts, stamp: TranscriptStamp): Promise<boolean> {
    const known = this.stamp;
    this.stamp = stamp;
    if (stamp.edition !== known.edition) return false;
    if (stamp.size <= known.size) return stamp.size === known.size;

    const leaf = this.#leaf;
    const tail = leaf && leaf.spot.storedId === leaf.id ? await parts.from(leaf.spot) : undefined;
    if (!tail || tail.entries[0]?.id !== leaf?.id) return false;
    for (const [place, entry] of tail.entries.entries()) {
      if (place === 0) continue;
      const isNew = typeof entry.id === "string" && entry.id !== "" && !this.#places.has(entry.id);
      const spot = tail.spots[place];
      if (!isNew || !spot || entry.parentId !== this.#leaf?.id) return false;
      this.#add(entry, spot);
    }
    return true;
  }

  /** Undefined if a message is no longer where it was. */
  async page(parts: TranscriptParts, { before, limit, toolCalls }: HistoryPage): Promise<HistoryItem[] | undefined> {
    let end = before === undefined ? this.#messages.length : (this.#places.get(before) ?? OFF_BRANCH);
    if (end === OFF_BRANCH) throw notOnBranch(before);
    const items: HistoryItem[] = [];
    const read = itemReader(this.#heartbeats, toolCalls);
    for (let batch = Math.max(limit, MIN_BATCH); end > 0 && items.length < limit; batch *= 2) {
      const start = Math.max(0, end - Math.min(batch, MAX_BATCH));
      const links = this.#messages.slice(start, end).filter(({ isResult }) => toolCalls || !isResult);
      const stored = await parts.at(links.map(({ spot }) => spot));
      end = start;
      for (let link = links.pop(); link && items.length < limit; link = links.pop()) {
        const entry = stored.pop();
        if (!entry || entry.id !== link.spot.storedId) return undefined;
        const item = read({ ...entry, id: link.id });
        if (item) items.push(item);
      }
    }
    return items.reverse();
  }

  #add(entry: Entry, spot: Spot): void {
    const { id } = entry;
    const role = entry.type === "message" && entry.message.role;
    this.#leaf = { id, spot, isResult: role === "toolResult" };
    this.#places.set(id, this.#messages.length);
    if (role === "user" || role === "assistant" || role === "toolResult") this.#messages.push(this.#leaf);
    noteHeartbeat(entry, this.#heartbeats);
  }
}
