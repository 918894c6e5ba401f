import { type Observable, Subject, type Subscription } from "rxjs";
import type { AgentEvent } from "../../streams/agent-event.ts";
import { type ReplyEvent, toReplyEvents } from "../../streams/pipeline.ts";
import type { Reply, ReplySettings } from "../../streams/reply.ts";
import { checkReplySettings } from "../../streams/settings.ts";
import type { ToolActivity } from "../../streams/tool-activity.ts";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { timeout } from "../async/timeout.ts";
import { messageOf } from "../config/error.ts";
import { followPiSession } from "../pi/host-session.ts";
import { Guarded, shield } from "../session/events/guarded.ts";
import { connectCallbacks, type EmbeddedCallbacks, type Sources } from "./callbacks.ts";
import { type BlockParams, blockSettings, withoutBlanks } from "./params.ts";

const DELIVERY_TIMEOUT_MS = 120_000;

export interface SubscribeParams extends EmbeddedCallbacks, BlockParams, Omit<ReplySettings, "chunking"> {
  /** A pi `AgentSession`. Its listener's type is left open, so that any version's fits. */
  readonly session: { subscribe(listener: never): () => void };
  /** Another name for `reasoningLevel`. */
  readonly reasoningMode?: ReplySettings["reasoningLevel"];
  readonly currentMessageId?: string;
  /** Awaited, in order, before a tool runs and before `session.prompt()` resolves. */
  onBlockReply?(reply: Reply): unknown;
  /**
   * Told what a callback threw, which is otherwise a process warning. After `onBlockReply` throws, that prompt's other
   * replies are not offered.
   */
  onError?(error: unknown): void;
}

export interface PiSubscription extends Omit<Sources, "events$" | "lifecycle$"> {
  readonly replies$: Observable<Reply>;
  readonly events$: Observable<AgentEvent>;
  /** The text of every reply so far. */
  readonly assistantTexts: readonly string[];
  /** Resolves once the latest prompt's replies are delivered, or rejects with what `onBlockReply` threw. */
  flush(): Promise<void>;
  unsubscribe(): void;
}

/** The reply pipeline alone, for a pi session that the host made and runs. Media is passed on unvetted. */
export function subscribeEmbeddedPiSession(given: SubscribeParams): PiSubscription {
  const params = withoutBlanks(given);
  const { onBlockReply = () => {}, onError = warnOfFailure, onBlockReplyFlush = () => {} } = params;
  const reasoningLevel = params.reasoningMode ?? params.reasoningLevel ?? "off";
  const settings = { ...params, ...blockSettings(params), reasoningLevel };
  checkReplySettings(settings);

  const events = new Subject<AgentEvent>();
  const replies = new Subject<Reply>();
  const partials = new Subject<string>();
  const reasoning = new Subject<string>();
  const tools = new Subject<ToolActivity>();
  const assistantTexts: string[] = [];
  const inOrder = new KeyedMutex();
  /** Of the latest prompt's delivery. Nothing more of that answer is offered, so no gap can open in it. */
  let failure: { error: unknown } | undefined;
  let pipeline: Subscription | undefined;

  function route(event: ReplyEvent): void {
    if (event.type === "partial") partials.next(event.text);
    if (event.type === "reasoning") reasoning.next(event.text);
    if (event.type === "tool") tools.next(event.activity);
    if (event.type !== "reply") return;
    assistantTexts.push(event.reply.text);
    replies.next(event.reply);
    void inOrder.run("replies", () => offer(event.reply));
  }

  async function offer(reply: Reply): Promise<void> {
    if (failure) return;
    await timeout(Promise.try(onBlockReply, reply), { ms: DELIVERY_TIMEOUT_MS, ref: true }).catch((error) => {
      failure = { error };
    });
  }

  /** A pipeline lasts one prompt, so that it holds back what pi's own retries repeat, and nothing of a later answer. */
  function prompt(): void {
    pipeline?.unsubscribe();
    pipeline = toReplyEvents({ ...settings, wantsPartials: () => partials.observed })(events).subscribe({
      next: route,
      error: shield(onError, () => {}),
    });
    failure = undefined;
  }

  async function settle(): Promise<void> {
    await inOrder.idle();
    if (failure) shield(onError, () => {})(failure.error);
    else shield(onBlockReplyFlush, onError)();
  }

  prompt();
  const stop = followPiSession(params.session, {
    prompt,
    event(event) {
      events.next(event);
      return event.type === "tool_execution_start" || event.type === "agent_end" ? settle() : undefined;
    },
  });

  const show = <T>(subject: Subject<T>) => new Guarded(subject, onError);
  const subscription: PiSubscription = {
    replies$: show(replies),
    partials$: show(partials),
    reasoning$: show(reasoning),
    tools$: show(tools),
    events$: show(events),
    assistantTexts,
    async flush() {
      await inOrder.idle();
      if (failure) throw failure.error;
    },
    unsubscribe() {
      stop();
      pipeline?.unsubscribe();
      for (const subject of [events, replies, partials, reasoning, tools]) subject.complete();
    },
  };
  connectCallbacks(params, subscription);
  return subscription;
}

function warnOfFailure(error: unknown): void {
  process.emitWarning(`A callback of subscribeEmbeddedPiSession failed: ${messageOf(error)}`);
}
