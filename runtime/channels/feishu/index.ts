import { LRUCache } from "lru-cache";
import type { z } from "zod";
import { timeout } from "../../async/timeout.ts";
import { feishuSchema } from "../../config/channels.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { MAX_DOWNLOAD_BYTES, tooLarge } from "../attachments.ts";
import { isRefusal, refusal } from "../calls.ts";
import type { Button, Channel } from "../channel.ts";
import { emojiName } from "../emoji.ts";
import { opusSeconds } from "../media.ts";
import type { Address, Part } from "../platform.ts";
import { platformChannel } from "../platform-channel.ts";
import type { Receiver } from "../receiver.ts";
import { readSettings } from "../settings.ts";
import { feishuFormat } from "./format.ts";
import { type Fetched, readEvent, readPress } from "./inbound.ts";
import { createOpenApi } from "./open-api.ts";
import { openSocket } from "./socket.ts";

export type FeishuSettings = z.input<typeof feishuSchema>;

type Created = { data: { message_id: string } };

const MULTIPART = { "Content-Type": "multipart/form-data" };

/** A Feishu or Lark app, over its long connection. Needs `@larksuiteoapi/node-sdk`. */
export function feishuChannel(section: FeishuSettings | undefined): Channel {
  const settings = readSettings("feishu", feishuSchema, section, ["appId", "appSecret"]);
  const { appId, allowPrivateMedia } = settings;
  // With any other id the SDK neither connects nor fails.
  if (!/^cli_[\da-f]{16}$/i.test(appId)) {
    throw new ReactorError("invalid_config", "channels.feishu.appId must be cli_ and 16 hex digits.");
  }
  const openApi = createOpenApi(settings);
  const { request } = openApi;

  const fetchMessage = async (id: string) =>
    (await request<{ data?: { items?: Fetched[] } }>("GET", `im/v1/messages/${encodeURIComponent(id)}`)).data?.items ??
    [];
  /** The chat that holds each message. */
  const chats = new LRUCache<string, string>({
    max: 5000,
    fetchMethod: async (id) => (await fetchMessage(id))[0]?.chat_id ?? "",
  });

  /** Feishu finds a message by its id alone, so an id from another chat would act there. */
  async function pathOf(chat: Address, id: string) {
    if ((await chats.forceFetch(id)) !== chat.to) throw refusal(`Message ${id} is not in this chat.`);
    return `im/v1/messages/${id}`;
  }

  async function create(chat: Address, msg_type: string, content: string, { key: uuid, replyToId }: Part) {
    const body = { msg_type, content, uuid };
    const toChat = () => {
      const params = { receive_id_type: chat.to.startsWith("ou_") ? "open_id" : "chat_id" };
      return request<Created>("POST", "im/v1/messages", { params, data: { ...body, receive_id: chat.to } });
    };
    const toMessage = async (id: string) => {
      const data = { ...body, reply_in_thread: chat.threadId !== undefined };
      return request<Created>("POST", `${await pathOf(chat, id)}/reply`, { data });
    };
    // If the topic's first message was withdrawn, the chat itself is the nearest place left.
    const toTopic = (id: string) =>
      toMessage(id).catch((error) => (isRefusal(error) ? toChat() : Promise.reject(error)));

    const { data } = await (replyToId ? toMessage(replyToId) : chat.threadId ? toTopic(chat.threadId) : toChat());
    if (chat.to.startsWith("oc_")) chats.set(data.message_id, chat.to);
    return data.message_id;
  }

  const store = async (path: string, data: object) =>
    JSON.stringify((await request<{ data: object }>("POST", path, { data, headers: MULTIPART })).data);

  const downloadOf = (messageId: string, key: string, type: string) => async () => {
    const { data, headers } = await request<{ data: Buffer; headers: Record<string, string> }>(
      "GET",
      `im/v1/messages/${messageId}/resources/${encodeURIComponent(key)}`,
      {
        params: { type },
        responseType: "arraybuffer",
        maxContentLength: MAX_DOWNLOAD_BYTES,
        $return_headers: true,
      },
    ).catch((error) => Promise.reject(messageOf(error).includes("maxContentLength") ? tooLarge() : error));
    return { body: data, contentType: headers["content-type"] ?? "" };
  };

  async function listen(receiver: Receiver) {
    const { open_id: openId } = (await request<{ bot: { open_id: string } }>("GET", "bot/v3/info")).bot;
    // Feishu wants its acknowledgement in three seconds.
    const fetch = (id: string) => timeout(fetchMessage(id), { ms: 2000 }).catch(() => []);
    return openSocket(settings, openApi, receiver, {
      message: (event) =>
        receiver.offer(event.message?.chat_id, () => {
          chats.set(event.message.message_id, event.message.chat_id);
          return readEvent(event, { openId, appId, fetch, downloadOf });
        }),
      press: (event) => receiver.offer(event.context?.open_chat_id, () => readPress(event)),
    });
  }

  return platformChannel({
    id: "feishu",
    name: "Feishu",
    hints: {
      messaging: "Write Markdown. Tables are shown in a fixed-width block, so keep them narrow.",
      reactions: "React with a common emoji such as 👍 ✅ 🎉, or with its Feishu name, such as THUMBSUP.",
      voice: "A voice note must be Ogg Opus.",
      replyTags: true,
    },
    format: feishuFormat,
    mediaBytes: 30 * 2 ** 20,
    // Only a card has buttons, and a post is no card.
    maxCharsWithButtons: 0,
    allowPrivateMedia,
    ids: { chat: /^o[cu]_[\w-]+$/, message: /^om_[\w-]+$/ },
    listen,

    post: (chat, content, part) =>
      part.buttons
        ? create(chat, "interactive", cardOf(part.buttons, chat), part)
        : create(chat, "post", content, part),

    async upload(chat, medium, part) {
      const { kind, data, name } = medium;
      if (kind === "image") {
        return create(chat, "image", await store("im/v1/images", { image_type: "message", image: data }), part);
      }
      const seconds = opusSeconds(medium);
      const type =
        seconds === undefined ? { file_type: "stream" } : { file_type: "opus", duration: Math.ceil(seconds * 1000) };
      const content = await store("im/v1/files", { ...type, file_name: name, file: data });
      return create(chat, seconds === undefined ? "file" : "audio", content, part);
    },

    actions: {
      async react(chat, id, emoji) {
        const data = { reaction_type: { emoji_type: emojiName("feishu", emoji) } };
        await request("POST", `${await pathOf(chat, id)}/reactions`, { data });
      },
      edit: async (chat, id, content) =>
        request("PUT", await pathOf(chat, id), { data: { msg_type: "post", content } }),
      delete: async (chat, id) => request("DELETE", await pathOf(chat, id)),
      async pin(chat, id) {
        await pathOf(chat, id);
        await request("POST", "im/v1/pins", { data: { message_id: id } });
      },
    },
  });
}

function cardOf(buttons: readonly Button[], chat: Address): string {
  const elements = buttons.map(({ label, text }) => ({
    tag: "button",
    text: { tag: "plain_text", content: label },
    behaviors: [{ type: "callback", value: { text, chat } }],
  }));
  return JSON.stringify({ schema: "2.0", config: { enable_forward: false }, body: { elements } });
}
