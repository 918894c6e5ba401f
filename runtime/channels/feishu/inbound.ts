import type { Attachment } from "../attachments.ts";
import type { Chat } from "../channel.ts";
import { type Content, type Incoming, NOTHING, UNKNOWN_QUOTE } from "../incoming.ts";
import { contentOf } from "./content.ts";

interface Mention {
  readonly key: string;
  readonly name: string;
}

/** The fields that we read of `im.message.receive_v1`. */
export interface FeishuEvent {
  readonly sender: { readonly sender_type: string; readonly sender_id?: { readonly open_id?: string } };
  readonly message: {
    readonly message_id: string;
    readonly root_id?: string;
    readonly parent_id?: string;
    readonly thread_id?: string;
    readonly chat_id: string;
    readonly chat_type: string;
    readonly message_type: string;
    readonly content: string;
    readonly mentions?: readonly (Mention & { id: { open_id?: string } })[];
  };
}

/** The fields that we read of `card.action.trigger`. */
export interface FeishuPress {
  readonly event_id?: string;
  readonly operator?: { readonly open_id?: string };
  readonly context?: { readonly open_chat_id?: string };
  /** A press does not say what kind of chat it came from, so the button carries that. */
  readonly action?: { readonly value?: { readonly text?: string; readonly chat?: Chat } };
}

/** A message as Feishu gives it on request. */
export interface Fetched {
  readonly message_id?: string;
  /** Set on the messages inside a forwarded conversation. */
  readonly upper_message_id?: string;
  readonly chat_id?: string;
  readonly msg_type?: string;
  readonly sender?: { readonly id?: string };
  readonly body?: { readonly content?: string };
  readonly mentions?: readonly Mention[];
}

interface Bot {
  readonly openId: string;
  readonly appId: string;
  /** The message, and then those that it forwards. Empty if it could not be fetched. */
  fetch(messageId: string): Promise<readonly Fetched[]>;
  downloadOf(messageId: string, key: string, type: string): Attachment["download"];
}

export async function readEvent({ sender, message }: FeishuEvent, bot: Bot): Promise<Incoming | undefined> {
  const senderId = sender.sender_id?.open_id;
  if (sender.sender_type !== "user" || !senderId) return;
  const { message_id: id, chat_id: to, message_type: type, parent_id, root_id, thread_id, mentions = [] } = message;
  const forwarded = type === "merge_forward";
  const [target, forward] = await Promise.all([
    parent_id ? bot.fetch(parent_id) : undefined,
    forwarded && bot.fetch(id),
  ]);

  const downloadOf = (key: string, as: string) => bot.downloadOf(id, key, as);
  const own = forwarded ? NOTHING : contentOf({ type, content: message.content, downloadOf });
  const mine = mentions.find((mention) => mention.id.open_id === bot.openId);
  const addressed = own.text.replace(/^(@_user_\d+)[,:]?/, (whole, key) => (key === mine?.key ? "" : whole)).trim();
  // In a topic, every message is a reply to the first.
  const repliesToOpener = thread_id && parent_id === root_id;
  const quote = target && quoteOf(target, bot);
  return {
    id,
    chat: {
      channel: "feishu",
      to,
      ...(message.chat_type !== "p2p" && { groupId: to }),
      // One posts to a topic by replying to its first message, so that message's id stands for the topic.
      ...(thread_id && { threadId: root_id || id }),
    },
    senderId,
    mentioned: mine !== undefined || target?.[0]?.sender?.id === bot.appId,
    ...own,
    text: withNames(addressed || own.text, mentions),
    opener: repliesToOpener ? quote : undefined,
    quotes: [!repliesToOpener && quote, forward && quoteOf(forward, bot)].flatMap((content) => content || []),
    ...(forwarded && { forwarded }),
    // Pictures that are sent together come one by one, with nothing to show that they belong together.
    ...((type === "image" || type === "media") && { album: "pictures" }),
  };
}

export function readPress({ event_id, operator, context, action }: FeishuPress): Incoming | undefined {
  const { text, chat } = action?.value ?? {};
  const to = context?.open_chat_id;
  if (!event_id || !operator?.open_id || !text || !to) return;
  const isDirect = chat?.to === to && !chat.groupId;
  return {
    id: `press-${event_id}`,
    chat: {
      channel: "feishu",
      to,
      ...(!isDirect && { groupId: to }),
      ...(chat?.threadId && { threadId: chat.threadId }),
    },
    senderId: operator.open_id,
    text,
    mentioned: true,
    pressed: true,
  };
}

function quoteOf(messages: readonly Fetched[], bot: Bot): Content {
  const contents = messages.flatMap(({ message_id = "", upper_message_id, msg_type: type, body, mentions = [] }) => {
    if (!type || type === "merge_forward" || !body?.content?.startsWith("{")) return [];
    const downloadOf = upper_message_id ? undefined : (key: string, as: string) => bot.downloadOf(message_id, key, as);
    const content = contentOf({ type, content: body.content, downloadOf });
    return { ...content, text: withNames(content.text, mentions) };
  });
  if (contents.length === 0) return UNKNOWN_QUOTE;
  return {
    text: contents.map(({ text }) => text).join("\n"),
    attachments: contents.flatMap(({ attachments = [] }) => attachments),
  };
}

function withNames(text: string, mentions: readonly Mention[]): string {
  return text.replace(/@_user_\d+/g, (key) => `@${mentions.find((each) => each.key === key)?.name ?? key.slice(1)}`);
}
