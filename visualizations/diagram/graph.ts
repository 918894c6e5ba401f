// A machine as boxes and arrows. Transitions between the same two states share one arrow.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from "xstate";
import { eventName, guardName, idOf } from "../charts.ts";

export interface State {
  readonly id: string;
  readonly name: string;
  /** `any` stands for the whole machine, as the source of the transitions that apply in every state. */
  readonly kind: "state" | "group" | "final" | "any";
  readonly description?: string;
  readonly isInitial: boolean;
  readonly children: readonly State[];
}

/** One line of an arrow's label. */
interface Line {
  readonly text: string;
  readonly isGuard: boolean;
}

export interface Arrow {
  readonly from: string;
  readonly to: string;
  /** It leads to a state that the machine declares earlier. */
  readonly isReturn: boolean;
  readonly lines: readonly Line[];
}

export interface Graph {
  readonly states: readonly State[];
  readonly arrows: readonly Arrow[];
}

const MAX_LINE_CHARS = 15;

export function graphOf(machine: AnyStateMachine): Graph {
  const arrows = arrowsFrom(machine.root);
  const root = stateOf(machine.root);
  const any: State = { id: root.id, name: "any state", kind: "any", isInitial: false, children: [] };
  return { states: [...root.children, ...(arrows.some(({ from }) => from === root.id) ? [any] : [])], arrows };
}

/** Those that leave a state, and then those that leave the states inside it. */
function arrowsFrom(source: AnyStateNode): Arrow[] {
  const transitions = [...[...source.transitions.values()].flat(), ...(source.always ?? [])];
  const own = [...Map.groupBy(transitions, ({ target }) => target?.[0])].flatMap(([target, shared]) => {
    if (!target) return [];
    const lines = linesOf(shared).flatMap(wrapped);
    return { from: idOf(source), to: idOf(target), isReturn: target.order < source.order, lines };
  });
  return [...own, ...Object.values(source.states).flatMap(arrowsFrom)];
}

function stateOf(node: AnyStateNode): State {
  return {
    id: idOf(node),
    name: node.key,
    kind: node.type === "atomic" ? "state" : node.type === "final" ? "final" : "group",
    description: node.description,
    isInitial: node.parent?.initial.target[0] === node,
    children: Object.values(node.states).map(stateOf),
  };
}

/** Each event once, with its guards under it and a comma after. An event that also leads here unguarded needs none. */
function linesOf(transitions: readonly AnyTransitionDefinition[]): Line[] {
  const causes = [...Map.groupBy(transitions, ({ eventType }) => eventName(eventType))].map(([text, shared]) => {
    const guards = shared.every(({ guard }) => guard) ? shared.map(({ guard }) => `[${guardName(guard)}]`) : [];
    return [...(text ? [{ text, isGuard: false }] : []), ...guards.map((text) => ({ text, isGuard: true }))];
  });
  return causes.flatMap((lines) =>
    lines.map((line) => (lines !== causes.at(-1) && line === lines.at(-1) ? { ...line, text: `${line.text},` } : line)),
  );
}

/** Breaks a long name at the dot or capital nearest to its middle. Labels stand side by side, and set the width. */
function wrapped(line: Line): Line[] {
  const { text } = line;
  const offCentre = (index: number) => Math.abs(index - text.length / 2);
  const breaks = [...text.matchAll(/(?<=[. ])|(?=[A-Z])/g)].map(({ index }) => index);
  const [at] = breaks.sort((a, b) => offCentre(a) - offCentre(b));
  if (!at || text.length <= MAX_LINE_CHARS) return [line];
  return [text.slice(0, at), text.slice(at)].map((part) => ({ ...line, text: part }));
}
