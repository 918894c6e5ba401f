// A button for each chart, with the state that its actor is in, above the diagram of one of them.
import { chartOf, nameOf, otherRunsOf, type Transition, transitionsOf } from "./actors.ts";
import { causeOf, toneOfState } from "./describe.ts";
import { Diagram } from "./diagram.ts";
import { byId, h, onPick, setChildren, withData } from "./dom.ts";
import type { Story } from "./story.ts";
import { Viewport } from "./viewport.ts";

const WAITS_FOR_A_PERSON = ["awaitingApproval", "parked"];

export function chartView(changed: () => void) {
  const pane = byId("chart-pane");
  const diagrams = [...pane.querySelectorAll("svg")].map((svg) => new Diagram(svg));
  const ids = diagrams.flatMap(({ states }) => [...states.keys()]);
  const viewport = new Viewport(pane);
  let shown = "answer";
  let picked: unknown;
  onPick(byId("actors"), "chart", (chart) => {
    shown = chart;
    changed();
  });

  return (story: Story | undefined): void => {
    const step = story?.isFollowing ? undefined : story?.steps[story.cursor];
    if (step !== picked && step?.type === "transition") shown = chartOf(step.state);
    picked = step;

    const transitions = story ? transitionsOf(story, ids) : [];
    const otherRuns = story ? otherRunsOf(story) : [];
    const run = transitions.findLast(({ state }) => chartOf(state) === "run")?.state ?? "";
    const hasRunEnded = diagrams.some((diagram) => diagram.isFinal(run));
    // A child that its run stops takes no last transition.
    const isStopped: Record<string, boolean> = { answer: nameOf(run) !== "answering", delivery: hasRunEnded };
    const buttons = diagrams.map((diagram) => {
      const own = transitions.filter(({ state }) => chartOf(state) === diagram.chart);
      const others = otherRuns.filter((id) => diagram.states.has(id) && !diagram.isFinal(id));
      const last = own.at(-1);
      const state = last && nameOf(last.state);
      const isOver = isStopped[diagram.chart] || diagram.isFinal(last?.state ?? "");
      const tone = state && (!isOver || WAITS_FOR_A_PERSON.includes(state)) ? toneOfState(state) : "quiet";
      diagram.light(own, others);
      diagram.svg.toggleAttribute("hidden", diagram.chart !== shown);
      if (diagram.chart === shown) {
        const box = last && diagram.states.get(last.state);
        pane.dataset.tone = tone;
        viewport.show(diagram.svg, box);
        setChildren(byId("chart-caption"), [captionOf(last, box)]);
      }
      const more = others.length > 0 && h("span.note", ` and ${others.length} more`);
      const button = h(`button.${tone}`, h("span.note", diagram.chart), h("code", state ?? "–", more));
      button.ariaPressed = String(diagram.chart === shown);
      return withData(button, { chart: diagram.chart });
    });
    setChildren(byId("actors"), buttons);
  };
}

function captionOf(last: Transition | undefined, box: SVGGElement | undefined): HTMLElement {
  if (!last) return h("p", "No actor of this chart is at work. Its state lights up when one is.");
  const [cause, description] = [causeOf(last), box?.querySelector(":scope > title")?.textContent];
  return h("p", h("strong", nameOf(last.state)), cause ? h("code", cause) : undefined, description);
}
