// Who is answered, and in which session.
import type { Chat, InboundMessage } from "../../channels/channel.ts";
import type { Config } from "../../config/schema.ts";

type Rights = "owner" | "allowed" | "stranger";

/** `bystander` is talk in a group that is not meant for the bot. */
export function standingOf({ chat, senderId, mentioned }: InboundMessage, config: Config): Rights | "bystander" {
  const { groups = {} } = config.channels[chat.channel] ?? {};
  if (chat.groupId !== undefined && !mentioned) {
    if (groups[chat.groupId]?.requireMention ?? groups["*"]?.requireMention ?? true) return "bystander";
  }
  return rightsOf(chat.channel, senderId, config);
}

export function rightsOf(channel: string, senderId: string, { channels }: Config): Rights {
  const { allowFrom = [], owners = [] } = channels[channel] ?? {};
  // People write a telephone number with its plus, and OpenClaw's lists may name the channel.
  const spellings = [`${senderId}`, `+${senderId}`, `${channel}:${senderId}`];
  const isIn = (list: readonly string[]) => list.some((entry) => entry !== "*" && spellings.includes(entry));
  if (isIn(owners)) return "owner";
  return allowFrom.includes("*") || isIn(allowFrom) ? "allowed" : "stranger";
}

/** `telegram:42`, or `telegram:-100500+7` in a thread. Ids are escaped, so that none can spell another chat's key. */
export function sessionKeyOf({ channel, to = "", threadId }: Chat): string {
  const thread = threadId === undefined ? "" : `+${encodeURIComponent(threadId)}`;
  return `${encodeURIComponent(channel)}:${encodeURIComponent(to)}${thread}`;
}
