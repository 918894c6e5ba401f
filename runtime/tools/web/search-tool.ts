import { setTimeout as delay } from "node:timers/promises";
import type { WebSettings } from "../../config/web.ts";
import { fetchPublic } from "../../net/public-fetch.ts";
import { type BuiltinTool, textResult } from "../tool.ts";
import { brave, type Hit, type Query, type SearchEngine, searxng } from "./search-engines.ts";
import { untrusted } from "./untrusted.ts";

type Settings = WebSettings["search"];
type Params = Omit<Query, "count"> & { readonly count?: number };

const parameters = {
  type: "object",
  required: ["query"],
  properties: {
    query: { type: "string" },
    count: { type: "integer", minimum: 1, maximum: 20 },
    freshness: { type: "string", enum: ["day", "week", "month", "year"] },
  },
};

const BRAVE_URL = "https://api.search.brave.com";
const MAX_ANSWER_BYTES = 5_000_000;
/** Brave's smallest plan allows one request a second, and models search several things at once. */
const RATE_LIMIT_RETRIES = 3;
const RATE_WINDOW_MS = 1000;

/** Undefined unless there is a Brave key or a SearXNG instance. */
export function webSearchTool(settings: Settings): BuiltinTool<Params> | undefined {
  const apiKey = settings.apiKey ?? process.env.BRAVE_API_KEY;
  const engine = settings.provider === "searxng" ? searxng() : apiKey && brave(apiKey.trim());
  if (!settings.enabled || !engine) return undefined;
  return {
    name: "web_search",
    description: "Search the web. Gives titles, URLs and snippets.",
    parameters,
    async execute(_id, params, signal) {
      const query = { ...params, query: params.query.trim(), count: params.count ?? settings.maxResults };
      if (!query.query) throw new Error("The query is empty.");
      const hits = (await search(engine, query, settings, signal)).slice(0, query.count);
      return textResult(hits.length ? untrusted(hits.map(describe).join("\n\n")) : "No results.");
    },
  };
}

async function search(engine: SearchEngine, query: Query, settings: Settings, signal: AbortSignal) {
  const url = new URL(settings.baseUrl ?? BRAVE_URL);
  url.pathname = url.pathname.replace(/\/?$/, `/${engine.path}`);
  url.search = new URLSearchParams(engine.search(query)).toString();
  const ask = () =>
    fetchPublic(url.href, {
      signal,
      maxBytes: MAX_ANSWER_BYTES,
      timeoutMs: settings.timeoutSeconds * 1000,
      headers: { accept: "application/json", ...engine.headers },
      // The host chose this address, and SearXNG usually runs on its own network.
      allowPrivate: [url.host],
    });

  let response = await ask();
  for (let retry = 0; response.status === 429 && retry < RATE_LIMIT_RETRIES; retry++) {
    await delay(RATE_WINDOW_MS, undefined, { signal });
    response = await ask();
  }
  // The body stays out of errors, since it may repeat the key.
  if (response.status !== 200) {
    const remedy = response.status === 429 ? "Its rate limit or quota is spent." : engine.remedies[response.status];
    throw new Error(`${engine.name} answered HTTP ${response.status}. ${remedy ?? "Try again later."}`);
  }
  try {
    return engine.answer.parse(JSON.parse(response.body.toString()));
  } catch {
    throw new Error(`${engine.name} did not answer with search results. Check tools.web.search.baseUrl.`);
  }
}

function describe({ title, url, snippet, date }: Hit, index: number): string {
  const lines = [`${index + 1}. ${title}`, url, date ? `(${date}) ${snippet}` : snippet];
  return lines
    .map((line) => /^.{0,1000}/u.exec(line.replace(/\s+/g, " "))?.[0])
    .join("\n")
    .trimEnd();
}
