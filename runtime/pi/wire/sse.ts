import { StringDecoder } from "node:string_decoder";

/** Cuts bytes into server-sent event frames, with LF line ends. Linear, and indifferent to where reads were split. */
export class FrameReader {
  readonly #decoder = new StringDecoder("utf8");
  #unfinished = "";
  /** A line end that closed the last read, kept apart because the next may make a blank line of it. */
  #lineEnd = "";
  /** Dropped if it comes next: a byte order mark at the start, or the LF of a CRLF. */
  #skip = "\uFEFF";

  read(bytes: Uint8Array): string[] {
    let text = this.#decoder.write(bytes);
    if (text === "") return [];
    if (text[0] === this.#skip) text = text.slice(1);
    this.#skip = text.endsWith("\r") ? "\n" : "";
    if (text.includes("\r")) text = text.replace(/\r\n?/g, "\n");

    const frames = (this.#lineEnd + text).split("\n\n");
    const rest = frames.pop() ?? "";
    if (frames.length > 0) {
      frames[0] = this.#unfinished + frames[0];
      this.#unfinished = "";
    }
    this.#lineEnd = rest.endsWith("\n") ? "\n" : "";
    this.#unfinished += this.#lineEnd ? rest.slice(0, -1) : rest;
    return frames;
  }

  /** What came after the last blank line. */
  get rest(): string {
    return this.#unfinished;
  }
}

/** A frame's `data` lines, joined. Undefined if it has none. */
export function dataOf(frame: string): string | undefined {
  let data: string | undefined;
  for (let start = 0; start < frame.length; ) {
    const lineEnd = frame.indexOf("\n", start);
    const end = lineEnd === -1 ? frame.length : lineEnd;
    if (frame.startsWith("data:", start)) {
      const line = frame.slice(start + (frame[start + 5] === " " ? 6 : 5), end);
      data = data === undefined ? line : `${data}\n${line}`;
    }
    start = end + 1;
  }
  return data;
}

export function nameOf(frame: string): string | undefined {
  if (!frame.includes("event:")) return undefined;
  return /(?:^|\n)event: ?([^\n]*)/.exec(frame)?.[1];
}
