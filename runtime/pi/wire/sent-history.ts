// A long conversation's request is the last one with a few messages added. Converting and serialising it all again is
// most of what such a turn costs, so pi is given only what is new, and the rest is spliced into the body as it was sent.
import { randomUUID } from "node:crypto";
import type { Message } from "@earendil-works/pi-ai";
import type { ModelSpec } from "../../models/model.ts";

/** The APIs in which a whole turn's JSON depends on neither its position nor the turns around it. */
const SPLICEABLE = new Set(["anthropic-messages", "openai-completions"]);

/** A shorter history is not worth the memory. */
const MIN_MESSAGES = 32;

/** Stands on both sides of the turns that are to be kept. No user can say it, because none can know it. */
const BOOKMARK = { role: "user", content: randomUUID(), timestamp: 0 } as const;
const BOOKMARK_JSON = `${JSON.stringify({ role: BOOKMARK.role, content: BOOKMARK.content })},`;

export interface Abridged {
  /** What pi is to convert. */
  readonly messages: Message[];
  /** Makes the body that the whole history would have given, in pieces if it is long. */
  restore(body: string): string | Buffer[];
}

interface Sent {
  readonly model: ModelSpec;
  /** pi renames tools for some kinds of key. */
  readonly apiKey: string;
  /** Old reasoning is sent only while thinking is on. */
  readonly thinks: boolean;
  readonly messages: readonly Message[];
  /** Their JSON is the first `bytes` of it. It is only added to, since a request may still be reading it. */
  readonly room: Buffer;
  readonly bytes: number;
}

/** One session's. It knows a message by its identity, so messages must not be changed in place. */
export class SentHistory {
  #last: Sent | undefined;

  abridge(messages: Message[], model: ModelSpec, apiKey: string, thinks: boolean): Abridged {
    // The latest turn is never kept: it is still growing, and it carries the prompt cache's marker.
    const end = messages.findLastIndex(opensTurn);
    // Copilot's headers depend on what is in the history.
    if (end < MIN_MESSAGES || !SPLICEABLE.has(model.api) || model.provider === "github-copilot") {
      this.#last = undefined;
      return { messages, restore: (body) => body };
    }
    const last = this.#last;
    const isAlike = last?.model === model && last.apiKey === apiKey && last.thinks === thinks;
    const known = isAlike && leads(last.messages, messages) ? last : undefined;
    return {
      messages: [BOOKMARK, ...messages.slice(known?.messages.length, end), BOOKMARK, ...messages.slice(end)],
      restore: (body) => {
        const [head, added, tail] = body.split(BOOKMARK_JSON).map((part) => Buffer.from(part));
        if (!head || !added || !tail) throw new Error("The request's messages are not in the form expected.");
        const { room, bytes } = appended(known ?? { room: Buffer.alloc(0), bytes: 0 }, added);
        this.#last = { model, apiKey, thinks, messages: messages.slice(0, end), room, bytes };
        return [head, room.subarray(0, bytes), tail];
      },
    };
  }
}

/** Copying a long history for every request would cost more than all else, so room is left for the turns to come. */
function appended({ room, bytes }: Pick<Sent, "room" | "bytes">, added: Buffer) {
  const needed = bytes + added.length;
  const enough = needed <= room.length ? room : Buffer.concat([room.subarray(0, bytes)], Math.ceil(needed * 1.25));
  added.copy(enough, bytes);
  return { room: enough, bytes: needed };
}

/** pi leaves out a message that says nothing. */
function opensTurn({ role, content }: Message): boolean {
  if (role !== "user") return false;
  return typeof content === "string"
    ? /\S/.test(content)
    : content.some((part) => "text" in part && /\S/.test(part.text));
}

/** Whether `earlier` is whole turns at the start of `messages`. */
function leads(earlier: readonly Message[], messages: readonly Message[]): boolean {
  const next = messages[earlier.length];
  return next !== undefined && opensTurn(next) && earlier.every((message, index) => message === messages[index]);
}
