import { privateAccessOf, type WebSettings } from "../../config/web.ts";
import { type Fetched, fetchPublic } from "../../net/public-fetch.ts";

const USER_AGENT = "Mozilla/5.0 (compatible; pi-reactor)";

/** Fetches a URL that the model chose, within the limits of `tools.web.fetch`. Only a 2xx answer resolves. */
export async function download(
  url: string,
  settings: WebSettings["fetch"],
  { accept, signal, maxBytes = settings.maxResponseBytes }: { accept: string; signal: AbortSignal; maxBytes?: number },
): Promise<Fetched> {
  const response = await fetchPublic(url, {
    maxBytes,
    signal,
    timeoutMs: settings.timeoutSeconds * 1000,
    maxRedirects: settings.maxRedirects,
    allowPrivate: privateAccessOf(settings.ssrfPolicy),
    headers: { accept, "user-agent": settings.userAgent ?? USER_AGENT },
  });
  if (response.status >= 300) throw new Error(`The server answered HTTP ${response.status}.`);
  return response;
}
