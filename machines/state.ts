// The one word by which hosts know what a session is doing, read off whichever chart is at work.
import type { AnyMachineSnapshot, StateValue } from "xstate";
import type { Queue } from "./session/queue.ts";

const SESSION_STATES = [
  "idle",
  "preparing",
  "choosingProfile",
  "attempting",
  "compacting",
  "rotatingAuth",
  "loweringThinking",
  "droppingField",
  "trimming",
  "repairing",
  "backingOff",
  "failingOver",
  "keepingHistory",
  "awaitingApproval",
  "delivering",
  "recording",
] as const;

export type SessionState = (typeof SESSION_STATES)[number];

/** The answer's `ended` and `stopped` and two of the run's go by another's name. Any other that is not listed above is `idle`. */
const NAMES = new Map<string, SessionState>([
  ...SESSION_STATES.map((state) => [state, state] as const),
  ["ended", "delivering"],
  ["stopped", "recording"],
  ["redelivering", "delivering"],
  ["abandoning", "recording"],
]);

type Snapshot = Pick<AnyMachineSnapshot, "value"> & Partial<Pick<AnyMachineSnapshot, "children" | "context">>;

/** Takes a snapshot of a session, a run or an answer. A session's state is that of the run that has its turn. */
export function stateOf({ value, children, context }: Snapshot): SessionState {
  const queue: Queue | undefined = context?.queue;
  const child = children?.[queue?.find(({ status }) => status === "current")?.id ?? "answer"];
  if (child) return stateOf(child.getSnapshot());
  return queue ? "idle" : nameOf(value);
}

function nameOf(value: StateValue | undefined): SessionState {
  if (typeof value !== "object") return NAMES.get(value ?? "") ?? "idle";
  const [key = ""] = Object.keys(value);
  return NAMES.get(key) ?? nameOf(value[key]);
}
