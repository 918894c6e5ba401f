import { isUtf8 } from "node:buffer";
import { LRUCache } from "lru-cache";
import type { z } from "zod";
import { whatsappSchema } from "../../config/channels.ts";
import { download } from "../attachments.ts";
import { refusal } from "../calls.ts";
import type { Channel } from "../channel.ts";
import type { Content } from "../incoming.ts";
import { type Medium, opusSeconds } from "../media.ts";
import type { Address } from "../platform.ts";
import { platformChannel } from "../platform-channel.ts";
import type { Receiver } from "../receiver.ts";
import { readSettings } from "../settings.ts";
import { whatsappFormat } from "./format.ts";
import { type FormerIds, loadFormerIds } from "./former-ids.ts";
import { createGraph } from "./graph.ts";
import { notificationSchema, readMessage } from "./inbound.ts";
import { serveWebhook } from "./webhook.ts";

export type WhatsAppSettings = z.input<typeof whatsappSchema>;

const MB = 2 ** 20;
const NEEDED = ["token", "phoneNumberId", "appSecret", "verifyToken"] as const;

/** A WhatsApp business number, through Meta's Cloud API. Needs no package. */
export function whatsappChannel(section: WhatsAppSettings | undefined): Channel {
  const settings = readSettings("whatsapp", whatsappSchema, section, NEEDED);
  const { token, phoneNumberId, apiRoot, allowPrivateMedia } = settings;
  const graph = createGraph(apiRoot, token);
  /** Typing is shown in answer to a message, so each chat's newest is kept. */
  const newest = new LRUCache<string, string>({ max: 1000 });
  /** What was said lately, by chat and message id, for when it is quoted. */
  const recent = new LRUCache<string, Content>({ max: 5000 });

  async function send(chat: Address, type: string, content: object, replyToId?: string) {
    const { messages } = await graph<{ messages?: { id: string }[] }>(`${phoneNumberId}/messages`, {
      messaging_product: "whatsapp",
      ...recipientOf(chat),
      ...(replyToId && { context: { message_id: replyToId } }),
      type,
      [type]: content,
    });
    return messages?.[0]?.id;
  }

  const downloadOf = (mediaId: string) => async () =>
    download((await graph<{ url: string }>(encodeURIComponent(mediaId))).url, apiRoot, token);

  async function receive(json: unknown, receiver: Receiver, { formerIdsOf, noteChange }: FormerIds) {
    const notification = notificationSchema.safeParse(json).data;
    if (!notification) return [400, "This is not a WhatsApp notification."] as const;
    // One app's webhook hears of all its numbers.
    const changes = notification.entry
      .flatMap((entry) => entry.changes.map(({ value }) => value))
      .filter(({ metadata }) => metadata?.phone_number_id === phoneNumberId);

    // Meta accepts a message first, and says only here that it could not be delivered.
    for (const { recipient_id, recipient_user_id, errors } of changes.flatMap(({ statuses }) => statuses)) {
      for (const { code, title } of errors) {
        receiver.report(
          refusal(`WhatsApp could not deliver a message to ${recipient_id ?? recipient_user_id}: ${title} (${code})`),
        );
      }
    }
    const noted = await receiver.keepTrying(
      () => Promise.all(changes.flatMap(({ messages }) => messages.map(noteChange))),
      1,
    );
    const offers = changes.flatMap((change) =>
      change.messages.map((raw) =>
        receiver.offer(raw.group_id ?? (raw.from || raw.from_user_id), () => {
          const message = readMessage(raw, change, { downloadOf, recent, formerIdsOf });
          if (message?.chat.to) newest.set(message.chat.to, message.id);
          return message;
        }),
      ),
    );
    const stored = (await Promise.all(offers)).every(Boolean) && noted;
    return stored ? ([200, "OK"] as const) : ([503, "The message could not be stored. Send it again."] as const);
  }

  return platformChannel({
    id: "whatsapp",
    name: "WhatsApp",
    hints: {
      messaging: "Write Markdown, and keep it plain: it is read on a phone, and sent messages cannot be changed.",
      reactions: "React with any one emoji.",
      voice: "A voice note must be Ogg Opus.",
      replyTags: true,
    },
    format: whatsappFormat,
    mediaBytes: 100 * MB,
    maxCharsWithButtons: 1024,
    allowPrivateMedia,
    ids: { chat: /^[\w+./=-]+$/, message: /^[\w+./=-]+$/ },

    async listen(receiver) {
      await graph(phoneNumberId);
      const formerIds = await loadFormerIds(receiver.storage);
      return serveWebhook(settings, (json) => receive(json, receiver, formerIds));
    },

    async post(chat, text, { replyToId, buttons }) {
      const choices = buttons?.map(({ label: title, text: id }) => ({ type: "reply", reply: { id, title } }));
      // Groups have no buttons.
      const id = await (choices && !chat.groupId
        ? send(chat, "interactive", { type: "button", body: { text }, action: { buttons: choices } }, replyToId)
        : send(chat, "text", { body: text }, replyToId));
      recent.set(`${chat.to} ${id}`, { text });
      return id;
    },

    async upload(chat, medium, { replyToId }) {
      const type = messageTypeOf(medium);
      // WhatsApp takes only the types it lists. Source code and the like pass as plain text.
      const unlisted = medium.mimeType === "application/octet-stream";
      const mimeType = unlisted && isUtf8(medium.data) ? "text/plain" : medium.mimeType;
      const form = new FormData();
      form.set("messaging_product", "whatsapp");
      form.set("type", mimeType);
      form.set("file", new Blob([new Uint8Array(medium.data)], { type: mimeType }), medium.name);
      const { id } = await graph<{ id: string }>(`${phoneNumberId}/media`, form);
      const voice = type === "audio" && opusSeconds(medium) !== undefined;
      return send(
        chat,
        type,
        { id, ...(type === "document" ? { filename: medium.name } : voice && { voice }) },
        replyToId,
      );
    },

    async typing(chat) {
      const message_id = newest.get(chat.to);
      const status = { messaging_product: "whatsapp", status: "read", message_id, typing_indicator: { type: "text" } };
      if (message_id) await graph(`${phoneNumberId}/messages`, status, true);
    },

    actions: { react: (chat, message_id, emoji) => send(chat, "reaction", { message_id, emoji }) },
  });
}

function recipientOf({ to, groupId }: Address) {
  if (groupId) return { recipient_type: "group", to };
  // An id such as `US.1349…` stands in for a number that the user keeps private.
  return { recipient_type: "individual", ...(/^[A-Z]{2}\./.test(to) ? { recipient: to } : { to }) };
}

function messageTypeOf({ kind, mimeType, data }: Medium) {
  if (kind === "image") return /png|jpeg/.test(mimeType) && data.length <= 5 * MB ? "image" : "document";
  if (kind === "file" || data.length > 16 * MB) return "document";
  return kind === "video" ? "video" : "audio";
}
