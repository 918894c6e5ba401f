import type { Api, GrammyError, HttpError } from "grammy";
import type { ReactionTypeEmoji, Update } from "grammy/types";
import type { z } from "zod";
import { telegramSchema } from "../../config/channels.ts";
import { messageOf } from "../../config/error.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { download } from "../attachments.ts";
import { createCall, isRefusal, kindOfStatus, lazily, REQUEST_TIMEOUT_MS, type Trouble } from "../calls.ts";
import type { Channel } from "../channel.ts";
import { withoutVariation } from "../emoji.ts";
import type { Address, Part } from "../platform.ts";
import { platformChannel } from "../platform-channel.ts";
import { readSettings } from "../settings.ts";
import { telegramFormat, withoutMarkup } from "./format.ts";
import { readMessage } from "./inbound.ts";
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
    return { api: new Api(botToken, { apiRoot, timeoutSeconds: REQUEST_TIMEOUT_MS / 1000 }), InputFile };
  });
  const request = async <T>(use: (api: Api) => Promise<T>, impatient = false) => {
    const { api } = await sdk();
    return call(() => use(api), { impatient });
  };

  const getUpdates = (query: object, signal: AbortSignal) =>
    request((api) => api.getUpdates({ ...query, allowed_updates: ["message"] }, signal as Signal));
  const downloadOf = (fileId: string) => () =>
    request(async (api) =>
      download(`${apiRoot}/file/bot${botToken}/${(await api.getFile(fileId)).file_path}`, apiRoot),
    );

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
    ids: { chat: /^(-?\d+|@\w+)$/, message: /^\d+$/ },

    async listen(receiver) {
      const me = await request((api) => api.getMe());
      // Asked here, so that a webhook that is still set fails the start.
      const waiting = await getUpdates({ timeout: 0 }, receiver.signal);
      const take = ({ message }: Update) =>
        receiver.insist(message?.chat?.id, () => readMessage(message, me, downloadOf));
      const polling = poll(waiting, getUpdates, take, receiver).catch((error) => receiver.report(error));
      return () => polling;
    },

    async post(chat, html, part) {
      const send = (text: string, parse_mode?: "HTML") =>
        request((api) => api.sendMessage(chat.to, text, { parse_mode, ...placement(chat, part) }));
      // Not all of the rules for entities are documented, and the words matter more than their styles.
      const sent = await send(html, "HTML").catch((error) => {
        if (isRefusal(error) && /entit(y|ies)/i.test(error.message)) return send(withoutMarkup(html));
        throw error;
      });
      return String(sent.message_id);
    },

    async upload(chat, { kind, mimeType, data, name }, part) {
      const { InputFile } = await sdk();
      // As a photo, a GIF would stand still.
      const method = mimeType === "image/gif" ? "sendDocument" : SENDERS[kind];
      const sent = await request<{ message_id: number }>((api) =>
        api[method](chat.to, new InputFile(data, name), placement(chat, part)),
      );
      return String(sent.message_id);
    },

    typing: (chat) => request((api) => api.sendChatAction(chat.to, "typing", topicOf(chat)), true),

    actions: {
      react(chat, id, emoji) {
        const reaction = { type: "emoji", emoji: withoutVariation(emoji) } as ReactionTypeEmoji;
        return request((api) => api.setMessageReaction(chat.to, Number(id), [reaction]));
      },
      edit: (chat, id, text) =>
        request((api) => api.editMessageText(chat.to, Number(id), text, { parse_mode: "HTML" })),
      delete: (chat, id) => request((api) => api.deleteMessage(chat.to, Number(id))),
      // Otherwise a pin notifies every member.
      pin: (chat, id) => request((api) => api.pinChatMessage(chat.to, Number(id), { disable_notification: true })),
    },
  });
}

const topicOf = ({ threadId }: Address) => (threadId ? { message_thread_id: Number(threadId) } : {});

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
