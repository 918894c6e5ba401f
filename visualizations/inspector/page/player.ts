import type { Entry } from "../protocol.ts";
import type { Story } from "./story.ts";

/** Steps a millisecond apart are slowed to be seen, and long silences are cut short. */
const PACE_MS = { least: 250, most: 1_500 };

/** Moves the reader's place in the story on show, by hand or by itself. */
export class Player {
  /** The charts' transitions outnumber all other events, so they are passed over until they are asked for. */
  stopsAtTransitions = false;
  /** Rises each time that the reader moves, so that a list knows when to scroll to their place. */
  moves = 0;
  #timer?: number;
  readonly #current: () => Story | undefined;
  readonly #changed: () => void;

  constructor(current: () => Story | undefined, changed: () => void) {
    this.#current = current;
    this.#changed = changed;
  }

  get isPlaying(): boolean {
    return this.#timer !== undefined;
  }

  readonly stopsAt = (step: Entry): boolean => this.stopsAtTransitions || step.type !== "transition";

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#changed();
  }

  move(change: (story: Story) => void): void {
    this.stop();
    this.moves += 1;
    const story = this.#current();
    if (story) change(story);
  }

  /** While it follows, the place that the reader sees is the last step that it would stop at. */
  step(direction: 1 | -1, test = this.stopsAt): void {
    this.move((story) => {
      if (story.isFollowing) story.seek(story.steps.findLastIndex(this.stopsAt));
      story.seek(story.next(direction, test) ?? story.cursor);
    });
  }

  rewind(): void {
    this.move((story) => story.seek(story.steps.findIndex(this.stopsAt)));
  }

  /** From the last step, it starts over. */
  toggle(): void {
    const { isPlaying } = this;
    this.move((story) => {
      if (isPlaying) return;
      if (story.next(1, this.stopsAt) === undefined) this.rewind();
      this.#playOn(story);
    });
  }

  #playOn(story: Story): void {
    const index = story.next(1, this.stopsAt) ?? -1;
    const [step, next] = [story.steps[story.cursor], story.steps[index]];
    if (!step || !next) {
      this.move(() => story.follow());
      return;
    }
    const advance = () => {
      this.step(1);
      this.#playOn(story);
    };
    this.#timer = setTimeout(advance, Math.min(PACE_MS.most, Math.max(PACE_MS.least, next.at - step.at)));
  }
}
