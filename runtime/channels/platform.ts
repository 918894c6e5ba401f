import type { Button, ChannelActions, ChannelHints, Chat } from "./channel.ts";
import type { Medium } from "./media.ts";
import type { Receiver } from "./receiver.ts";
import type { Format } from "./split.ts";

/** A chat whose address has been checked. */
export interface Address extends Chat {
  readonly to: string;
}

/** One of the messages that a reply becomes. */
export interface Part {
  /** 24 hex digits, the same each time this part is offered. */
  readonly key: string;
  readonly replyToId?: string;
  readonly buttons?: readonly Button[];
}

/** What a chat sees of one reply while it is written. */
export interface Preview {
  show(markdown: string): Promise<unknown>;
  /** Where the preview is a real message: turns it into this one of `format`'s, and resolves with its id. */
  replace?(message: string): Promise<string | undefined>;
  /** Deletes it unless it was replaced. Never rejects. */
  remove?(): Promise<void>;
}

export interface Drafting {
  /** The least time between two calls of `show`, over all chats. */
  readonly gapMs: number;
  /** Undefined where, or while, the platform shows no drafts. */
  open(chat: Address, senderId?: string): Preview | undefined;
}

/** What differs from one built-in channel to the next. Each method is about one message, and rejects as `Call` does. */
export interface Platform {
  readonly id: string;
  readonly name: string;
  readonly hints: ChannelHints;
  readonly format: Format;
  readonly mediaBytes: number;
  readonly allowPrivateMedia: boolean;
  /** The shapes of its ids. The model writes some of them, and they end up in URLs. */
  readonly ids: { readonly chat: RegExp; readonly message: RegExp };
  /** Replying opens a thread, so every part of the reply must go there and not only the first. */
  readonly repliesInThreads?: boolean;
  /** The longest message that can have buttons, if that is less than any other. */
  readonly maxCharsWithButtons?: number;
  readonly drafts?: Drafting;
  /** Resolves once connected, with the way to hang up. */
  listen(receiver: Receiver): Promise<() => Promise<void>>;
  /** `message` comes from `format`. Resolves with its id. */
  post(chat: Address, message: string, part: Part): Promise<string | undefined>;
  upload(chat: Address, medium: Medium, part: Part): Promise<string | undefined>;
  typing?(chat: Address): Promise<unknown>;
  readonly actions: {
    readonly [Name in keyof ChannelActions]: (chat: Address, messageId: string, value: string) => Promise<unknown>;
  };
}
