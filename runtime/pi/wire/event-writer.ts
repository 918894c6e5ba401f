import { randomBytes } from "node:crypto";
import type { Failure } from "../../../machines/failure.ts";
import type { AgentEvent } from "../../../streams/agent-event.ts";
import type { Fields } from "./json.ts";
import { checkLimit } from "./limits.ts";

/** How the provider said that its answer ended. */
export type Finish = "complete" | "length" | "refusal";

/** What a run hears of a message while it is being written. */
export type TextEvent = Extract<AgentEvent, { type: "message_update" | "text_end" }>;

/** A text, a thought or a call's arguments, which arrives in pieces. */
export interface Block {
  readonly kind: "text" | "thinking" | "arguments";
  /** The event that gives pi a piece. Arguments have none: they go out whole, with their call. */
  readonly toEvent?: (piece: string) => Fields;
  /** All of it so far. */
  text: string;
  /** The part that waits in the queue, which the next piece may join. */
  queued?: Queued;
}

type Queued = { readonly block: Block; text: string };

/** Reads one response of a wire format. An event is whatever JSON object the provider sent. */
export type Format = (writer: EventWriter) => {
  read(event: Fields): void;
  /** No more will come. */
  end(): void;
};

/**
 * Where a format writes what it has understood. Out of it come a well-formed stream for pi and the text for the run.
 * Nothing that the provider sent reaches either in any other way.
 */
export class EventWriter {
  finish: Finish | undefined;
  /** The provider has said that nothing follows. */
  ended = false;
  /** An error that the provider sent in the stream, or a failure that its finish reason stands for. Nothing after it is read. */
  error: string | Failure | undefined;
  /** Grows with everything that counts as progress, which pings do not. */
  steps = 0;
  /** The latest piece, and where it went. */
  lastPiece: { readonly block: Block; readonly text: string } | undefined;
  /** Gemini's thought signatures that pi would drop, by the id of their call. */
  readonly signatures = new Map<string, string>();

  readonly #merges: boolean;
  readonly #callIds = new Set<string>();
  #queue: (string | Queued)[] = [];
  #heard: (TextEvent & { delta?: string })[] = [];
  #textIsOpen = false;
  #textChars = 0;
  #otherChars = 0;
  #blocks = 0;

  /** With `merges`, pi gets all the pieces of a block as one. */
  constructor(merges: boolean) {
    this.#merges = merges;
  }

  open(kind: Block["kind"], toEvent?: Block["toEvent"]): Block {
    checkLimit("content blocks", ++this.#blocks);
    return { kind, toEvent, text: "", queued: undefined };
  }

  add(block: Block, text: string): void {
    this.steps++;
    this.lastPiece = { block, text };
    if (text === "") return;
    this.#textChars += text.length;
    checkLimit("characters of text, reasoning and arguments", this.#textChars);
    block.text += text;
    if (block.kind === "arguments") return;

    if (block.queued && this.#merges) {
      block.queued.text += text;
    } else {
      block.queued = { block, text };
      this.#queue.push(block.queued);
    }
    const last = this.#heard.at(-1);
    if (last?.type === "message_update" && last.kind === block.kind) last.delta += text;
    else this.#heard.push({ type: "message_update", kind: block.kind, delta: text });
    this.#textIsOpen ||= block.kind === "text";
  }

  /** The text so far is a whole block. */
  endText(): void {
    if (this.#textIsOpen) this.#heard.push({ type: "text_end" });
    this.#textIsOpen = false;
  }

  /** Gives pi an event that the format has built. */
  write(event: Fields): void {
    const frame = frameOf(event);
    this.#otherChars += frame.length;
    checkLimit("characters of signatures and other data", this.#otherChars);
    this.#queue.push(frame);
    this.progress();
  }

  /** Something other than a piece has arrived. */
  progress(): void {
    this.steps += 2;
  }

  /** Counts a tool call, and gives it an id that no other in the message has. */
  callId(given: string): string {
    checkLimit("tool calls", this.#callIds.size + 1);
    const isUsable = given !== "" && given !== "null" && given.isWellFormed() && !this.#callIds.has(given);
    // Mistral takes nine letters and digits only.
    const id = isUsable ? given : randomBytes(5).toString("hex").slice(1);
    this.#callIds.add(id);
    return id;
  }

  /** A cut or a refusal stands, whatever is said after it. */
  finishAs(finish: Finish): void {
    if (!this.finish || this.finish === "complete") this.finish = finish;
    this.progress();
  }

  fail(error: unknown): void {
    this.error = JSON.stringify({ error });
  }

  /** Nothing that waits is passed on. */
  discard(): void {
    this.#queue = [];
    this.#heard = [];
  }

  get hasFrames(): boolean {
    return this.#queue.length > 0;
  }

  /** What waits for pi. */
  takeFrames(): string {
    let frames = "";
    for (const queued of this.#queue) {
      if (typeof queued === "string") {
        frames += queued;
      } else {
        queued.block.queued = undefined;
        frames += frameOf(queued.block.toEvent?.(queued.text) ?? {});
      }
    }
    this.#queue = [];
    return frames;
  }

  /** What waits for the run. Pieces that arrived together are one. */
  takeText(): TextEvent[] {
    const heard = this.#heard;
    this.#heard = [];
    return heard;
  }
}

const frameOf = (event: Fields) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
