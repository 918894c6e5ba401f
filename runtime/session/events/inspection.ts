import type { AnyActorRef, InspectionEvent, Subscription } from "xstate";
import type { InspectionObserver } from "../../api.ts";
import type { EventBus } from "./event-bus.ts";
import { shield } from "./guarded.ts";

type Inspector = (event: InspectionEvent) => void;

/** Passes XState's inspection events on from every session's actors, and costs nothing while nobody listens. */
export class Inspection {
  readonly #inspectors = new Set<Inspector>();
  readonly #subscriptions = new WeakMap<AnyActorRef, Subscription>();
  readonly #bus: EventBus;
  readonly #sessions: () => readonly AnyActorRef[];

  constructor(bus: EventBus, sessions: () => readonly AnyActorRef[]) {
    this.#bus = bus;
    this.#sessions = sessions;
  }

  subscribe(observer: InspectionObserver): Subscription {
    const next = typeof observer === "function" ? observer : (event: InspectionEvent) => observer.next?.(event);
    const inspector = shield(next, this.#bus.reportSubscriber);
    this.#inspectors.add(inspector);
    for (const session of this.#sessions()) this.add(session, [inspector]);
    return {
      unsubscribe: () => {
        this.#inspectors.delete(inspector);
        if (this.#inspectors.size > 0) return;
        for (const session of this.#sessions()) {
          this.#subscriptions.get(session)?.unsubscribe();
          this.#subscriptions.delete(session);
        }
      },
    };
  }

  add(session: AnyActorRef, newcomers: Iterable<Inspector> = this.#inspectors): void {
    if (this.#inspectors.size === 0) return;
    const passOn = (event: InspectionEvent) => {
      for (const inspector of this.#inspectors) inspector(event);
    };
    if (!this.#subscriptions.has(session)) this.#subscriptions.set(session, session.system.inspect(passOn));
    for (const inspector of newcomers) introduce(session, session.sessionId, inspector);
  }
}

/** An actor announces itself only as it is made, so those who come later are told what they missed. */
function introduce(actorRef: AnyActorRef, rootId: string, inspector: Inspector): void {
  const snapshot = actorRef.getSnapshot();
  inspector({ actorRef, rootId, type: "@xstate.actor" });
  inspector({ actorRef, rootId, type: "@xstate.snapshot", event: { type: "xstate.init" }, snapshot });
  for (const child of Object.values<AnyActorRef>(snapshot.children ?? {})) introduce(child, rootId, inspector);
}
