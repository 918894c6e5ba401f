import type { InspectedRuntime } from "./inspected-runtime.ts";

/** The runtimes that an inspector has followed. After a gateway's reload the old one still finishes its runs. */
export class Runtimes {
  readonly #all: InspectedRuntime[] = [];
  readonly #open = new Set<InspectedRuntime>();

  /** Returns what to call once it has closed. */
  add(runtime: InspectedRuntime): () => void {
    this.#all.push(runtime);
    this.#open.add(runtime);
    return () => this.#open.delete(runtime);
  }

  /** The latest first. */
  get open(): InspectedRuntime[] {
    return [...this.#open].reverse();
  }

  get current(): InspectedRuntime {
    const [latest] = this.open;
    if (!latest) throw new Error("The runtime has been closed.");
    return latest;
  }

  /** What was recorded earlier may hold a key that only an earlier runtime knew. */
  readonly redact = (text: string): string => this.#all.reduce((rest, runtime) => runtime.redact(rest), text);
}
