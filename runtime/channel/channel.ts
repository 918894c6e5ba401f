// What a chat platform must offer. Only `id`, `start`, `stop` and `send` are required.
import type { Reply } from "../../streams/reply.ts";
import type { Chat } from "../stores/run.ts";

export type { Chat };

export interface InboundImage {
  /** Base64. */
  readonly data: string;
  readonly mimeType: string;
}

export interface InboundMessage {
  /** Unique within its chat, and the same when the platform delivers the message again. */
  readonly id: string;
  /** Where answers go. `groupId` is set in groups only. */
  readonly chat: Chat;
  readonly senderId: string;
  readonly senderName?: string;
  /** Without the mention of the bot that opened it, so that `@bot /new` reads `/new`. */
  readonly text: string;
  /** The words that it replies to or forwards. Anyone may have written them. */
  readonly quoted?: string;
  /** The message names the bot, or replies to one of its messages. */
  readonly mentioned?: boolean;
  /** Set when there are images. Nothing is downloaded until it is called, so check the sender first. */
  readonly loadImages?: () => Promise<InboundImage[]>;
}

export interface ChannelListener {
  /**
   * Resolves once the message is on disk, or deliberately dropped; only then is it acknowledged to the platform.
   * Reject only if trying again may help, for the message will come again. A chat's messages come one at a time.
   */
  onMessage(message: InboundMessage): Promise<void>;
  /** Trouble that no call can report, such as a lost connection. The channel carries on where it can. */
  onError?(error: Error): void;
}

/** `text` is Markdown. Each of `mediaUrls` is an http(s) URL, or a real host path that the caller has vetted. */
export interface OutboundReply extends Reply {
  /** An idempotency key: the same each time this reply is offered. */
  readonly id?: string;
}

export interface Sent {
  /** The platform's messages, in order. A long reply, or one with media, makes several. */
  readonly messageIds: readonly string[];
  /** Media that could not be loaded, or that the platform refused. The chat has been told. */
  readonly failedMedia?: readonly { readonly url: string; readonly reason: string }[];
}

/** What the `message` tool may do beyond sending. */
export interface ChannelActions {
  react?(chat: Chat, messageId: string, emoji: string): Promise<void>;
  /** `text` is Markdown, and must fit one message. */
  edit?(chat: Chat, messageId: string, text: string): Promise<void>;
  delete?(chat: Chat, messageId: string): Promise<void>;
  pin?(chat: Chat, messageId: string): Promise<void>;
}

/** Sentences for the system prompt of runs that come from this channel. */
export interface ChannelHints {
  readonly messaging?: string;
  readonly reactions?: string;
  readonly voice?: string;
  /** Whether `[[reply_to_current]]` and its like have an effect. */
  readonly replyTags?: boolean;
}

interface ChannelLimits {
  /** The longest message, in UTF-16 units. `send` splits what is longer. */
  readonly textChars: number;
  readonly mediaBytes?: number;
}

export interface Channel {
  /** The `channel` of its chats, and its key under `channels` in the configuration. */
  readonly id: string;
  readonly hints?: ChannelHints;
  readonly limits?: ChannelLimits;
  readonly actions?: ChannelActions;
  /** Resolves once it is listening. Rejects if the platform refuses the credentials. */
  start(listener: ChannelListener): Promise<void>;
  /** Stops listening, once the messages in hand are dealt with. Sending still works, so that runs can drain. */
  stop(): Promise<void>;
  /** Resolves once the platform has taken all of the reply. */
  send(chat: Chat, reply: OutboundReply): Promise<Sent>;
  /** Shows that an answer is coming. It wears off, so call it every four seconds or so. */
  typing?(chat: Chat): Promise<void>;
}
