// Shows replies as they are written. A draft is a nicety: it keeps to the platform's pace, and no reply fails for it.
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { KeyedMutex } from "../async/keyed-mutex.ts";
import { timeout } from "../async/timeout.ts";
import { retryAfterOf } from "./calls.ts";
import type { Draft } from "./channel.ts";
import type { Address, Drafting, Preview } from "./platform.ts";

/** The longest that a reply waits behind its own draft. */
const SHOW_TIMEOUT_MS = 3000;
const CHAT_GAP_MS = 1000;

interface Live {
  readonly preview: Preview;
  /** Aborts when a reply takes its place, or the platform fails to show it. */
  readonly ended: AbortController;
  /** The text that is yet to be shown. */
  wanted?: string;
  showing?: Promise<void>;
}

export class Drafts {
  readonly #live = new LRUCache<string, Live>({ max: 1000 });
  /** When each chat may next be written to, and when any may. */
  readonly #chatFreeAt = new LRUCache<string, number>({ max: 1000 });
  #freeAt = 0;
  readonly #platform: Drafting;
  readonly #sending: KeyedMutex;

  /** `sending` is held, by chat, while a reply goes out. */
  constructor(platform: Drafting, sending: KeyedMutex) {
    this.#platform = platform;
    this.#sending = sending;
  }

  async show(chat: Address, { text, senderId }: Draft): Promise<void> {
    if (!text.trim()) return this.take(chat)?.remove?.();
    let live = this.#live.get(keyOf(chat));
    if (!live) {
      const preview = this.#platform.open(chat, senderId);
      if (!preview) return;
      live = { preview, ended: new AbortController() };
      this.#live.set(keyOf(chat), live);
    }
    if (live.ended.signal.aborted) return;
    live.wanted = text;
    live.showing ??= this.#keepUp(chat, live);
    return live.showing;
  }

  /** Ends the chat's draft, and gives what it has put on the screen. */
  take(chat: Address): Preview | undefined {
    const live = this.#live.get(keyOf(chat));
    this.#live.delete(keyOf(chat));
    live?.ended.abort();
    return live?.preview;
  }

  async #keepUp({ to }: Address, live: Live): Promise<void> {
    const { signal } = live.ended;
    const waitMs = () => Math.max(this.#freeAt, this.#chatFreeAt.get(to) ?? 0) - performance.now();
    const showIfDue = async () => {
      const text = live.wanted;
      if (text === undefined || signal.aborted || waitMs() > 0) return;
      live.wanted = undefined;
      this.#freeAt = performance.now() + this.#platform.gapMs;
      await timeout(live.preview.show(text), { ms: SHOW_TIMEOUT_MS });
      this.#chatFreeAt.set(to, performance.now() + CHAT_GAP_MS);
    };
    try {
      while (live.wanted !== undefined) {
        await sleep(Math.max(0, waitMs()), undefined, { signal });
        await this.#sending.run(to, showIfDue);
      }
    } catch (error) {
      live.ended.abort();
      this.#freeAt = Math.max(this.#freeAt, performance.now() + retryAfterOf(error));
    }
    live.showing = undefined;
  }
}

const keyOf = ({ to, threadId }: Address) => `${to} ${threadId}`;
