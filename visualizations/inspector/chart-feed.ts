// Turns XState's inspection events into the transitions of a session's actors, each with its event and context.
import { createInspector, type StatelyInspectionEvent } from "@statelyai/inspect";
import {
  type AnyActorRef,
  type AnyMachineSnapshot,
  type AnyTransitionDefinition,
  createActor,
  type EventObject,
  type InspectionEvent,
  isMachineSnapshot,
  type StateValue,
} from "xstate";
import type { DeliveryContext } from "../../machines/delivery/chart.ts";
import { stateOf } from "../../machines/index.ts";
import { CHARTS, eventName, guardName, idOf } from "../charts.ts";
import type { Fact } from "./protocol.ts";

export interface ChartStep {
  readonly agentId: string;
  readonly key: string;
  /** Empty for the session's own chart, and an operation's. */
  readonly runId: string;
  /** The transition, and what follows from it that no event of the runtime's tells. */
  readonly facts: readonly Fact[];
}

/** The default of 10 cuts off the transitions of the innermost states. */
const DEFINITION_DEPTH = 32;

/**
 * The inspector's own `inspect` observer sets a timer for each event and copies each snapshot whole. Calling it directly
 * costs far less, and keeps the charts' steps in order with the runtime's other events. What it gives is plain JSON, so
 * no context's `bindings` is in it.
 */
export class ChartFeed {
  #converted?: StatelyInspectionEvent;
  readonly #seen = new WeakSet<AnyActorRef>();
  readonly #stately = createInspector(
    {
      send: (event) => {
        this.#converted = event;
      },
    },
    { serializationDepthLimit: DEFINITION_DEPTH },
  );

  /** An actor's first step is the state that it is found in, which is not its initial one if it was there before us. */
  read(inspected: InspectionEvent): ChartStep | undefined {
    const actor = inspected.actorRef as AnyActorRef;
    if (inspected.type === "@xstate.microstep") {
      const taken = inspected._transitions.find(({ target }) => target);
      return taken && this.#step(actor, inspected.snapshot, inspected.event, taken);
    }
    const isFirst = "event" in inspected && inspected.event.type === "xstate.init" && !this.#seen.has(actor);
    return isFirst ? this.#step(actor, actor.getSnapshot(), inspected.event) : undefined;
  }

  /** By chart, the event that tells Stately's view of it. */
  announcements(): Record<string, object> {
    const announce = (chart: (typeof CHARTS)[number]) => {
      this.#stately.actor(createActor(chart), { status: "active" });
      return { ...this.#converted };
    };
    return Object.fromEntries(CHARTS.map((chart) => [chart.id, announce(chart)]));
  }

  #step(actor: AnyActorRef, snapshot: unknown, event: EventObject, taken?: AnyTransitionDefinition) {
    if (!isMachineSnapshot(snapshot)) return undefined;
    this.#seen.add(actor);
    // That a session is found idle is no news, and must not make it the most recently active.
    if (!taken && snapshot.value === "idle") return undefined;
    const { status, value, context, machine } = snapshot as AnyMachineSnapshot;
    this.#stately.snapshot(actor, { status, value, context }, { event });
    const facts: Fact[] = [
      {
        type: "transition",
        state: [machine.id, ...pathOf(value)].join("."),
        source: taken && idOf(taken.source),
        event: taken && eventName(taken.eventType),
        guard: taken?.guard && guardName(taken.guard),
        inspection: this.#converted?.type === "@xstate.snapshot" ? this.#converted : undefined,
      },
    ];
    if (!taken && snapshot.hasTag("turn")) facts.push({ type: "state", state: stateOf(snapshot) });
    if (taken && idOf(taken.source) === "delivery.offering") facts.push(offerOf(event, context));
    const runId: string = context.runId ?? actor._parent?.getSnapshot()?.context.runId ?? "";
    return { ...sessionOf(actor), runId, facts };
  }
}

/** `context` is as the transition left it. */
function offerOf({ type }: EventObject, { taken, fault }: DeliveryContext): Fact {
  const isTaken = type === "reply.taken";
  return { type: "offered", place: isTaken ? taken - 1 : taken, isTaken, error: isTaken ? undefined : fault?.message };
}

/** No chart has parallel states, so one path leads to the active state. */
function pathOf(value: StateValue = {}): string[] {
  return typeof value === "string" ? [value] : Object.entries(value).flatMap(([key, inner]) => [key, ...pathOf(inner)]);
}

/** The root actor's id is `agent/key`, with any `/` in the agent's id escaped. */
function sessionOf({ id, _parent: parent }: AnyActorRef): Pick<ChartStep, "agentId" | "key"> {
  if (parent) return sessionOf(parent);
  const slash = id.indexOf("/");
  return { agentId: decodeURIComponent(id.slice(0, slash)), key: id.slice(slash + 1) };
}
