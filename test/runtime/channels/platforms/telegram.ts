import { setTimeout as sleep } from "node:timers/promises";
import type { Chat } from "../../../../runtime/channels/channel.ts";
import { telegramChannel } from "../../../../runtime/channels/telegram/index.ts";
import {
  Answer,
  type Incoming,
  matches,
  PlatformServer,
  type Request,
  type Response,
  type Shown,
  unescapeAngles,
} from "./server.ts";

const failure = (status: number, description: string, parameters?: object): Response => ({
  status,
  body: { ok: false, error_code: status, description, parameters },
});

const UPLOADS: Record<string, string> = {
  sendPhoto: "photo",
  sendVoice: "voice",
  sendAudio: "audio",
  sendVideo: "video",
  sendDocument: "document",
};

export class TelegramServer extends PlatformServer {
  readonly id = "telegram";
  readonly senders = { user: "42", stranger: "66", bot: "77", self: "1000" };
  readonly credentials = { botToken: "1000:right-telegram-token" };
  readonly wrongCredentials = { botToken: "1000:wrong-telegram-token" };
  readonly missingMessageId = "9999999";
  hasWebhook = false;
  /** Stands for any rule of Telegram's parser that is not known here. */
  refusesEntities = false;
  /** Groups that have become supergroups, with their new ids. */
  readonly moved = new Map<string, number>();
  readonly answeredPresses: string[] = [];
  draftRetryAfter = 0;
  private updates: { update: { update_id: number; message?: object; callback_query?: object }; of?: Incoming }[] = [];
  private polls = 0;

  chatOf(where: string, senderId = this.senders.user) {
    if (where === "direct") return { channel: this.id, to: senderId };
    return { channel: this.id, to: "-100500", groupId: "-100500", ...(where === "thread" && { threadId: "7" }) };
  }

  createChannel(overrides = {}) {
    return telegramChannel({ ...this.settings, ...overrides });
  }

  sendMalformed() {
    for (const message of [undefined, {}, { from: { id: 42 }, text: "no chat" }]) this.sendUpdate(message);
  }

  sendUpdate(message: object | undefined, of?: Incoming) {
    this.updates.push({ update: { update_id: this.next(), message }, of });
  }

  press(shown: Shown, label: string, { to, groupId, threadId }: Chat) {
    const chat = { id: Number(to), type: groupId ? "supergroup" : "private" };
    const message = { chat, ...(threadId && { is_topic_message: true, message_thread_id: Number(threadId) }) };
    const callback_query = {
      id: this.newId(),
      from: { id: 42, first_name: "Ada" },
      message,
      data: this.buttonOf(shown, label),
    };
    this.updates.push({ update: { update_id: this.next(), callback_query } });
  }

  override dropConnections() {
    this.polls++;
    super.dropConnections();
  }

  protected newId = () => String(this.next());

