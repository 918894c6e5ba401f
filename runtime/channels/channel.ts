// What a chat platform must offer. Only `id`, `start`, `stop` and `send` are required.
import type { Reply } from "../../streams/reply.ts";
import type { Chat } from "../stores/run.ts";

export type { Chat };

export interface InboundImage {
  /** Base64. */
  readonly data: string;
  readonly mimeType: string;
}

/** Something attached that is not a picture for the model. */
export interface InboundFile {
  /** As the sender gave it, so not fit to be a path. */
  readonly name: string;
  readonly mimeType: string;
  /** It was recorded in the app, in place of typing. */
  readonly voice?: boolean;
  /** It came with the quoted message, so anyone may have made it. */
  readonly quoted?: boolean;
  /** Downloads it, so check the sender first. Past the limit it rejects with the code `too_large`. */
  load(): Promise<Uint8Array>;
}

export interface InboundMessage {
  /** Unique within its chat, and the same when the platform delivers the message again. */
  readonly id: string;
  /** Where answers go. `groupId` is set in groups only. */
  readonly chat: Chat;
  /** The chat whose conversation this message carries on, when `chat` is a thread that the bot's reply opened there. */
  readonly parentChat?: Chat;
  readonly senderId: string;
  /**
   * Other ids that the platform vouches are this sender's, former ones too. A later message may come from any of them
   * alone, and in a direct chat `chat.to` then changes with `senderId`.
   */
  readonly senderAliases?: readonly string[];
  readonly senderName?: string;
  /** The ids of the sender's roles in a Discord server. */
  readonly senderRoles?: readonly string[];
  /** The id of the Discord channel that holds this thread or forum post. */
  readonly parentId?: string;
  /** The id of the Slack workspace. */
  readonly teamId?: string;
  /**
   * The sender's own words, without the mention of the bot that opened them, so that `@bot /new` reads `/new`. A line
   * in brackets stands for each file, place, contact and the like.
   */
  readonly text: string;
  /** The words that it replies to or forwards. Anyone may have written them, so they are never a command. */
  readonly quoted?: string;
  /** `quoted` was forwarded, and so is the substance of the message. */
  readonly forwarded?: boolean;
  /** The message names the bot, replies to it or presses its button. Other talk in a group is passed on without this. */
  readonly mentioned?: boolean;
  /** `text` is that of a button which the sender pressed, and `id` names no message that could be replied to. */
  readonly pressed?: boolean;
  /** Set when there are images. Nothing is downloaded until it is called, so check the sender first. */
  readonly loadImages?: () => Promise<InboundImage[]>;
  readonly files?: readonly InboundFile[];
  /** The names of what the platform does not let a bot read. `text` mentions them, and the sender should be told. */
  readonly unreadable?: readonly string[];
}

/** One JSON value of the channel's own, which outlasts a restart. */
export interface ChannelStorage {
  /** Undefined until the first write. */
  read(): Promise<unknown>;
  write(value: unknown): Promise<void>;
}

export interface ChannelListener {
  /**
   * Resolves once the message is on disk, or deliberately dropped; only then is it acknowledged to the platform.
   * Reject only if trying again may help, for the message will come again. A chat's messages come one at a time.
   */
  onMessage(message: InboundMessage): Promise<void>;
  /**
   * The platform gave a chat a new id. It is acknowledged as a message is, may be told more than once, and comes before
   * the messages of `to`.
   */
  onChatMoved?(from: Chat, to: Chat): Promise<void>;
  /** Trouble that no call can report, such as a lost connection. The channel carries on where it can. */
  onError?(error: Error): void;
  /** Where a platform keeps nothing for a bot that is away, the channel notes here how far it has read. */
  readonly storage?: ChannelStorage;
}

/** Pressing it is like typing its `text`: a message arrives from whoever pressed, and needs the same checks. */
export interface Button {
  /** Up to 20 characters. */
  readonly label: string;
  /** Up to 64 bytes. */
  readonly text: string;
}

/** `text` is Markdown. Each of `mediaUrls` is an http(s) URL, or a real host path that the caller has vetted. */
export interface OutboundReply extends Reply {
  /** An idempotency key: the same each time this reply is offered. */
  readonly id?: string;
  /** Up to three, under the text. A channel may have none, so the text should say what to type instead. */
  readonly buttons?: readonly Button[];
}

/** A reply that is still being written. */
export interface Draft {
  /** All of its Markdown so far. Empty text takes the draft away. */
  readonly text: string;
  /** Whom it answers. */
  readonly senderId?: string;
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
  /**
   * Shows a reply as it is written, until the next `send` to the chat takes its place. Call it as often as you like:
   * the channel keeps to the platform's pace. Resolves once that draft or a later one is shown or given up.
   */
  draft?(chat: Chat, draft: Draft): Promise<void>;
}
