import { Subject, tap } from "rxjs";
import type { AgentEvent, MessageEnding } from "../../../streams/agent-event.ts";
import type { Findings } from "../../../streams/answer.ts";
import { type PipelineCommand, type ReplyEvent, toReplyEvents } from "../../../streams/pipeline.ts";
import type { Reply } from "../../../streams/reply.ts";
import type { ReadingHints } from "../../../streams/tag-scanner.ts";
import { messageOf } from "../../config/error.ts";
import { admitMedia } from "../../sandbox/media.ts";
import type { Workspace } from "../../sandbox/workspace.ts";
import type { ToolCallPart } from "../../stores/transcript.ts";
import type { LiveRun } from "../run/live-run.ts";
import { replySettings } from "../run/request.ts";
import { failureOf } from "../run/result.ts";
import { type Transform, TransformPass, transformMessageCall, tryTransform } from "./reply-transform.ts";

export type MessageEnd = Extract<ReplyEvent, { type: "message_end" }>;

/** Shorter than this, a reply may stand inside a sent text by chance. */
const MIN_QUOTED_CHARS = 40;

const paragraphs = (...texts: (string | undefined)[]) => texts.filter(Boolean).join("\n\n");
const flatten = (words: string) => words.replace(/\s+/g, " ").trim();

/** What one run says: pi's events go in, and replies, partials, reasoning and tool summaries come out. */
export class ReplyStream {
  /** What the `message` tool has sent to this chat. */
  readonly sentTexts: string[] = [];
  /** What is known of the model now speaking. */
  hints: ReadingHints = {};
  /** Told when the message under way has turned out to be a loop. */
  onLoop?: () => void;
  /** The same, flattened once, since every block is compared with them. */
  readonly #sentWords: string[] = [];
  readonly #sentMedia = new Set<string>();
  readonly #events = new Subject<AgentEvent | PipelineCommand>();
  readonly #subscription;
  #lastEnd?: MessageEnd;
  #repeatingSent = false;
  #findings?: Findings;
  #fault?: { readonly error: unknown };
  /** Set while a reply is on its way into the store, with the latest partial, which must not overtake it. */
  #behindReply?: { partial?: string };
  readonly #transform: Transform | undefined;
  /** The replies of the answer under way, if the host has an operator for them. */
  #pass?: TransformPass;
  /** What the user had of that answer before a restart. */
  #seenBefore: string;
  readonly #run: LiveRun;
  readonly #workspace: Workspace;
  /** What the user has seen of an answer that broke off, which the next call carries on from. */
  seen: string;

  constructor(run: LiveRun, workspace: Workspace, seen: string) {
    this.#run = run;
    this.#workspace = workspace;
    this.seen = seen;
    const { request, feed, bindings } = run;
    const { hooks, settings } = bindings.agent;
    const { transformReplies } = hooks;
    this.#seenBefore = seen;
    this.#transform = transformReplies && {
      operator: () => transformReplies(feed.origin),
      timeoutMs: settings.deliveryTimeoutSeconds * 1000,
    };
    const pipeline = toReplyEvents({
      currentMessageId: request.currentMessageId ?? (feed.origin.trigger === "user" ? request.messageId : undefined),
      heartbeat: request.trigger === "heartbeat",
      seen: seen || undefined,
      startsInThinking: () => this.hints.startsInThinking,
      isTool: (name) => this.hints.isTool?.(name) ?? false,
      stopsLoops: true,
      verbatim: request.output !== undefined,
      followsText: run.outbox.replies.some(({ text }) => text !== ""),
      wantsText: () => feed.text.isWanted && this.#repliesAreAsCut,
      wantsPartials: () => feed.partials.observed && !this.#transform,
      ...replySettings(request, settings),
    });
    this.#subscription = pipeline(this.#events)
      .pipe(tap((event) => this.#route(event)))
      // With no handler, RxJS would throw the error from a timer, and end the process.
      .subscribe({
        error: (error) => {
          this.#fault = { error };
        },
      });
    feed.text.onWanted = () => this.#events.next({ type: "send_text" });
  }

  /** Whether the `message` tool has sent anything to this chat. */
  get hasSent(): boolean {
    return this.sentTexts.length > 0 || this.#sentMedia.size > 0;
  }

  /** Otherwise a block may yet be changed or dropped, so `text$` follows the replies and does not run ahead of them. */
  get #repliesAreAsCut(): boolean {
    return this.sentTexts.length === 0 && !this.#transform;
  }

  noteSent(text: string, mediaUrls: readonly string[] = []): void {
    const words = flatten(text);
    if (words) {
      this.sentTexts.push(text);
      this.#sentWords.push(words);
    }
    for (const url of mediaUrls) this.#sentMedia.add(url);
  }

  hear(event: AgentEvent): void {
    this.#run.feed.emit(event);
    this.#tell(event);
  }

