import { Subject } from "rxjs";
import type { RuntimeEvent } from "../../diagnostics/runtime-event.ts";

/** Subscribers to the same events, with the model's deltas or without. Deltas cost least when nobody wants them. */
export class Audience {
  readonly events = new Subject<RuntimeEvent>();
  readonly lifecycle = new Subject<RuntimeEvent>();

  get observed(): boolean {
    return this.events.observed || this.lifecycle.observed;
  }

  wants(type: RuntimeEvent["type"]): boolean {
    return type === "message_update" ? this.events.observed : this.observed;
  }

  next(event: RuntimeEvent): void {
    this.events.next(event);
    if (event.type !== "message_update") this.lifecycle.next(event);
  }

  complete(): void {
    this.events.complete();
    this.lifecycle.complete();
  }
}
