import { isRecord } from "../config/values.ts";
import type { AssistantMessage, ToolCallPart, ToolResultMessage } from "../stores/transcript.ts";
import { type ModelMessage, noUsage, textOf, textPart, type UserParts, userNote } from "./entry-message.ts";
import { messageTokens, partsTokens } from "./window.ts";

const OPENING = userNote("[The conversation starts here.]");
const BRIDGE = assistantNote("[A new message arrived before I had answered.]");
const NO_RESULT = [textPart("No result was recorded for this call. It may or may not have taken effect.")];

export function assistantNote(text: string): AssistantMessage {
  const source = { api: "", provider: "", model: "" };
  return {
    role: "assistant",
    content: [textPart(text)],
    ...source,
    usage: noUsage(),
    stopReason: "stop",
    timestamp: 0,
  };
}

/**
 * Takes messages in any order and is, after each, a history that every provider accepts: a user message comes first,
 * the two sides take turns, and each call has an id of its own and exactly one result, directly after it.
 * A message that was handed in or out is replaced, never changed.
 */
export class ValidHistory {
  readonly #messages: ModelMessage[] = [];
  readonly #sizes: number[] = [];
  #tokens = 0;
  #callIds: Set<string> | undefined;
  /** The latest calls that still hold a stand-in result, by the id that their real result will carry. */
  #waiting: { storedId: string; place: number }[] = [];
  /** A merged user message that nobody else has seen, and that can therefore grow in place. */
  #draft: UserParts | undefined;

  get messages(): readonly ModelMessage[] {
    return this.#messages;
  }

  /** A copy to hand out. */
  slice(start: number): ModelMessage[] {
    this.#draft = undefined;
    return this.#messages.slice(start);
  }

  sizeAt(place: number): number {
    return this.#sizes[place] ?? 0;
  }

  tokensFrom(start: number): number {
    if (start === 0) return this.#tokens;
    let tokens = 0;
    for (let place = start; place < this.#sizes.length; place++) tokens += this.sizeAt(place);
    return tokens;
  }

  /** The place where the message ended up, or undefined if it was dropped. */
  add(message: ModelMessage): number | undefined {
    if (message.role === "user") return this.#addUser(message);
    return message.role === "assistant" ? this.#addAssistant(message) : this.#addResult(message);
  }

  replace(place: number, message: ModelMessage, size = messageTokens(message)): number {
    this.#tokens += size - this.sizeAt(place);
    this.#messages[place] = message;
    this.#sizes[place] = size;
    return place;
  }

  /** Whether a call's real result may still come. */
  get isWaiting(): boolean {
    return this.#waiting.length > 0;
  }

  /** Puts these, which must be valid there, in place of all the messages from `start` on. */
  replaceFrom(start: number, messages: readonly ModelMessage[]): void {
    this.#tokens -= this.tokensFrom(start);
    this.#messages.length = start;
    this.#sizes.length = start;
    for (const message of messages) this.#push(message);
  }

  #push(message: ModelMessage) {
    return this.replace(this.#messages.length, message);
  }

  #addUser(message: UserParts) {
    const place = this.#messages.length - 1;
    const last = this.#messages[place];
    // On the wire a result is the user's turn (Anthropic, Gemini) or must be answered (Mistral).
    if (last?.role === "toolResult") this.#push(BRIDGE);
    if (last?.role !== "user") return this.#push(message);
    if (this.#draft !== last) this.#draft = { ...last, content: [...last.content] };
    for (const part of message.content) this.#draft.content.push(part);
    return this.replace(place, this.#draft, this.sizeAt(place) + partsTokens(message.content));
  }

  #addAssistant(stored: AssistantMessage) {
    if (this.#messages.length === 0) this.#push(OPENING);
    const content = stored.content.map((part) => (part.type === "toolCall" ? this.#validCall(part) : part));
    const message = content.every((part, at) => part === stored.content[at]) ? stored : { ...stored, content };
    const last = this.#messages.at(-1);
    const place =
      last?.role === "assistant" ? this.replace(this.#messages.length - 1, joined(last, message)) : this.#push(message);
    this.#waiting = [];
    content.forEach((call, at) => {
      if (call.type !== "toolCall") return;
      const standIn = { toolCallId: call.id, toolName: call.name, content: NO_RESULT, isError: true, timestamp: 0 };
      const storedId = (stored.content[at] as ToolCallPart).id;
      this.#waiting.push({ storedId, place: this.#push({ role: "toolResult", ...standIn }) });
    });
    return place;
  }

  #addResult(result: ToolResultMessage) {
    const waiting = this.#waiting.findIndex(({ storedId }) => storedId === result.toolCallId);
    const [call] = waiting < 0 ? [] : this.#waiting.splice(waiting, 1);
    if (!call) return undefined;
    const { toolCallId, toolName } = this.#messages[call.place] as ToolResultMessage;
    const fits = toolCallId === result.toolCallId && toolName === result.toolName;
    return this.replace(call.place, fits ? result : { ...result, toolCallId, toolName });
  }

  /** A model can call a tool by any name, and local servers reuse ids. Sent back as they are, both are rejected. */
  #validCall(call: ToolCallPart): ToolCallPart {
    const id = this.#unusedId(String(call.id ?? ""));
    const name = wireSafe(String(call.name ?? ""), 64) || "unknown";
    const isObject = isRecord(call.arguments);
    if (id === call.id && name === call.name && isObject) return call;
    return { ...call, id, name, arguments: isObject ? call.arguments : {} };
  }

  #unusedId(wanted: string): string {
    this.#callIds ??= new Set([""]);
    let id = wanted;
    // Ids must still differ after pi has cut them to OpenAI's form. Nine letters and digits suit Mistral too.
    let key = wireSafe(id.split("|", 1)[0] as string, 40);
    for (let serial = this.#callIds.size; this.#callIds.has(key); serial++) {
      id = `call${serial.toString(36).padStart(5, "0")}`;
      key = id;
    }
    this.#callIds.add(key);
    return id;
  }
}

function wireSafe(text: string, maxChars: number) {
  return text.replace(/[^\w-]/g, "_").slice(0, maxChars);
}

/** Two assistant messages as one. Signatures hold only for the later one, whose reasoning must stay in front. */
export function joined(earlier: AssistantMessage, later: AssistantMessage): AssistantMessage {
  const start = later.content.findIndex((part) => part.type !== "thinking");
  return { ...later, content: later.content.toSpliced(start, 0, textPart(`${textOf(earlier.content)}\n\n`)) };
}
