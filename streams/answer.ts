import type { MessageEnding } from "./agent-event.ts";
import { BlockWriter, type Cut } from "./block-writer.ts";
import { lastLine } from "./line.ts";
import { MessageReader } from "./message-reader.ts";
import { RepeatFilter } from "./repeat-filter.ts";
import type { Chunking, Reply, ReplySettings } from "./reply.ts";
import { Snapshot } from "./snapshot.ts";
import type { Token } from "./tokens.ts";

export interface AnswerOptions extends ReplySettings {
  /** What `[[reply_to_current]]` refers to. */
  readonly currentMessageId?: string | undefined;
  /** The run is a heartbeat, which `HEARTBEAT_OK` silences. */
  readonly heartbeat?: boolean | undefined;
}

interface AnswerListener {
  /** `gap` is the white space between this reply and the one before, if the two could be joined by it. */
  onReply(reply: Reply, gap: string | undefined): void;
  onReasoning?(text: string): void;
}

export interface Outcome {
  /** Counts all the calls that the answer took. */
  readonly verdict: "shown" | "silent" | "empty";
  /** The visible text that has gone out, or after `length` all of it: what the next message is to carry on from. */
  readonly seen: string;
  /** For a finished answer that took several calls: all its visible text. */
  readonly shown?: string;
}

/** One assistant message on its way to the user, through as many model calls as it takes to finish it. */
export class Answer {
  private readonly writer: BlockWriter;
  private reader: MessageReader | undefined;
  /** The visible text in two parts: what is in blocks that have gone out, and the rest. */
  private sent = "";
  private unsent = "";
  private held: Cut[] = [];
  private readonly holdsBlocks: boolean;
  private hasShown: boolean;
  private lastWasMended = true;
  private readonly tokens = new Set<Token>();
  private brokeOff: "atCut" | "anywhere" | undefined;
  /** Made when a partial is first asked for after a block, and only added to from then on. */
  private snapshot: Snapshot | undefined;
  private isDraftBlank = false;
  /** What was written and has not come out as text or reasoning. The scanners hold that much at most. */
  private unaccounted = 0;
  private readonly options: AnswerOptions;
  private readonly listener: AnswerListener;

  /** `seen` is what the user got of this answer before a restart. */
  constructor(options: AnswerOptions, chunking: Chunking, listener: AnswerListener, seen = "") {
    this.options = options;
    this.listener = listener;
    this.holdsBlocks = options.blockReplyBreak === "message_end" || !!options.finalAnswerOnly || !!options.heartbeat;
    this.hasShown = seen.trim() !== "";
    if (this.hasShown) {
      this.sent = seen.trimEnd();
      this.unsent = lastLine(this.sent).fence ? "\n" : "\n\n";
      this.brokeOff = "atCut";
    }
    const onCut = (cut: Cut) => (this.holdsBlocks ? this.held.push(cut) : this.release(cut));
    this.writer = new BlockWriter(chunking, onCut, this.sent + this.unsent);
  }

  /** The visible text that has not gone out. */
  get partial(): string {
    if (this.isDraftBlank) return "";
    if (!this.snapshot) {
      const text = this.holdsBlocks ? this.unsent : this.writer.pending;
      this.isDraftBlank = text === "";
      if (this.isDraftBlank) return "";
      this.snapshot = new Snapshot();
      this.snapshot.append(text);
    }
    return this.snapshot.text;
  }

  /** No reply goes out before the call's end unless this many more characters are written. */
  get slack(): number {
    return this.holdsBlocks ? Number.POSITIVE_INFINITY : this.writer.slack - this.unaccounted;
  }

  /** `startsInThinking` is read for the first delta of each call. */
  write(delta: string, startsInThinking = false): void {
    this.reader ??= this.createReader(startsInThinking);
    this.unaccounted += delta.length;
    this.reader.write(delta);
  }

  /** Ends one call. After `stop` and `toolUse` the answer is over. */
  end(ending: MessageEnding): Outcome {
    if (ending !== "interrupted") this.reader?.end(ending !== "length");
    this.reader = undefined;
    this.unaccounted = 0;
    if (ending === "interrupted") return this.interrupt();
    if (ending === "length") {
      const seen = this.sent + this.unsent;
      if (seen.trim() === "") return { verdict: this.verdict(), seen: "" };
      this.brokeOff = "anywhere";
      return { verdict: "shown", seen: seen.trimStart() };
    }
    this.writer.end();
    // A heartbeat's narration cannot be sent either, since its last message may yet silence it.
    const isNarration = ending === "toolUse" && (this.options.finalAnswerOnly || this.options.heartbeat);
    if (!isNarration && !this.isQuietHeartbeat()) for (const cut of this.held) this.release(cut);
    const seen = this.sent.trim();
    return { verdict: this.verdict(), seen, ...(this.brokeOff && { shown: seen }) };
  }

  private createReader(startsInThinking: boolean): MessageReader {
    const text = this.sent + this.unsent;
    return new MessageReader({
      enforceFinalTag: this.options.enforceFinalTag,
      currentMessageId: this.options.currentMessageId,
      startsInThinking,
      continues: this.brokeOff && { text, filter: new RepeatFilter(text, this.brokeOff === "atCut") },
      onText: (text) => {
        this.unaccounted -= text.length;
        this.unsent += text;
        this.isDraftBlank &&= text.trim() === "";
        this.snapshot?.append(text);
        this.writer.write(text);
      },
      onDirective: (directive) => this.writer.attach(directive),
      onToken: (token) => this.tokens.add(token),
      onReasoning: (text) => {
        this.unaccounted -= text.length;
        this.listener.onReasoning?.(text);
      },
    });
  }

  private release({ reply, block }: Cut): void {
    let gap: string | undefined;
    if (block) {
      const from = this.sent.length;
      if (!block.isMended && !this.lastWasMended) gap = this.unsent.slice(0, block.start - from);
      this.sent += this.unsent.slice(0, block.end - from);
      this.unsent = this.unsent.slice(block.end - from);
      this.lastWasMended = block.isMended;
    }
    this.hasShown = true;
    this.snapshot = undefined;
    this.listener.onReply(reply, gap);
  }

  /** Drops all that has not gone out, but for the white space that tells how the last block ended. */
  private interrupt(): Outcome {
    const seen = this.sent.trim();
    this.unsent = seen === "" ? "" : (/^\s*\n|^ ?/.exec(this.unsent)?.[0] ?? "");
    this.writer.rewind(
      this.sent + this.unsent,
      this.held.map(({ reply }) => reply),
    );
    this.held = [];
    this.tokens.clear();
    this.snapshot = undefined;
    this.brokeOff = seen === "" ? undefined : "atCut";
    return { verdict: this.verdict(), seen };
  }

  private isQuietHeartbeat(): boolean {
    return !!this.options.heartbeat && this.tokens.has("HEARTBEAT_OK");
  }

  private verdict(): Outcome["verdict"] {
    if (this.hasShown) return "shown";
    return this.tokens.has("NO_REPLY") || this.isQuietHeartbeat() ? "silent" : "empty";
  }
}
