// What the five loopback platforms share. Each speaks its platform's wire protocol and enforces its documented limits.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";
import type { Channel, Chat } from "../../../../runtime/channels/channel.ts";

export type Sender = "user" | "stranger" | "bot" | "self";

export interface UserMessage {
  text?: string;
  from?: Sender;
  where?: "direct" | "group" | "thread";
  /** Opens the text with a mention of the bot. */
  mention?: boolean;
  /** The id of an earlier message. */
  replyTo?: string;
  image?: Buffer;
  /** The bytes of `notes.pdf`. */
  document?: Buffer;
  voice?: Buffer;
  /** Pictures that are sent together share this. */
  album?: string;
  /** `text` is another's, passed on with no comment. */
  forwarded?: boolean;
  /** `text` is the label of a link to this address. */
  link?: string;
}

export interface Incoming extends UserMessage {
  id: string;
  chat: Chat;
  senderId: string;
  /** Discord takes no acknowledgement, so there it stays false. */
  acknowledged: boolean;
}

/** A message of the bot's, as a user sees it. */
export interface Shown {
  id: string;
  to: string;
  threadId?: string;
  directTopicId?: string;
  replyToId?: string;
  /** As it was on the wire. */
  raw: string;
  /** Without markup, code included. */
  text: string;
  bold: string[];
  code: string[];
  pingsEveryone: boolean;
  buttons?: { label: string; value: any }[];
  file?: { name: string; data: Buffer; as: "image" | "voice" | "file" };
}

export interface Request {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  /** The query and the body together. Uploads are `{ name, type, data }`. */
  fields: Record<string, any>;
  bytes: Buffer;
}

export interface Response {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** Thrown to answer at once. */
export class Answer {
  readonly response: Response;

  constructor(response: Response) {
    this.response = response;
  }
}

export abstract class PlatformServer {
  abstract readonly id: "telegram" | "discord" | "slack" | "whatsapp" | "feishu";
  abstract readonly senders: Record<Sender, string>;
  abstract readonly credentials: Record<string, string>;
  /** Settings that the platform will refuse. */
  abstract readonly wrongCredentials: Record<string, string>;
  /** A well-formed id that no message has. */
  abstract readonly missingMessageId: string;
  abstract chatOf(where: NonNullable<UserMessage["where"]>, senderId?: string): Chat;
  abstract createChannel(overrides?: object): Channel;
  /** Sends events that lack what a message must have. */
  abstract sendMalformed(): void;
  /** The user presses a button, in the chat where it is shown. */
  abstract press(message: Shown, label: string, chat: Chat): void;
  protected abstract newId(): string;
  protected abstract deliver(message: Incoming): void;
  protected abstract handle(request: Request): Response | Promise<Response>;
  protected abstract rateLimited(seconds: number): Response;
  protected connected(_socket: WebSocket): void {}

  url = "";
  readonly incoming: Incoming[] = [];
  readonly sent: Shown[] = [];
  readonly actions: { action: "react" | "edit" | "delete" | "pin"; messageId: string; emoji?: string }[] = [];
  /** Requests that broke a rule of the platform's, or came before a rate limit had passed. */
  readonly violations: string[] = [];
  /** Each state of a draft, as the user saw it. */
  readonly drafts: { to: string; text: string; at: number }[] = [];
  /** Where connections have come from. */
  readonly clientPorts = new Set<number>();
  typingCount = 0;
  downloadCount = 0;
  /** While set, every request fails with status 503. */
  down = false;

  protected readonly sockets = new Set<WebSocket>();
  private count = 100;
  private limit?: { seconds: number; until?: number };
  private postsBeforeOutage = Number.POSITIVE_INFINITY;
  private readonly http = createServer(async (request, reply) => {
    const { status = 200, headers, body } = await this.answer(request);
    const binary = Buffer.isBuffer(body);
    reply.writeHead(status, {
      ...(body !== undefined && !binary && { "content-type": "application/json" }),
      ...headers,
    });
    reply.end(binary ? body : JSON.stringify(body));
  });
  private retries?: NodeJS.Timeout;

