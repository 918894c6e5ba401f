// Turns XState's inspection events into steps of the chart, each with its transition, event and context.
import { createInspector, type StatelyInspectionEvent } from "@statelyai/inspect";
import { type AnyActorRef, type AnyTransitionDefinition, createActor, type InspectionEvent } from "xstate";
import { type SessionSnapshot, sessionMachine, stateOf } from "../../machines/index.ts";
import type { Fact } from "./protocol.ts";

export interface ChartStep {
  readonly agentId: string;
  readonly key: string;
  /** Empty once the chart is idle. */
  readonly runId: string;
  readonly fact: Extract<Fact, { type: "state" }>;
}

/** The default of 10 cuts off the transitions of the innermost states. */
const DEFINITION_DEPTH = 32;

/**
 * The inspector's own `inspect` observer sets a timer for each event and copies each snapshot whole. Calling it directly
 * costs far less, and keeps the chart's steps in order with the runtime's other events.
 */
export class ChartFeed {
  #converted?: StatelyInspectionEvent;
  /** By actor id. A subscriber to one session can make another step in the middle of its own. */
  readonly #taken = new Map<string, AnyTransitionDefinition>();
  readonly #stately = createInspector(
    {
      send: (event) => {
        this.#converted = event;
      },
    },
    { serializationDepthLimit: DEFINITION_DEPTH },
  );

  /** Whether the session's chart is between choosing a transition and telling its snapshot. */
  isStepping(agentId: string, key: string): boolean {
    return [...this.#taken.keys()].map(sessionOf).some((session) => session.agentId === agentId && session.key === key);
  }

  read(inspected: InspectionEvent): ChartStep | undefined {
    if (inspected.actorRef.sessionId !== inspected.rootId) return undefined;
    const actor = inspected.actorRef as AnyActorRef;
    const chosen = inspected.type === "@xstate.microstep" && inspected._transitions.find(({ target }) => target);
    if (chosen) this.#taken.set(actor.id, chosen);
    if (inspected.type !== "@xstate.snapshot") return undefined;

    const taken = this.#taken.get(actor.id);
    this.#taken.delete(actor.id);
    const { status, value, context } = inspected.snapshot as SessionSnapshot;
    const state = stateOf({ value });
    const joinedMidRun = inspected.event.type === "xstate.init" && state !== "idle";
    if (!taken && !joinedMidRun) return undefined;

    this.#stately.snapshot(actor, { status, value, context }, { event: inspected.event });
    const inspection = this.#converted?.type === "@xstate.snapshot" ? this.#converted : undefined;
    const guard = typeof taken?.guard === "string" ? taken.guard : undefined;
    return {
      ...sessionOf(actor.id),
      runId: "",
      fact: { type: "state", state, source: taken?.source.key, guard, inspection },
    };
  }

  /** The event that tells Stately's view of the chart. */
  announcement(): object {
    const actor = createActor(sessionMachine);
    const { status, value, context } = actor.getSnapshot();
    this.#stately.actor(actor, { status, value, context });
    return { ...this.#converted };
  }
}

/** An actor's id is `agent/key`, with any `/` in the agent's id escaped. */
function sessionOf(actorId: string) {
  const slash = actorId.indexOf("/");
  return { agentId: decodeURIComponent(actorId.slice(0, slash)), key: actorId.slice(slash + 1) };
}
