// Between `node:http` and the web's `Request` and `Response`.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";

export type Handler = (request: Request) => Promise<Response>;

/** A listener for `http.createServer`, or for Express ahead of any body parser. */
export function toNodeListener(handler: Handler) {
  return async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    const left = new AbortController();
    outgoing.once("close", () => outgoing.writableEnded || left.abort());
    try {
      const request = requestOf(incoming, left.signal);
      const response = request ? await handler(request) : new Response(null, { status: 400 });
      // What is left of the body is dropped as it comes, so that the sender gets to read the response.
      incoming.removeAllListeners("data").resume();
      await send(response, outgoing, left.signal);
    } catch {
      outgoing.destroy();
    }
  };
}

/** Undefined if the web's standard has no room for it, as with the method TRACE. */
function requestOf(incoming: IncomingMessage, signal: AbortSignal): Request | undefined {
  const { method, url = "/", headersDistinct } = incoming;
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  const body = method === "GET" || method === "HEAD" ? undefined : bodyOf(incoming);
  try {
    const address = url.startsWith("/") ? new URL(`http://${incoming.headers.host || "localhost"}`).origin + url : url;
    return new Request(address, { method, headers, body, signal, duplex: "half" });
  } catch {
    return undefined;
  }
}

function bodyOf(incoming: IncomingMessage): ReadableStream<Uint8Array> {
  let isCancelled = false;
  return new ReadableStream({
    start(controller) {
      incoming.on("data", (chunk: Buffer) => {
        if (isCancelled) return;
        incoming.pause();
        controller.enqueue(chunk);
      });
      incoming.once("end", () => isCancelled || controller.close()).once("error", (error) => controller.error(error));
    },
    pull: () => void incoming.resume(),
    cancel() {
      isCancelled = true;
    },
  });
}

async function send({ status, headers, body }: Response, outgoing: ServerResponse, left: AbortSignal): Promise<void> {
  outgoing.setHeaders(headers).statusCode = status;
  if (!body) return void outgoing.end();
  const reader = body.getReader();
  // A stream that fails while the socket is full would otherwise be noticed only once the client reads again.
  reader.closed.catch(() => outgoing.destroy());
  const cancel = () => reader.cancel().catch(() => {});
  if (left.aborted) return cancel();
  left.addEventListener("abort", cancel);
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    if (!outgoing.write(next.value)) await once(outgoing, "drain", { signal: left });
  }
  outgoing.end();
}
