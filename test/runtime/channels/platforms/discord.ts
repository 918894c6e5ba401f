import MarkdownIt from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";
import type { WebSocket } from "ws";
import type { Chat } from "../../../../runtime/channels/channel.ts";
import { discordChannel } from "../../../../runtime/channels/discord/index.ts";
import {
  type Incoming,
  matches,
  PlatformServer,
  type Request,
  type Response,
  type Shown,
  unescapeAngles,
} from "./server.ts";

const failure = (status: number, code: number, message: string): Response => ({ status, body: { code, message } });
// Discord takes a pair of markers for a style whatever stands next to them.
const markdown = new MarkdownIt().use(cjkFriendly);
const [CHANNEL, THREAD, HIDDEN] = ["500000000000000001", "500000000000000007", "500000000000000008"];

export class DiscordServer extends PlatformServer {
  readonly id = "discord";
  readonly senders = { user: "420000000000000042", stranger: "660000000000000066", bot: "77", self: "1000" };
  readonly credentials = { token: "right-discord-token" };
  readonly wrongCredentials = { token: "wrong-discord-token" };
  readonly missingMessageId = "999999999999999999";
  allowsMessageContent = true;
  /** Whether a new session is told of the server, its channels and its thread. */
  announcesServer = false;
  readonly answeredPresses: string[] = [];
  /** Every message, as it is given on request. */
  private readonly history: { id: string; channel_id: string }[] = [];
  /** The session's events, which a resume replays. */
  private events: object[] = [];
  private listener?: WebSocket;
  private readonly nonces = new Map<string, string>();

  chatOf(where: string, senderId = this.senders.user) {
    if (where === "direct") return { channel: this.id, to: `1${senderId}` };
    return { channel: this.id, to: where === "thread" ? THREAD : CHANNEL, groupId: "500" };
  }

  createChannel(overrides = {}) {
    return discordChannel({ ...this.settings, ...overrides });
  }

  sendMalformed() {
    this.listener?.send("not json");
    this.dispatch("MESSAGE_CREATE", null);
    this.dispatch("MESSAGE_CREATE", { id: "1", channel_id: "2" });
  }

  protected newId = () => String((BigInt(Date.now() - Date.UTC(2015, 0)) << 22n) + BigInt(this.next()));

  protected rateLimited = (seconds: number) => ({
    status: 429,
    headers: { "retry-after": String(seconds), "x-ratelimit-scope": "user" },
    body: { message: "You are being rate limited.", retry_after: seconds, global: false },
  });

