import { randomInt } from "node:crypto";
import type { Api, GrammyError, HttpError } from "grammy";
import type { ReactionTypeEmoji, Update } from "grammy/types";
import type { z } from "zod";
import { telegramSchema } from "../../config/channels.ts";
import { messageOf } from "../../config/error.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { download, tooLarge } from "../attachments.ts";
import { createCall, isRefusal, kindOfStatus, lazily, REQUEST_TIMEOUT_MS, type Trouble } from "../calls.ts";
import type { Channel } from "../channel.ts";
import { withoutVariation } from "../emoji.ts";
import { parseMarkdown } from "../markdown.ts";
import type { Address, Part } from "../platform.ts";
import { platformChannel } from "../platform-channel.ts";
import type { Receiver } from "../receiver.ts";
import { readSettings } from "../settings.ts";
import { toMessages } from "../split.ts";
import { telegramFormat, withoutMarkup } from "./format.ts";
import { conversationOf, moveOf, readUpdate } from "./inbound.ts";
import { poll } from "./polling.ts";

export type TelegramSettings = z.input<typeof telegramSchema>;

/** grammY types its signals as a polyfill's, and takes the real thing. */
type Signal = Parameters<Api["getMe"]>[0];

const SENDERS = {
  image: "sendPhoto",
  video: "sendVideo",
  audio: "sendAudio",
  voice: "sendVoice",
  file: "sendDocument",
} as const;

