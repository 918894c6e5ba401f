import { messageOf, ReactorError } from "../config/error.ts";
import type { PrivateAccess } from "./address-guard.ts";

export interface FetchOptions {
  /** Counted after decompression. */
  readonly maxBytes: number;
  /** For all hops and the body together. */
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  readonly allowPrivate?: PrivateAccess;
  /** Goes by the process's proxy, which looks names up itself: only addresses that are written out can be checked. */
  readonly viaProxy?: boolean;
  /** 5 by default. */
  readonly maxRedirects?: number;
  /** Once a redirect leaves the first origin, only `accept` and `user-agent` are still sent. */
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Fetched {
  /** Where the redirects ended. */
  readonly url: string;
  readonly status: number;
  /** The whole header, or "". */
  readonly contentType: string;
  readonly body: Buffer;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HARMLESS_HEADERS = /^(accept|user-agent)$/i;

/**
 * GETs a URL that an untrusted party chose. Any final status resolves. It rejects with the signal's reason, or with a
 * ReactorError: `bad_url`, `private_address`, `too_many_redirects`, `too_large`, `timeout` or `fetch_failed`.
 */
export async function fetchPublic(url: string, options: FetchOptions): Promise<Fetched> {
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new ReactorError("timeout", `The request took more than ${options.timeoutMs / 1000} s.`)),
    options.timeoutMs,
  );
  const signal = options.signal ? AbortSignal.any([options.signal, deadline.signal]) : deadline.signal;
  try {
    return await follow(url, options, signal);
  } catch (error) {
    signal.throwIfAborted();
    const cause = (error instanceof TypeError && error.cause) || error;
    if (cause instanceof ReactorError) throw cause;
    const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    throw new ReactorError("fetch_failed", `The request failed: ${reason}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

async function follow(start: string, options: FetchOptions, signal: AbortSignal): Promise<Fetched> {
  const { guardedLookup, parseWebUrl } = await import("./address-guard.ts");
  const { Agent, fetch, getGlobalDispatcher } = await import("undici");
  const { maxRedirects = 5, allowPrivate = false } = options;
  let url = parseWebUrl(start);
  let headers = Object.entries(options.headers ?? {});

  for (let hop = 0; hop <= maxRedirects; hop++) {
    if (url.username || url.password) throw new ReactorError("bad_url", "A URL may not hold a user name or password.");
    // A dispatcher for each hop, so that no socket opened under one caller's rights serves another.
    const dispatcher = new Agent({ connect: { lookup: guardedLookup(url, allowPrivate) } });
    try {
      const response = await fetch(url, {
        dispatcher: options.viaProxy ? getGlobalDispatcher() : dispatcher,
        headers,
        signal,
        redirect: "manual",
      });
      const location = response.headers.get("location");
      if (location === null || !REDIRECTS.has(response.status)) {
        const contentType = response.headers.get("content-type") ?? "";
        const body = await readAtMost(response.body ?? [], options.maxBytes);
        return { url: url.href, status: response.status, contentType, body };
      }
      await response.body?.cancel();
      // Headers arrive as Latin-1, and servers write UTF-8.
      const next = parseWebUrl(Buffer.from(location, "latin1").toString(), url);
      if (next.origin !== url.origin) headers = headers.filter(([name]) => HARMLESS_HEADERS.test(name));
      url = next;
    } finally {
      await dispatcher.destroy();
    }
  }
  throw new ReactorError("too_many_redirects", `The request was redirected more than ${maxRedirects} times.`);
}

async function readAtMost(body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) throw new ReactorError("too_large", `The response is larger than ${maxBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
