import { zstdDecompressSync } from "node:zlib";
import type { Failure } from "../../../machines/failure.ts";
import { EventWriter, type Finish, type Format, type TextEvent } from "./event-writer.ts";
import type { Fields } from "./json.ts";
import { CallFailed } from "./limits.ts";
import { ResponseReader } from "./response-reader.ts";
import { TextBatch } from "./text-batches.ts";
import { type OutgoingRequest, post, type Receiver } from "./transport.ts";

/** What really happened on the wire. */
export type WireResult =
  | { readonly kind: "finished"; readonly finish: Finish }
  /** No status: the error came inside a stream that had begun well. */
  | { readonly kind: "error"; readonly text: string; readonly status?: number; readonly headers?: ResponseHeaders }
  | { readonly kind: "broken"; readonly text: string }
  | { readonly kind: "failed"; readonly failure: Failure };

type ResponseHeaders = Record<string, string>;
type Head = { status: number; headers: ResponseHeaders };
type Read = { done: false; value: Uint8Array } | { done: true; value?: undefined };

export interface ExchangeOptions {
  readonly format: Format;
  readonly transport?: typeof post;
  /**
   * Gets text and reasoning as they arrive. pi then gets nothing until the response is over, and each
   * block in one piece, which spares the SDK's and pi's work on every delta. Without it, pi gets each delta at once.
   */
  readonly onText?: (event: TextEvent) => void;
  /** Is shown each event as the provider sent it. */
  readonly onEvent?: (event: Fields) => void;
  edit(request: OutgoingRequest & { readonly body: string }): OutgoingRequest;
  onHead(head: Head): unknown;
  onProgress(): void;
  /** All that matters has arrived, or is about to: the rest of the response is not worth a long wait. */
  onWindingUp(): void;
}

const ERROR_BODY_LIMIT = 65_536;

/** One model call's request and response, standing between the provider's SDK and the network. */
export class Exchange implements Receiver {
  /** What pi is to use for this call. It is good for one request, so a retry inside an SDK goes nowhere. */
  readonly fetch: typeof fetch = (input, init) => this.#send(String(input), init);
  /** Set once the response is over. */
  result: WireResult | undefined;

  readonly #options: ExchangeOptions;
  readonly #writer: EventWriter;
  readonly #reader: ResponseReader;
  readonly #batch = new TextBatch(() => this.#takeIn());
  readonly #unread: Uint8Array[] = [];
  #head: Head | undefined;
  #errorBody: Uint8Array[] | undefined;
  #errorBytes = 0;
  #hangUp: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #sent = false;

  constructor(options: ExchangeOptions) {
    this.#options = options;
    this.#writer = new EventWriter(options.onText !== undefined);
    this.#reader = new ResponseReader(options.format, this.#writer, options.onEvent);
  }

  /** Thought signatures, by the id of their call. */
  get signatures(): ReadonlyMap<string, string> {
    return this.#writer.signatures;
  }

  /** Ends the exchange here and now. What has already arrived still reaches pi, and an answer that had finished stands. */
  hangUp(why?: string): void {
    if (this.result) return;
    this.end(why);
    this.#hangUp?.();
  }

  head(status: number, headers: ResponseHeaders): void {
    this.#head = { status, headers };
    if (status < 300) {
      this.#options.onProgress();
      this.#wake?.();
    } else {
      this.#errorBody = [];
      this.#options.onWindingUp();
    }
  }