  /** Reads the last of a call's text, since how the message ends may depend on what it holds. */
  readToEnd(wasCutOff: boolean): Findings {
    this.#tell({ type: "read_to_end", wasCutOff });
    if (!this.#findings) throw new Error("The reply pipeline did not read the message.");
    return this.#findings;
  }

  /** Gives up the answer under way. What has left of it on `text$` becomes replies, and the rest is dropped. */
  cutSeenText(): void {
    this.#events.next({ type: "discard" });
    this.seen = "";
  }

  /** Puts `text` in the place of all that the answer under way has written. For one of which nothing leaves early. */
  rewrite(text: string): void {
    this.cutSeenText();
    this.#tell({ type: "message_update", kind: "text", delta: text });
  }

  endMessage(ending: MessageEnding): MessageEnd {
    this.hear({ type: "message_end", ending });
    if (!this.#lastEnd) throw new Error("The reply pipeline did not end the message.");
    this.seen = ending === "stop" || ending === "toolUse" ? "" : this.#lastEnd.seen;
    return this.#lastEnd;
  }

  /** Waits for the host's operator to be done with the answer, and gives what has passed. Undefined if there is none. */
  async passed(signal: AbortSignal): Promise<string | undefined> {
    if (!this.#transform) return undefined;
    const text = await this.#pass?.end(signal);
    const whole = paragraphs(this.#seenBefore, text);
    this.#pass = undefined;
    this.#seenBefore = "";
    return whole;
  }

  /** `seen` as the next request is to hold it. The operator may still be at work, and has not been given the draft. */
  async continuation(signal: AbortSignal): Promise<string> {
    if (!this.#transform || !this.seen) return this.seen;
    const draft = this.#lastEnd?.draft?.trim();
    const replies = [...(this.#pass?.given ?? []), ...(draft ? [{ text: draft }] : [])];
    const passed = replies.length > 0 ? await tryTransform(this.#transform, replies, signal) : undefined;
    return paragraphs(this.#seenBefore, passed?.text);
  }

  /** Puts what the `message` tool is to send through the host's operator. */
  async transformCalls(calls: readonly ToolCallPart[], signal: AbortSignal): Promise<void> {
    if (!this.#transform || this.#run.bindings.agent.channels.length === 0) return;
    for (const call of calls) if (call.name === "message") await transformMessageCall(this.#transform, call, signal);
  }

  /** Sends what is still held of an answer that the output limit cut. */
  finish(): void {
    this.#events.complete();
    if (this.#fault) throw this.#fault.error;
  }

  stop(): void {
    this.#subscription.unsubscribe();
    this.#pass?.stop();
    this.#run.feed.text.onWanted = undefined;
  }

  /** Throws what a scanner has thrown, which fails this run. */
  #tell(event: AgentEvent | PipelineCommand): void {
    this.#events.next(event);
    if (this.#fault) throw this.#fault.error;
  }

  #route(event: ReplyEvent): void {
    const { feed } = this.#run;
    if (event.type === "text") {
      if (this.#repliesAreAsCut) feed.text.add(event.text);
    } else if (event.type === "reply") this.#take(event.reply);
    else if (event.type === "partial") this.#showPartial(event.text);
    else if (event.type === "reasoning") feed.reasoning.next(event.text);
    else if (event.type === "tool") feed.tools.next(event.activity);
    else if (event.type === "loop") this.onLoop?.();
    else if (event.type === "findings") this.#findings = event;
    else this.#lastEnd = event;
  }

  #showPartial(text: string): void {
    if (this.#behindReply) this.#behindReply.partial = text;
    else this.#run.feed.partials.next(text);
  }

  async #holdPartials(): Promise<void> {
    const held: { partial?: string } = {};
    this.#behindReply = held;
    await this.#run.outbox.stored();
    if (this.#behindReply !== held) return;
    this.#behindReply = undefined;
    if (held.partial !== undefined) this.#showPartial(held.partial);
  }

  #take(block: Reply): void {
    if (this.#transform) {
      this.#pass ??= new TransformPass(
        this.#transform,
        (reply) => this.#say(reply),
        (error) => this.#run.stop(failureOf(error)),
      );
      this.#pass.write(block);
    } else this.#say(block);
  }

  #say(block: Reply): void {
    const reply = this.#wasSent(block.text) ? { ...block, text: "" } : block;
    if (reply.mediaUrls?.length) this.#run.outbox.add(this.#vetMedia(reply, reply.mediaUrls));
    else if (reply.text) this.#run.outbox.add(reply);
    void this.#holdPartials();
  }

  #wasSent(text: string): boolean {
    if (this.sentTexts.length === 0 || !text || this.#run.request.output) return false;
    const block = flatten(text);
    const mayBePart = this.#repeatingSent || block.length >= MIN_QUOTED_CHARS;
    this.#repeatingSent = this.#sentWords.some((sent) => (mayBePart ? sent.includes(block) : sent === block));
    return this.#repeatingSent;
  }

  async #vetMedia(reply: Reply, urls: readonly string[]): Promise<Reply | undefined> {
    const admit = async (url: string) => {
      let why = "it is no web address or file in the workspace.";
      const copy = await admitMedia(url, this.#workspace).catch((error) => {
        why = messageOf(error);
        return undefined;
      });
      if (!copy) this.#run.feed.warn(`Left out the media ${JSON.stringify(url)}: ${why}`);
      return copy;
    };
    const admitted = await Promise.all(urls.map(admit));
    const mediaUrls = admitted.filter((url): url is string => url !== undefined && !this.#sentMedia.has(url));
    if (mediaUrls.length > 0) return { ...reply, mediaUrls };
    const { mediaUrls: _refused, audioAsVoice: _voice, ...rest } = reply;
    return rest.text ? rest : undefined;
  }
}
