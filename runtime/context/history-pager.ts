// Pages of stored histories. Only a transcript's whole tree says which entries are on its branch and what ids the mended
// ones have, so the first page reads it all. That leaves an index, and later pages cost by their limit.
import { LRUCache } from "lru-cache";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import type { SessionAddress, Stores, TranscriptParts } from "../stores/stores.ts";
import { BranchIndex } from "./branch-index.ts";
import { currentBranch } from "./conversation.ts";
import { type HistoryItem, type HistoryPage, historyOf } from "./history.ts";

/** Over all indexes. A longer transcript is indexed too, but alone. */
const MAX_ENTRIES = 200_000;
/** What keeping a session takes, counted in entries. */
const SESSION_WEIGHT = 10;

interface Kept {
  readonly turns: KeyedMutex<void>;
  index?: BranchIndex | undefined;
}

const caches = new WeakMap<Stores, LRUCache<string, Kept>>();

export async function storedHistory(
  stores: Stores,
  address: SessionAddress,
  page: HistoryPage,
): Promise<HistoryItem[]> {
  const cache = caches.get(stores) ?? new LRUCache({ maxSize: MAX_ENTRIES, sizeCalculation: weightOf });
  caches.set(stores, cache);
  const id = JSON.stringify([address.agentId, address.key, address.file]);
  const kept = cache.get(id) ?? { turns: new KeyedMutex<void>() };
  cache.set(id, kept);
  try {
    return await kept.turns.run(undefined, () => read(stores.session(address).transcript.parts(), page, kept));
  } finally {
    // The cache weighs a value only when it is new to it.
    cache.delete(id);
    cache.set(id, kept);
  }
}

async function read(parts: TranscriptParts, page: HistoryPage, kept: Kept): Promise<HistoryItem[]> {
  const { index } = kept;
  const stamp = await parts.stamp(index?.stamp);
  // Set aside until it is known to hold, since catching up may fail halfway.
  kept.index = undefined;
  if (stamp && (await index?.catchUp(parts, stamp))) kept.index = index;
  const items = await kept.index?.page(parts, page);
  if (items) return items;

  const all = await parts.all();
  const branch = currentBranch(all.entries);
  kept.index = stamp && BranchIndex.of(stamp, all, branch);
  return historyOf(branch, page);
}

function weightOf({ index }: Kept): number {
  return Math.min(SESSION_WEIGHT + (index?.size ?? 0), MAX_ENTRIES);
}
