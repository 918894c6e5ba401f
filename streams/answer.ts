import type { MessageEnding } from "./agent-event.ts";
import { BlockWriter, type CutBlock } from "./block-writer.ts";
import { isHighSurrogate } from "./graphemes.ts";
import { lastLine } from "./line.ts";
import { LoopGuard } from "./loop-guard.ts";
import { MessageReader } from "./message-reader.ts";
import { RepeatFilter } from "./repeat-filter.ts";
import type { Chunking, Reply, ReplySettings } from "./reply.ts";
import { Snapshot } from "./snapshot.ts";
import type { ReadingHints } from "./tag-scanner.ts";
import type { TextFeed } from "./text-feed.ts";
import type { Token } from "./tokens.ts";
import type { WrittenCall } from "./written-call.ts";

export interface AnswerOptions extends ReplySettings {
  /** What `[[reply_to_current]]` refers to. */
  readonly currentMessageId?: string | undefined;
  /** The run is a heartbeat, which `HEARTBEAT_OK` silences. */
  readonly heartbeat?: boolean | undefined;
}

export interface AnswerListener {
  /**
   * `gap` is the white space between this reply and the one before, if the two could be joined by it. `source` is the
   * reply's part of the exact text, with the white space before it.
   */
  onReply(reply: Reply, gap: string | undefined, source: string): void;
  onReasoning?(text: string): void;
  /** The draft was reasoning. */
  onRetraction?(): void;
  /** With this, text that repeats itself is held back, and dropped if it is a loop. */
  onLoop?: (() => void) | undefined;
}

/** What one call's text held beside its words. */
export interface Findings {
  /** All the visible text of the answer so far. */
  readonly text: string;
  readonly calls: readonly WrittenCall[];
  readonly hasBrokenCall: boolean;
  /** It closed a thought that it had not opened. */
  readonly hasLoneClosingTag: boolean;
}

export interface Outcome {
  /** Counts all the calls that the answer took. */
  readonly verdict: "shown" | "silent" | "empty";
  /** The visible text that has gone out, or after `length` all of it: what the next message is to carry on from. */
  readonly seen: string;
  /** The end of `seen`, if that is in no reply yet. */
  readonly draft?: string;
  /** What the history is to hold in place of the model's text, if that took several calls or had to be mended. */
  readonly shown?: string;
}

/** One assistant message on its way to the user, through as many model calls as it takes to finish it. */
export class Answer {
  private writer: BlockWriter;
  /** What reads the model call under way. */
  private reader: MessageReader | undefined;
  private guard: LoopGuard | undefined;
  /** The visible text in two parts: what is in blocks that have gone out, and the rest. */
  private sent = "";
  private unsent = "";
  /** Half a character, which a call that breaks off must not leave behind. */
  private half = "";
  private held: CutBlock[] = [];
  private readonly holdsBlocks: boolean;
  private hasShown: boolean;
  private lastWasMended = true;
  /** What a block of code ended with. It is part of the exact text only if more follows. */
  private trailingSpace = "";
  private readonly tokens = new Set<Token>();
  private brokeOff: "atCut" | "anywhere" | undefined;
  private wasMended = false;
  /** The draft is what the output limit left, and no later call has added to it. */
  private isCutOff = false;
  /** Made when a partial is first asked for after a block, and only added to from then on. */
  private snapshot: Snapshot | undefined;
  private isDraftBlank = false;
  private readonly options: AnswerOptions;
  private readonly chunking: Chunking;
  private readonly listener: AnswerListener;
  private readonly feed: TextFeed | undefined;

