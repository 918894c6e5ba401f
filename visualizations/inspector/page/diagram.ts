// One of the diagrams that came with the page.
import type { Transition } from "./actors.ts";

export class Diagram {
  readonly svg: SVGSVGElement;
  readonly chart: string;
  readonly states: ReadonlyMap<string, SVGGElement>;
  readonly #arrows: readonly SVGGElement[];

  constructor(svg: SVGSVGElement) {
    this.svg = svg;
    this.chart = svg.dataset.chart ?? "";
    const boxes = [...svg.querySelectorAll<SVGGElement>(".state, .group")];
    this.states = new Map(boxes.map((box) => [box.dataset.state ?? "", box]));
    this.#arrows = [...svg.querySelectorAll<SVGGElement>(".arrow")];
  }

  isFinal(id: string): boolean {
    return this.states.get(id)?.classList.contains("final") ?? false;
  }

  /** Lights the active state and the last transition, tints the way there, and marks the states that `others` are in. */
  light(transitions: readonly Transition[], others: readonly string[]): void {
    const active = lineage(transitions.at(-1)?.state);
    const taken = transitions.map(({ source, state }, index) =>
      this.#arrowOf(source ? [source] : lineage(transitions[index - 1]?.state), state),
    );
    const visited = new Set(transitions.map(({ state }) => state));
    for (const [id, { classList }] of this.states) {
      classList.toggle("active", active.includes(id));
      classList.toggle("visited", visited.has(id));
      classList.toggle("occupied", others.includes(id));
    }
    for (const arrow of this.#arrows) {
      arrow.classList.toggle("last", arrow === taken.at(-1));
      arrow.classList.toggle("taken", taken.includes(arrow));
    }
  }

  /** Where the transition's source is not known, it is the innermost that leads there, as it is for XState. */
  #arrowOf(sources: readonly string[], state: string): SVGGElement | undefined {
    const ends = lineage(state).flatMap((to) => sources.map((from) => ({ from, to })));
    return ends.flatMap(
      ({ from, to }) => this.#arrows.find(({ dataset }) => dataset.from === from && dataset.to === to) ?? [],
    )[0];
  }
}

/** A state's id, then those of the groups around it. */
function lineage(id = ""): string[] {
  const path = id.split(".");
  return path.map((_, index) => path.slice(0, path.length - index).join("."));
}
