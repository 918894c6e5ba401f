// A delta costs a run about as much as a few together. So a process that reads many responses at once parses them and
// passes their text on in batches, ten times a second. With few responses nothing waits.

const MANY_RESPONSES = 50;
const BATCH_MS = 100;
/** So much at once is a batch already, and a response that floods must meet its limits without piling up first. */
const BURST_BYTES = 4096;

const open = new Set<TextBatch>();
const waiting = new Set<() => void>();

/** One response's place in the batches, from its first bytes until `close`. */
export class TextBatch {
  readonly #pass: () => void;

  /** `pass` reads all that has arrived. */
  constructor(pass: () => void) {
    this.#pass = pass;
  }

  /** So many bytes have arrived. */
  due(bytes: number): void {
    if (open.add(this).size > MANY_RESPONSES && bytes < BURST_BYTES) {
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
