// Turns a plain asynchronous function into the actor of a chart's state.
import { type EventObject, fromCallback } from "xstate";
import type { Bound } from "../../machines/task.ts";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { MAX_TIMER_MS } from "../async/timeout.ts";
import { faultOf } from "./run/result.ts";

/** One stay in one state. */
export interface Step<Context, Event> {
  /** The chart's context as the state was entered. */
  readonly context: Context;
  /** Fires when the chart leaves the state. The work must then end promptly, and nothing that it reports is heard. */
  readonly signal: AbortSignal;
  report(event: Event): void;
  /** Reports a request. Resolves with true on the chart's answer, and with false if it leaves the state instead. */
  ask(event: Event): Promise<boolean>;
}

/** Tasks with the same bindings run one at a time, so none begins before the one that was stopped has wound down. */
const windingDown = new KeyedMutex<unknown>();

/** Made once: an abort with no reason builds a stack trace each time. */
const LEFT = new Error("The chart has left this state.");

/** What `work` resolves with is reported to the chart. What it rejects with is reported as a `fault`. */
export function task<Bindings, Context extends Bound, Event extends EventObject>(
  work: (bindings: Bindings, step: Step<Context, Event>) => Promise<NoInfer<Event> | undefined>,
) {
  return fromCallback<EventObject, Context>(({ input: context, sendBack, receive }) => {
    const bindings = context.bindings() as Bindings;
    const controller = new AbortController();
    let answer: ((granted: boolean) => void) | undefined;
    let status: "working" | "done" | "stopped" = "working";
    const step: Step<Context, Event> = {
      context,
      get signal() {
        return controller.signal;
      },
      report: sendBack,
      ask: (event) =>
        new Promise((resolve) => {
          if (status === "stopped") return resolve(false);
          if (!answer) receive(() => answer?.(true));
          answer = resolve;
          sendBack(event);
        }),
    };
    void windingDown.run(bindings, async () => {
      if (status === "stopped") return;
      const event = await work(bindings, step).catch(faultOf);
      status = "done";
      if (event) sendBack(event);
    });
    return () => {
      if (status === "done") return;
      status = "stopped";
      answer?.(false);
      controller.abort(LEFT);
    };
  });
}

export function boundTo<Bindings>({ context }: { context: Bound }): Bindings {
  return context.bindings() as Bindings;
}

/** The charts' timers keep no process alive: a busy session does that, and one that only backs off should not. */
export const CLOCK = {
  setTimeout: (fire: () => void, ms: number) => setTimeout(fire, Math.min(ms, MAX_TIMER_MS)).unref(),
  clearTimeout,
};
