// A chat message's way in: who sent it, which agent gets it, whether it is a command, and its run.
import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Hooks } from "../../api.ts";
import { waitUpTo } from "../../async/timeout.ts";
import type { InboundMessage } from "../../channels/channel.ts";
import { settingsFor } from "../../config/agent-settings.ts";
import { hasCode, messageOf } from "../../config/error.ts";
import { transformMessage } from "../../session/run/transform-input.ts";
import { preferencesOf } from "../../stores/chat-preferences.ts";
import type { Stores } from "../../stores/stores.ts";
import type { Runtimes } from "../runtimes.ts";
import { accessOf, ownersOf } from "./access.ts";
import type { ChatApprovals } from "./approvals.ts";
import { type AskedCommand, readCommand } from "./commands.ts";
import { contentOf } from "./content.ts";
import { type Aliases, type Conversation, contextOf } from "./conversation.ts";
import { quoteTalk, withMessage, wordsOf } from "./group-talk.ts";
import type { Outbound } from "./outbound.ts";
import { agentOf, type Route } from "./routing.ts";
import { endpointTranscriber, type Transcribe } from "./transcription.ts";

/** Faults that say nothing about the message. It is left unacknowledged, so that the platform brings it again. */
const PASSING = ["storage", "lease_lost", "closed", "aborted"];
const COMMANDS_REMEMBERED = 100;
/** Slack wants a message acknowledged within three seconds. */
const LOSS_WAIT_MS = 2000;

interface InboundOptions {
  readonly runtimes: Runtimes;
  readonly outbound: Outbound;
  readonly aliases: Aliases;
  readonly approvals: ChatApprovals;
  readonly stores: Pick<Stores, "document">;
  readonly route?: Route;
  readonly transcribe?: Transcribe;
  readonly hooks: Hooks;
  report(text: string): void;
}

/** A message that is let in. */
interface Admitted extends InboundMessage {
  readonly agentId: string;
  readonly sessionKey: string;
  readonly isOwner: boolean;
  /** Its id within the session. A group that has moved numbers its messages afresh. */
  readonly messageId: string;
}

const replyTo = ({ id, pressed }: InboundMessage) => (pressed ? undefined : id);

