import type { Story } from "./story.ts";

/** Steps a millisecond apart are slowed to be seen, and long silences are cut short. */
const PACE_MS = { least: 250, most: 1_500 };

/** Moves the reader's place in the story on show, by hand or by itself. */
export class Player {
  #timer?: number;
  private readonly current: () => Story | undefined;
  private readonly changed: () => void;

  constructor(current: () => Story | undefined, changed: () => void) {
    this.current = current;
    this.changed = changed;
  }

  get isPlaying(): boolean {
    return this.#timer !== undefined;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.changed();
  }

  move(change: (story: Story) => void): void {
    this.stop();
    const story = this.current();
    if (story) change(story);
  }

  /** From the last step, it starts over. */
  toggle(): void {
    const { isPlaying } = this;
    this.move((story) => {
      if (isPlaying) return;
      if (story.cursor === story.steps.length - 1) story.seek(0);
      this.#playOn(story);
    });
  }

  #playOn(story: Story): void {
    const [step, next] = story.steps.slice(story.cursor, story.cursor + 2);
    if (!step || !next) {
      this.move(() => story.follow());
      return;
    }
    const advance = () => {
      story.seek(story.cursor + 1);
      this.changed();
      this.#playOn(story);
    };
    this.#timer = setTimeout(advance, Math.min(PACE_MS.most, Math.max(PACE_MS.least, next.at - step.at)));
  }
}
