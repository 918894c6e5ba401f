// Discord replays missed messages only to a session that is resumed. After any other gap they are fetched.
import type { APIMessage, GatewayGuildCreateDispatchData, GatewayMessageCreateDispatchData } from "@discordjs/core";
import { z } from "zod";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { isRefusal } from "../calls.ts";
import type { Receiver } from "../receiver.ts";

type Message = GatewayMessageCreateDispatchData;

interface Source {
  /** Up to `PAGE` messages that follow the given one, in any order. */
  fetchAfter(channelId: string, messageId: string): Promise<APIMessage[]>;
  /** Whether it was stored. */
  take(message: Message): Promise<boolean>;
}

export const PAGE = 100;
const MAX_DIRECT_CHATS = 1000;
/** Categories and forums hold no messages themselves. */
const CONTAINERS = new Set([4, 15, 16]);

const positionSchema = z.object({
  /** Ids grow with time, and every message up to this one has been dealt with. */
  readTo: z.string().regex(/^\d+$/),
  /** Discord does not list a bot's direct chats. */
  directChats: z.array(z.string()),
});

/** The first id of that millisecond. */
const idAt = (time: number) => BigInt(time - Date.UTC(2015, 0)) << 22n;
const idOf = (text: string | null | undefined) => (text && /^\d+$/.test(text) ? BigInt(text) : 0n);
// biome-ignore-start lint/complexity/useMathMinMax: Math takes no bigint.
const max = (a: bigint, b: bigint) => (a > b ? a : b);
const min = (a: bigint, b: bigint) => (a < b ? a : b);
// biome-ignore-end lint/complexity/useMathMinMax: as above.

export class CatchUp {
  /** Keeps a channel's new messages behind its missed ones. */
  readonly #channels = new KeyedMutex();
  readonly #saving = new KeyedMutex();
  /** Work that is not finished, each with the id that the position may not pass until it is. */
  readonly #holds = new Map<unknown, bigint>();
  readonly #arrivedServers = new Set<string>();
  readonly #directChats = new Set<string>();
  readonly #startedAt = idAt(Date.now());
  #newest?: bigint;
  #saved = "";
  readonly #source: Source;
  readonly #receiver: Receiver;

  constructor(source: Source, receiver: Receiver) {
    this.#source = source;
    this.#receiver = receiver;
  }

  async load(): Promise<void> {
    const stored = positionSchema.safeParse(await this.#receiver.storage?.read()).data;
    this.#newest = stored && BigInt(stored.readTo);
    for (const id of stored?.directChats ?? []) this.#directChats.add(id);
    await this.#save();
  }

  connecting(): void {
    this.#arrivedServers.clear();
  }

  /** A new session has begun. The SDK may tell of a server's arrival before it tells of this. */
  ready(serverIds: readonly string[]): void {
    const after = this.#position();
    for (const id of serverIds) if (!this.#arrivedServers.has(id)) this.#holds.set(id, after);
    for (const id of this.#directChats) this.#fetch(id, after);
  }

  serverArrived({ id, unavailable, joined_at, channels = [], threads = [] }: GatewayGuildCreateDispatchData): void {
    if (unavailable) return;
    // What was said before the bot joined was not said to it.
    const after = max(this.#holds.get(id) ?? this.#position(), idAt(Date.parse(joined_at) || 0));
    for (const channel of [...channels, ...threads]) {
      const isBehind = "last_message_id" in channel && idOf(channel.last_message_id) > after;
      if (isBehind && !CONTAINERS.has(channel.type)) this.#fetch(channel.id, after, id);
    }
    this.#arrivedServers.add(id);
    this.#holds.delete(id);
  }

  /** The bot was removed from it, or it is down. */
  serverLeft({ id, unavailable }: { id: string; unavailable?: boolean }): void {
    if (unavailable) this.#holds.set(id, this.#holds.get(id) ?? this.#position());
    else this.#holds.delete(id);
  }

  heard(message: Message): void {
    const { channel_id, guild_id } = message;
    if (!guild_id) this.#noteDirectChat(channel_id);
    this.#holds.set(message, max(0n, idOf(message.id) - 1n));
    void this.#channels.run(channel_id, () => {
      void this.#take(message).then((stored) => stored && this.#release(message));
    });
  }

  async close(): Promise<void> {
    await this.#save();
  }

  #noteDirectChat(id: string): void {
    const isNew = !this.#directChats.delete(id);
    const [oldest = ""] = this.#directChats.add(id);
    if (this.#directChats.size > MAX_DIRECT_CHATS) this.#directChats.delete(oldest);
    if (isNew) void this.#save();
  }

  #fetch(channel_id: string, after: bigint, guild_id?: string): void {
    const hold = Symbol();
    this.#holds.set(hold, after);
    let last = after;
    const readAll = async () => {
      for (let more = true; more && !this.#receiver.signal.aborted; ) {
        // A server lists also the channels that the bot may not see.
        const page = await this.#source.fetchAfter(channel_id, String(last)).catch((error) => {
          if (isRefusal(error)) return [];
          throw error;
        });
        for (const message of page.toSorted((a, b) => Number(idOf(a.id) - idOf(b.id)))) {
          if (!(await this.#take({ ...message, guild_id }))) return;
          last = idOf(message.id);
        }
        more = page.length === PAGE;
      }
    };
    void this.#channels.run(channel_id, async () => {
      await this.#receiver.keepTrying(readAll);
      if (!this.#receiver.signal.aborted) this.#release(hold);
    });
  }

  async #take(message: Message): Promise<boolean> {
    const stored = await this.#source.take(message);
    if (stored) this.#newest = max(this.#newest ?? 0n, idOf(message.id));
    return stored;
  }

  #release(hold: unknown): void {
    this.#holds.delete(hold);
    void this.#save();
  }

  #position(): bigint {
    return this.#holds.values().reduce(min, this.#newest ?? this.#startedAt);
  }

  /** A position that is lost or late only has some messages offered again, with the same ids. */
  #save(): Promise<void> {
    const write = async () => {
      const position = { readTo: String(this.#position()), directChats: [...this.#directChats] };
      const text = JSON.stringify(position);
      if (text !== this.#saved) await this.#receiver.storage?.write(position);
      this.#saved = text;
    };
    return this.#saving.run("", write).catch((error) => this.#receiver.report(error));
  }
}
