import type { Entry } from "../protocol.ts";

export interface SessionName {
  readonly agentId: string;
  readonly key: string;
}

/** One session's events, live or from a file, and the reader's place in them. */
export class Story {
  /** Deltas that follow each other are one step. Replaced, never changed. */
  steps: readonly Entry[] = [];
  /** Whether the server has forgotten earlier events. */
  isTruncated = false;
  #pausedAt?: number;
  readonly session: SessionName;

  constructor(session: SessionName) {
    this.session = session;
  }

  /** The index of the step being looked at; -1 while there is none. */
  get cursor(): number {
    return this.#pausedAt ?? this.steps.length - 1;
  }

  get isFollowing(): boolean {
    return this.#pausedAt === undefined;
  }

  /** Forgets what the server has, so that a page left open for a week stays as small as it began. */
  append(entries: readonly Entry[], oldest: number): void {
    this.isTruncated = oldest > 0;
    if (entries.length === 0 && (this.steps[0]?.seq ?? oldest) >= oldest) return;
    const steps = this.steps.filter(({ seq }) => seq >= oldest);
    const dropped = this.steps.length - steps.length;
    for (const entry of entries) {
      const last = steps.at(-1);
      if (entry.type === "deltas" && last?.type === "deltas" && last.kind === entry.kind) {
        steps[steps.length - 1] = { ...last, seq: entry.seq, pieces: last.pieces.concat(entry.pieces) };
      } else {
        steps.push(entry);
      }
    }
    this.steps = steps;
    if (this.#pausedAt !== undefined) this.seek(this.#pausedAt - dropped);
  }

  seek(index: number): void {
    this.#pausedAt = this.steps.length > 0 ? Math.max(0, Math.min(index, this.steps.length - 1)) : undefined;
  }

  follow(): void {
    this.#pausedAt = undefined;
  }

  /** Goes to the nearest change of state in that direction. */
  seekState(direction: 1 | -1): void {
    let index = this.cursor + direction;
    while (this.steps[index] && this.steps[index]?.type !== "state") index += direction;
    this.seek(index);
  }

  /** The latest step of a type, as of the cursor. */
  latest<Type extends Entry["type"]>(type: Type) {
    const { cursor } = this;
    return this.steps.findLast((step, index): step is Entry & { type: Type } => index <= cursor && step.type === type);
  }

  /** The steps so far of the run that the chart is in, or was last in. */
  currentRun(): Entry[] {
    const runId = (this.latest("state") ?? this.steps[this.cursor])?.runId;
    return this.steps.slice(0, this.cursor + 1).filter((step) => step.runId === runId);
  }
}
