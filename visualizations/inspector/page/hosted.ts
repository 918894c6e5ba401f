// Passes a session's chart on to Stately's view in another window, by the messages that `@statelyai/inspect` uses.
import type { HostedView } from "../protocol.ts";
import type { Story } from "./story.ts";

export class HostedWindow {
  #target?: { readonly window: Window | null; readonly origin: string; readonly actor: object };
  #isListening = false;
  #story?: Story;
  #sentSeq = -1;
  #actors = 0;

  constructor(changed: () => void) {
    addEventListener("message", ({ source, data }) => {
      if (!source || source !== this.#target?.window || data?.type !== "@statelyai.connected") return;
      this.#isListening = true;
      this.#story = undefined;
      changed();
    });
  }

  open({ url, actor }: HostedView): void {
    this.#isListening = false;
    this.#target = { window: open(url, "xstateinspector"), origin: new URL(url).origin, actor };
  }

  /** Each story that is put on show is announced as a new actor. Only the chart's events and context are sent. */
  relay(story: Story | undefined): void {
    const target = this.#target;
    if (!target || !story || !this.#isListening) return;
    const post = (event: object) => {
      const sessionId = `session-${this.#actors}`;
      target.window?.postMessage({ ...event, sessionId, rootId: sessionId }, target.origin);
    };
    if (story !== this.#story) {
      this.#story = story;
      this.#sentSeq = -1;
      this.#actors += 1;
      post(target.actor);
    }
    for (const step of story.steps) {
      if (step.seq <= this.#sentSeq || step.type !== "state" || !step.inspection) continue;
      this.#sentSeq = step.seq;
      post({ ...step.inspection, type: "@xstate.event", snapshot: undefined });
      post(step.inspection);
    }
  }
}
