import { filter, map, Observable, Subject } from "rxjs";
import { messageOf } from "../../config/error.ts";
import type { ModelRequest } from "../../diagnostics/model-request.ts";
import type { RuntimeEvent } from "../../diagnostics/runtime-event.ts";
import type { RunReply } from "../../stores/run.ts";
import { Audience } from "./audience.ts";
import { Guarded } from "./guarded.ts";

const MAX_HELD_WARNINGS = 50;

/** Carries a runtime's events. Subscriptions are kept by session id, so they outlast a session being put away. */
export class EventBus {
  readonly #all = new Audience();
  readonly #tap = new Audience();
  readonly #bySession = new Map<string, Audience>();
  readonly #heldWarnings: string[] = [];
  readonly #reported = new Set<string>();
  #closed = false;

  readonly all$ = this.#all.events.asObservable();
  readonly lifecycle$ = this.#all.lifecycle.asObservable();
  /** As `lifecycle$`, for those who may not show a warning: one that only they would hear is still held for a run. */
  readonly tap$ = this.#tap.lifecycle.asObservable();
  readonly requests = new Subject<ModelRequest>();

  session$(id: string, detail: "events" | "lifecycle"): Observable<RuntimeEvent> {
    return new Observable((subscriber) => {
      if (this.#closed) return subscriber.complete();
      const audience = this.#bySession.get(id) ?? new Audience();
      this.#bySession.set(id, audience);
      const subscription = audience[detail].subscribe(subscriber);
      return () => {
        subscription.unsubscribe();
        if (!audience.observed) this.#bySession.delete(id);
      };
    });
  }

  wants(sessionId: string, type: RuntimeEvent["type"]): boolean {
    return this.#all.wants(type) || this.#tap.wants(type) || (this.#bySession.get(sessionId)?.wants(type) ?? false);
  }

  publish(sessionId: string, event: RuntimeEvent): void {
    this.#bySession.get(sessionId)?.next(event);
    this.#all.next(event);
    this.#tap.next(event);
  }

  /** Something that concerns no one run. If nobody is listening, the next run passes it on as a notice. */
  readonly warn = (text: string): void => {
    if (this.#all.observed) {
      const event = { type: "notice", notice: { kind: "warning", text }, at: Date.now() } as const;
      this.#all.next(event);
      this.#tap.next(event);
    } else if (this.#heldWarnings.length < MAX_HELD_WARNINGS) {
      this.#heldWarnings.push(text);
    }
  };

  takeWarnings(): readonly string[] {
    return this.#heldWarnings.splice(0);
  }

  /** What a host's subscriber threw. Each message is told once, or one that always throws would never stop. */
  readonly reportSubscriber = (error: unknown): void => {
    const text = `A subscriber failed: ${messageOf(error)}`;
    if (this.#reported.size >= MAX_HELD_WARNINGS || this.#reported.has(text)) return;
    this.#reported.add(text);
    this.warn(text);
  };

  /** The form in which an observable is handed to a host. */
  guard<T>(source: Observable<T>): Observable<T> {
    return new Guarded(source, this.reportSubscriber);
  }

  close(): void {
    this.#closed = true;
    for (const audience of [...this.#bySession.values(), this.#all, this.#tap, this.requests]) audience.complete();
  }
}

export function repliesOf(events$: Observable<RuntimeEvent>): Observable<RunReply> {
  return events$.pipe(
    filter((event) => event.type === "reply"),
    map((event) => event.reply),
  );
}
