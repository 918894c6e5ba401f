import type { API, CreateMessageOptions } from "@discordjs/core";
import type { DiscordAPIError, RateLimitError, RESTOptions } from "@discordjs/rest";
import type { z } from "zod";
import { discordSchema } from "../../config/channels.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { createCall, kindOfStatus, LONGEST_WAIT_MS, lazily, type Trouble } from "../calls.ts";
import type { Channel } from "../channel.ts";
import { opusSeconds } from "../media.ts";
import type { Address, Part } from "../platform.ts";
import { platformChannel } from "../platform-channel.ts";
import { readSettings } from "../settings.ts";
import { createEvents } from "./events.ts";
import { discordFormat } from "./format.ts";
import { openGateway } from "./gateway.ts";

export type DiscordSettings = z.input<typeof discordSchema>;

/** Mentions are shown, and notify nobody. */
const NO_PINGS = { allowed_mentions: { parse: [] } };
/** A voice message must have a waveform. The true one would take an Opus decoder. */
const LEVEL_WAVEFORM = Buffer.alloc(64, 128).toString("base64");

/** A Discord bot, over the gateway. Needs `@discordjs/core`, `@discordjs/rest` and `@discordjs/ws`. */
export function discordChannel(section: DiscordSettings | undefined): Channel {
  const { token, apiRoot, allowPrivateMedia } = readSettings("discord", discordSchema, section, ["token"]);
  const call = createCall({ name: "Discord", credentials: "channels.discord.token", secrets: [token], explain });
  const sdk = lazily(async () => {
    const [core, { REST }, ws] = await loadOptional(
      "@discordjs/core @discordjs/rest @discordjs/ws",
      "The Discord channel",
      () => Promise.all([import("@discordjs/core"), import("@discordjs/rest"), import("@discordjs/ws")]),
    );
    // The SDK waits out rate limits by their buckets, and tries again after a server error, which the nonce makes safe.
    const rest = new REST({
      api: apiRoot,
      timeout: 30_000,
      // The SDK's own copy of undici cannot upload through a dispatcher that a later undici has installed.
      makeRequest: fetch as RESTOptions["makeRequest"],
      rejectOnRateLimit: ({ retryAfter, route }) => route.endsWith("/typing") || retryAfter > LONGEST_WAIT_MS / 2,
    }).setToken(token);
    return { core, ws, rest, api: new core.API(rest) };
  });
  const request = async <T>(use: (api: API) => Promise<T>, impatient = false) => {
    const { api } = await sdk();
    return call(() => use(api), { impatient });
  };

  async function create(chat: Address, content: CreateMessageOptions, { key, replyToId, buttons }: Part) {
    const reference = replyToId ? { message_id: replyToId, fail_if_not_exists: false } : undefined;
    const { ComponentType, ButtonStyle } = (await sdk()).core;
    const row = buttons?.map(
      ({ label, text }) =>
        ({ type: ComponentType.Button, style: ButtonStyle.Secondary, label, custom_id: text }) as const,
    );
    const components = row && [{ type: ComponentType.ActionRow, components: row } as const];
    const body = { ...content, ...NO_PINGS, components, nonce: key, enforce_nonce: true, message_reference: reference };
    return (await request(({ channels }) => channels.createMessage(channelOf(chat), body))).id;
  }

  return platformChannel({
    id: "discord",
    name: "Discord",
    hints: {
      messaging: "Write Markdown. Tables are shown in a fixed-width block, so keep them narrow. Mentions ping nobody.",
      reactions: "React with any emoji, or with name:id for one of the server's own.",
      voice: "A voice note must be Ogg Opus.",
      replyTags: true,
    },
    format: discordFormat,
    mediaBytes: 10 * 2 ** 20,
    allowPrivateMedia,
    ids: { chat: /^\d+$/, message: /^\d+$/ },

    async listen(receiver) {
      const { core, ws, rest } = await sdk();
      await call(() => rest.get(core.Routes.gatewayBot()));
      const events = await createEvents({ core, apiRoot, request }, receiver);
      return openGateway({ core, ws, rest, token, apiRoot }, events, receiver);
    },

    post: (chat, content, part) => create(chat, { content }, part),

    async upload(chat, medium, part) {
      const { name, data, mimeType } = medium;
      const files = [{ name, data, contentType: mimeType }];
      const seconds = opusSeconds(medium);
      if (seconds === undefined) return create(chat, { files }, part);
      const attachments = [{ id: 0, filename: name, duration_secs: seconds, waveform: LEVEL_WAVEFORM }];
      return create(chat, { files, attachments, flags: (await sdk()).core.MessageFlags.IsVoiceMessage }, part);
    },

    typing: (chat) => request(({ channels }) => channels.showTyping(channelOf(chat)), true),

    actions: {
      react: (chat, id, emoji) => request(({ channels }) => channels.addMessageReaction(channelOf(chat), id, emoji)),
      edit: (chat, id, content) =>
        request(({ channels }) => channels.editMessage(channelOf(chat), id, { content, ...NO_PINGS })),
      delete: (chat, id) => request(({ channels }) => channels.deleteMessage(channelOf(chat), id)),
      async pin(chat, id) {
        // `pinMessage` still calls the route that Discord has deprecated.
        const { core, rest } = await sdk();
        await call(() => rest.put(core.Routes.channelMessagesPin(channelOf(chat), id)));
      },
    },
  });
}

const channelOf = (chat: Address) => chat.threadId ?? chat.to;

function explain(error: unknown): Trouble | undefined {
  const { status, retryAfter, message: detail = "" } = error as Partial<DiscordAPIError & RateLimitError>;
  if (retryAfter !== undefined) return { kind: "rate_limited", detail: "rate limited", retryAfterMs: retryAfter };
  // After a 401 the SDK forgets the token.
  if (detail.startsWith("Expected token to be set")) return { kind: "auth", detail: "401: Unauthorized" };
  return status ? { kind: kindOfStatus(status), detail } : undefined;
}
