import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import type { ChannelListener, InboundMessage } from "./channel.ts";

/** Turns a platform's event into a message, or into undefined if it is not for the agent. */
type Read = () => InboundMessage | undefined | Promise<InboundMessage | undefined>;

/** Hands messages to the listener, in order within a conversation, and says which may be acknowledged. */
export class Receiver {
  private readonly conversations = new KeyedMutex();
  private readonly stored = new LRUCache<string, true>({ max: 5000 });
  private readonly closing = new AbortController();
  /** Aborts when the channel stops. */
  readonly signal: AbortSignal = this.closing.signal;
  private readonly name: string;
  private readonly listener: ChannelListener;

  constructor(name: string, listener: ChannelListener) {
    this.name = name;
    this.listener = listener;
    // Any number of chats may be waiting on it, and Node would print a warning at ten.
    setMaxListeners(0, this.signal);
  }

  /** For a platform that delivers again by itself. True if the event may be acknowledged. Never rejects. */
  offer(conversation: unknown, read: Read): Promise<boolean> {
    return this.conversations.run(String(conversation), async () => !this.signal.aborted && this.handOver(read));
  }

  /** Offers the event until it is taken, or the channel stops. Never rejects. */
  insist(conversation: unknown, read: Read): Promise<boolean> {
    const arrivedInTime = !this.signal.aborted;
    return this.conversations.run(String(conversation), async () => {
      for (let failures = 0; arrivedInTime; failures++) {
        if (await this.handOver(read)) return true;
        if (!(await this.backOff(failures))) break;
      }
      return false;
    });
  }

  /** Waits from a quarter of a second up to half a minute. False if the channel stopped meanwhile. */
  backOff(failures: number): Promise<boolean> {
    return this.pause(Math.min(250 * 2 ** failures, 30_000));
  }

  pause(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: this.signal }).catch(() => false);
  }

  report(error: unknown): void {
    try {
      this.listener.onError?.(error instanceof Error ? error : new Error(String(error)));
    } catch {
      // There is nobody left to tell, and the channel must go on.
    }
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.conversations.idle();
    // Lets the acknowledgements leave before the connection closes.
    await nextTurn();
  }

  private async handOver(read: Read): Promise<boolean> {
    let message: InboundMessage | undefined;
    try {
      message = await read();
    } catch (error) {
      const reason = `${this.name} sent an event that could not be read, so it was skipped: ${messageOf(error)}`;
      this.report(new ReactorError("channel_bad_event", reason));
    }
    if (!message || !(message.text || message.quoted || message.loadImages)) return true;
    const key = `${message.chat.to} ${message.id}`;
    try {
      if (!this.stored.has(key)) await this.listener.onMessage(message);
      this.stored.set(key, true);
      return true;
    } catch (error) {
      this.report(error);
      return false;
    }
  }
}
