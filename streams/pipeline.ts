import type { OperatorFunction } from "rxjs";
import type { AgentEvent, MessageEnding } from "./agent-event.ts";
import { Answer, type AnswerListener, type AnswerOptions, type Findings, type Outcome } from "./answer.ts";
import { Coalescer } from "./coalescer.ts";
import { cutOf } from "./exact-text.ts";
import { LoopGuard } from "./loop-guard.ts";
import type { Chunking, Reply } from "./reply.ts";
import { scanWith } from "./scan-with.ts";
import { checkReplySettings, resolveChunking } from "./settings.ts";
import type { ReadingHints } from "./tag-scanner.ts";
import { TextFeed } from "./text-feed.ts";
import { describeTools, type ToolActivity } from "./tool-activity.ts";
import { VerbatimAnswer } from "./verbatim-answer.ts";

export interface PipelineOptions extends AnswerOptions {
  /** What the user saw of a message that broke off before a restart. The first message carries on from it. */
  readonly seen?: string | undefined;
  /** The run had sent text before a restart, so a blank line is due before the next message's. */
  readonly followsText?: boolean | undefined;
  /** The answer is for a program: one reply with the model's very text, when that is whole. */
  readonly verbatim?: boolean | undefined;
  /** Hold back text that repeats itself, and emit `loop` if it goes on. */
  readonly stopsLoops?: boolean | undefined;
  /** Whether the model leaves out the opening thinking tag, always or at times. Asked at each message's start. */
  readonly startsInThinking?: (() => ReadingHints["startsInThinking"]) | undefined;
  /** Whether a tool of this name is on offer. */
  readonly isTool?: ((name: string) => boolean) | undefined;
  /** Whether anyone wants `partial` events just now. */
  readonly wantsPartials?: (() => boolean) | undefined;
  /**
   * With this there are `text` events, and replies carry their `cut`. While it is false, text leaves just ahead of its
   * reply. While it is true, text leaves as it arrives, and from then on counts as seen.
   */
  readonly wantsText?: (() => boolean) | undefined;
}

/** What the run tells the pipeline, beside the agent's events. */
export type PipelineCommand =
  /** Before a `message_end` whose ending depends on the `findings`, which this brings about. */
  | { readonly type: "read_to_end"; readonly wasCutOff: boolean }
  /** Drops what the user has not seen of the answer. The next message does not carry on from it. */
  | { readonly type: "discard" }
  /** `wantsText` has become true, so the draft is due now and not with the next delta. */
  | { readonly type: "send_text" };

export type ReplyEvent =
  | { readonly type: "reply"; readonly reply: Reply }
  /** The next piece of the exact text. */
  | { readonly type: "text"; readonly text: string }
  /** All the visible text that is in no reply yet. Empty when the draft is void. */
  | { readonly type: "partial"; readonly text: string }
  | { readonly type: "reasoning"; readonly text: string }
  | { readonly type: "tool"; readonly activity: ToolActivity }
  /** The rest of the message is ignored. It should be stopped, and end as `interrupted`. */
  | { readonly type: "loop" }
  | ({ readonly type: "findings" } & Findings)
  /** Follows every reply that leaves with its message. */
  | ({ readonly type: "message_end"; readonly ending: MessageEnding } & Outcome);

/**
 * Turns one run's events into all that a chat shows. It is synchronous but for coalescing. A message that ended with
 * `length` or `interrupted` is continued by the next. Completing sends what `length` left and what has gone out as
 * `text`, and no other draft.
 */
export function toReplyEvents(
  options: PipelineOptions = {},
): OperatorFunction<AgentEvent | PipelineCommand, ReplyEvent> {
  checkReplySettings(options);
  const chunking = resolveChunking(options.chunking);
  return scanWith((emit) => new Pipeline(options, chunking, emit));
}

/** Two text parts of one message are two passages, and must not run into each other. */
const GAP = "\n\n";

class Pipeline {
  private readonly coalescer: Coalescer;
  private readonly describeTool: ReturnType<typeof describeTools>;
  private readonly feed: TextFeed | undefined;
  /** In some modes no text is known to be for the user until its message has ended. */
  private readonly showsDrafts: boolean;
  private answer: Answer | VerbatimAnswer | undefined;
  private seen: string | undefined;
  private startsInThinking: ReadingHints["startsInThinking"];
  private reasoning = "";
  private reasoningGuard: LoopGuard | undefined;
  private isLooping = false;
  private partial = "";
  private lastDelta = "";
  private textEnded = false;
  private readonly options: PipelineOptions;
  private readonly chunking: Chunking;
  private readonly emit: (event: ReplyEvent) => void;

  constructor(options: PipelineOptions, chunking: Chunking, emit: (event: ReplyEvent) => void) {
    this.options = options;
    this.chunking = chunking;
    this.emit = emit;
    this.seen = options.seen;
    this.showsDrafts = !options.finalAnswerOnly && !options.heartbeat && !options.verbatim;
    this.describeTool = describeTools(options);
    this.feed = options.wantsText && new TextFeed((text) => emit({ type: "text", text }), !!options.followsText);
    const onReply = (reply: Reply, source: string) => this.sendReply(reply, source);
    this.coalescer = new Coalescer(options.coalesceDelayMs ?? 0, chunking.maxChars, onReply);
  }

