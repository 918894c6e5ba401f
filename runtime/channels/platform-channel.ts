import { KeyedMutex } from "../async/keyed-mutex.ts";
import { ReactorError } from "../config/error.ts";
import { refusal } from "./calls.ts";
import type { Channel, Chat } from "./channel.ts";
import { createDelivery } from "./delivery.ts";
import { Drafts } from "./drafts.ts";
import { parseMarkdown } from "./markdown.ts";
import type { Address, Platform } from "./platform.ts";
import { Receiver } from "./receiver.ts";
import { toMessages } from "./split.ts";

/** Gives a platform what all built-in channels have in common. */
export function platformChannel(platform: Platform): Channel {
  const { id, name, hints, format, ids, typing } = platform;
  const deliver = createDelivery(platform);
  const sending = new KeyedMutex();
  const drafts = platform.drafts && new Drafts(platform.drafts, sending);
  let listening: { receiver: Receiver; connected: Promise<() => Promise<void>> } | undefined;

  function addressOf(chat: Chat): Address {
    const { to = "", threadId } = chat;
    if (!ids.chat.test(to)) throw refusal(`${JSON.stringify(to)} is not the id of a ${name} chat.`);
    if (threadId && !ids.message.test(threadId)) throw refusal(`"${threadId}" is not the id of a ${name} thread.`);
    return { ...chat, to };
  }

  function oneMessage(markdown: string): string {
    const [message, more] = toMessages(parseMarkdown(markdown), format);
    if (message && !more) return message;
    throw refusal(`An edit needs text that fits one ${name} message: at most ${format.maxChars} characters.`);
  }

  const actions = Object.entries(platform.actions).map(([action, perform]) => [
    action,
    async (chat: Chat, messageId: string, value = "") => {
      if (!ids.message.test(messageId)) throw refusal(`"${messageId}" is not the id of a ${name} message.`);
      await perform(addressOf(chat), messageId, action === "edit" ? oneMessage(value) : value);
    },
  ]);

  return {
    id,
    hints,
    limits: { textChars: format.maxChars, mediaBytes: platform.mediaBytes },
    actions: Object.fromEntries(actions),

    async start(listener) {
      if (listening) throw new ReactorError("channel_started", `The ${name} channel has been started already.`);
      const receiver = new Receiver(name, listener);
      listening = { receiver, connected: platform.listen(receiver) };
      try {
        await listening.connected;
      } catch (error) {
        if (listening?.receiver === receiver) listening = undefined;
        throw error;
      }
    },

    async stop() {
      if (!listening) return;
      const { receiver, connected } = listening;
      listening = undefined;
      await receiver.close();
      const hangUp = await connected.catch(() => undefined);
      await hangUp?.();
    },

    async send(chat, reply) {
      const address = addressOf(chat);
      const preview = drafts?.take(address);
      return sending.run(address.to, () => deliver(address, reply, preview).finally(() => void preview?.remove?.()));
    },

    draft:
      drafts &&
      (async (chat, draft) => (ids.chat.test(chat.to ?? "") ? drafts.show(chat as Address, draft) : undefined)),

    typing:
      typing &&
      (async (chat) => {
        // A send that is under way may be waiting out a rate limit, which more calls would only prolong.
        const address = addressOf(chat);
        if (!sending.isLocked(address.to)) await typing(address);
      }),
  };
}
