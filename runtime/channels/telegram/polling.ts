import type { Update } from "grammy/types";
import { waitUpTo } from "../../async/timeout.ts";
import type { Receiver } from "../receiver.ts";

type GetUpdates = (query: { offset?: number; timeout: number }, signal: AbortSignal) => Promise<Update[]>;

/** While an update waits, as a piece of an album does, this is how soon the next is seen. */
const REPOLL_MS = 200;

/**
 * Long-polls until the receiver closes. An offset confirms every update below it, so it never passes one that is not yet
 * stored. Meanwhile Telegram repeats that update along with the newer ones, which keeps the other chats going.
 */
export async function poll(
  first: Update[],
  getUpdates: GetUpdates,
  take: (update: Update) => Promise<boolean>,
  receiver: Receiver,
): Promise<void> {
  const inHand = new Map<number, { stored: boolean }>();
  let offset: number | undefined;

  const advance = () => {
    for (const [id, { stored }] of inHand) {
      if (!stored) break;
      inHand.delete(id);
      offset = id + 1;
    }
  };
  const begin = async (update: Update) => {
    const entry = { stored: false };
    inHand.set(update.update_id, entry);
    entry.stored = await take(update);
  };

  for (let updates = first, failures = 0; !receiver.signal.aborted; ) {
    const taken = updates.filter((update) => !inHand.has(update.update_id)).map(begin);
    // With nothing new, the pause keeps an answer that comes at once from making this loop spin.
    if (taken.length > 0) await waitUpTo(REPOLL_MS, Promise.all(taken));
    else if (updates !== first) await receiver.pause(updates.length > 0 ? REPOLL_MS : 50);
    advance();
    try {
      updates = await getUpdates({ offset, timeout: 30 }, receiver.signal);
      failures = 0;
    } catch (error) {
      updates = [];
      if (receiver.signal.aborted) break;
      receiver.report(error);
      await receiver.backOff(++failures);
    }
  }

  await receiver.close();
  advance();
  // If this last word is lost, the same messages come again at the next start, with the same ids.
  if (offset) await getUpdates({ offset, timeout: 0 }, AbortSignal.timeout(2000)).catch(() => {});
}
