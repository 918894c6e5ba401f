import type { Message, UserFromGetMe } from "grammy/types";
import { type Attachment, contentOf } from "../attachments.ts";
import type { InboundMessage } from "../channel.ts";

const UNSHOWN = ["voice", "audio", "video", "video_note", "sticker", "location", "contact", "poll"] as const;

type DownloadOf = (fileId: string) => Attachment["download"];

export function readMessage(
  message: Message | undefined,
  me: UserFromGetMe,
  downloadOf: DownloadOf,
): InboundMessage | undefined {
  if (!message?.from || message.from.is_bot) return;
  const { from, chat, entities = message.caption_entities ?? [] } = message;
  const text = textOf(message);
  const handle = `@${me.username}`;
  const to = String(chat.id);

  const named =
    new RegExp(`(^/\\w+|\\B)${handle}\\b`, "i").test(text) ||
    entities.some((entity) => entity.type === "text_mention" && entity.user.id === me.id);
  // In a forum, every message is a reply to the one that opened its topic.
  const target = message.reply_to_message?.forum_topic_created ? undefined : message.reply_to_message;
  const answered = target?.from?.id === me.id;
  // The bot knows its own words, so of those only a part that the user picked out is quoted.
  const other = answered ? undefined : target;
  const quote = {
    text: message.quote?.text ?? (other ? textOf(other) : ""),
    attachments: other ? attachmentsOf(other, downloadOf) : [],
  };

  // "@bot /new" and "/new@bot" both read "/new". A mention alone is left, or there would be no message.
  const addressed = text.replace(new RegExp(`^(/\\w+)?${handle}\\b[,:]?`, "i"), "$1").trim() || text;
  return {
    id: String(message.message_id),
    chat: {
      channel: "telegram",
      to,
      ...(chat.type !== "private" && { groupId: to }),
      ...(message.is_topic_message && { threadId: String(message.message_thread_id) }),
    },
    senderId: String(from.id),
    senderName: [from.first_name, from.last_name].filter(Boolean).join(" "),
    mentioned: named || answered,
    ...contentOf(addressed, attachmentsOf(message, downloadOf), quote),
  };
}

const textOf = ({ text, caption }: Message) => text ?? caption ?? "";

function attachmentsOf(message: Message, downloadOf: DownloadOf): Attachment[] {
  const attachments: Attachment[] = UNSHOWN.filter((kind) => message[kind]).map((name) => ({ name }));
  const photo = message.photo?.at(-1);
  if (photo) attachments.push({ name: "photo", mimeType: "image/jpeg", download: downloadOf(photo.file_id) });
  if (message.document) {
    const { file_name = "file", mime_type, file_id } = message.document;
    attachments.push({ name: file_name, mimeType: mime_type, download: downloadOf(file_id) });
  }
  return attachments;
}