  async start(): Promise<this> {
    new WebSocketServer({ server: this.http, verifyClient: () => !this.down }).on("connection", (socket) => {
      this.sockets.add(socket);
      socket.on("close", () => this.sockets.delete(socket)).on("error", () => {});
      this.connected(socket);
    });
    this.http.on("connection", ({ remotePort }) => remotePort && this.clientPorts.add(remotePort));
    await once(this.http.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.http.address() as AddressInfo).port}`;
    return this;
  }

  async close() {
    clearInterval(this.retries);
    this.dropConnections();
    await once(this.http.close(), "close");
  }

  /** This channel's section of the configuration. */
  get settings(): Record<string, unknown> {
    return { ...this.credentials, apiRoot: this.url };
  }

  userSends(message: UserMessage): Incoming {
    const senderId = this.senders[message.from ?? "user"];
    const chat = this.chatOf(message.where ?? "direct", senderId);
    const incoming = { ...message, id: this.newId(), chat, senderId, acknowledged: false };
    this.incoming.push(incoming);
    this.deliver(incoming);
    return incoming;
  }

  /** As if the acknowledgement had been lost. */
  redeliver(message: Incoming) {
    message.acknowledged = false;
    this.deliver(message);
  }

  dropConnections() {
    for (const socket of this.sockets) socket.terminate();
    this.http.closeAllConnections();
  }

  get socketCount() {
    return this.sockets.size;
  }

  /** Answers the next message with the platform's rate-limit error. */
  rateLimitNext(seconds: number) {
    this.limit = { seconds };
  }

  /** Takes this many more messages, and then is `down`. */
  goDownAfter(messages: number) {
    this.postsBeforeOutage = messages;
  }

  protected next() {
    return ++this.count;
  }

  /** For platforms that push: what is not acknowledged comes again, sooner than it really would. */
  protected retryUnacknowledged() {
    this.retries ??= setInterval(() => {
      for (const message of this.incoming) if (!message.acknowledged) this.deliver(message);
    }, 400);
  }

  protected show(message: Pick<Shown, "to"> & Partial<Shown>): Shown {
    if (this.limit) {
      if (this.limit.until && Date.now() < this.limit.until) this.violations.push("sent again too soon");
      this.limit.until ??= Date.now() + this.limit.seconds * 1000 - 20;
      if (Date.now() < this.limit.until) throw new Answer(this.rateLimited(this.limit.seconds));
      this.limit = undefined;
    }
    const shown = { id: this.newId(), raw: "", text: "", bold: [], code: [], pingsEveryone: false, ...message };
    this.sent.push(shown);
    if (--this.postsBeforeOutage === 0) this.down = true;
    return shown;
  }

  protected edit(id: string, content: Partial<Shown>) {
    Object.assign(this.sent.find((message) => message.id === id) ?? {}, content);
    this.actions.push({ action: "edit", messageId: id });
  }

  /** The chat that holds a message, unless it was deleted. */
  protected chatHolding(id: string): string | undefined {
    if (this.actions.some(({ action, messageId }) => action === "delete" && messageId === id)) return;
    return this.sent.find((one) => one.id === id)?.to ?? this.incoming.find((one) => one.id === id)?.chat.to;
  }

  protected violation(rule: string, response: Response): never {
    this.violations.push(rule);
    throw new Answer(response);
  }

  protected buttonOf(message: Shown, label: string) {
    return message.buttons?.find((button) => button.label === label)?.value;
  }

  /** An earlier message, the bot's or a user's. */
  protected earlier(id: string | undefined) {
    const [own, other] = [this.sent.find((one) => one.id === id), this.incoming.find((one) => one.id === id)];
    return (own ?? other) && { byBot: own !== undefined, text: own?.text ?? other?.text ?? "" };
  }

  protected fileOf(id: string | undefined): Response {
    this.downloadCount++;
    const { image, document, voice } = this.incoming.find((one) => one.id === id) ?? {};
    return {
      headers: { "content-type": image ? "image/jpeg" : "application/octet-stream" },
      body: image ?? document ?? voice,
    };
  }

  private async answer(request: IncomingMessage): Promise<Response> {
    try {
      const { method = "GET", headers } = request;
      const url = new URL(request.url ?? "/", this.url);
      const bytes = await buffer(request);
      if (this.down) return { status: 503, body: Buffer.from("Service Unavailable") };
      const fields = { ...Object.fromEntries(url.searchParams), ...(await fieldsOf(bytes, headers["content-type"])) };
      return await this.handle({ method, path: decodeURIComponent(url.pathname), headers, fields, bytes });
    } catch (error) {
      if (error instanceof Answer) return error.response;
      this.violations.push(`unreadable request: ${error}`);
      return { status: 400 };
    }
  }
}

async function fieldsOf(bytes: Buffer, type = ""): Promise<object> {
  if (type.includes("json")) return bytes.length > 0 ? JSON.parse(bytes.toString()) : {};
  if (type.includes("urlencoded")) return Object.fromEntries(new URLSearchParams(bytes.toString()));
  const boundary = /boundary=(.+)/.exec(type)?.[1];
  if (!boundary) return {};
  // By hand, as fetch's parser refuses grammY's unquoted file names, which Telegram takes.
  const parts = bytes.toString("latin1").split(`--${boundary}`).slice(1, -1);
  return Object.fromEntries(
    parts.map((part) => {
      const head = Buffer.from(part.slice(0, part.indexOf("\r\n\r\n")), "latin1");
      const data = Buffer.from(part.slice(head.length + 4, -2), "latin1");
      const field = (pattern: RegExp) => pattern.exec(head.toString())?.[1];
      const file = { name: field(/filename="?([^"\r]*)/), type: field(/content-type: ?([^\r]*)/i), data };
      return [field(/[; ]name="([^"]*)"/), file.name || file.type ? file : data.toString()];
    }),
  );
}

export const matches = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]!);

export const unescapeAngles = (text: string) =>
  text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

/** Reads the markup that Slack and WhatsApp share. Undefined if a code block is left open. */
export function readLightMarkup(raw: string, decode = (text: string) => text) {
  const pieces = raw.split("```");
  if (pieces.length % 2 === 0) return;
  const bold = /\*(\S(?:[^*\n]*\S)?)\*/g;
  const isCode = (_: unknown, index: number) => index % 2 === 1;
  const plain = pieces.map((piece, index) =>
    decode(isCode(piece, index) ? piece.replace(/^\n|\n$/g, "") : piece.replace(bold, "$1")),
  );
  const prose = pieces.filter((piece, index) => !isCode(piece, index)).join("\n");
  return { raw, text: plain.join(""), code: plain.filter(isCode), bold: matches(prose, bold).map(decode) };
}
