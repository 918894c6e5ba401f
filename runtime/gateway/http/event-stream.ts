import type { ServerResponse } from "node:http";
import type { Observable } from "rxjs";

/** Proxies hang up on a response that has been silent for long. */
const KEEP_ALIVE_MS = 15_000;
/** For all clients together. Past it, those that are furthest behind are taken to have stopped reading. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;

const clients = new Set<ServerResponse>();
/** Never less than what waits for all clients. It is counted anew only when it passes the limit. */
let unsentAtMost = 0;

export type ServerEvent = readonly [name: string, data: unknown];

/** Sends server-sent events until they end or the client leaves. */
export function streamEvents(response: ServerResponse, events$: Observable<ServerEvent>): void {
  if (response.destroyed) return;
  const write = (text: string) => {
    if (unsentAtMost > MAX_UNSENT_BYTES) dropSlowest();
    if (response.destroyed) return;
    // A string would wait on the heap, and be counted in characters.
    const bytes = Buffer.from(text);
    unsentAtMost += bytes.length;
    response.write(bytes);
  };
  clients.add(response);
  response.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
  const keepAlive = setInterval(write, KEEP_ALIVE_MS, ":\n\n").unref();
  const subscription = events$.subscribe({
    next: ([name, data]) => write(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`),
    complete() {
      clearInterval(keepAlive);
      response.end();
    },
  });
  response.once("close", () => {
    clients.delete(response);
    clearInterval(keepAlive);
    subscription.unsubscribe();
  });
}

function dropSlowest(): void {
  const slowestFirst = [...clients].sort((a, b) => b.writableLength - a.writableLength);
  unsentAtMost = slowestFirst.reduce((sum, { writableLength }) => sum + writableLength, 0);
  for (const client of slowestFirst) {
    if (unsentAtMost <= MAX_UNSENT_BYTES) return;
    unsentAtMost -= client.writableLength;
    clients.delete(client);
    client.destroy();
  }
}
