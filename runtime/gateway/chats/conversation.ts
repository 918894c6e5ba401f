// Whose message it is and which session it continues, when platforms change the ids of people and groups.
import type { Chat, InboundMessage } from "../../channels/channel.ts";
import type { Config } from "../../config/schema.ts";
import { aliasesOf } from "../../stores/chat-aliases.ts";
import type { RunOptions } from "../../stores/run.ts";
import type { Stores } from "../../stores/stores.ts";

/** Who wrote, and where. It is what access and routing are decided by. */
export type Source = Pick<
  InboundMessage,
  "chat" | "parentChat" | "senderId" | "senderAliases" | "senderRoles" | "parentId" | "teamId"
>;

/** A source, with every id that its sender and its chat have had, the first of each in front. */
export interface Conversation extends Source {
  readonly senderIds: readonly string[];
  readonly chatIds: readonly string[];
  readonly sessionKey: string;
}

/** `telegram:42`, or `telegram:-100500+7` in a thread. Ids are escaped, so that none can spell another chat's key. */
export function sessionKeyOf({ channel, to = "", threadId }: Chat): string {
  const thread = threadId === undefined ? "" : `+${encodeURIComponent(threadId)}`;
  return `${encodeURIComponent(channel)}:${encodeURIComponent(to)}${thread}`;
}

/** Telegram marks no message of a forum's General topic, which a configuration names as the topic 1. */
export function topicOf({ channel, groupId, threadId }: Chat): string | undefined {
  return threadId ?? (channel === "telegram" && groupId !== undefined ? "1" : undefined);
}

/** What a run's `context` keeps of its source, so that a job which it schedules can be judged as the message was. */
export function contextOf({ senderRoles, parentId, teamId }: Source): object | undefined {
  return senderRoles || parentId || teamId ? { senderRoles, parentId, teamId } : undefined;
}

export function sourceOf({ chat, senderId, context }: RunOptions): Source | undefined {
  if (!chat || senderId === undefined) return undefined;
  const { senderRoles, parentId, teamId } = (context ?? {}) as Partial<Source>;
  return { chat, senderId, senderRoles, parentId, teamId };
}

/** Follows people and groups from one id to the next. */
export class Aliases {
  readonly #stores: Pick<Stores, "document" | "summary">;

  constructor(stores: Pick<Stores, "document" | "summary">) {
    this.#stores = stores;
  }

  /** Stores nothing, so it is fit for a stranger's message. A moved group goes by the id that its rules are under. */
  async conversationOf(given: Source, config: Config): Promise<Conversation> {
    const source = await this.#withoutReusedId(given);
    const { chat, parentChat = chat, senderId, senderAliases = [] } = source;
    const { channel, to = "" } = chat;
    const senderIds = await this.#senderIds(channel, [`${senderId}`, ...senderAliases], config);
    const isOwnChat = chat.groupId === undefined && senderIds.includes(to);
    const chatIds = isOwnChat ? senderIds : await this.#known(channel, [to]);
    const groups = config.channels[channel]?.groups ?? {};
    const ruled = chat.groupId === to ? chatIds.findLast((id) => Object.hasOwn(groups, id)) : undefined;
    const sessionKey = sessionKeyOf(parentChat.to === chat.to ? { ...parentChat, to: chatIds[0] } : parentChat);
    return { ...source, chat: ruled ? { ...chat, groupId: ruled } : chat, senderIds, chatIds, sessionKey };
  }

  async rememberSender({ chat, senderId, senderIds }: Conversation): Promise<void> {
    if (senderIds.length > 1) await this.#link(chat.channel, senderIds, `${senderId}`);
  }

  async rememberMove({ channel, to: former = "", groupId }: Chat, { to = "" }: Chat): Promise<void> {
    await this.#link(channel, await this.#known(channel, [former, to]), to, groupId !== undefined);
  }

  /** Where a chat that was stored some time ago is reached now. */
  async current(chat: Chat): Promise<Chat> {
    const { current = chat.to } = await this.#record(chat.channel, chat.to ?? "").read();
    return current === chat.to ? chat : { ...chat, to: current };
  }

  /** A telephone number that its user has left may go to someone else, who is then known by their stable id alone. */
  async #withoutReusedId(source: Source): Promise<Source> {
    const { chat, senderId, senderAliases: [stable, ...others] = [] } = source;
    if (stable === undefined) return source;
    const { ids, current = senderId } = await this.#record(chat.channel, senderId).read();
    if (current === senderId || [stable, ...others].some((id) => ids.includes(id))) return source;
    return {
      ...source,
      senderId: stable,
      senderAliases: [],
      chat: chat.to === senderId ? { ...chat, to: stable } : chat,
    };
  }

  /** Ids that are seen together for the first time start with the one that has a session already. */
  async #senderIds(channel: string, seen: string[], { agents }: Config): Promise<string[]> {
    const ids = await this.#known(channel, seen);
    if (ids.length === 1 || (await this.#record(channel, ids[0] ?? "").read()).ids.length > 0) return ids;
    for (const to of ids) {
      for (const agentId of ["main", ...agents.list.map(({ id }) => id)]) {
        if (await this.#stores.summary(agentId, sessionKeyOf({ channel, to }))) return [...new Set([to, ...ids])];
      }
    }
    return ids;
  }

  async #known(channel: string, seen: string[]): Promise<string[]> {
    const records = await Promise.all(seen.map((id) => this.#record(channel, id).read()));
    return [...new Set([...records.flatMap(({ ids }) => ids), ...seen])];
  }

  async #link(channel: string, ids: readonly string[], current: string, isGroup = false): Promise<void> {
    for (const id of ids) {
      const record = this.#record(channel, id);
      const stored = await record.read();
      if (stored.ids.length === ids.length && stored.current === current) continue;
      await record.update(() => ({ version: 1, ids: [...ids], current, isGroup }));
    }
  }

  #record(channel: string, to: string) {
    return aliasesOf(this.#stores, sessionKeyOf({ channel, to }));
  }
}