  press(shown: Shown, label: string, { to, groupId }: Chat) {
    const user = { id: this.senders.user, username: "ada" };
    const from = groupId ? { guild_id: groupId, member: { user, roles: ["70"] } } : { user };
    const data = { component_type: 2, custom_id: this.buttonOf(shown, label) };
    this.dispatch("INTERACTION_CREATE", { id: this.newId(), token: "t", type: 3, channel: { id: to }, data, ...from });
  }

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
    const bot = { id: "1000", username: "reactor", bot: true };
    const [filename, content_type] = image
      ? ["photo.jpg", "image/jpeg"]
      : voice
        ? ["voice-message.ogg", "audio/ogg"]
        : ["notes.pdf", "application/pdf"];
    const size = (image ?? document ?? voice)?.length;
    const target = this.earlier(replyTo);
    const content = `${mention ? "<@1000> " : ""}${link ? `[${text}](${link})` : text}`;
    const message = {
      id,
      type: replyTo ? 19 : 0,
      channel_id: chat.to!,
      author: { id: senderId, username: "ada", global_name: "Ada", bot: from === "bot" || from === "self" },
      ...(forwarded ? { content: "", message_snapshots: [{ message: { content } }] } : { content }),
      flags: voice ? 8192 : 0,
      mentions: mention && !forwarded ? [bot] : [],
      attachments: size ? [{ filename, content_type, size, url: `${this.url}/attachments/${id}` }] : [],
      referenced_message: target && {
        id: replyTo,
        author: target.byBot ? bot : { id: senderId },
        content: target.text,
      },
    };
    if (!this.history.some((earlier) => earlier.id === id)) this.history.push(message);
    this.dispatch("MESSAGE_CREATE", {
      ...message,
      ...(chat.groupId && { guild_id: chat.groupId, member: { roles: ["70"] } }),
    });
  }

  private channel(id: string) {
    const last_message_id =
      id === HIDDEN ? this.newId() : this.history.findLast(({ channel_id }) => channel_id === id)?.id;
    return { id, last_message_id, ...(id === THREAD ? { type: 11, parent_id: CHANNEL } : { type: 0, parent_id: "9" }) };
  }

  dispatch(t: string, d: unknown) {
    const event = { op: 0, t, d, s: this.events.length + 1 };
    this.events.push(event);
    this.listener?.send(JSON.stringify(event));
  }

  protected override connected(socket: WebSocket) {
    const send = (payload: object) => socket.send(JSON.stringify(payload));
    send({ op: 10, d: { heartbeat_interval: 41_250 } });
    socket.on("message", (data) => {
      const { op, d } = JSON.parse(String(data));
      if (op === 1) return send({ op: 11 });
      if (d.token !== this.credentials.token) return socket.close(4004);
      this.listener = socket;
      if (op === 6) {
        for (const event of this.events.slice(d.seq)) send(event);
        return this.dispatch("RESUMED", {});
      }
      if (d.intents & (1 << 15) && !this.allowsMessageContent) return socket.close(4014);
      this.events = [];
      this.dispatch("READY", {
        session_id: "s",
        resume_gateway_url: this.url.replace("http", "ws"),
        user: { id: "1000" },
        guilds: this.announcesServer ? [{ id: "500", unavailable: true }] : [],
      });
      const [channels, threads] = [[this.channel(CHANNEL), this.channel(HIDDEN)], [this.channel(THREAD)]];
      if (this.announcesServer)
        this.dispatch("GUILD_CREATE", { id: "500", joined_at: "2020-01-01T00:00:00Z", channels, threads });
    });
  }

  protected handle({ method, path, headers, fields }: Request): Response {
    if (path.startsWith("/attachments/")) {
      if (headers.authorization) this.violations.push("the token went to the CDN");
      return this.fileOf(path.split("/")[2]);
    }
    if (path.startsWith("/v10/interactions/")) {
      this.answeredPresses.push(path);
      return { status: 204 };
    }
    if (headers.authorization !== `Bot ${this.credentials.token}`) return failure(401, 0, "401: Unauthorized");
    if (path === "/v10/gateway/bot") {
      const session_start_limit = { total: 1000, remaining: 999, reset_after: 60_000, max_concurrency: 1 };
      return { body: { url: this.url.replace("http", "ws"), shards: 1, session_start_limit } };
    }
    if (path.startsWith("/v10/guilds/500/members/")) return { body: { roles: ["70"] } };
    const [, to = "", rest = ""] = /^\/v10\/channels\/(\d+)\/?(.*)$/.exec(path) ?? [];
    if (to === HIDDEN) return failure(403, 50001, "Missing Access");
    if (!rest) return { body: this.channel(to) };
    if (rest === "messages" && method === "GET") {
      const later = this.history.filter(({ id, channel_id }) => channel_id === to && BigInt(id) > BigInt(fields.after));
      return { body: later.slice(0, Math.min(fields.limit, 100)).toReversed() };
    }
    if (rest === "messages" && method === "POST") return this.create(to, fields);
    if (rest === "typing") this.typingCount++;
    else {
      const [, pin, messageId = "", emoji] = /^messages\/(pins\/)?(\d+)(?:\/reactions\/(.+)\/@me)?$/.exec(rest) ?? [];
      if (this.chatHolding(messageId) !== to) return failure(404, 10008, "Unknown Message");
      if (method === "PATCH") this.edit(messageId, this.read(fields));
      else this.actions.push({ action: method === "DELETE" ? "delete" : pin ? "pin" : "react", messageId, emoji });
    }
    return { status: 204 };
  }

  private create(to: string, fields: Request["fields"]): Response {
    const body = fields.payload_json ? JSON.parse(fields.payload_json) : fields;
    const upload = fields["files[0]"];
    const refuse = (why: string) => this.violation(why, failure(400, 50035, `Invalid Form Body: ${why}`));
    if (body.nonce?.length > 25) refuse("nonce over 25 characters");
    if (!body.content?.trim() && !upload) refuse("empty message");
    if (upload?.data.length > 10 * 2 ** 20) return failure(413, 40005, "Request entity too large");
    if (body.enforce_nonce && this.nonces.has(body.nonce)) return { body: { id: this.nonces.get(body.nonce) } };

    const target = body.message_reference;
    const found = target && this.chatHolding(target.message_id) === to;
    if (target && !found && target.fail_if_not_exists !== false) return failure(400, 50035, "Unknown message");
    const voice = (body.flags & 8192) > 0;
    if (voice && (body.content || !body.attachments?.[0].waveform || !body.attachments[0].duration_secs)) {
      refuse("a voice message has a waveform, a duration and no content");
    }
    const as = voice ? "voice" : upload?.type.startsWith("image/") ? "image" : "file";
    const { id } = this.show({
      to,
      replyToId: found ? target.message_id : undefined,
      file: upload && { name: upload.name, data: upload.data, as },
      buttons: body.components?.[0].components.map((key: any) => ({ label: key.label, value: key.custom_id })),
      ...this.read(body),
    });
    this.nonces.set(body.nonce, id);
    return { body: { id } };
  }

  private read({ content: raw = "", allowed_mentions }: Request["fields"]) {
    const refuse = (why: string) => this.violation(why, failure(400, 50035, `Invalid Form Body: ${why}`));
    if (raw.length > 2000) refuse("content over 2000 characters");
    if (raw.split("```").length % 2 === 0) refuse("a code block is left open");
    const html = markdown.render(raw);
    const plain = (part: string) => unescapeAngles(part.replace(/<[^>]*>/g, "").replaceAll("&quot;", '"'));
    return {
      raw,
      text: plain(html).trimEnd(),
      bold: matches(html, /<strong>(.*?)<\/strong>/gs).map(plain),
      code: matches(html, /<pre>(.*?)\n<\/code><\/pre>/gs).map(plain),
      pingsEveryone: /@everyone|@here|<@&/.test(raw) && (!allowed_mentions || allowed_mentions.parse?.length > 0),
    };
  }
}
