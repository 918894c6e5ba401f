import { Subject } from "rxjs";
import type { AgentEvent, MessageEnding } from "../../streams/agent-event.ts";
import { type ReplyEvent, toReplyEvents } from "../../streams/pipeline.ts";
import type { Reply } from "../../streams/reply.ts";
import { admitMedia } from "../sandbox/media.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { LiveRun } from "./live-run.ts";
import { replySettings } from "./request.ts";

export type MessageEnd = Extract<ReplyEvent, { type: "message_end" }>;

/** Shorter than this, a reply may stand inside a sent text by chance. */
const MIN_QUOTED_CHARS = 40;

const flatten = (words: string) => words.replace(/\s+/g, " ").trim();

/** What one run says: pi's events go in, and replies, partials, reasoning and tool summaries come out. */
export class ReplyStream {
  /** What the `message` tool has sent to this chat. */
  readonly sentTexts: string[] = [];
  /** Whether the model now speaking leaves out its opening think tag. */
  startsInThinking = false;
  /** The same, flattened once, since every block is compared with them. */
  readonly #sentWords: string[] = [];
  readonly #sentMedia = new Set<string>();
  readonly #events = new Subject<AgentEvent>();
  readonly #subscription;
  #lastEnd?: MessageEnd;
  #repeatingSent = false;
  #slack = 0;
  readonly #run: LiveRun;
  readonly #workspace: Workspace;
  /** What the user has seen of an answer that broke off, which the next call carries on from. */
  seen: string;

  constructor(run: LiveRun, workspace: Workspace, seen: string) {
    this.#run = run;
    this.#workspace = workspace;
    this.seen = seen;
    const { request, feed, bindings } = run;
    const pipeline = toReplyEvents({
      currentMessageId: request.currentMessageId ?? (feed.origin.trigger === "user" ? request.messageId : undefined),
      heartbeat: request.trigger === "heartbeat",
      seen: seen || undefined,
      startsInThinking: () => this.startsInThinking,
      wantsPartials: () => feed.partials.observed,
      onSlack: (chars) => {
        this.#slack = chars;
      },
      ...replySettings(request, bindings.agent.settings),
    });
    this.#subscription = pipeline(this.#events).subscribe((event) => this.#route(event));
  }

  /** Whether the `message` tool has sent anything to this chat. */
  get hasSent(): boolean {
    return this.sentTexts.length > 0 || this.#sentMedia.size > 0;
  }

  /** How many characters of the model's text can wait without anyone's noticing. */
  get slack(): number {
    return this.#run.feed.wantsDeltas ? 0 : this.#slack;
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
    this.#slack = 0;
    this.#run.feed.emit(event);
    this.#events.next(event);
  }

  endMessage(ending: MessageEnding): MessageEnd {
    this.hear({ type: "message_end", ending });
    if (!this.#lastEnd) throw new Error("The reply pipeline did not end the message.");
    this.seen = ending === "stop" || ending === "toolUse" ? "" : this.#lastEnd.seen;
    return this.#lastEnd;
  }

  /** Sends what is still held of an answer that the output limit cut. */
  finish(): void {
    this.#events.complete();
  }

  stop(): void {
    this.#subscription.unsubscribe();
  }

  #route(event: ReplyEvent): void {
    const { feed } = this.#run;
    if (event.type === "reply") this.#say(event.reply);
    else if (event.type === "partial") feed.partials.next(event.text);
    else if (event.type === "reasoning") feed.reasoning.next(event.text);
    else if (event.type === "tool") feed.tools.next(event.activity);
    else this.#lastEnd = event;
  }

  #say(block: Reply): void {
    const reply = this.#wasSent(block.text) ? { ...block, text: "" } : block;
    if (reply.mediaUrls?.length) this.#run.outbox.add(this.#vetMedia(reply, reply.mediaUrls));
    else if (reply.text) this.#run.outbox.add(reply);
  }

  #wasSent(text: string): boolean {
    if (this.sentTexts.length === 0 || !text) return false;
    const block = flatten(text);
    const mayBePart = this.#repeatingSent || block.length >= MIN_QUOTED_CHARS;
    this.#repeatingSent = this.#sentWords.some((sent) => (mayBePart ? sent.includes(block) : sent === block));
    return this.#repeatingSent;
  }

  async #vetMedia(reply: Reply, urls: readonly string[]): Promise<Reply | undefined> {
    const admitted = await Promise.all(urls.map((url) => admitMedia(url, this.#workspace).catch(() => undefined)));
    for (const url of urls.filter((_, index) => !admitted[index])) {
      this.#run.feed.warn(`Left out the media ${JSON.stringify(url)}: it is no web address or file in the workspace.`);
    }
    const mediaUrls = admitted.filter((url): url is string => url !== undefined && !this.#sentMedia.has(url));
    if (mediaUrls.length > 0) return { ...reply, mediaUrls };
    const { mediaUrls: _refused, audioAsVoice: _voice, ...rest } = reply;
    return rest.text ? rest : undefined;
  }
}
