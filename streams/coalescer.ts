import { asyncScheduler, type Subscription } from "rxjs";
import type { Reply } from "./reply.ts";

/** Merges replies that follow each other within `delayMs`, up to `maxChars`. With no delay it passes them on. */
export class Coalescer {
  /** The reply that waits for more. */
  waiting: Reply | undefined;
  /** Its part of the exact text. */
  private source = "";
  private timer: Subscription | undefined;
  private readonly delayMs: number;
  private readonly maxChars: number;
  private readonly onReply: (reply: Reply, source: string) => void;

  constructor(delayMs: number, maxChars: number, onReply: (reply: Reply, source: string) => void) {
    this.delayMs = delayMs;
    this.maxChars = maxChars;
    this.onReply = onReply;
  }

  /** `gap` is what stands between this reply's text and the last one's if they are merged. */
  add(reply: Reply, gap = "\n\n", source = ""): void {
    const merged = this.waiting && this.merge(this.waiting, reply, gap);
    if (!merged) this.flush();
    this.timer?.unsubscribe();
    this.waiting = merged ?? reply;
    this.source += source;
    if (this.delayMs === 0) this.flush();
    else this.timer = asyncScheduler.schedule(() => this.flush(), this.delayMs);
  }

  flush(): void {
    const { waiting: reply, source } = this;
    this.stop();
    if (reply) this.onReply(reply, source);
  }

  /** Drops what is waiting. */
  stop(): void {
    this.timer?.unsubscribe();
    this.waiting = undefined;
    this.source = "";
  }

  private merge(first: Reply, second: Reply, gap: string): Reply | undefined {
    if (first.replyToId !== second.replyToId || first.audioAsVoice !== second.audioAsVoice) return undefined;
    const text = first.text && second.text ? first.text + gap + second.text : first.text + second.text;
    if (text.length > this.maxChars) return undefined;
    const mediaUrls = [...(first.mediaUrls ?? []), ...(second.mediaUrls ?? [])];
    return { ...first, text, ...(mediaUrls.length > 0 && { mediaUrls }) };
  }
}
