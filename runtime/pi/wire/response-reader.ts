import { parseJsonWithRepair } from "@earendil-works/pi-ai";
import type { Block, EventWriter, Format } from "./event-writer.ts";
import { type FrameTemplate, templateOf, textBy } from "./frame-template.ts";
import { type Fields, objects } from "./json.ts";
import { checkLimit } from "./limits.ts";
import { dataOf, FrameReader, nameOf } from "./sse.ts";

/** Some servers put a counter or padding in every frame. So many templates in a row that fit nothing are the last. */
const TEMPLATE_TRIES = 4;

/** Finds the events in a response's bytes, and hands them to the format. Throws `CallFailed` at a limit. */
export class ResponseReader {
  /** Whatever was no event: one JSON body in place of a stream, or a web page. */
  stray = "";

  readonly #writer: EventWriter;
  readonly #format: ReturnType<Format>;
  readonly #onEvent: ((event: Fields) => void) | undefined;
  readonly #frames = new FrameReader();
  #bytes = 0;
  /** Fits the frames that add to the same block as the last one did. */
  #repeat: { readonly template: FrameTemplate; readonly block: Block } | undefined;
  #tries = 0;

  /** `onEvent` is shown each event as the provider sent it. */
  constructor(format: Format, writer: EventWriter, onEvent?: (event: Fields) => void) {
    this.#writer = writer;
    this.#format = format(writer);
    this.#onEvent = onEvent;
  }

  write(bytes: Uint8Array): void {
    this.#bytes += bytes.length;
    checkLimit("bytes", this.#bytes);
    for (const frame of this.#frames.read(bytes)) this.#readFrame(frame, false);
    checkLimit("bytes in one event", this.#frames.rest.length + this.stray.length);
  }

  /** No more bytes will come. */
  end(): void {
    this.#readFrame(this.#frames.rest, true);
    if (!this.#writer.finish && /^[{[]/.test(this.stray)) this.#readLines(this.stray, true);
    this.#format.end();
    if (this.#writer.finish && !this.#writer.error) this.#writer.endText();
  }

  get #isOver(): boolean {
    return this.#writer.error !== undefined || this.#writer.ended;
  }

  #readFrame(frame: string, mayBeTorn: boolean): void {
    const writer = this.#writer;
    if (this.#isOver) return;
    checkLimit("bytes in one event", frame.length);
    const text = this.#repeat && textBy(this.#repeat.template, frame);
    if (this.#repeat && text) {
      this.#tries = 0;
      writer.add(this.#repeat.block, text);
      return;
    }

    this.#repeat = undefined;
    const data = dataOf(frame);
    const { steps } = writer;
    if (data === undefined) {
      const rest = frame.replace(/^(:|event:|id:|retry:).*/gm, "").trim();
      if (rest) this.stray += `${rest}\n`;
    } else if (nameOf(frame) === "error") {
      writer.error = data;
    } else {
      this.#readLines(data, mayBeTorn, nameOf(frame));
    }

    const piece = writer.steps === steps + 1 && !this.#onEvent ? writer.lastPiece : undefined;
    const template = piece?.text && this.#tries++ < TEMPLATE_TRIES && templateOf(frame, piece.text);
    if (template) this.#repeat = { template, block: piece.block };
  }

  /** One JSON value, or else one on each line: some servers leave out the blank line between events. */
  #readLines(data: string, mayBeTorn: boolean, name?: string): void {
    if (this.#readJson(data, JSON.parse, name)) return;
    const lines = data.trim().split("\n");
    const isOneValue = lines.length > 1 && !/^\{.*\}$/s.test(lines[0] ?? "");
    for (const line of isOneValue ? [data.trim()] : lines) {
      if (line === "[DONE]") this.#writer.ended = true;
      if (!line.startsWith("{") || this.#readJson(line, parseJsonWithRepair, name) || mayBeTorn) continue;
      this.#writer.error ??= { reason: "unknown", message: "The provider sent an event that is not JSON." };
    }
  }

  #readJson(json: string, parse: (json: string) => unknown, name: string | undefined): boolean {
    let value: unknown;
    try {
      value = json === "[DONE]" ? undefined : parse(json);
    } catch {
      return false;
    }
    for (const event of objects(value)) {
      if (this.#isOver) break;
      this.#onEvent?.(event);
      if (event.error || event.object === "error") this.#writer.fail(event.error || event);
      else this.#format.read(name && !event.type ? { ...event, type: name } : event);
    }
    return value !== undefined;
  }
}
