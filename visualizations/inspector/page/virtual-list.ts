import { h, setChildren } from "./dom.ts";

const SPARE_ROWS = 4;

interface Options<Item> {
  readonly rowHeight: number;
  draw(item: Item): HTMLElement;
  pick(index: number): void;
}

/** A list box that has elements only for the rows in sight, so its cost does not grow with its length. */
export class VirtualList<Item> {
  readonly #rows = h("div.rows");
  #items: readonly Item[] = [];
  #selected = -1;
  private readonly box: HTMLElement;
  private readonly options: Options<Item>;

  constructor(box: HTMLElement, options: Options<Item>) {
    this.box = box;
    this.options = options;
    const { rowHeight, pick } = options;
    box.append(this.#rows);
    box.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(box);
    // By position, as the row under the pointer may be drawn again between press and release.
    box.addEventListener("click", ({ clientY }) => {
      const index = Math.floor((clientY - this.#rows.getBoundingClientRect().top) / rowHeight);
      if (this.#items[index]) pick(index);
    });
    box.addEventListener("keydown", (event) => {
      const page = Math.floor(box.clientHeight / rowHeight);
      const move = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page }[event.key];
      if (!move || this.#items.length === 0) return;
      event.preventDefault();
      this.#selected = Math.max(0, Math.min(this.#selected + move, this.#items.length - 1));
      this.reveal(this.#selected);
      pick(this.#selected);
    });
  }

  show(items: readonly Item[], selected: number): void {
    this.#items = items;
    this.#selected = selected;
    this.#rows.style.height = `${items.length * this.options.rowHeight}px`;
    this.#draw();
  }

  /** Scrolls just enough to show a row and its neighbours. */
  reveal(index: number): void {
    const { box, options } = this;
    const top = index * options.rowHeight;
    const margin = Math.min(SPARE_ROWS * options.rowHeight, box.clientHeight / 4);
    box.scrollTop = Math.min(
      top - margin,
      Math.max(box.scrollTop, top + options.rowHeight + margin - box.clientHeight),
    );
    this.#draw();
  }

  #draw(): void {
    const { box, options } = this;
    const first = Math.max(0, Math.floor(box.scrollTop / options.rowHeight) - SPARE_ROWS);
    const end = first + Math.ceil(box.clientHeight / options.rowHeight) + 2 * SPARE_ROWS;
    const rows = this.#items.slice(first, end).map((item, offset) => {
      const index = first + offset;
      return Object.assign(options.draw(item), {
        id: `${box.id}-${index}`,
        role: "option",
        ariaSelected: String(index === this.#selected),
        ariaPosInSet: String(index + 1),
        ariaSetSize: String(this.#items.length),
      });
    });
    this.#rows.style.paddingTop = `${first * options.rowHeight}px`;
    this.#rows.style.setProperty("--row-height", `${options.rowHeight}px`);
    setChildren(this.#rows, rows);
    box.setAttribute("aria-activedescendant", rows[this.#selected - first]?.id ?? "");
  }
}