  /** `seen` is what the user got of this answer before a restart. */
  constructor(options: AnswerOptions, chunking: Chunking, listener: AnswerListener, seen = "", feed?: TextFeed) {
    this.options = options;
    this.chunking = chunking;
    this.listener = listener;
    this.feed = feed;
    this.holdsBlocks = options.blockReplyBreak === "message_end" || !!options.finalAnswerOnly || !!options.heartbeat;
    this.hasShown = seen.trim() !== "";
    if (this.hasShown) {
      this.sent = seen.trimEnd();
      this.unsent = lastLine(this.sent).fence ? "\n" : "\n\n";
      this.brokeOff = "atCut";
    }
    this.writer = this.createWriter();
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

  /** `hints` are read for the first delta of each call. */
  write(delta: string, hints: ReadingHints): void {
    this.isCutOff = false;
    this.reader ??= this.createReader(hints);
    this.reader.write(delta);
  }

  /** The call's text is complete, though it is not yet said how the call ended. */
  readToEnd(wasCutOff: boolean): Findings {
    const { reader } = this;
    reader?.end(!wasCutOff);
    this.guard?.end(wasCutOff);
    if (this.guard?.isLooping) this.listener.onLoop?.();
    if (!wasCutOff && this.half) this.append(this.half);
    this.wasMended ||= reader?.tags.hasMended ?? false;
    this.forgetCall();
    const { calls = [], hasBrokenCall = false, hasLoneClosingTag = false } = reader?.tags ?? {};
    return { text: this.sent + this.unsent, calls, hasBrokenCall, hasLoneClosingTag };
  }

  /** Ends one call. After `stop` and `toolUse` the answer is over. */
  end(ending: MessageEnding): Outcome {
    if (ending === "interrupted") {
      this.forgetCall();
      this.isCutOff = false;
      this.tokens.clear();
      return this.hasDraftLeft ? this.keepDraft() : this.dropDraft();
    }
    this.readToEnd(ending === "length");
    this.isCutOff = ending === "length";
    if (this.isCutOff) return this.keepDraft();
    this.writer.end();
    // A heartbeat's narration cannot be sent either, since its last message may yet silence it.
    const isNarration = ending === "toolUse" && (this.options.finalAnswerOnly || this.options.heartbeat);
    if (!isNarration && !this.isQuietHeartbeat()) for (const cut of this.held) this.release(cut);
    const [verdict, seen] = [this.verdict(), this.sent.trim()];
    const shown = verdict === "silent" && ending === "stop" ? [...this.tokens].join("\n") : seen;
    return { verdict, seen, ...((this.brokeOff || this.wasMended) && { shown }) };
  }

  /** No call will finish the answer. Sends what the output limit cut off, or what has left as text. */
  giveUp(): void {
    this.forgetCall();
    if (this.isCutOff || this.hasDraftLeft) this.end("stop");
  }

  /** Text that has left on the feed is seen, though it is in no block yet. */
  get hasDraftLeft(): boolean {
    return (this.feed?.position ?? 0) > this.sent.length;
  }

  private forgetCall(): void {
    this.reader = undefined;
    this.guard = undefined;
    this.half = "";
  }

  private createWriter(): BlockWriter {
    this.feed?.resume(this.sent.length, this.unsent);
    const onCut = (cut: CutBlock) => (this.holdsBlocks ? this.held.push(cut) : this.release(cut));
    return new BlockWriter(this.chunking, onCut, this.sent + this.unsent);
  }

  private createGuard(): LoopGuard | undefined {
    return this.listener.onLoop && new LoopGuard((text) => this.show(text), this.sent + this.unsent);
  }

  private createReader(hints: ReadingHints): MessageReader {
    const text = this.sent + this.unsent;
    this.guard = this.createGuard();
    return new MessageReader({
      ...hints,
      enforceFinalTag: this.options.enforceFinalTag,
      currentMessageId: this.options.currentMessageId,
      continues: this.brokeOff && { text, filter: new RepeatFilter(text, this.brokeOff === "atCut") },
      onText: (text) => {
        if (!this.guard) return this.show(text);
        this.guard.write(text);
        if (this.guard.isLooping) this.listener.onLoop?.();
      },
      onDirective: (directive) => this.writer.attach(directive),
      onToken: (token) => this.tokens.add(token),
      onReasoning: (text) => this.listener.onReasoning?.(text),
      retract: () => this.retract(),
    });
  }

  private show(text: string): void {
    const whole = this.half + text;
    this.half = isHighSurrogate(whole.charCodeAt(whole.length - 1)) ? whole.slice(-1) : "";
    this.append(this.half ? whole.slice(0, -1) : whole);
  }

  private append(text: string): void {
    this.unsent += text;
    this.isDraftBlank &&= text.trim() === "";
    this.snapshot?.append(text);
    this.feed?.write(text);
    this.writer.write(text);
  }

  private release({ reply, block }: CutBlock): void {
    let gap: string | undefined;
    let source = "";
    if (block) {
      const from = this.sent.length;
      if (!block.isMended && !this.lastWasMended) gap = this.unsent.slice(0, block.start - from);
      const own = this.unsent.slice(0, block.end - from);
      this.unsent = this.unsent.slice(own.length);
      this.sent += own;
      source = this.trailingSpace + own.trimEnd();
      this.trailingSpace = own.slice(own.trimEnd().length);
      if (from === 0) source = `\n\n${source.trimStart()}`;
      this.lastWasMended = block.isMended;
      this.feed?.send(block.end);
    }
    this.hasShown = true;
    this.snapshot = undefined;
    this.listener.onReply(reply, gap, source);
  }

  /** Takes all the text so far for reasoning, unless some has gone out in a block. */
  private retract(): boolean {
    if (this.hasShown || this.guard?.isLooping) return false;
    this.listener.onReasoning?.(this.unsent);
    this.unsent = "";
    this.half = "";
    this.held = [];
    this.tokens.clear();
    this.snapshot = undefined;
    this.writer = this.createWriter();
    this.guard = this.createGuard();
    this.listener.onRetraction?.();
    return true;
  }

  private keepDraft(): Outcome {
    const seen = this.sent + this.unsent;
    if (seen.trim() === "") return { verdict: this.verdict(), seen: "" };
    this.brokeOff = "anywhere";
    return { verdict: "shown", seen: seen.trimStart(), ...(this.feed && { draft: this.unsent }) };
  }

  /** Drops all that has not gone out, but for the white space that tells how the last block ended. */
  private dropDraft(): Outcome {
    const seen = this.sent.trim();
    this.unsent = seen === "" ? "" : (/^\s*\n|^ ?/.exec(this.unsent)?.[0] ?? "");
    this.writer.rewind(
      this.sent + this.unsent,
      this.held.map(({ reply }) => reply),
    );
    this.feed?.resume(this.sent.length - this.trailingSpace.length, this.trailingSpace + this.unsent);
    this.held = [];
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
