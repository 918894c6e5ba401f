import { Observable, Subject } from "rxjs";
import { exactPiece } from "../../../streams/exact-text.ts";
import type { Reply } from "../../../streams/reply.ts";

/** The inside of `run.text$`. Text comes straight from the model where it can, and otherwise from the replies. */
export class RunText {
  /** Called soon after someone has begun to listen. */
  onWanted?: () => void;
  #said = "";
  /** How long the text is that the replies so far make up. */
  #inReplies = 0;
  readonly #live = new Subject<string>();

  get isWanted(): boolean {
    return this.#live.observed;
  }

  add(piece: string): void {
    this.#said += piece;
    this.#live.next(piece);
  }

  /** For text that is relayed, and so may have gaps, which the replies fill, or come again from another worker. */
  addAt(at: number, piece: string): void {
    if (at > this.#said.length) return;
    const known = this.#said.slice(at, at + piece.length);
    if (piece.startsWith(known)) {
      if (piece.length > known.length) this.add(piece.slice(known.length));
      return;
    }
    // What a worker said just before it died was never stored, and the next one says it in other words.
    this.#said = this.#said.slice(0, at) + piece;
    this.#live.next(`\n\n${this.#said.slice(this.#inReplies).trimStart()}`);
  }

  /** Adds as much of the reply as has not gone ahead of it. */
  catchUp(reply: Reply): void {
    const piece = exactPiece(reply, this.#inReplies === 0);
    this.#inReplies += piece.length;
    const missing = this.#inReplies - this.#said.length;
    if (missing > 0) this.add(piece.slice(-missing));
  }

  complete(): void {
    this.onWanted = undefined;
    this.#live.complete();
  }

  asObservable(): Observable<string> {
    return new Observable((subscriber) => {
      if (this.#said !== "") subscriber.next(this.#said);
      // The subscriber may have come in the middle of a delta.
      queueMicrotask(() => this.onWanted?.());
      return this.#live.subscribe(subscriber);
    });
  }
}
