import type { APIMessage, GatewayMessageCreateDispatchData } from "@discordjs/core";
import { type Attachment, contentOf, download } from "../attachments.ts";
import type { InboundMessage } from "../channel.ts";

/** Plain messages and replies. The other types are notices: someone joined, pinned or boosted. */
const WRITTEN_BY_HAND = new Set([0, 19]);

interface Bot {
  readonly id: string;
  /** A server gives a bot a role of the same name, and users who pick a mention cannot tell the two apart. */
  readonly roleIds: ReadonlySet<string>;
}

export function readMessage(
  message: GatewayMessageCreateDispatchData,
  bot: Bot,
  apiRoot: string,
): InboundMessage | undefined {
  const { author, guild_id, mentions = [], referenced_message: target } = message;
  if (author.bot || message.webhook_id || !WRITTEN_BY_HAND.has(message.type ?? 0)) return;

  const content = message.content.replace(/<@&(\d+)>/g, (role, id) => (bot.roleIds.has(id) ? `<@${bot.id}>` : role));
  const namesRole = content !== message.content;
  const addressed = content.replace(new RegExp(`^<@!?${bot.id}>[,:]?`), "").trim() || content;
  const text = addressed.replace(/<@!?(\d+)>/g, (mention, id) => {
    const user = mentions.find((mentioned) => mentioned.id === id);
    return user ? `@${user.global_name ?? user.username}` : mention;
  });
  const answered = target?.author.id === bot.id;
  const other = message.message_snapshots?.[0]?.message ?? (answered ? undefined : target);
  const quote = other ? { text: other.content, attachments: attachmentsOf(other, apiRoot) } : undefined;
  return {
    id: message.id,
    // A thread is a channel with an id of its own. The group is the server, so its rules hold in every thread.
    chat: { channel: "discord", to: message.channel_id, ...(guild_id && { groupId: guild_id }) },
    senderId: author.id,
    senderName: message.member?.nick ?? author.global_name ?? author.username,
    mentioned: mentions.some(({ id }) => id === bot.id) || namesRole || answered,
    ...contentOf(text, attachmentsOf(message, apiRoot), quote),
  };
}

function attachmentsOf(
  { attachments = [], sticker_items = [] }: Pick<APIMessage, "attachments" | "sticker_items">,
  apiRoot: string,
): Attachment[] {
  const files = attachments.map(({ filename, content_type, url }) => ({
    name: filename,
    mimeType: content_type,
    download: () => download(url, apiRoot),
  }));
  return [...files, ...sticker_items.map(({ name }) => ({ name: `sticker ${name}` }))];
}
