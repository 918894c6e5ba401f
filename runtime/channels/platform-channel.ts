import type { Channel, Chat } from "../channel/channel.ts";
import { ReactorError } from "../config/error.ts";
import { refusal } from "./calls.ts";
import { createDelivery } from "./delivery.ts";
import { Intake } from "./intake.ts";
import { parseMarkdown } from "./markdown.ts";
import type { Address, Platform } from "./platform.ts";
import { toMessages } from "./split.ts";
import { Turns } from "./turns.ts";

/** Gives a platform what all built-in channels have in common. */
export function platformChannel(platform: Platform): Channel {
  const { id, name, hints, format, ids, typing } = platform;
  const deliver = createDelivery(platform);
  const sending = new Turns();
  let listening: { intake: Intake; connected: Promise<() => Promise<void>> } | undefined;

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
      const intake = new Intake(name, listener);
      listening = { intake, connected: platform.listen(intake) };
      try {
        await listening.connected;
      } catch (error) {
        if (listening?.intake === intake) listening = undefined;
        throw error;
      }
    },

    async stop() {
      if (!listening) return;
      const { intake, connected } = listening;
      listening = undefined;
      await intake.close();
      const hangUp = await connected.catch(() => undefined);
      await hangUp?.();
    },

    async send(chat, reply) {
      const address = addressOf(chat);
      return sending.take(address.to, () => deliver(address, reply));
    },

    typing:
      typing &&
      (async (chat) => {
        // A send that is under way may be waiting out a rate limit, which more calls would only prolong.
        const address = addressOf(chat);
        if (!sending.isBusy(address.to)) await typing(address);
      }),
  };
}
