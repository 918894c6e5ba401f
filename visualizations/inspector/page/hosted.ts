// Passes a session's charts on to Stately's view in another window, by the messages that `@statelyai/inspect` uses.
import type { HostedView } from "../protocol.ts";
import { chartOf } from "./actors.ts";
import type { Story } from "./story.ts";

export class HostedWindow {
  #target?: { readonly window: Window | null; readonly origin: string; readonly actors: HostedView["actors"] };
  #isListening = false;
  #story?: Story;
  #sentSeq = -1;
  #stories = 0;

  constructor(changed: () => void) {
    addEventListener("message", ({ source, data }) => {
      if (!source || source !== this.#target?.window || data?.type !== "@statelyai.connected") return;
      this.#isListening = true;
      this.#story = undefined;
      changed();
    });
  }

  open({ url, actors }: HostedView): void {
    this.#isListening = false;
    this.#target = { window: open(url, "xstateinspector"), origin: new URL(url).origin, actors };
  }

  /** Each story that is put on show is announced as a new actor of each chart. Only the charts' events and context are sent. */
  relay(story: Story | undefined): void {
    const target = this.#target;
    if (!target || !story || !this.#isListening) return;
    const post = (chart: string, event: object) => {
      const ids = { sessionId: `${chart}-${this.#stories}`, rootId: `session-${this.#stories}` };
      target.window?.postMessage({ ...event, ...ids }, target.origin);
    };
    if (story !== this.#story) {
      this.#story = story;
      this.#sentSeq = -1;
      this.#stories += 1;
      for (const [chart, announcement] of Object.entries(target.actors)) post(chart, announcement);
    }
    for (const step of story.steps) {
      if (step.seq <= this.#sentSeq || step.type !== "transition" || !step.inspection) continue;
      this.#sentSeq = step.seq;
      post(chartOf(step.state), { ...step.inspection, type: "@xstate.event", snapshot: undefined });
      post(chartOf(step.state), step.inspection);
    }
  }
}
