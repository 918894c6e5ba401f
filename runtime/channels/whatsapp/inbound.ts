import { z } from "zod";
import { type Attachment, contentOf } from "../attachments.ts";
import type { InboundMessage } from "../channel.ts";

const text = z.string().optional();

const change = z.object({
  metadata: z.object({ phone_number_id: text, display_phone_number: text }).optional(),
  contacts: z.array(z.object({ wa_id: text, user_id: text, profile: z.object({ name: text }).optional() })).default([]),
  // Each is read by itself, so that a bad one does not take its neighbours with it.
  messages: z.array(z.looseObject({}).catch({})).default([]),
  statuses: z
    .array(
      z.object({
        recipient_id: text,
        errors: z.array(z.object({ code: z.number().optional(), title: text })).default([]),
      }),
    )
    .default([]),
});

export const notificationSchema = z.object({
  entry: z.array(z.object({ changes: z.array(z.object({ value: change })).default([]) })),
});

const media = z.object({ id: z.string(), mime_type: text, caption: text, filename: text }).optional();

const messageSchema = z.object({
  id: z.string(),
  type: z.string(),
  from: text,
  from_user_id: text,
  group_id: text,
  context: z.object({ from: text }).optional(),
  text: z.object({ body: z.string() }).optional(),
  button: z.object({ text }).optional(),
  image: media,
  document: media,
  video: media,
});

const NOT_A_MESSAGE = new Set(["reaction", "system", "request_welcome", "edit", "revoke"]);

export function readMessage(
  raw: unknown,
  { contacts, metadata }: z.output<typeof change>,
  downloadOf: (mediaId: string) => Attachment["download"],
): InboundMessage | undefined {
  const { id, type, context, group_id, ...message } = messageSchema.parse(raw);
  // A user who goes by a username may have no number to show, only an id for this business.
  const sender = message.from || message.from_user_id;
  const self = metadata?.display_phone_number;
  if (!sender || sender === self || NOT_A_MESSAGE.has(type)) return;

  const file = message.image ?? message.document ?? message.video;
  const body = message.text?.body ?? message.button?.text;
  const attachment = { name: file?.filename ?? type, mimeType: file?.mime_type, download: file && downloadOf(file.id) };
  const written = body ?? file?.caption ?? "";
  const handle = `@${self}`;
  const addressed = written.startsWith(`${handle} `) ? written.slice(handle.length) : written;
  return {
    id,
    chat: { channel: "whatsapp", to: group_id ?? sender, ...(group_id && { groupId: group_id }) },
    senderId: sender,
    senderName: contacts.find(({ wa_id, user_id }) => wa_id === sender || user_id === sender)?.profile?.name,
    mentioned: self !== undefined && (context?.from === self || written.includes(handle)),
    ...contentOf(addressed, body === undefined ? [attachment] : []),
  };
}
