import type { ChannelActions, ChannelHints, Chat } from "./channel.ts";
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
