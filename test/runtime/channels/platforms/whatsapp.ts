import { createHmac } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Chat } from "../../../../runtime/channels/channel.ts";
import { whatsappChannel } from "../../../../runtime/channels/whatsapp/index.ts";
import { type Incoming, PlatformServer, type Request, type Response, readLightMarkup, type Shown } from "./server.ts";

const failure = (status: number, code: number, message: string): Response => ({
  status,
  body: { error: { code, message } },
});
const PHONE = "106540352242922";
const MEDIA_TYPES = {
  image: /^image\/(png|jpeg)$/,
  audio: /^audio\/(aac|amr|mpeg|mp4|ogg)$/,
  video: /^video\/(mp4|3gpp)$/,
  document: /^(image|audio|video)\/|^text\/plain$|^application\/(pdf|msword|vnd\.)/,
};

export class WhatsAppServer extends PlatformServer {
  readonly id = "whatsapp";
  readonly senders = { user: "15550000042", stranger: "15550000066", bot: "15550001000", self: "15550001000" };
  readonly credentials = {
    token: "right-whatsapp-token",
    appSecret: "the-app-secret",
    verifyToken: "the-verify-token",
  };
  readonly wrongCredentials = { token: "wrong-whatsapp-token" };
  readonly missingMessageId = "wamid.missing";
  /** The `recipient` fields seen, by which a user without a number is addressed. */
  readonly recipients: string[] = [];
  failure?: Response;
  private webhookPort = 0;
  /** A press is a message of the user's too. */
  private readonly pressIds = new Set<string>();
  private readonly uploads = new Map<string, { name: string; type: string; data: Buffer }>();

  override async start() {
    await super.start();
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    this.webhookPort = (probe.address() as AddressInfo).port;
    await once(probe.close(), "close");
    return this;
  }

  override get settings() {
    return { ...super.settings, phoneNumberId: PHONE, webhookPort: this.webhookPort };
  }

  get webhookUrl() {
    return `http://127.0.0.1:${this.webhookPort}/whatsapp`;
  }

  /** WhatsApp has no threads. */
  chatOf(where: string, senderId = this.senders.user) {
    return where === "direct"
      ? { channel: this.id, to: senderId }
      : { channel: this.id, to: "Y2FwaV9n", groupId: "Y2FwaV9n" };
  }

  createChannel(overrides = {}) {
    return whatsappChannel({ ...this.settings, ...overrides });
  }

  sendMalformed() {
    this.notify({ messages: [null, { from: "1", type: "text", text: 7 }] }).catch(() => {});
    this.post("not json").catch(() => {});
  }

  press(shown: Shown, label: string, { to }: Chat) {
    const interactive = { type: "button_reply", button_reply: { id: this.buttonOf(shown, label), title: label } };
    const id = this.newId();
    this.pressIds.add(id);
    void this.notify({ messages: [{ id, from: to, type: "interactive", interactive }] });
  }

  notify(value: object, phone_number_id = PHONE) {
    const metadata = { phone_number_id, display_phone_number: this.senders.self };
    const changes = [{ field: "messages", value: { messaging_product: "whatsapp", metadata, ...value } }];
    return this.post(JSON.stringify({ object: "whatsapp_business_account", entry: [{ id: "1", changes }] }));
  }

  async post(body: string, secret = this.credentials.appSecret) {
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
    const response = await fetch(this.webhookUrl, { method: "POST", headers, body });
    return { status: response.status, text: await response.text() };
  }

  protected newId = () => `wamid.HBgL${this.next()}==`;

  protected rateLimited = () => failure(400, 131056, "(#131056) Pair rate limit hit");

