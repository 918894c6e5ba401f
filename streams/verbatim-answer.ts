import type { MessageEnding } from "./agent-event.ts";
import type { AnswerListener, Findings, Outcome } from "./answer.ts";
import { type ReadingHints, TagScanner } from "./tag-scanner.ts";
import type { TextFeed } from "./text-feed.ts";

/** An answer for a program to read: one reply with the model's very text, and only once that is whole. */
export class VerbatimAnswer {
  readonly partial = "";
  private text = "";
  private wasContinued = false;
  private hints: ReadingHints = {};
  private readonly listener: AnswerListener;
  private readonly feed: TextFeed | undefined;

  constructor(listener: AnswerListener, feed: TextFeed | undefined) {
    this.listener = listener;
    this.feed = feed;
  }

  write(delta: string, hints: ReadingHints): void {
    this.hints = hints;
    this.text += delta;
  }

  readToEnd(): Findings {
    return { text: this.text, calls: this.writtenCalls(), hasBrokenCall: false, hasLoneClosingTag: false };
  }

  end(ending: MessageEnding): Outcome {
    if (ending === "length") {
      this.wasContinued = this.text !== "";
      return { verdict: "empty", seen: this.text, draft: this.text };
    }
    const text = ending === "stop" ? this.text.trim() : "";
    const shown = this.wasContinued && ending === "stop" && { shown: text };
    this.text = "";
    this.wasContinued = false;
    // Words beside tool calls are no answer, and may be those calls' markup.
    if (text === "") return { verdict: "empty", seen: "", ...(ending === "toolUse" && { shown: "" }) };
    this.feed?.resume(0, text);
    this.feed?.send(text.length);
    this.listener.onReply({ text }, undefined, `\n\n${text}`);
    return { verdict: "shown", seen: text, ...shown };
  }

  /** None in a message that has JSON beside them: what looks like a call may be the answer, or one of its strings. */
  private writtenCalls(): Findings["calls"] {
    if (/^\s*(?:\{|```)/.test(this.text)) return [];
    let hasJson = false;
    const onText = (text: string) => {
      hasJson ||= text.includes("{");
    };
    const tags = new TagScanner({ ...this.hints, onText, retract: () => true });
    tags.write(this.text);
    tags.end(true);
    return hasJson ? [] : tags.calls;
  }

  /** Half of such an answer is of no use to anyone. */
  giveUp(): void {}
}
