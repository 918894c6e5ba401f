import type { MessageEnding } from "./agent-event.ts";
import type { AnswerListener, Findings, Outcome } from "./answer.ts";
import type { TextFeed } from "./text-feed.ts";

/** An answer for a program to read: one reply with the model's very text, and only once that is whole. */
export class VerbatimAnswer {
  readonly partial = "";
  private text = "";
  private wasContinued = false;
  private readonly listener: AnswerListener;
  private readonly feed: TextFeed | undefined;

  constructor(listener: AnswerListener, feed: TextFeed | undefined) {
    this.listener = listener;
    this.feed = feed;
  }

  write(delta: string): void {
    this.text += delta;
  }

  readToEnd(): Findings {
    return { text: this.text, calls: [], hasBrokenCall: false, hasLoneClosingTag: false };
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
    if (text === "") return { verdict: "empty", seen: "" };
    this.feed?.resume(0, text);
    this.feed?.send(text.length);
    this.listener.onReply({ text }, undefined, `\n\n${text}`);
    return { verdict: "shown", seen: text, ...shown };
  }

  /** Half of such an answer is of no use to anyone. */
  giveUp(): void {}
}
