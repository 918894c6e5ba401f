import type { Incoming } from "./incoming.ts";

/** No platform says which piece is the last. This leaves time for the three seconds that Slack and Feishu allow. */
const QUIET_MS = 1500;
const MAX_PIECES = 100;
const COMMAND = /^\/\w+(\s|$)/;

interface Batch {
  readonly pieces: Incoming[];
  readonly quiet: NodeJS.Timeout;
  readonly stored: Promise<boolean>;
  close(): void;
}

/** Whether a message is stored, for all its pieces at once. */
type Store = (pieces: readonly Incoming[]) => Promise<boolean>;

/** Gathers the pieces of an album or a split paste. Any other message passes at once. */
export class Pieces {
  /** By sender and chat, so that others in a group may write in between. */
  readonly #batches = new Map<string, Batch>();

  /** Resolves as `store` does for the message that the piece becomes part of. */
  add(piece: Incoming, store: Store): Promise<boolean> {
    const key = JSON.stringify([piece.chat.to, piece.chat.threadId, piece.senderId]);
    let batch = this.#batches.get(key);
    if (batch?.pieces.some(({ id }) => id === piece.id)) return batch.stored;
    if (!batch || !follows(piece, batch.pieces.at(-1))) {
      batch?.close();
      batch = this.#open(key, store);
    }
    batch.pieces.push(piece);
    if ((piece.album || piece.mayContinue) && batch.pieces.length < MAX_PIECES) batch.quiet.refresh();
    else batch.close();
    return batch.stored;
  }

  /** Waits for no more pieces. */
  flush(): void {
    for (const batch of this.#batches.values()) batch.close();
  }

  #open(key: string, store: Store): Batch {
    const { promise: stored, resolve } = Promise.withResolvers<boolean>();
    const close = () => {
      clearTimeout(batch.quiet);
      this.#batches.delete(key);
      resolve(store(batch.pieces));
    };
    const batch: Batch = { pieces: [], quiet: setTimeout(close, QUIET_MS), stored, close };
    this.#batches.set(key, batch);
    return batch;
  }
}

function follows(piece: Incoming, previous: Incoming | undefined): boolean {
  if (piece.pressed || !piece.forwarded !== !previous?.forwarded) return false;
  return piece.album || previous?.album ? piece.album === previous?.album : !COMMAND.test(piece.text);
}
