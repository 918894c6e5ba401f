import { messageOf, ReactorError } from "../config/error.ts";
import type { DocumentSpec } from "./stores.ts";

/** A document's stored text and its value. The value stays the same object for as long as the text stays the same. */
export class DocumentText<T> {
  #last: { readonly text: string; readonly value: T; readonly isOurs?: boolean } | undefined;
  private readonly spec: DocumentSpec<T>;
  private readonly place: string;

  /** `place` names the document in errors. */
  constructor(spec: DocumentSpec<T>, place: string) {
    this.spec = spec;
    this.place = place;
  }

  /** The empty string stands for a document that is not stored. */
  parse(text: string): T {
    if (this.#last?.text !== text) this.#last = { text, value: this.#validate(this.#decode(text)) };
    return this.#last.value;
  }

  /** Applies `change` to the value of `text`, and calls `save` unless that changed nothing. */
  async update(text: string, change: (current: T) => T | Promise<T>, save: (text: string) => Promise<void>) {
    const current = this.parse(text);
    // Text that we wrote is what encoding its value gives. A person's may be laid out differently.
    const before = this.#last?.isOurs ? text : encode(current);
    try {
      const value = await change(current);
      const after = encode(value);
      if (after === before) return current;
      await save(after);
      this.#last = { text: after, value, isOurs: true };
      return value;
    } catch (error) {
      // `change` may have altered the value in place.
      this.#last = undefined;
      throw error;
    }
  }

  #decode(text: string): unknown {
    try {
      return text.trim() === "" ? undefined : JSON.parse(text);
    } catch (error) {
      // The parser's own message may quote the text, and documents hold keys.
      const position = /at position (\d+)/.exec(messageOf(error))?.[1];
      const near = position ? ` (line ${text.slice(0, Number(position)).split("\n").length})` : "";
      throw new ReactorError("unreadable", `${this.place} is not valid JSON${near}. Correct it or remove it.`);
    }
  }

  #validate(stored: unknown): T {
    try {
      return this.spec.parse(stored);
    } catch (cause) {
      if (cause instanceof ReactorError) throw cause;
      throw new ReactorError("unreadable", `${this.place} cannot be used: ${messageOf(cause)}`, { cause });
    }
  }
}

function encode(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
