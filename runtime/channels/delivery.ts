import { createHash, randomUUID } from "node:crypto";
import { basename } from "node:path";
import { LRUCache } from "lru-cache";
import { messageOf } from "../config/error.ts";
import { isRefusal, refusal } from "./calls.ts";
import type { Button, OutboundReply, Sent } from "./channel.ts";
import { parseMarkdown } from "./markdown.ts";
import { isRemote, loadMedium } from "./media.ts";
import type { Address, Part, Platform, Preview } from "./platform.ts";
import { toMessages } from "./split.ts";

/** Sends a reply's text and then its media, part by part. A reply offered again goes on from the part that failed. */
export function createDelivery(platform: Platform) {
  const delivered = new LRUCache<string, Sent>({ max: 2000 });

  async function post(chat: Address, message: string, part: Part, preview?: Preview): Promise<Sent> {
    const replaced = part.buttons ? undefined : await preview?.replace?.(message).catch(() => undefined);
    return sent(replaced ?? (await evenIfTargetIsGone(part, (as) => platform.post(chat, message, as))));
  }

  async function attach(chat: Address, source: string, asVoice: boolean, part: Part): Promise<Sent> {
    const giveUp = async (error: unknown): Promise<Sent> => {
      const name = (isRemote(source) ? source : basename(source)).slice(0, 500);
      const notice = platform.format.render([{ text: `Could not attach ${name}`, marks: [] }]);
      return { ...(await post(chat, notice, part)), failedMedia: [{ url: source, reason: messageOf(error) }] };
    };
    const options = { maxBytes: platform.mediaBytes, allowPrivate: platform.allowPrivateMedia, asVoice };
    return loadMedium(source, options).then(async (medium) => {
      let refused: unknown;
      // A picture or voice note that breaks the platform's rules for those can still go as a file.
      for (const kind of new Set([medium.kind, "file"] as const)) {
        try {
          return sent(await evenIfTargetIsGone(part, (as) => platform.upload(chat, { ...medium, kind }, as)));
        } catch (error) {
          if (!isRefusal(error)) throw error;
          refused = error;
        }
      }
      return giveUp(refused);
    }, giveUp);
  }

  /** Buttons go under the last message. If it cannot have any, their labels make one more. */
  function messagesOf(text: string, buttons: readonly Button[]): string[] {
    const { format, maxCharsWithButtons = format.maxChars } = platform;
    const messages = toMessages(parseMarkdown(text), format);
    if (buttons.length === 0 || (messages.at(-1)?.length ?? Infinity) <= maxCharsWithButtons) return messages;
    return [...messages, format.render([{ text: buttons.map(({ label }) => label).join(" / "), marks: [] }])];
  }

  return async (chat: Address, reply: OutboundReply, preview?: Preview): Promise<Sent> => {
    const { id = randomUUID(), text, mediaUrls = [], audioAsVoice = false, replyToId, buttons = [] } = reply;
    checkButtons(buttons);
    const messages = messagesOf(text, buttons);
    const target = replyToId && platform.ids.message.test(replyToId) ? replyToId : undefined;
    const results: Sent[] = [];
    for (const [index, content] of [...messages, ...mediaUrls].entries()) {
      const identity = JSON.stringify([chat.to, chat.threadId, id, index, content]);
      const key = createHash("sha256").update(identity).digest("hex").slice(0, 24);
      const part = {
        key,
        replyToId: index === 0 || platform.repliesInThreads ? target : undefined,
        buttons: index === messages.length - 1 && buttons.length > 0 ? buttons : undefined,
      };
      const result =
        delivered.get(key) ??
        (await (index < messages.length
          ? post(chat, content, part, index === 0 ? preview : undefined)
          : attach(chat, content, audioAsVoice, part)));
      delivered.set(key, result);
      results.push(result);
    }
    const failedMedia = results.flatMap((result) => result.failedMedia ?? []);
    return { messageIds: results.flatMap((result) => result.messageIds), ...(failedMedia[0] && { failedMedia }) };
  };
}

/** The limits are the tightest of any platform, so that what works on one works on all. */
function checkButtons(buttons: readonly Button[]): void {
  const fits = ({ label, text }: Button) => label && label.length <= 20 && text && Buffer.byteLength(text) <= 64;
  if (buttons.length <= 3 && buttons.every(fits)) return;
  throw refusal("A reply takes up to 3 buttons, each with a label of 1 to 20 characters and a text of 1 to 64 bytes.");
}

const sent = (id: string | undefined): Sent => ({ messageIds: id ? [id] : [] });

/** The message replied to may be deleted, or one that the model made up. The answer matters more than the arrow. */
async function evenIfTargetIsGone<T>(part: Part, send: (part: Part) => Promise<T>): Promise<T> {
  try {
    return await send(part);
  } catch (error) {
    if (!part.replyToId || !isRefusal(error)) throw error;
    return send({ ...part, replyToId: undefined });
  }
}
