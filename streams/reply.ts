/** One chat message, ready to send. */
export interface Reply {
  readonly text: string;
  readonly mediaUrls?: readonly string[];
  readonly audioAsVoice?: boolean;
  readonly replyToId?: string;
  /** For `exactText`. Left out if the text is as the model wrote it, and follows a blank line or nothing. */
  readonly cut?: Cut;
}

/** How a reply differs from its part of the whole answer. */
export interface Cut {
  /** The white space before it. */
  readonly gap: string;
  /** Each undoes a change to fence lines: `length` characters of the reply's text, from `at`, stand for `original`. */
  readonly edits?: readonly (readonly [at: number, length: number, original: string])[];
}

export interface Chunking {
  readonly minChars: number;
  readonly maxChars: number;
  readonly breakPreference: "paragraph" | "newline" | "sentence";
}

/** How a run's text becomes replies. Plain JSON, so it is stored with the run. */
export interface ReplySettings {
  readonly chunking?: Partial<Chunking>;
  /** Show only what stands inside `<final>` tags. */
  readonly enforceFinalTag?: boolean;
  /** `text_end` (the default) sends blocks as they are cut; `message_end` holds them until the message is whole. */
  readonly blockReplyBreak?: "text_end" | "message_end";
  /** Drop the narration of messages that call tools. */
  readonly finalAnswerOnly?: boolean;
  /** Merge blocks that follow each other within this time, up to `maxChars`. */
  readonly coalesceDelayMs?: number;
  readonly reasoningLevel?: "off" | "on" | "stream";
  readonly verboseLevel?: "off" | "on" | "full";
  readonly toolResultFormat?: "markdown" | "plain";
}
