// The charts that the diagrams and the inspector show, and the names that both give to their parts.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from "xstate";
import { answerMachine, deliveryMachine, runMachine, sessionMachine } from "../machines/index.ts";
import { operationMachine } from "../machines/session/operation.ts";

/** Each has its diagram in `visualizations/<id>.svg`. */
export const CHARTS: readonly AnyStateMachine[] = [
  sessionMachine,
  runMachine,
  answerMachine,
  deliveryMachine,
  operationMachine,
];

/** Such as `run.running.answering`. A state's name, and even the `id` that it is given, may recur in another chart. */
export const idOf = ({ machine, path }: AnyStateNode) => [machine.id, ...path].join(".");

/** XState's own events in plain words. Empty for a transition that is taken at once. */
export function eventName(type: string): string {
  return type
    .replace(/^xstate\.(init|after\.0\..*)$/, "")
    .replace(/^xstate\.after\.([^.]+).*/, "after $1")
    .replace(/^xstate\.(done|error)\.actor\.(.*)/, "$2 $1");
}

/** What `not` and `and` make is a function that has its operands as properties. */
export function guardName(guard: AnyTransitionDefinition["guard"]): string {
  if (typeof guard !== "function") return typeof guard === "object" ? guard.type : String(guard);
  const { name, guards } = guard as typeof guard & { guards?: AnyTransitionDefinition["guard"][] };
  const operands = guards?.map(guardName);
  if (!operands) return name || "guard";
  return name === "not" ? `not ${operands}` : operands.join(` ${name} `);
}
