// What the channel does with each of the gateway's events.
import type { API, APIChannel, GatewayDispatchPayload, GatewayMessageCreateDispatchData } from "@discordjs/core";
import { LRUCache } from "lru-cache";
import { isRefusal } from "../calls.ts";
import type { Receiver } from "../receiver.ts";
import { CatchUp, PAGE } from "./catch-up.ts";
import { isFromPerson, readMessage, readPress } from "./inbound.ts";

interface Discord {
  readonly core: typeof import("@discordjs/core");
  readonly apiRoot: string;
  request<T>(use: (api: API) => Promise<T>, impatient?: boolean): Promise<T>;
}

export interface Events {
  connecting(): void;
  identified(botId: string): void;
  dispatch(event: GatewayDispatchPayload): void;
  close(): Promise<void>;
}

const THREAD_TYPES = new Set([10, 11, 12]);

export async function createEvents({ core, apiRoot, request }: Discord, receiver: Receiver): Promise<Events> {
  const { GatewayDispatchEvents: Event, InteractionType } = core;
  /** What is gone has nothing to say. Any other failure has the message wait, for access rules depend on the answer. */
  const lookUp = <T>(use: (api: API) => Promise<T>) =>
    request(use).catch((error) => (isRefusal(error) ? undefined : Promise.reject(error)));

  const parentIn = (channel?: APIChannel) =>
    (channel && THREAD_TYPES.has(channel.type) && "parent_id" in channel && channel.parent_id) || "";
  const parents = new LRUCache<string, string>({
    max: 20_000,
    fetchMethod: async (id) => parentIn(await lookUp((api) => api.channels.get(id))),
  });
  const parentOf = async (id: string) => (await parents.forceFetch(id)) || undefined;
  const bot = { id: "", roleIds: new Set<string>(), apiRoot, parentOf };

  /** A message that was fetched comes without its author's roles. */
  const members = new LRUCache<string, Pick<GatewayMessageCreateDispatchData, "member">>({
    max: 1000,
    ttl: 60_000,
    async fetchMethod(key) {
      const [serverId = "", userId = ""] = key.split(" ");
      return { member: await lookUp((api) => api.guilds.getMember(serverId, userId)) };
    },
  });
  async function read(message: GatewayMessageCreateDispatchData) {
    const { guild_id, member, author } = message;
    const lacksMember = guild_id && !member && isFromPerson(message);
    return readMessage({ ...message, ...(lacksMember && (await members.fetch(`${guild_id} ${author.id}`))) }, bot);
  }

  const catchUp = new CatchUp(
    {
      fetchAfter: (id, after) => request((api) => api.channels.getMessages(id, { after, limit: PAGE })),
      // Discord takes no acknowledgement and sends nothing twice, so trying again is up to us.
      take: (message) => receiver.insist(message.channel_id, () => read(message)),
    },
    receiver,
  );
  await catchUp.load();

  function dispatch(event: GatewayDispatchPayload): void {
    if (!event.d) return;
    // A server that is down is announced without its roles.
    const roles =
      event.t === Event.GuildCreate ? event.d.roles : event.t === Event.GuildRoleCreate ? [event.d.role] : [];
    for (const { id, tags } of roles ?? []) if (tags?.bot_id === bot.id) bot.roleIds.add(id);

    switch (event.t) {
      case Event.Ready:
        catchUp.ready((event.d.guilds ?? []).map(({ id }) => id));
        break;
      case Event.GuildCreate: {
        const { channels = [], threads = [] } = event.d;
        for (const channel of [...channels, ...threads]) parents.set(channel.id, parentIn(channel));
        catchUp.serverArrived(event.d);
        break;
      }
      case Event.GuildDelete:
        catchUp.serverLeft(event.d);
        break;
      case Event.ThreadCreate:
        parents.set(event.d.id, parentIn(event.d));
        break;
      case Event.MessageCreate:
        catchUp.heard(event.d);
        break;
      case Event.InteractionCreate: {
        const press = event.d;
        if (press.type !== InteractionType.MessageComponent) break;
        // Unless it is answered within three seconds, Discord shows the press as failed.
        const answer = () => request((api) => api.interactions.deferMessageUpdate(press.id, press.token), true);
        void receiver
          .insist(press.channel?.id, () => readPress(press, press.data.custom_id, bot))
          .then(async (stored) => stored && (await answer()))
          .catch(() => {});
      }
    }
  }

  return {
    connecting: () => catchUp.connecting(),
    identified(id) {
      bot.id = id;
    },
    dispatch,
    close: () => catchUp.close(),
  };
}
