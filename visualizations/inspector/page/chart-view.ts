// Lights the diagram that came with the page: the active state, the last transition, and the way that the run took.
import { causeOf, toneOfState } from "./describe.ts";
import { byId, h, setChildren } from "./dom.ts";
import type { Story } from "./story.ts";

/** Below this the labels cannot be read, so a small pane scrolls unless it is asked to fit. */
const LEAST_FIT = 0.5;
const ZOOM = { step: 1.3, least: 0.2, most: 2 };

export function chartView() {
  const pane = byId("chart-pane");
  const svg = pane.querySelector("svg") as SVGSVGElement;
  const states = new Map([...svg.querySelectorAll<SVGGElement>("[data-state]")].map((box) => [box.dataset.state, box]));
  const arrows = [...svg.querySelectorAll<SVGGElement>(".arrow")];
  const { width, height } = svg.viewBox.baseVal;
  let zoom: number | undefined;
  let active: SVGGElement | undefined;

  const fit = () => Math.min(1, pane.offsetWidth / width, pane.offsetHeight / height);
  const scale = () => zoom ?? Math.max(LEAST_FIT, fit());
  function resize(): void {
    Object.assign(svg.style, {
      width: `${Math.floor(width * scale())}px`,
      height: `${Math.floor(height * scale())}px`,
    });
    reveal();
  }
  function reveal(): void {
    const [box, frame] = [active?.querySelector("text")?.getBoundingClientRect(), pane.getBoundingClientRect()];
    if (!box) return;
    if (box.left < frame.left || box.right > frame.right)
      pane.scrollLeft += box.x - frame.x - (frame.width - box.width) / 2;
    if (box.top < frame.top || box.bottom > frame.bottom) pane.scrollTop += box.y - frame.y - frame.height / 2;
  }
  for (const [id, factor] of [
    ["zoom-in", ZOOM.step],
    ["zoom-out", 1 / ZOOM.step],
    ["zoom-fit", 0],
  ] as const) {
    byId(id).addEventListener("click", () => {
      zoom = factor ? Math.max(ZOOM.least, Math.min(ZOOM.most, scale() * factor)) : undefined;
      if (!factor && fit() < LEAST_FIT) zoom = fit();
      resize();
    });
  }
  new ResizeObserver(resize).observe(pane, { box: "border-box" });

  /** A state, then the groups around it. */
  function lineage(name: string | undefined): (string | undefined)[] {
    const parent = states.get(name)?.parentElement?.dataset.state;
    return parent ? [name, ...lineage(parent)] : [name];
  }

  /** Where the transition's source is not known, it is the innermost that leads there, as it is for XState. */
  function arrowOf(sources: (string | undefined)[], state: string): SVGGElement | undefined {
    const ends = lineage(state).flatMap((to) => sources.map((from) => ({ from, to })));
    return ends.flatMap(
      ({ from, to }) => arrows.find(({ dataset }) => dataset.from === from && dataset.to === to) ?? [],
    )[0];
  }

  return (story: Story | undefined): void => {
    const steps = story?.currentRun().filter((step) => step.type === "state") ?? [];
    const last = steps.at(-1);
    const state = story && (last?.state ?? "idle");
    const taken = steps.map(({ source, state }, index) =>
      arrowOf(source ? [source] : lineage(steps[index - 1]?.state ?? "idle"), state),
    );
    for (const [name, box] of states) {
      box.classList.toggle("active", lineage(state).includes(name));
      box.classList.toggle(
        "visited",
        steps.some((step) => step.state === name),
      );
    }
    for (const arrow of arrows) {
      arrow.classList.toggle("last", arrow === taken.at(-1));
      arrow.classList.toggle("taken", taken.includes(arrow));
    }
    pane.dataset.tone = state && toneOfState(state);
    if (active !== states.get(state)) {
      active = states.get(state);
      reveal();
    }

    const cause = last && causeOf(last);
    const description = active?.querySelector(":scope > title")?.textContent ?? "Waits for a message.";
    const caption = state
      ? h("p", h("strong", state), cause ? h("code", cause) : undefined, description)
      : h("p", "Each session is an actor of this chart. Its state lights up as it runs.");
    setChildren(byId("chart-caption"), [caption]);
  };
}
