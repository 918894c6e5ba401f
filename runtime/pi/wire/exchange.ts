import { zstdDecompressSync } from "node:zlib";
import type { Dialect, Finish } from "./dialects.ts";
import { EventMerger } from "./event-merger.ts";
import { type OutgoingRequest, post, type Receiver } from "./transport.ts";

/** What really happened on the wire. */
export type WireResult =
  | { readonly kind: "finished"; readonly finish: Finish }
  /** No status: the error came inside a stream that had begun well. */
  | { readonly kind: "error"; readonly text: string; readonly status?: number; readonly headers?: ResponseHeaders }
  | { readonly kind: "broken"; readonly text: string };

type ResponseHeaders = Record<string, string>;
type Head = { status: number; headers: ResponseHeaders };
type Read = { done: false; value: Uint8Array } | { done: true; value?: undefined };

export interface ExchangeOptions {
  readonly dialect: Dialect;
  readonly transport?: typeof post;
  /** How many characters of text may gather here. Each delta that joins another spares the SDK's and pi's work on it. */
  readonly slack?: () => number;
  edit(request: OutgoingRequest & { readonly body: string }): OutgoingRequest;
  onHead(head: Head): unknown;
  onProgress(): void;
  /** All that matters has arrived, or is about to: the rest of the response is not worth a long wait. */
  onWindingUp(): void;
}

const ERROR_BODY_LIMIT = 65_536;
/** Slack can shrink while text gathers, as when someone subscribes to partials, and no more text may come to show it. */
const MAX_GATHERING_MS = 1000;

/** One model call's request and response, standing between the provider's SDK and the network. */
export class Exchange implements Receiver {
  /** What pi is to use for this call. It is good for one request, so a retry inside an SDK goes nowhere. */
  readonly fetch: typeof fetch = (input, init) => this.#send(String(input), init);
  /** Set once the response is over. */
  result: WireResult | undefined;

  readonly #options: ExchangeOptions;
  readonly #merger: EventMerger;
  #head: Head | undefined;
  #errorBody: Uint8Array[] | undefined;
  #errorBytes = 0;
  #hangUp: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #gathering: NodeJS.Timeout | undefined;
  #overdue = false;
  #sent = false;

  constructor(options: ExchangeOptions) {
    this.#options = options;
    this.#merger = new EventMerger(options.dialect);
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
    const merger = this.#merger;
    if (merger.write(bytes)) this.#options.onProgress();
    if (merger.error !== undefined) this.hangUp();
    else if (merger.ended) this.#options.onWindingUp();
    if (this.#isOutputDue()) this.#wake?.();
  }

  end(cause?: unknown): void {
    this.result ??= this.#conclude(cause);
    this.#stopGathering();
    this.#wake?.();
  }

  #isOutputDue(): boolean {
    const { hasOutput, loneText } = this.#merger;
    if (loneText === undefined || this.#overdue || loneText >= (this.#options.slack?.() ?? 0)) return hasOutput;
    if (this.#gathering) return false;
    // The text before this may still be on its way through pi, and the slack out of date, so it is looked at again.
    setImmediate(() => this.#wake?.());
    this.#gathering = setTimeout(() => {
      this.#overdue = true;
      this.#wake?.();
    }, MAX_GATHERING_MS);
    return false;
  }

  #stopGathering(): void {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    this.#overdue = false;
  }

  #conclude(cause: unknown): WireResult {
    if (this.#head && this.#errorBody) {
      const { status, headers } = this.#head;
      const redirect = status < 400 && `The provider redirects to ${headers.location}. Correct its baseUrl.`;
      const text = redirect || Buffer.concat(this.#errorBody).toString().trim() || `HTTP ${status} with no body.`;
      return { kind: "error", text, status, headers };
    }
    this.#merger.end();
    const { error, finish, stray } = this.#merger;
    if (error !== undefined) return { kind: "error", text: error };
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
    while (!this.result && !this.#isOutputDue()) await this.#change();
    this.#stopGathering();
    if (this.#merger.hasOutput) return { done: false, value: Buffer.from(this.#merger.take()) };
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
