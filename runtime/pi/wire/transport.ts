import type { Dispatcher } from "undici";

export interface OutgoingRequest {
  readonly url: string;
  readonly headers: Record<string, string>;
  readonly body: string | Buffer[];
}

export interface Receiver {
  head(status: number, headers: Record<string, string>): void;
  data(bytes: Uint8Array): void;
  end(error?: unknown): void;
}

/** Where Node's `fetch` and every undici keep the dispatcher, and so a host's proxy and pool settings. */
const DISPATCHER = Symbol.for("undici.globalDispatcher.2");

/**
 * Posts a request and returns a function that hangs up. Redirects are not followed: they would take the key along.
 * A `fetch` of the host's own is always used. Node's is only web streams around the dispatcher, and those cost more
 * than all the rest of a call, so it is passed over.
 */
export function post(request: OutgoingRequest, receiver: Receiver): () => void {
  const dispatcher = (globalThis as { [DISPATCHER]?: Dispatcher })[DISPATCHER];
  const isNodes = /internal\/deps\/undici|lazyUndici/.test(Function.prototype.toString.call(fetch));
  return dispatcher && isNodes ? dispatch(request, receiver, dispatcher) : fetchWith(request, receiver);
}

function dispatch({ url, headers, body }: OutgoingRequest, receiver: Receiver, dispatcher: Dispatcher): () => void {
  const { origin, pathname, search } = new URL(url);
  let abort: (() => void) | undefined;
  let hungUp = false;
  dispatcher.dispatch(
    {
      origin,
      path: pathname + search,
      method: "POST",
      headers: { "user-agent": "node", ...headers, "accept-encoding": "identity", ...lengthOf(body) },
      // undici takes any iterable, though its types do not say so.
      body: body as string,
      // The call's idle timeout is the only one.
      headersTimeout: 0,
      bodyTimeout: 0,
    },
    {
      onRequestStart(controller) {
        abort = () => controller.abort(new Error("The call hung up."));
        if (hungUp) abort();
      },
      onResponseStart(_controller, status, headers) {
        if (status >= 200) receiver.head(status, readHeaders(headers));
      },
      onResponseData: (_controller, bytes) => receiver.data(bytes),
      onResponseEnd: () => receiver.end(),
      onResponseError: (_controller, error) => receiver.end(error),
    },
  );
  return () => {
    hungUp = true;
    // Never from inside one of the callbacks above, where undici's parser is at work.
    queueMicrotask(() => abort?.());
  };
}

/** Without it, a body in pieces would be sent chunked, which some proxies refuse. */
function lengthOf(body: OutgoingRequest["body"]) {
  if (typeof body === "string") return undefined;
  return { "content-length": String(body.reduce((sum, piece) => sum + piece.length, 0)) };
}

function readHeaders(headers: Record<string, string | string[] | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
}

function fetchWith({ url, headers, body }: OutgoingRequest, receiver: Receiver): () => void {
  const controller = new AbortController();
  const read = async () => {
    const { signal } = controller;
    const text = typeof body === "string" ? body : body.join("");
    const response = await fetch(url, { method: "POST", headers, body: text, redirect: "manual", signal });
    receiver.head(response.status, Object.fromEntries(response.headers));
    for await (const bytes of response.body ?? []) {
      receiver.data(bytes);
      if (controller.signal.aborted) return;
    }
  };
  read().then(
    () => receiver.end(),
    (error) => receiver.end(error),
  );
  return () => controller.abort();
}
