// Gives the session chart its actors. One provided chart serves every session; each actor finds its run's work here.
import { type Actor, type AnyActorRef, createActor, type EventObject, fromCallback } from "xstate";
import type { Ending, Recovery, RunState, SessionEvent } from "../../machines/run-state.ts";
import { type SessionState, sessionMachine, stateOf } from "../../machines/session.ts";
import { failureOf } from "./result.ts";

/** One stay in one state. */
export interface Step {
  readonly state: RunState;
  /** Fires when the chart leaves the state. Work must then end promptly, and nothing that it reports is heard. */
  readonly signal: AbortSignal;
  report(event: SessionEvent): void;
}

type Activity = "prepare" | "chooseProfile" | "attempt" | "compact" | "retireProfile" | "deliver" | "record";

/** What one run does in each state. What it resolves with is reported; what it rejects with is a local fault. */
export type Work = Record<Activity, (step: Step) => Promise<SessionEvent | undefined>> & {
  entered(state: SessionState): void;
  recovered(recovery: Recovery): void;
};

interface Engagement {
  readonly work: Work;
  /** Each activity starts only when the one before has wound down, so no two ever touch the session at once. */
  last: Promise<void>;
  state: SessionState;
  done(): void;
}

const engagements = new WeakMap<object, Engagement>();

/** Made once: an abort with no reason builds a stack trace each time. */
const LEFT = new Error("The chart has left this state.");

function activity(name: Activity) {
  return fromCallback<EventObject, RunState>(({ input, sendBack, system }) => {
    const engagement = engagements.get(system);
    if (!engagement) throw new Error("The session chart was started with no work.");
    const controller = new AbortController();
    const step = { state: input, signal: controller.signal, report: sendBack };
    let working = true;
    engagement.last = engagement.last.then(async () => {
      if (step.signal.aborted) return;
      const event = await engagement.work[name](step).catch((error) => ({ ...failureOf(error), type: "fault" }));
      working = false;
      if (event) sendBack(event);
    });
    return () => {
      if (working) controller.abort(LEFT);
    };
  });
}

const machine = sessionMachine.provide({
  actors: {
    prepare: activity("prepare"),
    chooseProfile: activity("chooseProfile"),
    attempt: activity("attempt"),
    compact: activity("compact"),
    retireProfile: activity("retireProfile"),
    deliver: activity("deliver"),
    record: activity("record"),
  },
});

/** One actor of the session chart. */
export class Chart {
  readonly #actor: Actor<typeof machine>;

  constructor(id: string) {
    const actor = createActor(machine, { id });
    actor.on("recovery", (recovery) => engagements.get(actor.system)?.work.recovered(recovery));
    actor.subscribe((snapshot) => {
      const engagement = engagements.get(actor.system);
      const state = stateOf(snapshot);
      if (!engagement || engagement.state === state) return;
      engagement.state = state;
      engagement.work.entered(state);
      if (state !== "idle") return;
      engagements.delete(actor.system);
      engagement.done();
    });
    this.#actor = actor.start();
  }

  get actor(): AnyActorRef {
    return this.#actor;
  }

  get state(): SessionState {
    return stateOf(this.#actor.getSnapshot());
  }

  /** Takes one run through the chart, and resolves when the chart is idle again. */
  run(work: Work, runId: string, now: number, deadline: number): Promise<void> {
    return new Promise((done) => {
      engagements.set(this.#actor.system, { work, last: Promise.resolve(), state: "idle", done });
      this.#actor.send({ type: "run.started", runId, now, deadline });
    });
  }

  /** Ends the run from outside. */
  end(ending: Ending): void {
    if (ending.status === "failed") this.#actor.send({ type: "fault", code: ending.code, message: ending.message });
    else this.#actor.send({ type: ending.status === "suspended" ? "suspend" : "abort" });
  }

  close(): void {
    this.#actor.stop();
  }
}
