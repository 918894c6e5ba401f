import type { Entry, SessionName } from "../protocol.ts";

/** Of the steps from before a restart, which no server bounds any more. */
const EARLIER_STEPS_KEPT = 20_000;

export const isSameSession = (a: SessionName, b: SessionName | undefined) =>
  a.agentId === b?.agentId && a.key === b.key;

export type Step<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

/** The states in which no run has the session's turn. */
const isAtRest = (state: string) => state === "idle" || state === "awaitingApproval";

/** One session's events, live or from a file, and the reader's place in them. */
export class Story {
  /** Deltas that follow each other are one step. Replaced, never changed. */
  steps: readonly Entry[] = [];
  /** Whether the server has forgotten earlier events. */
  isTruncated = false;
  /** The server's `seq` of the first entry that is lacking. */
  nextSeq = 0;
  /** Added to the server's `seq`, so that the steps' own keep rising through its restarts. */
  #base = 0;
  #pausedAt?: number;
  readonly session: SessionName;

  constructor({ agentId, key }: SessionName) {
    this.session = { agentId, key };
  }

  /** The index of the step being looked at; -1 while there is none. */
  get cursor(): number {
    return this.#pausedAt ?? this.steps.length - 1;
  }

  get isFollowing(): boolean {
    return this.#pausedAt === undefined;
  }

  /** The steps up to the cursor. */
  get past(): Entry[] {
    return this.steps.slice(0, this.cursor + 1);
  }

  /** Forgets what the server has, so that a page left open for a week stays as small as it began. */
  append(entries: readonly Entry[], oldest: number): void {
    this.nextSeq = Math.max(this.nextSeq, oldest) + entries.length;
    if (oldest > 0) this.#dropBefore(this.#base + oldest);
    if (entries.length === 0) return;
    const steps = [...this.steps];
    for (const sent of entries) {
      const entry = { ...sent, seq: this.#base + sent.seq };
      const last = steps.at(-1);
      if (entry.type === "deltas" && last?.type === "deltas" && last.kind === entry.kind) {
        steps[steps.length - 1] = { ...last, seq: entry.seq, pieces: last.pieces.concat(entry.pieces) };
      } else {
        steps.push(entry);
      }
    }
    this.steps = steps;
  }

  /** The server is another process, which knows nothing of the steps so far. `at` is when the last was heard from. */
  restart(at: number): void {
    const runId = this.steps.findLast(({ type }) => type === "state")?.runId ?? "";
    const seq = this.nextSeq;
    if (seq > 0) {
      this.append(
        [
          { type: "state", state: "idle", seq, at, runId },
          { type: "restarted", seq: seq + 1, at, runId },
        ],
        0,
      );
    }
    this.#base += this.nextSeq;
    this.nextSeq = 0;
    const oldest = this.steps.at(-EARLIER_STEPS_KEPT);
    if (oldest) this.#dropBefore(oldest.seq);
  }

  seek(index: number): void {
    this.#pausedAt = this.steps.length > 0 ? Math.max(0, Math.min(index, this.steps.length - 1)) : undefined;
  }

  follow(): void {
    this.#pausedAt = undefined;
  }

  /** The index of the nearest step in that direction that passes the test. */
  next(direction: 1 | -1, test: (step: Entry) => boolean): number | undefined {
    for (let index = this.cursor + direction; this.steps[index]; index += direction) {
      if (test(this.steps[index] as Entry)) return index;
    }
    return undefined;
  }

  /** The latest step of a type, as of the cursor. */
  latest<Type extends Entry["type"]>(type: Type) {
    return this.past.findLast((step): step is Step<Type> => step.type === type);
  }

  /** The steps so far of the run that was picked, or else has the turn, or else was last heard of. */
  currentRun(): Entry[] {
    const { past } = this;
    const state = this.latest("state");
    const hasTurn = this.isFollowing && state && !isAtRest(state.state);
    const runId = hasTurn ? state.runId : past.findLast((step) => step.runId)?.runId;
    return past.filter((step) => step.runId === runId);
  }

  #dropBefore(oldest: number): void {
    this.isTruncated = true;
    const kept = this.steps.filter(({ seq }) => seq >= oldest);
    const dropped = this.steps.length - kept.length;
    if (dropped === 0) return;
    this.steps = kept;
    if (this.#pausedAt !== undefined) this.#pausedAt = Math.max(0, this.#pausedAt - dropped);
  }
}
