// Zooms the diagram on show, and keeps its active state in sight.
import { byId } from "./dom.ts";

/** Labels are 11 px at this scale. A diagram that would need less scrolls, unless it is asked to fit. */
const LEAST_FIT = 0.7;
const ZOOM = { step: 1.3, least: 0.2, most: 2 };

export class Viewport {
  readonly #pane: HTMLElement;
  #svg?: SVGSVGElement;
  #active?: Element;
  #zoom?: number;

  constructor(pane: HTMLElement) {
    this.#pane = pane;
    const zoomOn = (id: string, zoom: () => number | undefined) =>
      byId(id).addEventListener("click", () => {
        this.#zoom = zoom();
        this.#resize();
      });
    zoomOn("zoom-in", () => Math.min(ZOOM.most, this.#scale * ZOOM.step));
    zoomOn("zoom-out", () => Math.max(ZOOM.least, this.#scale / ZOOM.step));
    zoomOn("zoom-fit", () => (this.#zoom === this.#fit ? undefined : this.#fit));
    new ResizeObserver(() => this.#resize()).observe(pane, { box: "border-box" });
  }

  show(svg: SVGSVGElement, active: Element | undefined): void {
    if (svg === this.#svg && active === this.#active) return;
    if (svg !== this.#svg) this.#zoom = undefined;
    this.#svg = svg;
    this.#active = active;
    this.#resize();
  }

  get #fit(): number {
    const { width = 1, height = 1 } = this.#svg?.viewBox.baseVal ?? {};
    return Math.min(1, this.#pane.offsetWidth / width, this.#pane.offsetHeight / height);
  }

  get #scale(): number {
    return this.#zoom ?? Math.max(LEAST_FIT, this.#fit);
  }

  #resize(): void {
    const [svg, pane] = [this.#svg, this.#pane];
    if (!svg) return;
    for (const side of ["width", "height"] as const) {
      svg.style[side] = `${Math.floor(svg.viewBox.baseVal[side] * this.#scale)}px`;
    }
    const [box, frame] = [this.#active?.querySelector("text")?.getBoundingClientRect(), pane.getBoundingClientRect()];
    if (!box) return;
    if (box.left < frame.left || box.right > frame.right)
      pane.scrollLeft += box.x - frame.x - (frame.width - box.width) / 2;
    if (box.top < frame.top || box.bottom > frame.bottom) pane.scrollTop += box.y - frame.y - frame.height / 2;
  }
}
