import { type Attachment, contentOf } from "../attachments.ts";
import type { InboundMessage } from "../channel.ts";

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
    /** JSON, in a shape that depends on the type. */
    readonly content: string;
    readonly mentions?: readonly { key: string; name: string; id: { open_id?: string } }[];
  };
}

/** A whole message's content, or one element of a rich-text post. */
interface Element {
  readonly tag?: string;
  readonly text?: string;
  readonly href?: string;
  readonly user_id?: string;
  readonly image_key?: string;
  readonly file_name?: string;
  readonly title?: string;
  readonly content?: readonly (readonly Element[])[];
}

interface Bot {
  readonly openId: string;
  wrote(messageId: string): Promise<boolean>;
  downloadOf(messageId: string, imageKey: string): Attachment["download"];
}

export async function readEvent({ sender, message }: FeishuEvent, bot: Bot): Promise<InboundMessage | undefined> {
  const senderId = sender.sender_id?.open_id;
  if (sender.sender_type !== "user" || !senderId) return;
  const { message_id: id, chat_id: to, message_type: type, parent_id, mentions = [] } = message;
  const attachments: Attachment[] = [];

  function textOf({ tag, text = "", href, user_id = "", image_key, file_name }: Element): string {
    if (tag === "at") return user_id;
    if (tag === "a") return href && href !== text ? `${text} (${href})` : text;
    if (tag === "code_block") return `\`\`\`\n${text}\n\`\`\``;
    if (tag === "img" && image_key) {
      attachments.push({ name: "image", mimeType: "image/png", download: bot.downloadOf(id, image_key) });
    } else if (tag === "media" || !tag) attachments.push({ name: file_name ?? tag ?? type });
    return text;
  }

  // Some types, such as forwarded conversations, have a content that is not JSON.
  const content: Element = /^(text|post|image|file|media)$/.test(type) ? JSON.parse(message.content) : {};
  const lines =
    type === "post" ? (content.content ?? []) : [[{ ...content, tag: { text: "text", image: "img" }[type] }]];
  const written = [content.title ?? "", ...lines.map((line) => line.map(textOf).join(""))].join("\n").trim();

  // Mentions stand in the text as `@_user_1`.
  const mine = mentions.find((mention) => mention.id.open_id === bot.openId);
  const addressed = written.replace(/^(@_user_\d+)[,:]?/, (whole, key) => (key === mine?.key ? "" : whole)).trim();
  const text = (addressed || written).replace(/@_user_\d+/g, (key) => {
    return `@${mentions.find((mention) => mention.key === key)?.name ?? key.slice(1)}`;
  });

  return {
    id,
    chat: {
      channel: "feishu",
      to,
      ...(message.chat_type !== "p2p" && { groupId: to }),
      // One posts to a topic by replying to its first message, so that message's id stands for the topic.
      ...(message.thread_id && { threadId: message.root_id || id }),
    },
    senderId,
    mentioned: mine !== undefined || (!!parent_id && (await bot.wrote(parent_id))),
    ...contentOf(text, attachments),
  };
}
