import type { APIEmbed, APIInteraction, APIMessage, GatewayMessageCreateDispatchData } from "@discordjs/core";
import { download } from "../attachments.ts";
import { type Content, type Incoming, note, toLines, UNKNOWN_QUOTE } from "../incoming.ts";
import { spellOut } from "../markup.ts";

/** Plain messages and replies. The other types are notices: someone joined, pinned or boosted. */
const WRITTEN_BY_HAND = new Set([0, 19]);
const VOICE_MESSAGE = 1 << 13;

export interface Bot {
  readonly id: string;
  /** A server gives a bot a role of the same name, and users who pick a mention cannot tell the two apart. */
  readonly roleIds: ReadonlySet<string>;
  readonly apiRoot: string;
  /** The channel that holds a thread. Undefined for what is no thread. */
  parentOf(channelId: string): Promise<string | undefined>;
}

type Message = GatewayMessageCreateDispatchData;
type Origin = Pick<Message, "channel_id" | "guild_id" | "author"> & {
  member?: { nick?: string | null; roles: string[] };
};

export const isFromPerson = ({ author, webhook_id, type = 0 }: Message) =>
  !author.bot && !webhook_id && WRITTEN_BY_HAND.has(type);

export async function readMessage(message: Message, bot: Bot): Promise<Incoming | undefined> {
  if (!isFromPerson(message)) return;
  const { mentions = [], referenced_message: target, message_snapshots: snapshots = [], embeds = [] } = message;

  const content = message.content.replace(/<@&(\d+)>/g, (role, id) => (bot.roleIds.has(id) ? `<@${bot.id}>` : role));
  const namesRole = content !== message.content;
  const addressed = content.replace(new RegExp(`^<@!?${bot.id}>[,:]?`), "").trim() || content;
  const others = [...(target ? [target] : []), ...snapshots.map((snapshot) => snapshot.message)];
  return {
    id: message.id,
    ...(await originOf(message, bot)),
    mentioned: mentions.some(({ id }) => id === bot.id) || namesRole || target?.author.id === bot.id,
    ...contentOf({ ...message, content: addressed, embeds: [] }, bot),
    // A person's own embeds are previews of their links, in the words of whoever made the page.
    quotes: [
      ...(target === null ? [UNKNOWN_QUOTE] : []),
      ...others.map((other) => contentOf(other, bot)),
      ...embeds.map((embed) => ({ text: embedText(embed) })),
    ],
    ...(snapshots.length > 0 && { forwarded: true }),
  };
}

export async function readPress(press: APIInteraction, text: string, bot: Bot): Promise<Incoming | undefined> {
  const { id, guild_id, member, user: author = member?.user } = press;
  const channel_id = press.channel?.id ?? press.channel_id;
  if (!author || !channel_id) return;
  const origin = await originOf({ channel_id, guild_id, author, member }, bot);
  return { id: `press-${id}`, ...origin, text, mentioned: true, pressed: true };
}

async function originOf({ channel_id, guild_id, author, member }: Origin, bot: Bot) {
  return {
    // A thread is a channel with an id of its own. The group is the server, so its rules hold in every thread.
    chat: { channel: "discord", to: channel_id, ...(guild_id && { groupId: guild_id }) },
    senderId: author.id,
    senderName: member?.nick ?? author.global_name ?? author.username,
    senderRoles: member?.roles,
    parentId: guild_id && (await bot.parentOf(channel_id)),
  };
}

function contentOf(message: Partial<APIMessage>, { apiRoot }: Bot): Content {
  const { content = "", mentions = [], attachments = [], embeds = [], sticker_items = [], poll, flags = 0 } = message;
  const written = content.replace(/<@!?(\d+)>/g, (mention, id) => {
    const user = mentions.find((mentioned) => mentioned.id === id);
    return user ? `@${user.global_name ?? user.username}` : mention;
  });
  return {
    text: toLines(
      written,
      ...embeds.map(embedText),
      ...(message.components ?? []).map(componentText),
      ...sticker_items.map(({ name }) => note("sticker", name)),
      poll && note("poll", poll.question.text, ...poll.answers.map(({ poll_media }) => poll_media.text)),
    ),
    attachments: attachments.map(({ filename, content_type, size, url }) => ({
      name: filename,
      mimeType: content_type,
      size,
      voice: (flags & VOICE_MESSAGE) !== 0,
      download: () => download(url, apiRoot),
    })),
  };
}

function embedText({ author, title, url, description, fields = [], image, footer }: APIEmbed): string {
  const heading = title && url ? spellOut(title, url) : (title ?? url);
  const rows = fields.map(({ name, value }) => `${name}: ${value}`);
  return toLines(author?.name, heading, description, ...rows, image && note("image", image.url), footer?.text);
}

/** Other bots may lay a whole message out in components, and leave its content empty. */
function componentText(component: object): string {
  const { content, components = [] } = component as { content?: string; components?: object[] };
  return toLines(content, ...components.map(componentText));
}