/** Makes the channels' `onMessage`. */
export function createInbound({
  runtimes,
  outbound,
  aliases,
  approvals,
  stores,
  route,
  transcribe,
  hooks,
  report,
}: InboundOptions) {
  const reported = new LRUCache<string, true>({ max: 1000 });
  const preferencesFor = ({ agentId, sessionKey: key }: Admitted) => preferencesOf(stores, { agentId, key });

  function turnAway({ chat: { channel }, senderName }: InboundMessage, remedy: string): void {
    if (reported.has(remedy)) return;
    reported.set(remedy, true);
    report(`Ignored ${JSON.stringify((senderName || "a stranger").slice(0, 64))} on ${channel}. ${remedy}`);
  }

  async function obey({ command, argument }: AskedCommand, message: Admitted): Promise<boolean> {
    const { chat, agentId, sessionKey, isOwner, messageId } = message;
    const runtime = runtimes.current;
    if (
      !isOwner &&
      chat.groupId !== undefined &&
      command.changes?.(argument) &&
      ownersOf(chat.channel, runtime.config).length > 0
    ) {
      void outbound.say(chat, "In a group, only an owner can do that.", replyTo(message));
      return false;
    }
    const document = preferencesFor(message);
    const preferences = await document.read();
    if (preferences.obeyed.includes(messageId)) return true;
    const abort = () => runtimes.abort(sessionKey, agentId);
    const session = runtime.agent(agentId).session(sessionKey);
    const { answer, replies, change } = await command.run({
      argument,
      isOwner,
      runtime,
      session,
      preferences,
      chat,
      approvals,
      abort,
    });
    const stored = document.update((last) => ({
      ...last,
      ...change,
      obeyed: [...last.obeyed, messageId].slice(-COMMANDS_REMEMBERED),
    }));
    const ready = Promise.all([answer, stored]).then(([text]) => text);
    if (typeof answer !== "string") outbound.typeDuring(chat, ready);
    void outbound.say(chat, ready, undefined, replies);
    await stored;
    return true;
  }

  async function startRun(text: string, message: Admitted): Promise<void> {
    const { chat, senderId, senderName, agentId, sessionKey, messageId } = message;
    const { config } = runtimes.current;
    const { mediaMaxMb = settingsFor(config, agentId).mediaMaxMb, streaming = true } =
      config.channels[chat.channel] ?? {};
    const { audio } = config.tools.media;
    const hearing = audio?.enabled === false ? undefined : (transcribe ?? endpointTranscriber(audio));
    const reading = contentOf(text, message, { maxMb: mediaMaxMb, transcribe: hearing, audio, report });
    if (message.files?.length) outbound.typeDuring(chat, reading);
    const { prompt, images, files, losses } = await reading;
    const document = preferencesFor(message);
    const { model, thinkLevel, talk } = await document.read();
    const session = runtimes.current.agent(agentId).session(sessionKey);
    const run = session.send([quoteTalk(talk), prompt].filter(Boolean).join("\n"), {
      ...{ messageId, chat, senderId, senderName, senderIsOwner: message.isOwner, context: contextOf(message) },
      ...{ images, files: files.length > 0 ? files : undefined, model, thinkLevel },
      ...(messageId !== `${message.id}` && { currentMessageId: message.id }),
    });
    void outbound.follow(chat, run, streaming ? senderId : undefined);
    outbound.tellUnread(run, chat, replyTo(message));
    try {
      await run.accepted;
    } catch (fault) {
      const { error } = await run.result;
      if (!error || PASSING.includes(error.code)) throw fault;
      // It was delivered again, and its quoted talk or its transcript came out differently.
      if (error.code === "message_conflict") return;
      report(`A message in ${sessionKey} was refused: ${error.message}`);
      return void outbound.say(
        chat,
        /^invalid_(image|file)$/.test(error.code) ? error.message : error.userMessage,
        replyTo(message),
      );
    }
    // Before the message is acknowledged: after a crash it comes again, and this is said then.
    if (losses.length > 0) await waitUpTo(LOSS_WAIT_MS, outbound.say(chat, losses.join("\n"), replyTo(message)));
    if (talk.length === 0) return;
    const told = new Set(talk.map(({ id }) => id));
    await document.update((last) => ({ ...last, talk: last.talk.filter(({ id }) => !told.has(id)) }));
  }

  async function overhear(message: Admitted): Promise<void> {
    const { agentId, sessionKey, chat, senderId, senderName, messageId: id } = message;
    const { config } = runtimes.current;
    const limit = config.channels[chat.channel]?.historyLimit ?? config.messages.groupChat?.historyLimit;
    if (limit === 0) return;
    const origin = { agentId, sessionKey, runId: randomUUID(), trigger: "user" as const, chat, senderId, senderName };
    const agent = { hooks, settings: settingsFor(config, agentId) };
    const { text } = await transformMessage(agent, { text: wordsOf(message) }, origin);
    const said = { id, sender: `${senderName ?? senderId}`, text };
    await preferencesFor(message).update((last) => ({ ...last, talk: withMessage(last.talk, said, limit) }));
  }

  async function admit(message: InboundMessage, conversation: Conversation, isOwner: boolean) {
    const { chat, senderId, chatIds, sessionKey } = conversation;
    const agentId = await agentOf(conversation, runtimes.current.config, route);
    if (agentId === undefined) return undefined;
    await aliases.rememberSender(conversation);
    if (isOwner) await approvals.rememberOwner(chat, conversation.senderIds);
    const hasMoved = chat.groupId !== undefined && chatIds[0] !== (chat.to ?? "");
    return {
      ...message,
      chat,
      senderId,
      agentId,
      sessionKey,
      isOwner,
      messageId: hasMoved ? `${chat.to}:${message.id}` : `${message.id}`,
    };
  }

  return async function receive(inbound: InboundMessage): Promise<void> {
    const { config } = runtimes.current;
    const conversation = await aliases.conversationOf(inbound, config);
    const access = accessOf(conversation, config);
    const isAddressed = inbound.mentioned || !access.needsMention;
    if (!access.allowed) return void (isAddressed && access.remedy && turnAway(inbound, access.remedy));
    try {
      const message = await admit(inbound, conversation, access.isOwner);
      if (!message) return turnAway(inbound, `No agent answers ${conversation.sessionKey}. Name one in bindings.`);
      if (!isAddressed) return await overhear(message);
      const asked = readCommand(message.text);
      if (!asked) await startRun(message.text, message);
      else if ((await obey(asked, message)) && asked.rest) await startRun(asked.rest, message);
    } catch (error) {
      if (hasCode(error, ...PASSING)) throw error;
      // It would fail in the same way each time, and hold up all that comes after it.
      report(`A message in ${conversation.sessionKey} could not be handled: ${messageOf(error)}`);
      if (isAddressed)
        void outbound.say(
          inbound.chat,
          "Something went wrong on my side. Please tell whoever runs me.",
          replyTo(inbound),
        );
    }
  };
}
