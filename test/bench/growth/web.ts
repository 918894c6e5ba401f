// The tools that read and show pages.
import { line, lines, times, type Work } from "./work.ts";

const html = (count: number) => `<title>Notes</title><article>${lines(count).replace(/.+/g, "<p>$&</p>")}</article>`;
const hit = (n: number) => ({ title: line(n), url: `https://garden.example/${n}`, content: lines(5) });

export const WEB: Work[] = [
  [
    "web_search, results in the answer",
    100,
    ({ serve, tool }, n) => {
      serve(JSON.stringify({ results: times(n, hit) }));
      return tool("web_search", { query: "garden", count: 20 });
    },
  ],
  ["web_fetch, paragraphs", 500, ({ serve, tool }, n) => tool("web_fetch", { url: serve(html(n)) })],
  ["browser, paragraphs", 500, ({ serve, tool }, n) => tool("browser", { action: "open", url: serve(html(n)) })],
  ["canvas, paragraphs", 2000, ({ tool }, n) => tool("canvas", { action: "present", html: html(n) })],
];
