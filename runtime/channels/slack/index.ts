import type { Logger, LogLevel, WebClient, WebClientOptions } from "@slack/web-api";
import type { z } from "zod";
import { slackSchema } from "../../config/channels.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { createCall, kindOfStatus, lazily, REQUEST_TIMEOUT_MS, type Trouble } from "../calls.ts";
import type { Button, Channel } from "../channel.ts";
import { emojiName } from "../emoji.ts";
import { platformChannel } from "../platform-channel.ts";
import { proxyAgentFor } from "../proxy.ts";
import { readSettings } from "../settings.ts";
import { silentLogger } from "../silent-logger.ts";
import { slackFormat } from "./format.ts";
import { type Payload, readPayload } from "./inbound.ts";
import { createLookups } from "./lookups.ts";
import { keepConnected } from "./socket.ts";
import { slackStreams } from "./stream.ts";

export type SlackSettings = z.input<typeof slackSchema>;

interface Envelope {
  readonly body?: Payload;
  ack(): Promise<void>;
}

const logger: Logger = { ...silentLogger, setLevel() {}, setName() {}, getLevel: () => "error" as LogLevel };

/** A Slack app, in Socket Mode. Needs `@slack/web-api` and `@slack/socket-mode`. */
export function slackChannel(section: SlackSettings | undefined): Channel {
  const settings = readSettings("slack", slackSchema, section, ["botToken", "appToken"]);
  const { botToken, appToken, apiRoot, allowPrivateMedia } = settings;
  const callWith = (key: string) =>
    createCall({ name: "Slack", credentials: `channels.slack.${key}`, secrets: [botToken, appToken], explain });
  const call = callWith("botToken");

  // Slack has no idempotency key, so the SDK's own retries could post a message twice.
  const options = (): WebClientOptions => ({
    slackApiUrl: apiRoot,
    logger,
    timeout: REQUEST_TIMEOUT_MS,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
  });
  const sdk = lazily(async () => {
    const [{ WebClient }, { SocketModeClient }] = await loadOptional(
      "@slack/web-api @slack/socket-mode",
      "The Slack channel",
      () => Promise.all([import("@slack/web-api"), import("@slack/socket-mode")]),
    );
    return { web: new WebClient(botToken, options()), SocketModeClient };
  });
  const request = async <T>(use: (web: WebClient) => Promise<T>, impatient = false) => {
    const { web } = await sdk();
    return call(() => use(web), { impatient });
  };
  const lookups = createLookups(request);
  const drafts = slackStreams(request, lookups.teamOf);

  return platformChannel({
    id: "slack",
    name: "Slack",
    hints: {
      messaging: "Write Markdown, not mrkdwn. Tables are shown in a fixed-width block. A reply tag opens a thread.",
      reactions: "React with an emoji's Slack name, such as white_check_mark.",
      replyTags: true,
    },
    format: slackFormat,
    mediaBytes: 100 * 2 ** 20,
    allowPrivateMedia,
    ids: { chat: /^[A-Z][A-Z\d]+$/, message: /^\d+\.\d+$/ },
    repliesInThreads: true,
    maxCharsWithButtons: 3000,
    drafts,

    async listen(receiver) {
      const { user_id: botUserId = "" } = await request((web) => web.auth.test());
      await drafts.clearUp(receiver.storage).catch((error) => receiver.report(error));
      const { SocketModeClient } = await sdk();
      // The SDK's own dispatcher knows of no proxy.
      const dispatcher = proxyAgentFor(apiRoot) && (await import("undici")).getGlobalDispatcher();
      const socket = new SocketModeClient({
        appToken,
        logger,
        dispatcher,
        autoReconnectEnabled: false,
        clientOptions: options(),
      });
      socket.on("slack_event", async ({ body = {}, ack }: Envelope) => {
        const read = () => readPayload(body, { botUserId, botToken, apiRoot, ...lookups });
        // If the socket has closed meanwhile, Slack sends the event again.
        if (await receiver.offer(body?.event?.channel ?? body?.channel?.id, read)) await ack().catch(() => {});
      });
      return keepConnected(socket, callWith("appToken"), receiver);
    },

    async post({ to, threadId }, text, { replyToId, buttons }) {
      const message = { channel: to, thread_ts: threadId ?? replyToId, text, parse: "none" } as const;
      const { ts } = await request((web) =>
        web.chat.postMessage({ ...message, ...(buttons && layOut(text, buttons)) }),
      );
      if (replyToId && !threadId) lookups.repliedTo(to, replyToId);
      return ts;
    },

    async upload({ to, threadId }, { data, name }, { replyToId }) {
      const thread_ts = threadId ?? replyToId;
      const upload = { channel_id: to, file: data, filename: name };
      await request((web) => web.filesUploadV2(thread_ts ? { ...upload, thread_ts } : upload));
      // Slack shares the file later, so its message has no id yet.
      return undefined;
    },

    actions: {
      react(chat, timestamp, emoji) {
        const name = emojiName("slack", emoji);
        return request((web) => web.reactions.add({ channel: chat.to, timestamp, name }));
      },
      // Unlike a new message, an edit is by default parsed as if a user had typed it, `@channel` and all.
      edit: (chat, ts, text) => request((web) => web.chat.update({ channel: chat.to, ts, text, parse: "none" })),
      delete: (chat, ts) => request((web) => web.chat.delete({ channel: chat.to, ts })),
      pin: (chat, timestamp) => request((web) => web.pins.add({ channel: chat.to, timestamp })),
    },
  });
}

function layOut(text: string, buttons: readonly Button[]) {
  const elements = buttons.map(({ label, text: value }, index) => ({
    type: "button",
    action_id: `button-${index}`,
    text: { type: "plain_text", text: label },
    value,
  }));
  // Unless it is verbatim, Slack finds `@channel` in the text by itself.
  const section = { type: "section", text: { type: "mrkdwn", text, verbatim: true } };
  return { blocks: [section, { type: "actions", elements }] };
}

const BAD_CREDENTIALS = /^(invalid_auth|not_authed|account_inactive|token_(revoked|expired)|not_allowed_token_type)$/;
const PASSING = /^(internal_error|fatal_error|service_unavailable|request_timeout)$/;

function explain(error: unknown): Trouble | undefined {
  const { retryAfter, statusCode, data } = error as {
    retryAfter?: number;
    statusCode?: number;
    data?: { error?: string; needed?: string };
  };
  if (retryAfter !== undefined) return { kind: "rate_limited", detail: "ratelimited", retryAfterMs: retryAfter * 1000 };
  if (statusCode) return { kind: kindOfStatus(statusCode), detail: `status ${statusCode}` };
  if (!data?.error) return;
  const detail = data.needed ? `${data.error} (the app needs ${data.needed})` : data.error;
  if (/^rate_?limited$/.test(data.error)) return { kind: "rate_limited", detail };
  if (BAD_CREDENTIALS.test(data.error)) return { kind: "auth", detail };
  return { kind: PASSING.test(data.error) ? "unavailable" : "refused", detail };
}
