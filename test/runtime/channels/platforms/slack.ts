import type { WebSocket } from "ws";
import type { Chat } from "../../../../runtime/channels/channel.ts";
import { slackChannel } from "../../../../runtime/channels/slack/index.ts";
import {
  Answer,
  type Incoming,
  PlatformServer,
  type Request,
  type Response,
  readLightMarkup,
  type Shown,
  unescapeAngles,
} from "./server.ts";

const failure = (error: string): Response => ({ body: { ok: false, error } });
const THREAD = "1700000000.000007";

export class SlackServer extends PlatformServer {
  readonly id = "slack";
  readonly senders = { user: "U42", stranger: "U66", bot: "U77", self: "U1000" };
  readonly credentials = { botToken: "xoxb-right-slack-token", appToken: "xapp-right-slack-token" };
  readonly wrongCredentials = { botToken: "xoxb-wrong-slack-token" };
  readonly missingMessageId = "1699999999.999999";
  /** The messages that are streaming. */
  readonly streams = new Set<string>();
  refusesEdits = false;
  private readonly uploads = new Map<string, { name: string; data?: Buffer }>();

  chatOf(where: string, senderId = this.senders.user) {
    if (where === "direct") return { channel: this.id, to: `D${senderId}` };
    return { channel: this.id, to: "C500", groupId: "C500", ...(where === "thread" && { threadId: THREAD }) };
  }

  createChannel(overrides = {}) {
    return slackChannel({ ...this.settings, ...overrides });
  }

  sendMalformed() {
    for (const socket of this.sockets) socket.send("not json");
    this.sendEvent(undefined);
    this.sendEvent({ type: "message", user: "U42", text: 7 });
  }

  sendEvent(event: object | undefined, envelope_id = "unnamed") {
    [...this.sockets]
      .at(-1)
      ?.send(JSON.stringify({ type: "events_api", envelope_id, payload: { team_id: "T1", event } }));
  }

  press(shown: Shown, label: string, { to, threadId }: Chat) {
    const actions = [{ value: this.buttonOf(shown, label), action_ts: this.newId() }];
    const origin = { team: { id: "T1" }, user: { id: "U42" }, channel: { id: to }, message: { thread_ts: threadId } };
    const payload = { type: "block_actions", actions, ...origin };
    [...this.sockets].at(-1)?.send(JSON.stringify({ type: "interactive", envelope_id: "press", payload }));
  }

  protected newId = () => `1700000001.000${this.next()}`;

  protected rateLimited = (seconds: number) => ({
    ...failure("ratelimited"),
    status: 429,
    headers: { "retry-after": String(seconds) },
  });

  protected deliver({
    id,
    chat,
    senderId,
    from,
    text = "",
    mention,
    image,
    document,
    voice,
    replyTo,
    forwarded,
    link,
  }: Incoming) {
    const [name, mimetype] = image
      ? ["photo.jpg", "image/jpeg"]
      : voice
        ? ["audio_message.webm", "audio/webm"]
        : ["notes.pdf", "application/pdf"];
    const size = (image ?? document ?? voice)?.length;
    const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    const written = (mention ? "<@U1000> " : "") + (link ? `<${link}|${escaped}>` : escaped);
    const event = {
      ts: id,
      channel: chat.to,
      user: senderId,
      bot_id: from === "bot" || from === "self" ? "B1" : undefined,
      ...(forwarded
        ? { text: "", attachments: [{ is_share: true, author_name: "Eve", text: written }] }
        : { text: written }),
      thread_ts: replyTo ?? chat.threadId,
      parent_user_id: replyTo && (this.earlier(replyTo)?.byBot ? "U1000" : "U42"),
      ...(size && {
        subtype: "file_share",
        files: [{ name, mimetype, size, subtype: voice && "slack_audio", url_private: `${this.url}/files/${id}` }],
      }),
    };
    this.sendEvent({ ...event, type: "message", channel_type: chat.groupId ? "channel" : "im" }, id);
    // An app that subscribes to both hears of a mention twice.
    if (mention && chat.groupId) this.sendEvent({ ...event, type: "app_mention" });
    this.retryUnacknowledged();
  }

  protected override connected(socket: WebSocket) {
    socket.send(JSON.stringify({ type: "hello" }));
    socket.on("message", (data) => {
      const message = this.incoming.find(({ id }) => id === JSON.parse(String(data)).envelope_id);
      if (message) message.acknowledged = true;
    });
  }

  protected handle({ path, headers, fields }: Request): Response {
    const [, method = "", id] = path.split("/");
    if (method === "upload") {
      this.uploads.get(id!)!.data = fields.body.data;
      return { body: Buffer.from("OK") };
    }
    const { botToken, appToken } = this.credentials;
    if (headers.authorization !== `Bearer ${method === "apps.connections.open" ? appToken : botToken}`) {
      return failure("invalid_auth");
    }
    return method === "files" ? this.fileOf(id) : { body: { ok: true, ...this.perform(method, fields) } };
  }

