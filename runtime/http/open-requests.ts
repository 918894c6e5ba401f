import { Refusal } from "./refusal.ts";

interface Limits {
  readonly maxOpen: number;
  readonly maxOpenPerSender: number;
}

/** Counts the requests that are being answered, in all and by sender. */
export class OpenRequests {
  readonly #limits: Limits;
  readonly #bySender = new Map<string, number>();
  #all = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Returns the function to call when the request has ended. Throws if there is no room for it. */
  enter(senderId: string): () => void {
    const { maxOpen, maxOpenPerSender } = this.#limits;
    const isOwnFault = (this.#bySender.get(senderId) ?? 0) >= maxOpenPerSender;
    if (isOwnFault || this.#all >= maxOpen) {
      const why = isOwnFault ? `You have ${maxOpenPerSender} requests open, which is the limit.` : "I am too busy.";
      throw new Refusal("too_many_requests", `${why} Please try again in a moment.`, {
        headers: { "retry-after": "1" },
      });
    }
    this.#count(senderId, 1);
    return () => this.#count(senderId, -1);
  }

  #count(senderId: string, change: number): void {
    const own = (this.#bySender.get(senderId) ?? 0) + change;
    this.#all += change;
    if (own > 0) this.#bySender.set(senderId, own);
    else this.#bySender.delete(senderId);
  }
}