  write(event: AgentEvent | PipelineCommand): void {
    switch (event.type) {
      case "message_start":
        this.startsInThinking = this.options.startsInThinking?.();
        break;
      case "message_update":
        if (this.isLooping) break;
        if (event.kind === "text") this.writeText(event.delta);
        else {
          // A provider that sends reasoning apart has taken it out of the text.
          this.startsInThinking = false;
          this.reason(event.delta);
        }
        break;
      case "text_end":
        this.textEnded = true;
        break;
      case "read_to_end":
        this.emit({ type: "findings", ...this.currentAnswer().readToEnd(event.wasCutOff) });
        break;
      case "message_end":
        this.endMessage(event.ending);
        break;
      case "discard":
        this.answer?.end("interrupted");
        this.end();
        this.voidPartial();
        break;
      case "send_text":
        this.sendText();
        break;
      case "tool_execution_start":
      case "tool_execution_update":
      case "tool_execution_end":
        this.emit({ type: "tool", activity: this.describeTool(event) });
    }
  }

  end(): void {
    this.answer?.giveUp();
    this.answer = undefined;
    this.coalescer.flush();
  }

  stop(): void {
    this.coalescer.stop();
  }

  private currentAnswer(): Answer | VerbatimAnswer {
    if (this.answer) return this.answer;
    const { options, feed, seen } = this;
    const listener: AnswerListener = {
      onReply: (reply, gap, source) => this.coalescer.add(reply, gap, source),
      onReasoning: (text) => this.reason(text),
      onRetraction: () => this.voidPartial(),
      onLoop: options.stopsLoops ? () => this.noteLoop() : undefined,
    };
    this.seen = undefined;
    this.answer = options.verbatim
      ? new VerbatimAnswer(listener, feed)
      : new Answer(options, this.chunking, listener, seen, feed);
    return this.answer;
  }

  private writeText(delta: string): void {
    if (delta === "") return;
    const needsGap = this.textEnded && !this.options.verbatim && /\S$/.test(this.lastDelta) && /^\S/.test(delta);
    this.textEnded = false;
    this.lastDelta = delta;
    const answer = this.currentAnswer();
    const hints = { startsInThinking: this.startsInThinking, isTool: this.options.isTool };
    answer.write(needsGap ? GAP + delta : delta, hints);
    this.sendText();
    if (this.showsDrafts && this.options.wantsPartials?.() !== false) this.showPartial(answer.partial);
  }

  /** Once some of a draft has left, the rest follows, whether or not anyone still listens. */
  private sendText(): void {
    const { answer } = this;
    if (!this.showsDrafts || !(answer instanceof Answer)) return;
    if (answer.hasDraftLeft || this.options.wantsText?.()) this.feed?.send();
  }

  private sendReply(reply: Reply, source: string): void {
    this.partial = "";
    const cut = this.feed && reply.text !== "" ? cutOf(reply.text, source) : undefined;
    this.emit({ type: "reply", reply: cut ? { ...reply, cut } : reply });
  }

  private showPartial(partial: string): void {
    const waiting = this.coalescer.waiting?.text;
    const text = waiting && partial ? `${waiting}\n\n${partial}` : waiting || partial;
    // Between replies the text only grows, so its length tells whether it has changed.
    if (text === "" || text.length === this.partial.length) return;
    this.partial = text;
    this.emit({ type: "partial", text });
  }

  private voidPartial(): void {
    if (this.partial !== "") this.emit({ type: "partial", text: "" });
    this.partial = "";
  }

  private reason(text: string): void {
    const { reasoningLevel, stopsLoops } = this.options;
    if (reasoningLevel === "on") this.reasoning += text;
    else if (reasoningLevel !== "off" && text !== "") this.emit({ type: "reasoning", text });
    if (!stopsLoops) return;
    this.reasoningGuard ??= new LoopGuard(() => {});
    this.reasoningGuard.write(text);
    if (this.reasoningGuard.isLooping) this.noteLoop();
  }

  private noteLoop(): void {
    if (this.isLooping) return;
    this.isLooping = true;
    this.emit({ type: "loop" });
  }

  private endMessage(ending: MessageEnding): void {
    const answer = this.currentAnswer();
    const outcome = answer.end(ending);
    if (ending === "stop" || ending === "toolUse") this.answer = undefined;
    this.sendText();
    this.coalescer.flush();
    if (ending === "interrupted" && answer.partial === "") this.voidPartial();
    const reasoning = this.reasoning.trim();
    if (reasoning !== "" && ending !== "interrupted") this.emit({ type: "reasoning", text: reasoning });
    if (!this.answer) this.partial = "";
    this.reasoning = "";
    this.reasoningGuard = undefined;
    this.isLooping = false;
    this.lastDelta = "";
    this.emit({ type: "message_end", ending, ...outcome });
  }
}
