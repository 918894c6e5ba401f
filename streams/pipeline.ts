import type { OperatorFunction } from "rxjs";
import type { AgentEvent, MessageEnding } from "./agent-event.ts";
import { Answer, type AnswerOptions, type Outcome } from "./answer.ts";
import { Coalescer } from "./coalescer.ts";
import type { Chunking, Reply } from "./reply.ts";
import { scanWith } from "./scan-with.ts";
import { checkReplySettings, resolveChunking } from "./settings.ts";
import { describeTools, type ToolActivity } from "./tool-activity.ts";

export interface PipelineOptions extends AnswerOptions {
  /** What the user saw of a message that broke off before a restart. The first message carries on from it. */
  readonly seen?: string | undefined;
  /** Whether the model leaves out the opening thinking tag. Asked at each message's start. */
  readonly startsInThinking?: (() => boolean) | undefined;
  /** Whether anyone wants `partial` events just now. */
  readonly wantsPartials?: (() => boolean) | undefined;
  /** Told after each delta how many characters must follow in this passage before a reply can be cut. */
  readonly onSlack?: ((chars: number) => void) | undefined;
}

export type ReplyEvent =
  | { readonly type: "reply"; readonly reply: Reply }
  /** All the visible text that is in no reply yet. Empty when a call broke off and its draft is void. */
  | { readonly type: "partial"; readonly text: string }
  | { readonly type: "reasoning"; readonly text: string }
  | { readonly type: "tool"; readonly activity: ToolActivity }
  /** Follows every reply that leaves with its message. */
  | ({ readonly type: "message_end"; readonly ending: MessageEnding } & Outcome);

/**
 * Turns one run's events into all that a chat shows. It is synchronous but for coalescing. A message that ended with
 * `length` or `interrupted` is continued by the next. Completing after `length` sends what is held; completing in the
 * middle of a message sends nothing.
 */
export function toReplyEvents(options: PipelineOptions = {}): OperatorFunction<AgentEvent, ReplyEvent> {
  checkReplySettings(options);
  const chunking = resolveChunking(options.chunking);
  return scanWith((emit) => new Pipeline(options, chunking, emit));
}

/** Two text parts of one message are two passages, and must not run into each other. */
const GAP = "\n\n";

class Pipeline {
  private readonly coalescer: Coalescer;
  private readonly describeTool: ReturnType<typeof describeTools>;
  private answer: Answer | undefined;
  private seen: string | undefined;
  private lastEnding: MessageEnding | undefined;
  private startsInThinking = false;
  private reasoning = "";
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
    this.describeTool = describeTools(options);
    this.coalescer = new Coalescer(options.coalesceDelayMs ?? 0, chunking.maxChars, (reply) => {
      this.partial = "";
      emit({ type: "reply", reply });
    });
  }

  write(event: AgentEvent): void {
    switch (event.type) {
      case "message_start":
        this.lastEnding = undefined;
        this.startsInThinking = this.options.startsInThinking?.() ?? false;
        break;
      case "message_update":
        if (event.kind === "text") this.writeText(event.delta);
        else {
          // A provider that sends reasoning apart has taken it out of the text.
          this.startsInThinking = false;
          this.reason(event.delta);
        }
        this.options.onSlack?.(this.currentAnswer().slack - (this.textEnded ? GAP.length : 0));
        break;
      case "text_end":
        this.textEnded = true;
        break;
      case "message_end":
        this.endMessage(event.ending);
        break;
      case "tool_execution_start":
      case "tool_execution_update":
      case "tool_execution_end":
        this.emit({ type: "tool", activity: this.describeTool(event) });
    }
  }

  end(): void {
    if (this.lastEnding !== "length") return;
    this.answer?.end("stop");
    this.coalescer.flush();
  }

  stop(): void {
    this.coalescer.stop();
  }

  private currentAnswer(): Answer {
    this.answer ??= new Answer(
      this.options,
      this.chunking,
      { onReply: (reply, gap) => this.coalescer.add(reply, gap), onReasoning: (text) => this.reason(text) },
      this.seen,
    );
    this.seen = undefined;
    return this.answer;
  }

  private writeText(delta: string): void {
    if (delta === "") return;

    const needsGap = this.textEnded && /\S$/.test(this.lastDelta) && /^\S/.test(delta);
    this.textEnded = false;
    this.lastDelta = delta;
    const answer = this.currentAnswer();
    answer.write(needsGap ? GAP + delta : delta, this.startsInThinking);
    this.showPartial(answer);
  }

  private showPartial(answer: Answer): void {
    const { finalAnswerOnly, heartbeat, wantsPartials } = this.options;
    // In these two modes no text is known to be for the user until its message has ended.
    if (finalAnswerOnly || heartbeat || wantsPartials?.() === false) return;
    const waiting = this.coalescer.waiting?.text;
    const { partial } = answer;
    const text = waiting && partial ? `${waiting}\n\n${partial}` : waiting || partial;
    // Between replies the text only grows, so its length tells whether it has changed.
    if (text === "" || text.length === this.partial.length) return;
    this.partial = text;
    this.emit({ type: "partial", text });
  }

  private reason(text: string): void {
    const { reasoningLevel } = this.options;
    if (reasoningLevel === "on") this.reasoning += text;
    else if (reasoningLevel !== "off" && text !== "") this.emit({ type: "reasoning", text });
  }

  private endMessage(ending: MessageEnding): void {
    const outcome = this.currentAnswer().end(ending);
    if (ending === "stop" || ending === "toolUse") this.answer = undefined;
    this.coalescer.flush();
    if (ending === "interrupted" && this.partial !== "") this.emit({ type: "partial", text: "" });
    const reasoning = this.reasoning.trim();
    if (reasoning !== "" && ending !== "interrupted") this.emit({ type: "reasoning", text: reasoning });
    if (ending !== "length") this.partial = "";
    this.reasoning = "";
    this.lastDelta = "";
    this.lastEnding = ending;
    this.emit({ type: "message_end", ending, ...outcome });
  }
}
