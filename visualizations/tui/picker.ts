import { type Component, fuzzyFilter, Input, matchesKey, type SelectItem, SelectList } from "@earendil-works/pi-tui";
import { printableLine } from "../printable.ts";
import { bold, dim, listTheme } from "./theme.ts";

const VISIBLE_ITEMS = 8;
const LIST_KEYS = ["up", "down", "enter"] as const;

/** A list to choose from, narrowed by typing. It stands in the editor's place. */
export class Picker implements Component {
  readonly #filter = new Input();
  readonly #items: SelectItem[];
  #list: SelectList;
  private readonly title: string;
  /** Given nothing if the choice is called off. */
  readonly done: (value?: string) => void;

  constructor(title: string, items: readonly SelectItem[], done: (value?: string) => void, current?: string) {
    this.title = title;
    this.done = done;
    this.#items = items.map(({ value, label, description = "" }) => ({
      value,
      label: printableLine(label),
      description: printableLine(description),
    }));
    this.#list = this.#listOf(this.#items);
    this.#list.setSelectedIndex(items.findIndex(({ value }) => value === current));
  }

  handleInput(data: string): void {
    if (LIST_KEYS.some((key) => matchesKey(data, key))) {
      this.#list.handleInput(data);
    } else {
      this.#filter.handleInput(data);
      this.#list = this.#listOf(fuzzyFilter(this.#items, this.#filter.getValue(), ({ label }) => label));
    }
  }

  invalidate(): void {}

  render(width: number): string[] {
    const rule = dim("─".repeat(width));
    return [rule, `  ${bold(this.title)}`, ...this.#filter.render(width), ...this.#list.render(width), rule];
  }

  #listOf(items: SelectItem[]): SelectList {
    const list = new SelectList(items, VISIBLE_ITEMS, listTheme, {
      minPrimaryColumnWidth: 12,
      maxPrimaryColumnWidth: 48,
    });
    list.onSelect = ({ value }) => this.done(value);
    return list;
  }
}
