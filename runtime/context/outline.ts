import type { AssistantMessage, Entry, ToolResultMessage } from "../stores/transcript.ts";
import { carriedOver } from "./carry-over.ts";
import { clipToTokens, equalShare, rewriteResult } from "./clip.ts";
import type { CompactionEntry } from "./conversation.ts";
import { isPrompt, type ModelMessage, type Part, summaryNote, textPart, type UserParts } from "./entry-message.ts";
import { withoutRepeatedRounds } from "./repeated-rounds.ts";
import { stampedMessage } from "./stamp.ts";
import { ValidHistory } from "./valid-history.ts";
import { messageTokens, partsTokens } from "./window.ts";

const OLD_IMAGE = textPart("[An image was here. It is no longer shown.]");
/** No result is shortened below this many tokens, and one under twice that is not worth it. */
const SHORTEST_RESULT = 100;

export interface Attachments {
  readonly runId: string;
  readonly parts: readonly Part[];
}

/** A valid history of the entries read so far, which knows where its turns, images, reasoning and long results are. */
export class Outline {
  readonly history = new ValidHistory();
  /** The places of the user messages that open a turn. */
  readonly #turns: number[] = [];
  readonly #summary: UserParts | undefined;
  /** Where the attachments of each run belong: just before its stamp. */
  readonly #slots = new Map<string, { place: number; part: number }>();
  #withImages: number[] = [];
  #lastReasoning = -1;
  #lastLongResult = -1;
  private readonly timeZone: string | undefined;
  /** The most tokens that a result may take. */
  resultCap: number;

  constructor(compaction: CompactionEntry | undefined, timeZone: string | undefined, resultCap: number) {
    this.timeZone = timeZone;
    this.resultCap = resultCap;
    if (!compaction) return;
    this.#summary = summaryNote(compaction.summary);
    this.history.add(this.#summary);
    this.#turns.push(0);
    for (const runId of carriedOver(compaction).request?.runIds ?? []) this.#slots.set(runId, { place: 0, part: 1 });
  }

  read(entry: Entry): ModelMessage | undefined {
    const message = stampedMessage(entry, this.timeZone);
    if (!message) return undefined;
    if (isPrompt(entry)) this.#closeTurn();
    const place = this.history.add(message);
    if (place === undefined) return undefined;
    if (message.role === "toolResult") this.#capResult(place);
    if (message.role === "assistant" && hasReasoning(message)) this.#lastReasoning = place;
    if (message.content.some((part) => part.type === "image")) this.#withImages.push(place);
    if (isPrompt(entry)) {
      if (this.#turns.at(-1) !== place) this.#turns.push(place);
      const part = (this.history.messages[place] as UserParts).content.length - 1;
      if (entry.run && !this.#slots.has(entry.run.id)) this.#slots.set(entry.run.id, { place, part });
    }
    return message;
  }

  /** Where a request starts that holds the open turn and `limit` turns before it. Zero is no limit. */
  startFor(limit = 0): number {
    return limit > 0 && this.#turns.length > limit + 1 ? (this.#turns.at(-limit - 1) ?? 0) : 0;
  }

  /** A copy of the messages from `start`, with the summary in front and the attachments in place. */
  request(start: number, attachments: readonly Attachments[] = []): { messages: ModelMessage[]; tokens: number } {
    const messages = this.history.slice(start);
    let tokens = this.history.tokensFrom(start);
    const insert = (place: number, part: number, parts: readonly Part[]) => {
      const message = messages[place] as UserParts;
      messages[place] = { ...message, content: message.content.toSpliced(part, 0, ...parts) };
      tokens += partsTokens(parts);
    };
    // The latest come first, so that none moves the slot of another in the same message.
    for (const { runId, parts } of attachments) {
      const slot = this.#slots.get(runId);
      if (slot && slot.place >= start) insert(slot.place - start, slot.part, parts);
    }
    if (this.#summary && start > 0) insert(0, 0, this.#summary.content);
    return { messages, tokens };
  }

  hasReasoning(start: number): boolean {
    return this.#lastReasoning >= start;
  }

  canShorten(start: number): boolean {
    return this.#lastLongResult >= start;
  }

  /** Drops the reasoning read so far. What the model thinks from here on stays, since its tool loop needs it. */
  dropReasoning() {
    this.history.messages.forEach((message, place) => {
      if (message.role !== "assistant" || !hasReasoning(message)) return;
      // pi removes the signatures, and the item ids that are tied to them, from another model's messages.
      const content = message.content.filter((part) => part.type !== "thinking");
      this.history.replace(place, { ...message, content, model: "" });
    });
    this.#lastReasoning = -1;
  }

  /** Cuts the longest results until the request fits `room`, and to a quarter at least, since the estimate was wrong. */
  shortenResults(start: number, room: number) {
    const { history } = this;
    const places = [...history.messages.keys()].filter(
      (at) => at >= start && history.messages[at]?.role === "toolResult",
    );
    const sizes = places.map((place) => history.sizeAt(place));
    const total = sizes.reduce((sum, size) => sum + size, 0);
    const share = equalShare(sizes, Math.min(total / 4, room - (history.tokensFrom(start) - total)));
    this.resultCap = Math.min(this.resultCap, Math.max(SHORTEST_RESULT, share));
    this.#lastLongResult = -1;
    for (const place of places) this.#capResult(place);
  }

  #capResult(place: number) {
    if (this.history.sizeAt(place) > this.resultCap) {
      const result = this.history.messages[place] as ToolResultMessage;
      this.history.replace(place, cappedResult(result, this.resultCap));
    }
    if (this.history.sizeAt(place) > 2 * SHORTEST_RESULT) this.#lastLongResult = Math.max(this.#lastLongResult, place);
  }

  #closeTurn() {
    for (const place of this.#withImages) {
      this.history.replace(place, withoutImages(this.history.messages[place] as UserParts | ToolResultMessage));
    }
    this.#withImages = [];
    const start = (this.#turns.at(-1) ?? 0) + 1;
    const shorter = this.history.isWaiting ? undefined : withoutRepeatedRounds(this.history.messages.slice(start));
    if (!shorter) return;
    this.history.replaceFrom(start, shorter);
    const last = this.history.messages.length - 1;
    this.#lastReasoning = Math.min(this.#lastReasoning, last);
    this.#lastLongResult = Math.min(this.#lastLongResult, last);
  }
}

export function cappedResult(result: ToolResultMessage, tokens: number): ToolResultMessage {
  const images = result.content.filter((part) => part.type === "image");
  const rest = messageTokens({ ...result, content: images });
  if (images.length > 0 && rest > tokens) return cappedResult(withoutImages(result), tokens);
  return rewriteResult(result, (text) => clipToTokens(text, tokens - rest));
}

export function withoutImages<M extends UserParts | ToolResultMessage>(message: M): M {
  return { ...message, content: message.content.map((part) => (part.type === "image" ? OLD_IMAGE : part)) };
}

function hasReasoning({ content }: AssistantMessage): boolean {
  return content.some((part) => part.type === "thinking" || (part.type === "toolCall" && part.thoughtSignature));
}
