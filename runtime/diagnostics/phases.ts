import type { RunMeta } from "../stores/run.ts";

export const PHASES = ["queue", "setup", "model", "tools", "compact", "retry", "deliver"] as const;

export type Phases = Record<(typeof PHASES)[number], number>;

/** Any other state of the chart is part of a recovery. */
const PHASE_OF_STATE: Readonly<Record<string, keyof Phases>> = {
  queued: "queue",
  preparing: "setup",
  choosingProfile: "setup",
  attempting: "model",
  compacting: "compact",
  keepingHistory: "compact",
  delivering: "deliver",
  recording: "deliver",
};

/** Divides a run's milliseconds, so that they add up to its duration. */
export function phasesOf({ timings: { tools = 0, ...states }, calls, durationMs }: RunMeta): Phases {
  const phases: Phases = { queue: 0, setup: 0, model: 0, tools: 0, compact: 0, retry: 0, deliver: 0 };
  for (const [state, ms] of Object.entries(states)) phases[PHASE_OF_STATE[state] ?? "retry"] += ms;
  const timed = Object.values(states).reduce((sum, ms) => sum + ms, 0);
  // A run that never started only waited. Of any other, the last state is still open when the result is made.
  phases[timed === 0 ? "queue" : "deliver"] += Math.max(0, durationMs - timed);

  // Tools and failed calls both take their time within `attempting`.
  const failed = calls.filter(
    ({ purpose, outcome }) => purpose === "answer" && !["ok", "aborted", "length"].includes(outcome),
  );
  const move = (to: keyof Phases, ms: number) => {
    const moved = Math.min(ms, phases.model);
    phases.model -= moved;
    phases[to] += moved;
  };
  move("tools", tools);
  for (const call of failed) move("retry", call.durationMs);
  return phases;
}