  data(bytes: Uint8Array): void {
    if (this.result) return;
    if (this.#errorBody) {
      this.#errorBody.push(Buffer.from(bytes));
      this.#errorBytes += bytes.length;
      if (this.#errorBytes > ERROR_BODY_LIMIT) this.hangUp();
      return;
    }
    this.#unread.push(bytes);
    this.#batch.due(bytes.length);
  }

  #takeIn(): void {
    if (this.result) return;
    const writer = this.#writer;
    const { steps } = writer;
    this.#guarded(() => {
      this.#parse();
      this.#passText();
    });
    if (writer.steps > steps) this.#options.onProgress();
    if (writer.error !== undefined) this.hangUp();
    else if (writer.ended) this.#options.onWindingUp();
    if (this.#isPiDue) this.#wake?.();
  }

  end(cause?: unknown): void {
    if (this.result) return;
    this.#batch.close();
    this.#guarded(() => {
      this.#parse();
      this.result = this.#conclude(cause);
      this.#passText();
    });
    this.#wake?.();
  }

  #parse(): void {
    const chunks = this.#unread.splice(0);
    if (chunks[0]) this.#reader.write(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  }

  #passText(): void {
    for (const event of this.#writer.takeText()) this.#options.onText?.(event);
  }

  /** For work inside a socket's or a timer's callback, where a throw would be nobody's. */
  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      const message = `The response could not be read: ${error}`;
      const failure = error instanceof CallFailed ? error.failure : ({ reason: "unknown", message } as const);
      this.result = { kind: "failed", failure };
      this.#batch.close();
      this.#writer.discard();
      this.#hangUp?.();
      this.#wake?.();
    }
  }

  get #isPiDue(): boolean {
    return this.result !== undefined || (!this.#options.onText && this.#writer.hasFrames);
  }

  #conclude(cause: unknown): WireResult {
    if (this.#head && this.#errorBody) {
      const { status, headers } = this.#head;
      const redirect = status < 400 && `The provider redirects to ${headers.location}. Correct its baseUrl.`;
      const text = redirect || Buffer.concat(this.#errorBody).toString().trim() || `HTTP ${status} with no body.`;
      return { kind: "error", text, status, headers };
    }
    this.#reader.end();
    const { error, finish } = this.#writer;
    const { stray } = this.#reader;
    if (typeof error === "string") return { kind: "error", text: error };
    if (error) return { kind: "failed", failure: error };
    if (finish) return { kind: "finished", finish };
    if (cause !== undefined) return { kind: "broken", text: explain(cause) };
    const text = stray
      ? `The response is not an event stream. It begins: ${stray.slice(0, 200)}`
      : "The stream ended before the answer did.";
    return { kind: "broken", text };
  }

  async #send(url: string, init: RequestInit | undefined): Promise<Response> {
    if (this.#sent || this.result) throw callIsOver();
    this.#sent = true;
    const { "content-encoding": encoding, ...headers } = Object.fromEntries(new Headers(init?.headers));
    // pi compresses what it sends to Codex, which takes plain JSON too.
    const body = String(encoding === "zstd" ? zstdDecompressSync(init?.body as Uint8Array) : init?.body);
    this.#hangUp = (this.#options.transport ?? post)(this.#options.edit({ url, headers, body }), this);
    this.#options.onProgress();
    return this.#respond();
  }

  /** Apart from `#send`, so that the request's body is not kept while the model thinks. */
  async #respond(): Promise<Response> {
    while (!this.result && (!this.#head || this.#errorBody)) await this.#change();
    if (this.#head) await this.#options.onHead(this.#head);
    if (!this.#head || this.#errorBody) throw callIsOver();

    const read = () => this.#read();
    const headers = new Headers({ "content-type": "text/event-stream" });
    // A stand-in, which is far cheaper than a real `Response`.
    const reader = { read, releaseLock() {}, async cancel() {} };
    const body = { getReader: () => reader, [Symbol.asyncIterator]: () => ({ next: read }) };
    return { ok: true, status: 200, statusText: "OK", url: "", headers, body } as unknown as Response;
  }

  async #read(): Promise<Read> {
    while (!this.#isPiDue) await this.#change();
    if (this.#writer.hasFrames) return { done: false, value: Buffer.from(this.#writer.takeFrames()) };
    // After a clean end pi would close the open blocks, as if they were whole.
    if (this.result?.kind !== "finished") throw new Error("The stream broke off.");
    return { done: true };
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }
}

/** An abort is the one error that no SDK retries. */
function callIsOver(): Error {
  return Object.assign(new Error("The model call is over."), { name: "AbortError" });
}

function explain(cause: unknown): string {
  if (!(cause instanceof Error)) return String(cause);
  if (cause.cause instanceof Error) return explain(cause.cause);
  // A host with several addresses fails with one error for each, and no message of its own.
  if (cause instanceof AggregateError) return explain(cause.errors[0]);
  return `The connection to the provider failed: ${cause.message}`;
}
