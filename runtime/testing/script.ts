import type { IncomingHttpHeaders } from "node:http";
import type { FailureReason } from "../../machines/failure.ts";

export type ScriptedApi = "anthropic-messages" | "openai-completions" | "openai-responses";

/** One message of a request, in the same shape for every wire format. */
export interface ScriptedMessage {
  readonly role: "user" | "assistant" | "tool";
  /** Its text parts, joined by newlines. */
  readonly text: string;
  readonly parts: readonly string[];
  /** How many images it carries. */
  readonly images: number;
  readonly reasoning?: string;
  readonly toolCalls?: readonly { readonly id: string; readonly name: string; readonly arguments: unknown }[];
  /** On a tool message: the call that it answers. */
  readonly toolCallId?: string;
  /** Only Anthropic's format says so. */
  readonly isError?: boolean;
}

export interface ScriptedRequest {
  /** Counts from 0. */
  readonly index: number;
  readonly api: ScriptedApi;
  readonly key: string | undefined;
  readonly model: string;
  readonly stream: boolean;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readonly<Record<string, unknown>>;
  readonly system: string;
  readonly messages: readonly ScriptedMessage[];
  /** The first text part of the last user message: what was said, without the time and the sender. */
  readonly prompt: string;
  /** The tool results since the last assistant message. */
  readonly toolResults: readonly ScriptedMessage[];
  /** The names of the tools on offer. */
  readonly tools: readonly string[];
  /** The size of the request, at four bytes a token. */
  readonly tokens: number;
}

export interface ScriptedToolCall {
  readonly name: string;
  /** A string is sent as it stands, so it can be half of some JSON. */
  readonly arguments?: Readonly<Record<string, unknown>> | string;
  readonly id?: string;
}

export interface ScriptedUsage {
  /** Not counting the cached tokens. */
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
}

export interface ScriptedError {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly message?: string;
  /** Anthropic's error `type`, or OpenAI's `code`. */
  readonly code?: string;
  /** Replaces the format's own error body. A string is sent as it stands. */
  readonly body?: unknown;
}

/** What the provider does with one request. Content goes out in the order reasoning, text, tool calls. */
export interface ScriptedAnswer {
  /** An array gives the deltas one by one. */
  readonly text?: string | readonly string[];
  readonly reasoning?: string | readonly string[];
  readonly toolCalls?: readonly ScriptedToolCall[];
  /** Characters in a delta. The default is 20. */
  readonly deltaSize?: number;
  /** The pause before each delta; 0 writes them one by one with no pause. Without it they go out in one burst. */
  readonly delayMs?: number;
  readonly usage?: Partial<ScriptedUsage>;
  readonly finish?: "stop" | "length" | "refusal";
  /** Fails the way a real provider does for this reason. After content, an error is an event in the stream. */
  readonly fail?: FailureReason;
  /** Sent as `Retry-After` with `fail`. */
  readonly retryAfterSeconds?: number;
  /** An error of your own. After content, or with status 200 and no body, it is an event in the stream. */
  readonly error?: ScriptedError;
  /**
   * Ends badly after the content: `cut` drops the socket, `close` ends the response with no finish event, and `stall`
   * goes silent. With no content, `cut` and `stall` come before the headers.
   */
  readonly end?: "cut" | "close" | "stall";
  /** Sends keep-alive pings this often while stalled. */
  readonly pingMs?: number;
  /** Nothing is sent until this settles. */
  readonly gate?: Promise<unknown>;
  /** The content is sent, and the ending waits until this settles. */
  readonly hold?: Promise<unknown>;
}

/** A string is short for `{ text }`. A function that returns nothing gives the default answer. */
export type ScriptedStep =
  | string
  | ScriptedAnswer
  | ((request: ScriptedRequest) => ScriptedAnswer | string | undefined | Promise<ScriptedAnswer | string | undefined>);
