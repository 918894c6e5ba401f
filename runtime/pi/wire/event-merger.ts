import { parseJsonWithRepair } from "@earendil-works/pi-ai";
import type { Mender } from "./anthropic-mender.ts";
import type { Delta, Dialect, Finish } from "./dialects.ts";
import { type Mould, mouldOf, textIn } from "./mould.ts";
import { dataOf, FrameReader, nameOf, withData } from "./sse.ts";

type WireEvent = { usage?: unknown };

/** Deltas that will leave as one event: the first of them, with the text of all. */
interface Run {
  readonly frame: string;
  readonly event: WireEvent;
  readonly first: Delta;
  /** The text of the later ones. */
  added: string;
  usage?: unknown;
  /** Made from the first frame that joins. Null if that frame does not lend itself. */
  mould?: Mould | null;
}

const STRAY_LIMIT = 16_384;

/**
 * Turns a provider's event stream into a shorter one that means the same, and notes how it ended. Text deltas that
 * are waiting together become one. Tool arguments are held until something else arrives, because pi parses all that
 * it has of them again on every delta.
 */
export class EventMerger {
  finish: Finish | undefined;
  /** The end marker has arrived. */
  ended = false;
  /** An error that the provider sent in the stream. Nothing after it is read. */
  error: string | undefined;
  /** Whatever was not an event, such as a web page served with status 200. */
  stray = "";

  readonly #dialect: Dialect;
  readonly #mend: Mender | undefined;
  readonly #frames = new FrameReader();
  readonly #held = new Map<Delta["lane"], Run>();
  #text: Run | undefined;
  #output = "";
  /** The open run that the last frame joined. */
  #joined: Run | undefined;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
    this.#mend = dialect.mender?.();
  }

  /** Returns whether the bytes brought progress, which pings and comments do not. */
  write(bytes: Uint8Array): boolean {
    let progress = false;
    for (const frame of this.#frames.read(bytes)) progress = this.#accept(frame, false) || progress;
    return progress;
  }

  /** No more bytes will come. Arguments that are still held go out only if the answer finished. */
  end(): void {
    this.#accept(this.#frames.rest, true);
    if (!this.finish && this.stray) this.error ??= errorIn(this.stray);
    if (!this.finish || this.error) return;
    this.#release();
    if (this.#dialect.lastFrame && !this.ended) this.#emit(this.#dialect.lastFrame);
  }

  get hasOutput(): boolean {
    return this.#output !== "" || this.#text !== undefined;
  }

  /** The length of the text that is ready for pi, if that is all that is. */
  get loneText(): number | undefined {
    const run = this.#output === "" ? this.#text : undefined;
    return run && String(run.first.holder[run.first.field]).length + run.added.length;
  }

  /** The whole frames that are ready for pi. */
  take(): string {
    this.#releaseText();
    const output = this.#output;
    this.#output = "";
    return output;
  }

  #accept(frame: string, mayBeTorn: boolean): boolean {
    if (this.error !== undefined || this.ended) return false;
    const text = this.#joined?.mould ? textIn(frame, this.#joined.mould) : undefined;
    if (this.#joined && text) {
      this.#joined.added += text;
      return true;
    }
    this.#joined = undefined;
    const data = dataOf(frame);
    if (data === undefined) {
      if (this.stray.length < STRAY_LIMIT) this.stray += frame.replace(/^(:|event:|id:|retry:).*/gm, "").trim();
      return false;
    }
    let event: unknown;
    try {
      event = JSON.parse(data);
    } catch {
      return this.#acceptMalformed(frame, data.trim(), mayBeTorn);
    }
    if (typeof event !== "object" || event === null) return this.#acceptMalformed(frame, data, mayBeTorn);

    const mended = this.#mend?.(event, nameOf(frame) !== undefined);
    if (!mended) return this.#acceptEvent(frame, event);
    return mended.map((each) => this.#acceptEvent(withData(`event: ${each.type}`, each), each)).includes(true);
  }

  #acceptEvent(frame: string, event: object): boolean {
    const reading = this.#dialect.read(event);
    switch (reading.kind) {
      case "ping":
        return false;
      case "error":
        this.error = JSON.stringify({ error: reading.error });
        return true;
      case "text":
      case "arguments":
        this.#merge(frame, event, reading);
        return true;
    }
    const name = nameOf(frame);
    if (name === "ping") return false;
    if (name === "error") this.error = dataOf(frame);
    else if (reading.kind === "aside") this.#overtake(frame);
    else this.#pass(reading.edited ? withData(frame, event) : frame, reading.finish, reading.last);
    return reading.kind !== "aside";
  }

  /** The SDKs would print such data and throw, so it stops here. */
  #acceptMalformed(frame: string, data: string, mayBeTorn: boolean): boolean {
    if (data === "[DONE]") {
      this.#pass(this.#dialect.lastFrame ?? "", undefined, true);
    } else if (nameOf(frame) === "error") {
      this.error = data;
    } else if (data.startsWith("{")) {
      try {
        return this.#accept(withData(frame, parseJsonWithRepair(data)), false);
      } catch {
        if (!mayBeTorn) this.error = "The provider sent an event that is not JSON.";
      }
    }
    return false;
  }

  #pass(frame: string, finish: Finish | undefined, last = false): void {
    this.#release();
    if (frame) this.#emit(frame);
    if (!this.finish || this.finish === "complete") this.finish = finish ?? (last ? "complete" : this.finish);
    this.ended = last;
  }

  #overtake(frame: string): void {
    this.#releaseText();
    this.#emit(frame);
  }

  #merge(frame: string, event: WireEvent, delta: Delta): void {
    const isText = delta.kind === "text";
    const run = isText ? this.#text : this.#held.get(delta.lane);
    const { lane, field, call = run?.first.call } = delta;
    if (run && run.first.lane === lane && run.first.field === field && run.first.call === call) {
      run.added += delta.holder[field];
      if (event.usage) run.usage = event.usage;
      else if (run.mould === undefined) run.mould = mouldOf(frame, field, delta.holder[field]);
      this.#joined = run;
      return;
    }
    // Text does not release held arguments: it would let a server that alternates the two make them quadratic again.
    if (run && !isText) this.#release();
    else this.#releaseText();
    const opened: Run = { frame, event, first: delta, added: "", usage: undefined };
    if (isText) this.#text = opened;
    else this.#held.set(lane, opened);
  }

  #release(): void {
    if (this.#held.size > 0) {
      for (const run of this.#held.values()) this.#emitRun(run);
      this.#held.clear();
    }
    this.#releaseText();
  }

  #releaseText(): void {
    if (this.#text) this.#emitRun(this.#text);
    this.#text = undefined;
  }

  #emitRun(run: Run): void {
    const { frame, event, first, added, usage } = run;
    if (this.#joined === run) this.#joined = undefined;
    first.holder[first.field] += added;
    if (usage) event.usage = usage;
    this.#emit(added || usage ? withData(frame, event) : frame);
  }

  #emit(frame: string): void {
    this.#output += `${frame}\n\n`;
  }
}

/** Gemini, and some proxies, send an error as bare JSON in a response whose status says that all is well. */
function errorIn(text: string): string | undefined {
  try {
    const [body] = [JSON.parse(text)].flat();
    return body.error ? JSON.stringify({ error: body.error }) : undefined;
  } catch {
    return undefined;
  }
}
