/**
 * A run's visible text as one text that only grows. Each message loses the white space at its edges, and a blank line
 * parts it from the one before.
 */
export class TextFeed {
  /** What has been written of this message and has not left. */
  private waiting = "";
  /** It is known to be all white space, so a long run of that is not read again and again. */
  private isBlank = true;
  /** How many characters of this message have left. The white space before its first word counts. */
  private left = 0;
  /** What is due before the message's first word. Undefined once that has left. */
  private opening: string | undefined;
  private readonly onText: (text: string) => void;

  constructor(onText: (text: string) => void, followsText: boolean) {
    this.onText = onText;
    this.opening = followsText ? "\n\n" : "";
  }

  /** How far into the message the text has left. */
  get position(): number {
    return this.left;
  }

  write(text: string): void {
    this.waiting += text;
    this.isBlank &&= text.trim() === "";
  }

  /** Sends the message up to `end`, but for white space that it ends with. */
  send(end = Number.POSITIVE_INFINITY): void {
    if (this.isBlank || end <= this.left) return;
    this.isBlank = end >= this.left + this.waiting.length;
    const text = this.waiting.slice(0, end - this.left).trimEnd();
    if (text === "") return;
    this.waiting = this.waiting.slice(text.length);
    this.left += text.length;
    const { opening } = this;
    this.opening = undefined;
    this.onText(opening === undefined ? text : opening + text.trimStart());
  }

  /** Goes on with a message of which `position` characters have left, and `waiting` has not. With 0 it is a new one. */
  resume(position: number, waiting: string): void {
    this.opening = position > 0 ? undefined : (this.opening ?? "\n\n");
    this.left = position;
    this.waiting = waiting;
    this.isBlank = false;
  }
}