  protected rateLimited = (seconds: number) =>
    failure(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds });

  protected deliver(incoming: Incoming) {
    const { id, chat, senderId, from, mention, image, document, voice, replyTo, album, forwarded, link } = incoming;
    const text = `${mention ? "@Reactor_Bot " : ""}${incoming.text ?? ""}`;
    const entities = [
      ...(mention ? [{ type: "mention", offset: 0, length: 12 }] : []),
      ...(link ? [{ type: "text_link", offset: 0, length: text.length, url: link }] : []),
    ];
    const target = this.earlier(replyTo);
    const message = {
      message_id: Number(id),
      date: 0,
      from: { id: Number(senderId), is_bot: from === "bot" || from === "self", first_name: "Ada" },
      chat: { id: Number(chat.to), type: chat.groupId ? "supergroup" : "private" },
      ...(chat.threadId && { is_topic_message: true, message_thread_id: Number(chat.threadId) }),
      ...(replyTo && {
        reply_to_message: { message_id: Number(replyTo), from: { id: target?.byBot ? 1000 : 42 }, text: target?.text },
      }),
      ...(forwarded && { forward_origin: { type: "hidden_user", sender_user_name: "Eve" } }),
      ...(voice && { voice: { file_id: id, mime_type: "audio/ogg" } }),
      media_group_id: album,
      ...(image || document ? { caption: text, caption_entities: entities } : { text, entities }),
      ...(image && { photo: [{ file_id: "thumbnail" }, { file_id: id }] }),
      ...(document && {
        document: { file_id: id, file_name: "notes.pdf", mime_type: "application/pdf", file_size: document.length },
      }),
    };
    this.sendUpdate(message, incoming);
  }

  protected async handle({ path, fields }: Request): Promise<Response> {
    const [, file, token, method = ""] = /^(\/file)?\/bot([^/]*)\/(.*)$/.exec(path) ?? [];
    if (token !== this.credentials.botToken) return failure(401, "Unauthorized");
    if (file) return this.fileOf(method.replace("photos/", ""));
    return { body: { ok: true, result: await this.perform(method, fields) } };
  }

  private perform(method: string, fields: Request["fields"]): unknown {
    const upload = UPLOADS[method];
    if (upload) {
      const file = fields[fields[upload].replace("attach://", "")];
      if (upload === "photo" && file.data[0] !== 0x89) throw new Answer(failure(400, "IMAGE_PROCESS_FAILED"));
      const as = upload === "photo" ? "image" : upload === "voice" ? "voice" : "file";
      return this.post(fields, { file: { name: file.name, data: file.data, as } });
    }
    switch (method) {
      case "getMe":
        return { id: 1000, is_bot: true, first_name: "Reactor", username: "reactor_bot" };
      case "getUpdates":
        return this.getUpdates(fields);
      case "getFile":
        return { file_id: fields.file_id, file_path: `photos/${fields.file_id}` };
      case "sendMessage":
        return this.post(fields, this.read(fields));
      case "sendMessageDraft":
        if (!(fields.chat_id > 0 && fields.draft_id))
          this.violation("a draft has an id and a private chat", failure(400, ""));
        this.drafts.push({ to: String(fields.chat_id), text: this.read(fields).text, at: performance.now() });
        if (this.draftRetryAfter) throw new Answer(this.rateLimited(this.draftRetryAfter));
        return true;
      case "answerCallbackQuery":
        return this.answeredPresses.push(fields.callback_query_id) > 0;
      case "sendChatAction":
        return ++this.typingCount > 0;
    }
    const messageId = String(fields.message_id);
    if (this.chatHolding(messageId) !== fields.chat_id)
      throw new Answer(failure(400, "Bad Request: message not found"));
    if (method === "editMessageText") this.edit(messageId, this.read(fields));
    else if (method === "deleteMessage") this.actions.push({ action: "delete", messageId });
    else if (method === "pinChatMessage") this.actions.push({ action: "pin", messageId });
    else if (method === "setMessageReaction") {
      const { emoji } = fields.reaction[0];
      if (!["👍", "❤", "🔥"].includes(emoji)) throw new Answer(failure(400, "Bad Request: REACTION_INVALID"));
      this.actions.push({ action: "react", messageId, emoji });
    } else this.violation(`no method ${method}`, failure(404, "Not Found"));
    return true;
  }

  private async getUpdates({ offset = 0, timeout = 0, allowed_updates }: Request["fields"]) {
    if (this.hasWebhook)
      throw new Answer(failure(409, "Conflict: can't use getUpdates method while webhook is active"));
    for (const { update, of } of this.updates) if (of && update.update_id < offset) of.acknowledged = true;
    this.updates = this.updates.filter(({ update }) => update.update_id >= offset);
    const poll = ++this.polls;
    const deadline = Date.now() + timeout * 1000;
    while (this.updates.length === 0 && poll === this.polls && Date.now() < deadline) await sleep(10);
    return this.updates
      .slice(0, 100)
      .map(({ update }) => update)
      .filter((update) => !update.callback_query || allowed_updates.includes("callback_query"));
  }

  private post(fields: Request["fields"], content: object) {
    const migrate_to_chat_id = this.moved.get(fields.chat_id);
    if (migrate_to_chat_id)
      throw new Answer(failure(400, "Bad Request: group chat was upgraded", { migrate_to_chat_id }));
    const given = fields.reply_parameters;
    const target = typeof given === "string" ? JSON.parse(given) : given;
    const found = target && this.chatHolding(String(target.message_id)) === fields.chat_id;
    if (target && !found && !target.allow_sending_without_reply) {
      throw new Answer(failure(400, "Bad Request: message to be replied not found"));
    }
    const { id } = this.show({
      to: fields.chat_id,
      threadId: fields.message_thread_id?.toString(),
      directTopicId: fields.direct_messages_topic_id?.toString(),
      buttons: fields.reply_markup?.inline_keyboard
        .flat()
        .map((key: any) => ({ label: key.text, value: key.callback_data })),
      replyToId: found ? String(target.message_id) : undefined,
      ...content,
    });
    return { message_id: Number(id) };
  }

  private read({ text: raw, parse_mode }: Request["fields"]) {
    const refuse = (why: string) => this.violation(why, failure(400, `Bad Request: ${why}`));
    if (this.refusesEntities && !parse_mode) return { raw, text: raw };
    if (this.refusesEntities) throw new Answer(failure(400, "Bad Request: can't parse entities"));
    if (parse_mode !== "HTML") refuse("expected HTML");
    const fault = faultInHtml(raw);
    if (fault) refuse(`can't parse entities: ${fault}`);
    const plain = (html: string) => unescapeAngles(html.replace(/<[^>]*>/g, ""));
    const text = plain(raw);
    if (!text.trim()) refuse("message text is empty");
    if (text.length > 4096) refuse("message is too long");
    return {
      raw,
      text,
      bold: matches(raw, /<b>(.*?)<\/b>/gs).map(plain),
      code: matches(raw, /<pre>(.*?)<\/pre>/gs).map(plain),
    };
  }
}

/** What the Bot API's rules for HTML and for nesting entities do not allow. */
export function faultInHtml(html: string): string | undefined {
  const open: string[] = [];
  const token =
    /<(b|i|s|pre|blockquote|code(?: class="language-[^"<>]+")?|a href="[^"<>]+")>|<\/(\w+)>|&(?:lt|gt|amp|quot);|[<>&]/g;
  for (const [whole, opening, closing] of html.matchAll(token)) {
    const name = opening?.split(" ")[0];
    if (whole.length === 1) return `bare ${whole}`;
    if (closing && open.pop() !== closing) return `unmatched ${whole}`;
    if (!name) continue;
    const outer = open.at(-1);
    const allowed =
      name === "code" || name === "pre" ? !outer || outer === "blockquote" : outer !== "code" && outer !== "pre";
    if (open.includes(name) || !(allowed || (name === "code" && outer === "pre"))) return `${name} inside ${outer}`;
    open.push(name);
  }
  return open.length > 0 ? `unclosed ${open}` : undefined;
}