/** A Telegram bot, by long polling. Needs `grammy`. */
export function telegramChannel(section: TelegramSettings | undefined): Channel {
  const { botToken, apiRoot, allowPrivateMedia } = readSettings("telegram", telegramSchema, section, ["botToken"]);
  const call = createCall({
    name: "Telegram",
    credentials: "channels.telegram.botToken",
    secrets: [botToken],
    explain,
  });
  const sdk = lazily(async () => {
    const { Api, InputFile } = await loadOptional("grammy", "The Telegram channel", () => import("grammy"));
    // Without an agent of grammY's own, requests go by Node's global one, and so through the host's proxy.
    const options = { apiRoot, timeoutSeconds: REQUEST_TIMEOUT_MS / 1000, baseFetchConfig: { agent: undefined } };
    return { api: new Api(botToken, options), InputFile };
  });
  const request = async <T>(use: (api: Api) => Promise<T>, impatient = false) => {
    const { api } = await sdk();
    return call(() => use(api), { impatient });
  };

  const getUpdates = (query: object, signal: AbortSignal) =>
    request((api) => api.getUpdates({ ...query, allowed_updates: ["message", "callback_query"] }, signal as Signal));
  const downloadOf = (fileId: string) => async () => {
    const { file_path } = await request((api) => api.getFile(fileId)).catch((error) => {
      throw isRefusal(error) && /too big/i.test(error.message) ? tooLarge() : error;
    });
    return download(`${apiRoot}/file/bot${botToken}/${file_path}`, apiRoot);
  };

  let listening: Receiver | undefined;
  /** A group that has become a supergroup refuses the message and names its new id, where the message then goes. */
  async function sendTo(chat: Address, send: (api: Api, chatId: string) => Promise<{ message_id: number }>) {
    const { message_id } = await request((api) =>
      send(api, idOf(chat)).catch((error: Partial<GrammyError>) => {
        const movedTo = error.parameters?.migrate_to_chat_id;
        if (!movedTo) throw error;
        void listening?.insist(movedTo, () => moveOf(chat.to, movedTo));
        return send(api, String(movedTo));
      }),
    );
    return String(message_id);
  }

  return platformChannel({
    id: "telegram",
    name: "Telegram",
    hints: {
      messaging: "Write Markdown. Tables are shown in a fixed-width block, so keep them narrow.",
      reactions: "Telegram allows only its standard reactions, such as 👍 ❤ 🔥 🎉 👀 🤔.",
      voice: "A voice note must be Ogg Opus, MP3 or M4A.",
      replyTags: true,
    },
    format: telegramFormat,
    mediaBytes: 50 * 2 ** 20,
    allowPrivateMedia,
    ids: { chat: /^(-?\d+(\/\d+)?|@\w+)$/, message: /^\d+$/ },

    async listen(receiver) {
      const me = await request((api) => api.getMe());
      // Asked here, so that a webhook that is still set fails the start.
      const waiting = await getUpdates({ timeout: 0 }, receiver.signal);
      listening = receiver;
      const take = async (update: Update) => {
        const stored = await receiver.insist(conversationOf(update), () => readUpdate(update, me, downloadOf));
        const press = update.callback_query;
        // Until it is answered, the button shows that it is busy.
        if (stored && press) request((api) => api.answerCallbackQuery(press.id), true).catch(() => {});
        return stored;
      };
      const polling = poll(waiting, getUpdates, take, receiver).catch((error) => receiver.report(error));
      return () => polling;
    },

    post(chat, html, part) {
      const row = part.buttons?.map(({ label, text }) => ({ text: label, callback_data: text }));
      const options = { ...placement(chat, part), ...(row && { reply_markup: { inline_keyboard: [row] } }) };
      const send = (text: string, parse_mode?: "HTML") =>
        sendTo(chat, (api, to) => api.sendMessage(to, text, { parse_mode, ...options }));
      // Not all of the rules for entities are documented, and the words matter more than their styles.
      return send(html, "HTML").catch((error) => {
        if (isRefusal(error) && /entit(y|ies)/i.test(error.message)) return send(withoutMarkup(html));
        throw error;
      });
    },

    async upload(chat, { kind, mimeType, data, name }, part) {
      const { InputFile } = await sdk();
      // As a photo, a GIF would stand still.
      const method = mimeType === "image/gif" ? "sendDocument" : SENDERS[kind];
      return sendTo(chat, (api, to) => api[method](to, new InputFile(data, name), placement(chat, part)));
    },

    async typing(chat) {
      // A channel's direct messages show none.
      if (idOf(chat) === chat.to) await request((api) => api.sendChatAction(chat.to, "typing", topicOf(chat)), true);
    },

    drafts: {
      // A third of the 30 messages a second that a bot may send.
      gapMs: 100,
      open(chat) {
        // Only a private chat has drafts, and only its id is positive.
        if (!/^\d+$/.test(chat.to)) return;
        const draftId = randomInt(1, 2 ** 31);
        const options = { parse_mode: "HTML", ...topicOf(chat) } as const;
        return {
          async show(markdown) {
            const html = toMessages(parseMarkdown(markdown), telegramFormat).at(-1);
            if (html) await request((api) => api.sendMessageDraft(Number(chat.to), draftId, html, options), true);
          },
        };
      },
    },

    actions: {
      react(chat, id, emoji) {
        const reaction = { type: "emoji", emoji: withoutVariation(emoji) } as ReactionTypeEmoji;
        return request((api) => api.setMessageReaction(idOf(chat), Number(id), [reaction]));
      },
      edit: (chat, id, text) =>
        request((api) => api.editMessageText(idOf(chat), Number(id), text, { parse_mode: "HTML" })),
      delete: (chat, id) => request((api) => api.deleteMessage(idOf(chat), Number(id))),
      // Otherwise a pin notifies every member.
      pin: (chat, id) => request((api) => api.pinChatMessage(idOf(chat), Number(id), { disable_notification: true })),
    },
  });
}

/** In a channel's direct messages, `to` is the chat's id, a slash and the topic's id. */
const idOf = ({ to }: Address) => to.replace(/\/.*/, "");

function topicOf({ to, threadId }: Address) {
  const [, topic] = to.split("/");
  if (topic) return { direct_messages_topic_id: Number(topic) };
  return threadId ? { message_thread_id: Number(threadId) } : {};
}

function placement(chat: Address, { replyToId }: Part) {
  const target = { message_id: Number(replyToId), allow_sending_without_reply: true };
  return { ...topicOf(chat), ...(replyToId && { reply_parameters: target }) };
}

function explain(error: unknown): Trouble | undefined {
  const { error_code: status, description = "", parameters, error: cause } = error as Partial<GrammyError & HttpError>;
  if (!status) return cause ? { kind: "unavailable", detail: messageOf(cause) } : undefined;
  // The token is part of the path, so a malformed one is "Not Found".
  const kind = status === 404 ? "auth" : kindOfStatus(status);
  return { kind, detail: description, retryAfterMs: (parameters?.retry_after ?? 0) * 1000 };
}
