// Serves each canvas at an address that cannot be guessed, on an origin that serves nothing else.
import { randomBytes } from "node:crypto";
import { createServer, type ServerResponse } from "node:http";
import { listenOnLoopback } from "../web/loopback.ts";

const COMMON_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-dns-prefetch-control": "off",
};

/** The model's page may run its own scripts. It has no origin, so no cookies or storage, and it can load nothing. */
export const PAGE_HEADERS = {
  ...COMMON_HEADERS,
  "content-security-policy":
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " +
    "img-src data: blob:; media-src data: blob:; font-src data:; form-action 'none'; base-uri 'none'",
};

/** `frame-src` also stops the page from sending its own frame elsewhere. */
const VIEWER_HEADERS = {
  ...COMMON_HEADERS,
  "content-security-policy":
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; frame-src 'self'; connect-src 'self'; " +
    "frame-ancestors 'none'",
};

const VIEWER = `<!doctype html>
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Canvas</title>
<style>body { margin: 0 } iframe { display: block; width: 100%; height: 100vh; border: 0 }</style>
<iframe title="Canvas" sandbox="allow-scripts"></iframe>
<script>
  const frame = document.querySelector("iframe");
  const events = new EventSource("events");
  events.onmessage = ({ data }) => {
    if (data !== "closed") return frame.setAttribute("src", "page?v=" + data);
    events.close();
    frame.replaceWith("This canvas was closed.");
  };
</script>`;

export interface Canvas {
  readonly url: string;
  readonly html: string;
  show(html: string): void;
  close(): void;
}

interface Shown {
  html: string;
  version: number;
  readonly viewers: Set<ServerResponse>;
}

export async function startCanvasServer() {
  const byToken = new Map<string, Shown>();

  const server = createServer((request, response) => {
    const [, token = "", part] = /^\/(\w+)\/(|page|events)(\?|$)/.exec(request.url ?? "") ?? [];
    const shown = byToken.get(token);
    if (!shown || request.method !== "GET") response.writeHead(404).end("There is no canvas here.");
    else if (part === "") response.writeHead(200, VIEWER_HEADERS).end(VIEWER);
    else if (part === "page") response.writeHead(200, PAGE_HEADERS).end(shown.html);
    else {
      response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
      response.write(`data: ${shown.version}\n\n`);
      shown.viewers.add(response.once("close", () => shown.viewers.delete(response)));
    }
  });
  const { origin, close } = await listenOnLoopback(server);

  function add(): Canvas {
    const token = randomBytes(16).toString("hex");
    const shown: Shown = { html: "", version: 0, viewers: new Set() };
    byToken.set(token, shown);
    return {
      url: `${origin}/${token}/`,
      get html() {
        return shown.html;
      },
      show(html) {
        shown.html = html;
        shown.version++;
        for (const viewer of shown.viewers) viewer.write(`data: ${shown.version}\n\n`);
      },
      close() {
        byToken.delete(token);
        for (const viewer of shown.viewers) viewer.end("data: closed\n\n");
        shown.viewers.clear();
      },
    };
  }

  return { add, close };
}
