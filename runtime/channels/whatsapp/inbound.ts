import { z } from "zod";
import type { Attachment } from "../attachments.ts";
import { asForward, type Content, type Incoming, note, toLines, UNKNOWN_QUOTE } from "../incoming.ts";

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
        recipient_user_id: text,
        errors: z.array(z.object({ code: z.number().optional(), title: text })).default([]),
      }),
    )
    .default([]),
});

export const notificationSchema = z.object({
  entry: z.array(z.object({ changes: z.array(z.object({ value: change })).default([]) })),
});

const flag = z.boolean().optional();
const media = z.object({ id: z.string(), mime_type: text, caption: text, filename: text, voice: flag }).optional();
const coordinate = z.union([z.number(), z.string()]);
const choice = z.object({ id: z.string(), title: text }).optional();

const messageSchema = z.object({
  id: z.string(),
  type: z.string(),
  from: text,
  from_user_id: text,
  group_id: text,
  context: z.object({ from: text, id: text, forwarded: flag, frequently_forwarded: flag }).optional(),
  text: z.object({ body: z.string() }).optional(),
  button: z.object({ text }).optional(),
  interactive: z.object({ button_reply: choice, list_reply: choice }).optional(),
  image: media,
  document: media,
  video: media,
  audio: media,
  sticker: media,
  location: z.object({ latitude: coordinate, longitude: coordinate, name: text, address: text, url: text }).optional(),
  contacts: z.array(z.unknown()).default([]),
  order: z.unknown().optional(),
  unsupported: z.object({ type: text }).optional(),
});

type Message = z.output<typeof messageSchema>;

interface Business {
  downloadOf(mediaId: string): Attachment["download"];
  /** WhatsApp gives only the id of a quoted message, and no way to fetch it. */
  readonly recent: { get(key: string): Content | undefined; set(key: string, content: Content): unknown };
  formerIdsOf(id: string): readonly string[];
}

const NOT_A_MESSAGE = new Set(["reaction", "system", "request_welcome", "edit", "revoke"]);

export function readMessage(
  raw: unknown,
  { contacts, metadata }: z.output<typeof change>,
  business: Business,
): Incoming | undefined {
  const message = messageSchema.parse(raw);
  const { id, type, context, group_id } = message;
  // A user who goes by a username may have no number to show, only an id for this business.
  const senderId = message.from || message.from_user_id;
  const self = metadata?.display_phone_number;
  if (!senderId || senderId === self || NOT_A_MESSAGE.has(type)) return;

  const contact = contacts.find(({ wa_id, user_id }) => wa_id === senderId || user_id === senderId);
  const ids = [senderId, message.from_user_id || contact?.user_id || senderId];
  const aliases = new Set([...ids, ...ids.flatMap(business.formerIdsOf)]).difference(new Set([senderId]));
  const to = group_id ?? senderId;
  const envelope = {
    id,
    chat: { channel: "whatsapp", to, ...(group_id && { groupId: group_id }) },
    senderId,
    ...(aliases.size > 0 && { senderAliases: [...aliases] }),
    senderName: contact?.profile?.name,
    // The pictures of an album come one by one, with nothing to show that they belong together.
    ...((message.image || message.video) && { album: "pictures" }),
  };
  const button = message.interactive?.button_reply;
  if (button) return { ...envelope, text: button.id, mentioned: true, pressed: true };

  const content = contentOf(message, business);
  business.recent.set(`${to} ${id}`, content);
  if (context?.forwarded || context?.frequently_forwarded) return { ...envelope, ...asForward(content) };
  const handle = `@${self}`;
  return {
    ...envelope,
    ...content,
    text: content.text.startsWith(`${handle} `) ? content.text.slice(handle.length) : content.text,
    mentioned: self !== undefined && (context?.from === self || content.text.includes(handle)),
    quotes: context?.id ? [business.recent.get(`${to} ${context.id}`) ?? UNKNOWN_QUOTE] : [],
  };
}

/** WhatsApp names only documents. */
function nameOf(type: string, mimeType = ""): string {
  const extension = /\/(\w+)/.exec(mimeType)?.[1];
  return extension ? `${type}.${extension === "mpeg" ? "mp3" : extension}` : type;
}

function contentOf(message: Message, { downloadOf }: Business): Content {
  const { type, location: place } = message;
  const file = message.image ?? message.document ?? message.video ?? message.audio;
  if (file) {
    const { id, mime_type: mimeType, filename: name = nameOf(type, mimeType), voice, caption = "" } = file;
    return { text: caption, attachments: [{ name, mimeType, voice, download: downloadOf(id) }] };
  }
  const words = toLines(
    message.text?.body ?? message.button?.text ?? message.interactive?.list_reply?.title,
    place && note("location", place.name, place.address, place.latitude, place.longitude, place.url),
    ...message.contacts.map((card) => note("contact", JSON.stringify(card))),
    message.order !== undefined && note("order", JSON.stringify(message.order)),
    message.sticker && note("sticker"),
  );
  return words || message.text
    ? { text: words }
    : { text: "", attachments: [{ name: message.unsupported?.type ?? type }] };
}
