import type { WebSocket } from "ws";
import { slackChannel } from "../../../../runtime/channels/slack/index.ts";
import {
  Answer,
  type Incoming,
  PlatformServer,
  type Request,
  type Response,
  readLightMarkup,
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
    [...this.sockets].at(-1)?.send(JSON.stringify({ type: "events_api", envelope_id, payload: { event } }));
  }

  protected newId = () => `1700000001.000${this.next()}`;

  protected rateLimited = (seconds: number) => ({
    ...failure("ratelimited"),
    status: 429,
    headers: { "retry-after": String(seconds) },
  });

  protected deliver({ id, chat, senderId, from, text = "", mention, image, document, replyTo }: Incoming) {
    const [name, mimetype] = image ? ["photo.jpg", "image/jpeg"] : ["notes.pdf", "application/pdf"];
    const event = {
      ts: id,
      channel: chat.to,
      user: senderId,
      bot_id: from === "bot" || from === "self" ? "B1" : undefined,
      text:
        (mention ? "<@U1000> " : "") + text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
      thread_ts: replyTo ?? chat.threadId,
      parent_user_id: replyTo && "U1000",
      ...((image || document) && {
        subtype: "file_share",
        files: [{ name, mimetype, url_private: `${this.url}/files/${id}` }],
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
    return method === "files" ? this.imageOf(id) : { body: { ok: true, ...this.perform(method, fields) } };
  }

  private perform(method: string, fields: Request["fields"]): object {
    switch (method) {
      case "auth.test":
        return { user_id: "U1000", bot_id: "B1" };
      case "apps.connections.open":
        return { url: this.url.replace("http", "ws") };
      case "users.info":
        return { user: { real_name: "Ada", profile: { display_name: "" } } };
      case "chat.postMessage":
        return { ts: this.post(fields.channel, fields.thread_ts, this.read(fields.text, fields.parse === "full")) };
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