  private perform(method: string, fields: Request["fields"]): object {
    switch (method) {
      case "auth.test":
        return { user_id: "U1000", bot_id: "B1" };
      case "apps.connections.open":
        return { url: this.url.replace("http", "ws") };
      case "users.info":
        return { user: { real_name: "Ada", team_id: "T1", profile: { display_name: "" } } };
      case "conversations.replies": {
        const first = this.earlier(fields.ts);
        const replies = [
          ...this.sent.filter(({ threadId }) => threadId === fields.ts).map(({ id }) => ({ ts: id, user: "U1000" })),
          ...this.incoming.filter(({ replyTo }) => replyTo === fields.ts).map(({ id }) => ({ ts: id, user: "U42" })),
        ].toSorted((a, b) => a.ts.localeCompare(b.ts));
        return { messages: [{ user: first?.byBot ? "U1000" : "U42", text: first?.text }, ...replies] };
      }
      case "chat.postMessage": {
        const [section, actions] = JSON.parse(fields.blocks ?? "[]");
        if (section?.text.text.length > 3000)
          this.violation("a section over 3000 characters", failure("invalid_blocks"));
        const buttons = actions?.elements.map((key: any) => ({ label: key.text.text, value: key.value }));
        const shown = section
          ? this.read(section.text.text, !section.text.verbatim)
          : this.read(fields.text, fields.parse === "full");
        return { ts: this.post(fields.channel, fields.thread_ts, { ...shown, buttons }) };
      }
      case "chat.startStream": {
        const hasReader = fields.channel.startsWith("D") || (fields.recipient_user_id && fields.recipient_team_id);
        if (!fields.thread_ts || !hasReader)
          this.violation("a stream has a thread and a reader", failure("invalid_arguments"));
        const ts = this.post(fields.channel, fields.thread_ts, {});
        this.streams.add(ts);
        return this.perform("chat.appendStream", { ...fields, ts });
      }
      case "chat.appendStream": {
        if (!this.streams.has(fields.ts)) this.violation("not streaming", failure("message_not_in_streaming_state"));
        const message = this.sent.find(({ id }) => id === fields.ts)!;
        message.text += fields.markdown_text;
        if (/<[!@]|@(here|channel|everyone)/.test(message.text)) this.violations.push("a stream pings");
        this.drafts.push({ to: fields.channel, text: message.text, at: performance.now() });
        return { ts: fields.ts };
      }
      case "chat.stopStream":
        if (!this.streams.delete(fields.ts)) throw new Answer(failure("message_not_in_streaming_state"));
        return {};
      case "files.getUploadURLExternal": {
        const file_id = `F${this.next()}`;
        this.uploads.set(file_id, { name: fields.filename });
        return { file_id, upload_url: `${this.url}/upload/${file_id}` };
      }
      case "files.completeUploadExternal": {
        const files = JSON.parse(fields.files);
        const { name, data } = this.uploads.get(files[0].id)!;
        this.post(fields.channel_id, fields.thread_ts, {
          file: { name, data, as: name.endsWith(".png") ? "image" : "file" },
        });
        return { files };
      }
    }
    const messageId = fields.ts ?? fields.timestamp;
    if (this.chatHolding(messageId) !== fields.channel) throw new Answer(failure("message_not_found"));
    if (this.streams.has(messageId)) this.violation("still streaming", failure("streaming_state_conflict"));
    if (method === "chat.update" && this.refusesEdits) throw new Answer(failure("cant_update_message"));
    if (method === "chat.update") this.edit(messageId, this.read(fields.text, fields.parse !== "none"));
    else if (method === "chat.delete") this.actions.push({ action: "delete", messageId });
    else if (method === "pins.add") this.actions.push({ action: "pin", messageId });
    else if (method !== "reactions.add") this.violation(`no method ${method}`, failure("unknown_method"));
    else if (/^[\w+-]+$/.test(fields.name)) this.actions.push({ action: "react", messageId, emoji: fields.name });
    else this.violation("an emoji goes by name", failure("invalid_name"));
    return {};
  }

  private post(to: string, threadId: string | undefined, content: object) {
    if (threadId && threadId !== THREAD && this.chatHolding(threadId) !== to) {
      throw new Answer(failure("cannot_reply_to_message"));
    }
    return this.show({ to, threadId, replyToId: threadId, ...content }).id;
  }

  private read(raw: string, linksNames: boolean) {
    if (!raw.trim()) this.violation("no text", failure("no_text"));
    if (raw.length > 4000) this.violation("over 4000 characters", failure("msg_too_long"));
    const withoutLinks = (text: string) => text.replace(/<(?:[^|<>]*\|)?([^<>]*)>/g, "$1");
    if (/<|&(?!amp;|lt;|gt;)/.test(withoutLinks(raw))) this.violation("unescaped text", failure("invalid_arguments"));
    const shown = readLightMarkup(raw, (text) => unescapeAngles(withoutLinks(text)));
    const pingsEveryone = /<!/.test(raw) || (linksNames && /@(here|channel|everyone)/.test(raw));
    return { ...(shown ?? this.violation("a code block is left open", failure("invalid_arguments"))), pingsEveryone };
  }
}
