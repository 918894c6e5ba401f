import type { WebSocket } from "ws";
import type { Chat } from "../../../../runtime/channels/channel.ts";
import { feishuChannel } from "../../../../runtime/channels/feishu/index.ts";
import { type Incoming, PlatformServer, type Request, type Response, type Shown } from "./server.ts";

const failure = (code: number, msg: string, status = 400): Response => ({ status, body: { code, msg } });
const success = (data: object = {}): Response => ({ body: { code: 0, msg: "success", data } });
const TOPIC = "om_topic";

export class FeishuServer extends PlatformServer {
  readonly id = "feishu";
  readonly senders = { user: "ou_42", stranger: "ou_66", bot: "ou_77", self: "ou_1000" };
  readonly credentials = { appId: "cli_0123456789abcdef", appSecret: "right-feishu-secret" };
  readonly wrongCredentials = { appSecret: "wrong-feishu-secret" };
  readonly missingMessageId = "om_missing";
  /** Change it to revoke the access token. */
  accessToken = "t-first";
  private readonly uploads = new Map<string, { name: string; data: Buffer; type?: string }>();
  private readonly uuids = new Map<string, string>();

  chatOf(where: string, senderId = this.senders.user) {
    if (where === "direct") return { channel: this.id, to: `oc_with_${senderId}` };
    return { channel: this.id, to: "oc_500", groupId: "oc_500", ...(where === "thread" && { threadId: TOPIC }) };
  }

  createChannel(overrides = {}) {
    return feishuChannel({ ...this.settings, ...overrides });
  }

  sendMalformed() {
    for (const socket of this.sockets) socket.send(Buffer.from("not a frame"));
    this.sendEvent({});
    const message = { message_id: "om_bad", chat_id: "oc_bad", message_type: "text", content: "not json" };
    this.sendEvent({ sender: { sender_type: "user", sender_id: { open_id: "ou_42" } }, message });
  }

  press(shown: Shown, label: string, { to }: Chat) {
    const action = { tag: "button", value: this.buttonOf(shown, label) };
    const event = { operator: { open_id: "ou_42" }, context: { open_chat_id: to }, action };
    this.sendEvent(event, "press", "card.action.trigger");
  }

  sendEvent(event: object, id = "unnamed", event_type = "im.message.receive_v1") {
    const headers = { type: "event", message_id: id, sum: "1", seq: "0", trace_id: "t" };
    const payload = JSON.stringify({ schema: "2.0", header: { event_type, event_id: `e${this.next()}` }, event });
    [...this.sockets].at(-1)?.send(toFrame(1, headers, payload));
  }

  protected newId = () => `om_${this.next()}`;

  protected rateLimited = (seconds: number) => ({
    ...failure(99991400, "request trigger frequency limit", 429),
    headers: { "x-ogw-ratelimit-reset": String(seconds) },
  });

  protected deliver(incoming: Incoming) {
    const { id, chat, senderId, from, mention, replyTo } = incoming;
    const [message_type, content] = bodyOf(incoming);
    const message = {
      message_id: id,
      chat_id: chat.to,
      chat_type: chat.groupId ? "group" : "p2p",
      parent_id: replyTo,
      ...(chat.threadId && { thread_id: "omt_7", root_id: chat.threadId }),
      message_type,
      content: typeof content === "string" ? content : JSON.stringify(content),
      mentions:
        mention && !incoming.forwarded ? [{ key: "@_user_1", name: "Reactor", id: { open_id: "ou_1000" } }] : undefined,
    };
    const sender_type = from === "bot" || from === "self" ? "bot" : "user";
    this.sendEvent({ sender: { sender_type, sender_id: { open_id: senderId } }, message }, id);
    this.retryUnacknowledged();
  }

  protected override connected(socket: WebSocket) {
    // The answer is the same frame with a new payload, and protobuf leaves strings readable.
    socket.on("message", (data) => {
      const frame = String(data);
      if (frame.includes("ping")) return socket.send(toFrame(0, { type: "pong" }, ""));
      const message = this.incoming.find(({ id }) => id === /om_\d+/.exec(frame)?.[0]);
      if (message && frame.includes('{"code":200}')) message.acknowledged = true;
    });
  }

  protected override chatHolding(id: string) {
    return id === TOPIC ? "oc_500" : super.chatHolding(id);
  }

