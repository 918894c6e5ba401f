/** A model server, and the headers that sign a request to it. */
export interface Endpoint {
  readonly baseUrl: string;
  readonly headers: Readonly<Record<string, string>>;
}

const MAX_BYTES = 16 * 2 ** 20;
/** A proxy's server is down, or llama.cpp is still loading its model. */
const NOT_UP = [502, 503, 504];

/**
 * Asks a model server about itself. Undefined if it answers with an error or with anything but JSON. Rejects if it is
 * down, and with a `TimeoutError` if it is slow. With a `body` it is a POST.
 */
export async function getJson(
  { baseUrl, headers }: Endpoint,
  path: string,
  ms: number,
  body?: object,
): Promise<unknown> {
  const response = await fetch(baseUrl + path, {
    headers: { ...headers, ...(body && { "content-type": "application/json" }) },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    // A redirect would take the key along.
    redirect: "manual",
    signal: AbortSignal.timeout(ms),
  });
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of response.body ?? []) {
    bytes += piece.length;
    if (bytes > MAX_BYTES) return undefined;
    pieces.push(piece);
  }
  if (NOT_UP.includes(response.status)) throw new Error("The server is not up.", { cause: { code: response.status } });
  try {
    return response.ok ? JSON.parse(Buffer.concat(pieces).toString()) : undefined;
  } catch {
    return undefined;
  }
}