  protected deliver(incoming: Incoming) {
    const { id, chat, senderId, mention, image, document, voice, replyTo, forwarded } = incoming;
    const body = `${mention ? `@${this.senders.self} ` : ""}${incoming.text ?? ""}`;
    const content = image
      ? { type: "image", image: { id, mime_type: "image/jpeg", caption: body } }
      : document
        ? { type: "document", document: { id, mime_type: "application/pdf", filename: "notes.pdf", caption: body } }
        : voice
          ? { type: "audio", audio: { id, mime_type: "audio/ogg; codecs=opus", voice: true } }
          : { type: "text", text: { body } };
    const author = this.earlier(replyTo)?.byBot ? this.senders.self : senderId;
    const context = forwarded ? { forwarded } : replyTo && { from: author, id: replyTo };
    const messages = [{ id, from: senderId, group_id: chat.groupId, context, ...content }];
    this.notify({ contacts: [{ wa_id: senderId, profile: { name: "Ada" } }], messages }).then(
      ({ status }) => {
        incoming.acknowledged ||= status === 200;
      },
      () => {},
    );
    this.retryUnacknowledged();
  }

  protected handle({ path, headers, fields }: Request): Response {
    if (this.failure) return this.failure;
    const token = headers.authorization?.replace("Bearer ", "");
    // Meta does repeat a malformed token in its error.
    if (token !== this.credentials.token) return failure(401, 190, `Malformed access token ${token}`);
    const [, node = "", edge] = path.split("/");
    if (node === "download") return this.fileOf(edge);
    if (node !== PHONE) return { body: { url: `${this.url}/download/${node}`, mime_type: "image/jpeg" } };
    if (!edge) return { body: { id: PHONE } };
    if (fields.messaging_product !== "whatsapp") this.refuse("messaging_product is required");
    if (edge === "messages") return { body: this.send(fields) };
    if (!MEDIA_TYPES.document.test(fields.file.type)) return failure(400, 100, "Param file must be of a listed type");
    const id = String(this.next());
    this.uploads.set(id, fields.file);
    return { body: { id } };
  }

  private send(fields: Request["fields"]): object {
    const { type, context, recipient, to = recipient } = fields;
    const content = fields[type];
    if (recipient) this.recipients.push(recipient);
    if (fields.typing_indicator) {
      const isUsers = this.pressIds.has(fields.message_id) || this.incoming.some(({ id }) => id === fields.message_id);
      if (!isUsers) this.refuse("typing answers a user's message");
      return { success: ++this.typingCount > 0 };
    }
    if (type === "reaction") {
      this.actions.push({ action: "react", messageId: content.message_id, emoji: content.emoji });
      return { messages: [{ id: this.newId() }] };
    }
    if ((fields.recipient_type === "group") !== (to === this.chatOf("group").to)) this.refuse("wrong recipient_type");
    const replyToId = context && this.chatHolding(context.message_id) === to ? context.message_id : undefined;
    const shown =
      type === "text"
        ? this.read(content.body)
        : type === "interactive"
          ? this.offer(content, fields)
          : this.attach(type, content);
    return { messages: [{ id: this.show({ to, replyToId, ...shown }).id }] };
  }

  private offer({ body, action }: Request["fields"], { recipient_type }: Request["fields"]) {
    if (body.text.length > 1024 || recipient_type === "group") this.refuse("buttons need a short text and one reader");
    return {
      ...this.read(body.text),
      buttons: action.buttons.map(({ reply }: any) => ({ label: reply.title, value: reply.id })),
    };
  }

  private attach(type: keyof typeof MEDIA_TYPES, { id, voice }: Request["fields"]) {
    const { name, data, type: mimeType } = this.uploads.get(id)!;
    if (!MEDIA_TYPES[type].test(mimeType)) this.refuse(`${mimeType} is no ${type}`);
    return { file: { name, data, as: voice ? "voice" : type === "image" ? "image" : "file" } as const };
  }

  private read(body: string) {
    if (!body.trim() || body.length > 4096) this.refuse("the body must be 1 to 4096 characters");
    return readLightMarkup(body) ?? this.refuse("a code block is left open");
  }

  private refuse(why: string): never {
    this.violation(why, failure(400, 100, why));
  }
}
