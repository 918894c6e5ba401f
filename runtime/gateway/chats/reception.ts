// A chat message's way in: who sent it, whether it is a command, and its run.
import { LRUCache } from "lru-cache";
import type { InboundImage, InboundMessage } from "../../channels/channel.ts";
import { hasCode, messageOf } from "../../config/error.ts";
import { preferencesOf } from "../../stores/chat-preferences.ts";
import type { Stores } from "../../stores/stores.ts";
import { retrying } from "../patience.ts";
import type { Succession } from "../succession.ts";
import { sessionKeyOf, standingOf } from "./access.ts";
import { type Command, readCommand } from "./commands.ts";
import type { Courier } from "./courier.ts";

/** Faults that say nothing about the message. It is left unacknowledged, so that the platform brings it again. */
const PASSING = ["storage", "lease_lost", "closed", "aborted"];
const COMMANDS_REMEMBERED = 100;
const MAX_QUOTED_CHARS = 4096;
const DOWNLOAD_WAITS_MS = [500, 2000];

interface Surroundings {
  readonly runtimes: Succession;
  readonly courier: Courier;
  readonly stores: Pick<Stores, "document">;
  report(text: string): void;
}

/** As a JSON string, so that another person's words cannot pass for the sender's. */
function withQuote(text: string, { quoted }: InboundMessage): string {
  return quoted ? `[Quoting a message: ${JSON.stringify(quoted.slice(0, MAX_QUOTED_CHARS))}]\n${text}`.trim() : text;
}

/** Makes the channels' `onMessage`. */
export function createReception({ runtimes, courier, stores, report }: Surroundings) {
  const strangers = new LRUCache<string, true>({ max: 1000 });

  function turnAway({ chat: { channel }, senderId, senderName }: InboundMessage): void {
    const key = JSON.stringify([channel, senderId]);
    if (strangers.has(key)) return;
    strangers.set(key, true);
    const name = JSON.stringify((senderName || "a stranger").slice(0, 64));
    report(`Ignored ${name} on ${channel}. To answer them, add "${senderId}" to channels.${channel}.allowFrom.`);
  }

  async function obey(command: Command, argument: string, { id, chat }: InboundMessage, isOwner: boolean) {
    const sessionKey = sessionKeyOf(chat);
    const document = preferencesOf(stores, sessionKey);
    const preferences = await document.read();
    if (preferences.obeyed.includes(`${id}`)) return;
    const abort = () => runtimes.abort(sessionKey);
    const call = { argument, isOwner, runtime: runtimes.current, sessionKey, preferences, abort };
    const { answer, change } = await command(call);
    const stored = document.update((last) => ({
      ...last,
      ...change,
      obeyed: [...last.obeyed, `${id}`].slice(-COMMANDS_REMEMBERED),
    }));
    const ready = Promise.all([answer, stored]).then(([text]) => text);
    if (typeof answer !== "string") courier.typeDuring(chat, ready);
    courier.say(chat, ready);
    await stored;
  }

  /** The words are worth an answer even if the pictures are lost. */
  async function contentOf(text: string, { loadImages, chat }: InboundMessage) {
    let images: InboundImage[] | undefined;
    try {
      images = loadImages && (await retrying(loadImages, DOWNLOAD_WAITS_MS));
    } catch (error) {
      report(`${chat.channel}: ${messageOf(error)}`);
      return { prompt: `${text}\n[attachment not shown: an image that could not be downloaded]`.trim() };
    }
    return { prompt: text, images };
  }

  async function startRun(text: string, message: InboundMessage, senderIsOwner: boolean): Promise<void> {
    const { id: messageId, chat, senderId, senderName } = message;
    const key = sessionKeyOf(chat);
    const { model, thinkLevel } = await preferencesOf(stores, key).read();
    const { prompt, images } = await contentOf(withQuote(text, message), message);
    const options = { messageId, chat, senderId, senderName, senderIsOwner, images, model, thinkLevel };
    const run = runtimes.current.session(key).send(prompt, options);
    try {
      await run.accepted;
    } catch (fault) {
      const { error } = await run.result;
      if (!error || PASSING.includes(error.code)) throw fault;
      report(`A message in ${key} was refused: ${error.message}`);
      return courier.say(chat, error.code === "invalid_image" ? error.message : error.userMessage, messageId);
    }
    courier.typeDuring(chat, run.result);
  }

  return async function receive(message: InboundMessage): Promise<void> {
    const standing = standingOf(message, runtimes.current.config);
    if (standing === "bystander") return;
    if (standing === "stranger") return turnAway(message);
    const isOwner = standing === "owner";
    try {
      const asked = readCommand(message.text);
      if (asked) await obey(asked.command, asked.argument, message, isOwner);
      if (!asked || asked.rest) await startRun(asked?.rest ?? message.text, message, isOwner);
    } catch (error) {
      if (hasCode(error, ...PASSING)) throw error;
      // It would fail in the same way each time, and hold up all that comes after it.
      report(`A message in ${sessionKeyOf(message.chat)} could not be handled: ${messageOf(error)}`);
      courier.say(message.chat, "Something went wrong on my side. Please tell whoever runs me.", message.id);
    }
  };
}
