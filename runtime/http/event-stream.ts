// Server-sent events as a `Response`, with one bound on what waits for all the clients of this process.
import { type Observable, Subscription } from "rxjs";

/** Proxies hang up on a response that has been silent for long. */
const KEEP_ALIVE_MS = 15_000;
/** Past it, the clients that are furthest behind are taken to have stopped reading. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;
/** What a server has taken is no longer counted, so it gets no more than this at a time. */
const MAX_CHUNK_BYTES = 64 * 2 ** 10;

const HEADERS = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };

const clients = new Set<Client>();
/** Never less than what waits for all clients. It is counted anew only when it passes the limit. */
let unsentAtMost = 0;

export function eventOf(data: unknown, name?: string): string {
  return `${name ? `event: ${name}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/** Sends each text, which is whole events, until they end, the client leaves or `signal` fires. */
export function eventStream(events$: Observable<string>, signal: AbortSignal, headers?: object): Response {
  const body = new ReadableStream<Uint8Array>(new Client(events$, signal), {
    highWaterMark: 0,
    size: (chunk) => chunk.length,
  });
  return new Response(body, { headers: { ...HEADERS, ...headers } });
}

/** The source of one response's body. It is among the `clients` until all of that has been read. */
class Client {
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  readonly #subscription = new Subscription();
  readonly #events$: Observable<string>;
  readonly #signal: AbortSignal;

  constructor(events$: Observable<string>, signal: AbortSignal) {
    this.#events$ = events$;
    this.#signal = signal;
  }

  get unsent(): number {
    return -(this.#controller.desiredSize ?? 0);
  }

  start(controller: ReadableStreamDefaultController<Uint8Array>): void {
    this.#controller = controller;
    clients.add(this);
    const keepAlive = setInterval(() => this.#write(":\n\n"), KEEP_ALIVE_MS).unref();
    const end = () => {
      this.#subscription.unsubscribe();
      this.pull();
    };
    this.#signal.addEventListener("abort", end);
    this.#subscription.add(() => {
      clearInterval(keepAlive);
      this.#signal.removeEventListener("abort", end);
    });
    const observer = { next: (text: string) => this.#write(text), error: () => this.drop(), complete: end };
    this.#subscription.add(this.#events$.subscribe(observer));
    if (this.#signal.aborted) end();
  }

  pull(): void {
    if (this.#subscription.closed && this.unsent === 0 && clients.delete(this)) this.#controller.close();
  }

  cancel(): void {
    clients.delete(this);
    this.#subscription.unsubscribe();
  }

  drop(): void {
    this.cancel();
    this.#controller.error(new Error("The event stream was cut off."));
  }

  #write(text: string): void {
    if (unsentAtMost > MAX_UNSENT_BYTES) dropSlowest();
    if (this.#subscription.closed) return;
    // A string would wait on the heap, and be counted in characters.
    const bytes = Buffer.from(text);
    unsentAtMost += bytes.length;
    for (let from = 0; from < bytes.length; from += MAX_CHUNK_BYTES) {
      this.#controller.enqueue(bytes.subarray(from, from + MAX_CHUNK_BYTES));
    }
  }
}

function dropSlowest(): void {
  const slowestFirst = [...clients].sort((a, b) => b.unsent - a.unsent);
  unsentAtMost = slowestFirst.reduce((sum, { unsent }) => sum + unsent, 0);
  for (const client of slowestFirst) {
    if (unsentAtMost <= MAX_UNSENT_BYTES) return;
    unsentAtMost -= client.unsent;
    client.drop();
  }
}
