import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { backoffMs } from "../../machines/backoff.ts";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { retry } from "../async/retry.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { isPassing } from "./calls.ts";
import type { ChannelListener, ChannelStorage, Chat } from "./channel.ts";
import { type Incoming, toMessage } from "./incoming.ts";
import { Pieces } from "./pieces.ts";

export interface ChatMove {
  readonly from: Chat;
  readonly to: Chat;
}

type Event = Incoming | ChatMove | undefined;

/** Makes sense of what a platform sent. Undefined if it is not for the agent. */
type Read = () => Event | Promise<Event>;

/** Does one step of taking an event in, and says whether it is done. */
type Attempt = (step: () => Promise<unknown>) => Promise<boolean>;

const BACKOFF = { firstMs: 250, maxMs: 30_000 };

/** Hands messages to the listener, in order within a conversation, and says which may be acknowledged. */
export class Receiver {
  readonly #reading = new KeyedMutex();
  readonly #storing = new KeyedMutex();
  readonly #pieces = new Pieces();
  readonly #stored = new LRUCache<string, true>({ max: 5000 });
  readonly #addressedThreads = new LRUCache<string, true>({ max: 5000 });
  readonly #closing = new AbortController();
  readonly #name: string;
  readonly #listener: ChannelListener;
  /** Aborts when the channel stops. */
  readonly signal: AbortSignal = this.#closing.signal;
  readonly storage?: ChannelStorage;

  constructor(name: string, listener: ChannelListener) {
    this.#name = name;
    this.#listener = listener;
    this.storage = listener.storage;
    // Any number of chats may be waiting on it, and Node would print a warning at ten.
    setMaxListeners(0, this.signal);
  }

  /** For a platform that delivers again by itself. True if the event may be acknowledged. Never rejects. */
  offer(conversation: unknown, read: Read): Promise<boolean> {
    return this.#take(String(conversation), read, (step) => this.keepTrying(step, 1));
  }

  /** Offers the event until it is taken, or the channel stops. Never rejects. */
  insist(conversation: unknown, read: Read): Promise<boolean> {
    return this.#take(String(conversation), read, (step) => this.keepTrying(step));
  }

  /** Reports each failure. False if it ran out of tries, or the channel stopped. */
  keepTrying(step: () => Promise<unknown>, tries?: number): Promise<boolean> {
    const reported = () =>
      step().catch((error) => {
        this.report(error);
        throw error;
      });
    return retry(reported, { ...BACKOFF, tries, signal: this.signal }).then(
      () => true,
      () => false,
    );
  }

  /** Waits after so many failures in a row, from 1. False if the channel stopped meanwhile. */
  backOff(failures: number): Promise<boolean> {
    return this.pause(backoffMs(BACKOFF, failures));
  }

  pause(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: this.signal }).catch(() => false);
  }

  report(error: unknown): void {
    try {
      this.#listener.onError?.(error instanceof Error ? error : new Error(String(error)));
    } catch {
      // There is nobody left to tell, and the channel must go on.
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#reading.idle();
    this.#pieces.flush();
    await this.#storing.idle();
    // Lets the acknowledgements leave before the connection closes.
    await nextTurn();
  }

  async #take(conversation: string, read: Read, attempt: Attempt): Promise<boolean> {
    if (this.signal.aborted) return false;
    const store = (step: () => Promise<unknown>) => this.#storing.run(conversation, () => attempt(step));
    let stored: boolean | Promise<boolean> = false;
    // The next event is read while this one waits, for it may be the next piece.
    await this.#reading.run(conversation, () =>
      attempt(async () => {
        const event = await this.#read(read);
        if (!event) stored = true;
        else if ("from" in event) stored = store(async () => this.#listener.onChatMoved?.(event.from, event.to));
        else stored = this.#pieces.add(event, (pieces) => store(() => this.#handOver(pieces)));
      }),
    );
    return stored;
  }

  async #read(read: Read): Promise<Event> {
    try {
      return await read();
    } catch (error) {
      if (isPassing(error)) throw error;
      return this.#skip(error);
    }
  }

  #skip(error: unknown): undefined {
    const reason = `${this.#name} sent an event that could not be read, so it was skipped: ${messageOf(error)}`;
    this.report(new ReactorError("channel_bad_event", reason));
  }

  async #handOver(pieces: readonly Incoming[]): Promise<void> {
    const keyOf = ({ chat, id }: Incoming) => `${chat.to} ${id}`;
    const fresh = pieces.filter((piece) => !this.#stored.has(keyOf(piece)));
    const thread = `${fresh[0]?.chat.to} ${fresh[0]?.chat.threadId}`;
    let message: ReturnType<typeof toMessage>;
    try {
      message = toMessage(fresh, !this.#addressedThreads.get(thread));
    } catch (error) {
      this.#skip(error);
    }
    if (!message) return;
    await this.#listener.onMessage(message);
    for (const piece of fresh) this.#stored.set(keyOf(piece), true);
    if (message.chat.threadId && (message.mentioned || !message.chat.groupId)) this.#addressedThreads.set(thread, true);
  }
}
