import { setMaxListeners } from "node:events";
import { concat, defer, type Observable, Subject } from "rxjs";
import type { ToolActivity } from "../../../streams/tool-activity.ts";
import type { Run } from "../../api.ts";
import type { Notice, RunEvent } from "../../diagnostics/runtime-event.ts";
import type { Approval, Origin, RunReply, RunResult } from "../../stores/run.ts";
import { Audience } from "./audience.ts";
import type { EventBus } from "./event-bus.ts";
import { RunText } from "./run-text.ts";

/** Names a session within a runtime, in the inspector too: `main/telegram:42`. */
export function sessionIdOf(agentId: string, key: string): string {
  return `${agentId.replaceAll("%", "%25").replaceAll("/", "%2F")}/${key}`;
}

/** The inside of a `Run`: what is put in here comes out of its promises and observables, and the runtime's. */
export class RunFeed {
  readonly run: Run;
  readonly text = new RunText();
  readonly replies = new Replayed<RunReply>((reply) => this.text.catchUp(reply));
  readonly notices = new Replayed<Notice>();
  readonly approvals = new Replayed<Approval>();
  readonly partials = new Subject<string>();
  readonly reasoning = new Subject<string>();
  readonly tools = new Subject<ToolActivity>();
  readonly audience = new Audience();
  readonly accepted = Promise.withResolvers<void>();
  readonly result = Promise.withResolvers<RunResult>();
  /** Set for a run that the runtime's subscribers have already seen through to its end. */
  quiet = false;
  /** Its result is decided, though the host may not have it yet. */
  hasEnded = false;
  #signal?: AbortSignal;
  readonly #sessionId: string;
  origin: Origin;
  readonly bus: EventBus;

  constructor(origin: Origin, bus: EventBus, abort: () => void) {
    this.origin = origin;
    this.bus = bus;
    this.#sessionId = sessionIdOf(origin.agentId, origin.sessionKey);
    // A refusal is also in the result, so a host need not look at `accepted`.
    this.accepted.promise.catch(() => {});
    this.run = new FedRun(this, abort);
  }

  /** Has the host's signal abort the run, until it ends. */
  abortOn(signal: AbortSignal): void {
    this.#signal = signal;
    // One signal may well serve all of a host's runs.
    setMaxListeners(0, signal);
    signal.addEventListener("abort", this.run.abort);
    if (signal.aborted) this.run.abort();
  }

  ask(approvals: readonly Approval[]): void {
    for (const approval of approvals) this.emit({ type: "approval", approval });
  }

  emit(event: RunEvent): void {
    if (event.type === "approval") this.approvals.add(event.approval);
    if (event.type === "reply") this.replies.add(event.reply);
    if (event.type === "notice") this.notices.add(event.notice);
    const shared = !this.quiet && this.bus.wants(this.#sessionId, event.type);
    if (!shared && !this.audience.wants(event.type)) return;
    const { agentId, sessionKey, runId } = this.origin;
    const stamped = { ...event, at: Date.now(), agentId, sessionKey, runId };
    this.audience.next(stamped);
    if (shared) this.bus.publish(this.#sessionId, stamped);
  }

  warn(text: string): void {
    this.emit({ type: "notice", notice: { kind: "warning", text } });
  }

  end(result: RunResult): void {
    const { text, replies, notices, approvals, partials, reasoning, tools, audience } = this;
    this.hasEnded = true;
    this.#signal?.removeEventListener("abort", this.run.abort);
    this.emit({ type: "run_end", result });
    for (const stream of [text, replies, notices, approvals, partials, reasoning, tools, audience]) stream.complete();
    this.result.resolve(result);
  }
}

class Replayed<T> {
  readonly values: T[] = [];
  readonly #live = new Subject<T>();
  readonly #onAdd: ((value: T) => void) | undefined;

  constructor(onAdd?: (value: T) => void) {
    this.#onAdd = onAdd;
  }

  add(value: T): void {
    this.#onAdd?.(value);
    this.values.push(value);
    this.#live.next(value);
  }

  complete(): void {
    this.#live.complete();
  }

  asObservable(): Observable<T> {
    return defer(() => concat(this.values, this.#live));
  }
}

/** Builds an observable only when it is asked for, and shows nothing of the feed. */
class FedRun implements Run {
  readonly id: string;
  readonly accepted: Promise<void>;
  readonly result: Promise<RunResult>;
  readonly #feed: RunFeed;
  readonly abort: () => void;

  constructor(feed: RunFeed, abort: () => void) {
    this.abort = abort;
    this.id = feed.origin.runId;
    this.accepted = feed.accepted.promise;
    this.result = feed.result.promise;
    this.#feed = feed;
  }

  get text$() {
    return this.#show(this.#feed.text);
  }
  get replies$() {
    return this.#show(this.#feed.replies);
  }
  get notices$() {
    return this.#show(this.#feed.notices);
  }
  get approvals$() {
    return this.#show(this.#feed.approvals);
  }
  get partials$() {
    return this.#show(this.#feed.partials);
  }
  get reasoning$() {
    return this.#show(this.#feed.reasoning);
  }
  get tools$() {
    return this.#show(this.#feed.tools);
  }
  get events$() {
    return this.#show(this.#feed.audience.events);
  }
  get lifecycle$() {
    return this.#show(this.#feed.audience.lifecycle);
  }

  #show<T>(stream: { asObservable(): Observable<T> }): Observable<T> {
    return this.#feed.bus.guard(stream.asObservable());
  }
}
