import { type EventObject, fromCallback } from "xstate";

/** What every chart's context has. All the rest of a context is plain JSON: ids and counts, never text or keys. */
export interface Bound {
  /** Gives the runtime's tasks what lives in this process. It is a function so that no inspector can see into it. */
  readonly bindings: () => unknown;
}

/**
 * The work of one state, which the runtime provides. Its input is the chart's context. It reports what happened by
 * sending events, reports a local error as `fault`, and is told to stop when the chart leaves the state.
 */
export const task = <Context>(name: string) =>
  fromCallback<EventObject, Context>(() => {
    throw new Error(`The chart has no "${name}" actor: pass one to provide().`);
  });

export const input = <Context>({ context }: { context: Context }) => context;
