// A delta costs a run about as much as a few together. So a process that reads many responses at once passes their text
// on in batches, quicker than the eye follows. With few responses nothing waits.

const MANY_RESPONSES = 50;
const BATCH_MS = 50;

const open = new Set<TextBatch>();
const waiting = new Set<() => void>();

/** One response's place in the batches, from its first bytes until `close`. */
export class TextBatch {
  readonly #pass: () => void;

  /** `pass` hands on all the text that has arrived. */
  constructor(pass: () => void) {
    this.#pass = pass;
  }

  /** Text may have arrived. */
  due(): void {
    if (open.add(this).size > MANY_RESPONSES) {
      if (waiting.size === 0) setTimeout(passWaiting, BATCH_MS);
      waiting.add(this.#pass);
    } else {
      this.#pass();
    }
  }

  close(): void {
    open.delete(this);
    waiting.delete(this.#pass);
  }
}

function passWaiting(): void {
  for (const pass of waiting) pass();
  waiting.clear();
}
