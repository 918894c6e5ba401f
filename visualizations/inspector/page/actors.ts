// Where a session's actors stand as of the cursor, and the way that each took.
import type { Entry } from "../protocol.ts";
import type { Step, Story } from "./story.ts";

export type Transition = Pick<Step<"transition">, "state" | "source" | "event" | "guard">;

export const chartOf = (id: string) => id.slice(0, id.indexOf("."));
export const nameOf = (id: string) => id.slice(id.lastIndexOf(".") + 1);

const isTransition = (step: Entry) => step.type === "transition";

/** The transitions of the current run's actors, and the session's since it was last idle. `ids` are of all states. */
export function transitionsOf(story: Story, ids: readonly string[]): Transition[] {
  const run = story.currentRun();
  const isElsewhere = !run.some((step) => isTransition(step) && chartOf(step.state) === "run");
  if (isElsewhere && run.length > 0) {
    return run.flatMap((step) => (step.type === "state" ? guess(step, ids) : isTransition(step) ? step : []));
  }
  const own = story.past.filter(isTransition).filter(({ runId }) => !runId);
  const woke = own.findLastIndex(({ source }) => source === "session.idle");
  return [...own.slice(Math.max(0, woke)), ...run.filter(isTransition)];
}

/** The state of every run but the current one, by its last transition. */
export function otherRunsOf(story: Story): string[] {
  const current = story.currentRun()[0]?.runId;
  const steps = story.past
    .filter(isTransition)
    .filter(({ runId, state }) => runId !== current && chartOf(state) === "run");
  return [...new Map(steps.map(({ runId, state }) => [runId, state])).values()];
}

/** Of charts in another process only the state that hosts see is known, which is named after one of theirs. */
function guess({ state }: Step<"state">, ids: readonly string[]): Transition[] {
  if (state === "idle") return [{ state: "session.idle" }];
  const named = (chart: string) => ids.find((id) => chartOf(id) === chart && nameOf(id) === state);
  const states = ["session.holding", named("run") ?? "run.running.answering", named("answer")];
  return states.flatMap((id) => (id ? { state: id } : []));
}
