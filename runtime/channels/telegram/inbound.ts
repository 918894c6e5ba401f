import type { CallbackQuery, Message, MessageOrigin, Chat as TelegramChat, Update, UserFromGetMe } from "grammy/types";
import type { Chat } from "../channel.ts";
import { asForward, type Content, type Incoming } from "../incoming.ts";
import type { ChatMove } from "../receiver.ts";
import { contentOf, type DownloadOf, fullName, withLinks } from "./content.ts";
import { telegramFormat } from "./format.ts";

/** Telegram's apps cut a long paste at the best break that they find near the limit, at worst half way there. */
const SHORTEST_PIECE = telegramFormat.maxChars / 2;

/** A move counts as the new chat's, so that it comes before that chat's messages. */
export function conversationOf({ message, callback_query }: Update): number | undefined {
  return message?.migrate_to_chat_id ?? (message ?? callback_query?.message)?.chat?.id;
}

export function readUpdate({ message, callback_query }: Update, me: UserFromGetMe, downloadOf: DownloadOf) {
  if (callback_query) return readPress(callback_query);
  if (message?.migrate_to_chat_id) return moveOf(message.chat.id, message.migrate_to_chat_id);
  if (message?.migrate_from_chat_id) return moveOf(message.migrate_from_chat_id, message.chat.id);
  return message && readMessage(message, me, downloadOf);
}

export function moveOf(from: number | string, to: number): ChatMove {
  const group = (id: string) => ({ channel: "telegram", to: id, groupId: id });
  return { from: group(String(from)), to: group(String(to)) };
}

function readPress({ id, from, message, data }: CallbackQuery): Incoming | undefined {
  if (!message || !data) return;
  const sender = { senderId: String(from.id), senderName: fullName(from) };
  return { id: `press-${id}`, chat: chatOf(message), ...sender, text: data, mentioned: true, pressed: true };
}

function readMessage(message: Message, me: UserFromGetMe, downloadOf: DownloadOf): Incoming | undefined {
  const sender = senderOf(message);
  if (!sender) return;
  const content = contentOf(message, downloadOf);
  const envelope = {
    id: String(message.message_id),
    chat: chatOf(message),
    ...sender,
    album: message.media_group_id,
    mayContinue: (message.text?.length ?? 0) >= SHORTEST_PIECE,
  };
  if (message.forward_origin) return { ...envelope, ...asForward(content, authorOf(message.forward_origin)) };

  const { entities = message.caption_entities ?? [] } = message;
  const handle = `@${me.username}`;
  const named =
    new RegExp(`(^/\\w+|\\B)${handle}\\b`, "i").test(content.text) ||
    entities.some((entity) => entity.type === "text_mention" && entity.user.id === me.id);
  // In a forum, every message is a reply to the one that opened its topic.
  const target = message.reply_to_message?.forum_topic_created ? undefined : message.reply_to_message;
  return {
    ...envelope,
    ...content,
    // "@bot /new" and "/new@bot" both read "/new". A mention alone is left, or there would be no message.
    text: content.text.replace(new RegExp(`^(/\\w+)?${handle}\\b[,:]?`, "i"), "$1").trim() || content.text,
    mentioned: named || target?.from?.id === me.id,
    quotes: quotesOf(message, target, downloadOf),
  };
}

function quotesOf(message: Message, target: Message | undefined, downloadOf: DownloadOf): Content[] {
  const { quote, external_reply, reply_to_story: story } = message;
  const source = target ?? external_reply ?? (story && { story });
  if (!source && !quote) return [];
  const whole = contentOf(source ?? {}, downloadOf);
  return [quote ? { ...whole, text: withLinks(quote.text, quote.entities) } : whole];
}

function senderOf({ from, sender_chat, author_signature, direct_messages_topic }: Message) {
  // An anonymous admin writes as the group, and anyone may write as a channel of theirs. `from` is then a stand-in bot.
  // In a channel's direct messages it is the channel's own staff who answer.
  if (sender_chat && direct_messages_topic) return;
  if (sender_chat) return { senderId: String(sender_chat.id), senderName: author_signature ?? sender_chat.title };
  return from && !from.is_bot ? { senderId: String(from.id), senderName: fullName(from) } : undefined;
}

type Placed = Pick<Message, "is_topic_message" | "message_thread_id" | "direct_messages_topic"> & {
  chat: TelegramChat;
};

function chatOf({ chat, is_topic_message, message_thread_id, direct_messages_topic: topic }: Placed): Chat {
  // A channel's direct messages are one supergroup, in which each user sees only their own topic.
  if (topic) return { channel: "telegram", to: `${chat.id}/${topic.topic_id}` };
  const to = String(chat.id);
  return {
    channel: "telegram",
    to,
    ...(chat.type !== "private" && { groupId: to }),
    ...(is_topic_message && { threadId: String(message_thread_id) }),
  };
}

function authorOf(origin: MessageOrigin): string | undefined {
  if (origin.type === "user") return origin.sender_user && fullName(origin.sender_user);
  if (origin.type === "hidden_user") return origin.sender_user_name;
  return (origin.type === "chat" ? origin.sender_chat : origin.chat)?.title;
}