  protected handle(request: Request): Response {
    const { method, path, headers, fields } = request;
    const { appId, appSecret } = this.credentials;
    if (path === "/callback/ws/endpoint") {
      if (fields.AppSecret !== appSecret) return { body: { code: 514, msg: "auth failed", data: {} } };
      const ClientConfig = { PingInterval: 120, ReconnectCount: -1, ReconnectInterval: 0.2, ReconnectNonce: 0 };
      return success({ URL: `${this.url.replace("http", "ws")}/ws?fpid=1&device_id=1&service_id=1`, ClientConfig });
    }
    if (path === "/open-apis/auth/v3/tenant_access_token/internal") {
      if (fields.app_id !== appId || fields.app_secret !== appSecret) return failure(10014, "app secret invalid", 200);
      return { body: { code: 0, tenant_access_token: this.accessToken, expire: 7200 } };
    }
    if (headers.authorization !== `Bearer ${this.accessToken}`) return failure(99991663, "Invalid access token");
    if (path === "/open-apis/bot/v3/info") return { body: { code: 0, bot: { open_id: "ou_1000" } } };

    const [resource, messageId = fields.message_id, edge] = path.replace("/open-apis/im/v1/", "").split("/");
    if (resource === "images" || resource === "files") return this.store(fields);
    if (!messageId) return this.create(fields.receive_id, request);
    const chat_id = this.chatHolding(messageId);
    if (!chat_id) return failure(230011, "The message was withdrawn.");
    if (edge === "reply") return this.create(chat_id, request, messageId);
    if (edge === "resources") {
      const isImage = this.incoming.some(({ id, image }) => id === messageId && image);
      return (fields.type === "image") === isImage ? this.fileOf(messageId) : failure(234003, "File not in msg.");
    }
    if (method === "GET") {
      const sender = { id: this.sent.some(({ id }) => id === messageId) ? appId : this.senders.user };
      const said = { msg_type: "text", body: { content: JSON.stringify({ text: this.earlier(messageId)?.text }) } };
      const forward = [
        { chat_id, sender, msg_type: "merge_forward" },
        { ...said, upper_message_id: messageId },
      ];
      const isForward = this.incoming.some(({ id, forwarded }) => id === messageId && forwarded);
      return success({ items: isForward ? forward : [{ chat_id, sender, ...said }] });
    }
    const emoji = fields.reaction_type?.emoji_type;
    if (emoji && !/^\w+$/.test(emoji))
      this.violation("an emoji goes by name", failure(231001, "invalid reaction type"));
    if (method === "PUT") this.edit(messageId, this.read(fields.content));
    else this.actions.push({ action: method === "DELETE" ? "delete" : emoji ? "react" : "pin", messageId, emoji });
    return success();
  }

  private store({ image, file, file_name = "image", file_type }: Request["fields"]): Response {
    if (image && image.data[0] !== 0x89) return failure(234011, "Can't recognize the image format.");
    const key = `key_${this.next()}`;
    this.uploads.set(key, { name: file_name, data: (image ?? file).data, type: file_type });
    return success(image ? { image_key: key } : { file_key: key });
  }

  private create(to: string, { fields, bytes }: Request, replyToId?: string): Response {
    const { msg_type, content, uuid, reply_in_thread } = fields;
    if (bytes.length > 30 * 1024) this.violation("over 30 KB", failure(230025, "The message is too long."));
    if (uuid?.length > 50) this.violation("uuid over 50 characters", failure(230001, "invalid uuid"));
    if (this.uuids.has(uuid)) return success({ message_id: this.uuids.get(uuid) });
    const shown = msg_type === "post" ? this.read(content) : this.attach(msg_type, JSON.parse(content));
    const { id } = this.show({ to, replyToId, threadId: reply_in_thread ? TOPIC : undefined, ...shown });
    if (uuid) this.uuids.set(uuid, id);
    return success({ message_id: id });
  }

  private attach(kind: string, { image_key, file_key, body }: Request["fields"]) {
    if (kind === "interactive") {
      return { buttons: body.elements.map((key: any) => ({ label: key.text.content, value: key.behaviors[0].value })) };
    }
    const { name, data, type } = this.uploads.get(kind === "image" ? image_key : file_key)!;
    if ((kind === "audio") !== (type === "opus"))
      this.violation("file and message types differ", failure(230055, "type"));
    return { file: { name, data, as: kind === "audio" ? "voice" : kind === "image" ? "image" : "file" } as const };
  }

  private read(raw: string) {
    const lines: { tag: string; text: string; style?: string[] }[][] = JSON.parse(raw).zh_cn.content;
    const elements = lines.flat();
    const crowded = lines.some((line) => line.length > 1 && line.some(({ tag }) => tag === "code_block"));
    if (crowded) this.violation("a code block has a line to itself", failure(230001, "invalid content"));
    return {
      raw,
      text: lines.map((line) => line.map(({ text }) => text).join("")).join("\n"),
      bold: elements.filter(({ style }) => style?.includes("bold")).map(({ text }) => text),
      code: elements.filter(({ tag }) => tag === "code_block").map(({ text }) => text),
      pingsEveryone: elements.some(({ tag, text }) => tag === "at" || (tag !== "code_block" && /<at\b/i.test(text))),
    };
  }
}

function bodyOf({ text = "", mention, image, document, voice, forwarded, link }: Incoming): [string, object | string] {
  if (forwarded) return ["merge_forward", "Merged and Forwarded Message"];
  if (document) return ["file", { file_key: "file_v3", file_name: "notes.pdf" }];
  if (voice) return ["audio", { file_key: "file_v3", duration: 2000 }];
  if (link) return ["post", { title: "", content: [[{ tag: "a", text, href: link }]] }];
  if (!image) return ["text", { text: `${mention ? "@_user_1 " : ""}${text}` }];
  if (!text) return ["image", { image_key: "img_v3" }];
  return ["post", { title: "", content: [[{ tag: "text", text }], [{ tag: "img", image_key: "img_v3" }]] }];
}

/** The protobuf frame of Feishu's long connection: ids, service, method (0 control, 1 data), headers and payload. */
function toFrame(method: number, headers: Record<string, string>, payload: string): Buffer {
  const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);
  const field = (number: number, data: Buffer) => Buffer.from([(number << 3) | 2, ...varint(data.length), ...data]);
  const header = ([key, value]: string[]) =>
    field(5, Buffer.concat([field(1, Buffer.from(key!)), field(2, Buffer.from(value!))]));
  const numbers = Buffer.from([8, 0, 16, 0, 24, 1, 32, method]);
  return Buffer.concat([numbers, ...Object.entries(headers).map(header), field(8, Buffer.from(payload))]);
}
