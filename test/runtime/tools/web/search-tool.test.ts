import { expect, test } from "vitest";
import { webSchema } from "../../../../runtime/config/web.ts";
import { webSearchTool } from "../../../../runtime/tools/web/search-tool.ts";
import { caller } from "../../../support/call-tool.ts";
import { startSite } from "../../../support/site.ts";

/** A service that gives these answers in turn. A number is a status. */
async function service(provider: string, ...answers: unknown[]) {
  const site = await startSite((_, response) => {
    const answer = answers.shift();
    if (typeof answer === "number") response.writeHead(answer).end("bad key sk-brave");
    else response.end(JSON.stringify(answer));
  });
  const { search } = webSchema.parse({ search: { provider, apiKey: "sk-brave", baseUrl: `${site.url}/base` } });
  return { ...site, search: caller(webSearchTool(search)) };
}

test("is not offered without a key, and SearXNG needs an address", () => {
  expect(webSearchTool(webSchema.parse({}).search)).toBeUndefined();
  expect(() => webSchema.parse({ search: { provider: "searxng" } })).toThrow("address of your instance");
});

test("asks Brave, waiting out its rate limit", async () => {
  const results = [{ title: "Q&amp;A", url: "https://a.example/", description: "It&#x27;s\nhere", age: "2 days ago" }];
  const brave = await service("brave", 429, { web: { results } }, { type: "search" });
  const { text } = await brave.search({ query: "a&count=9 ż", freshness: "week" });
  expect(text).toContain("1. Q&A\nhttps://a.example/\n(2 days ago) It's here");
  expect(brave.requests[1]).toMatchObject({
    url: "/base/res/v1/web/search?q=a%26count%3D9+%C5%BC&count=5&text_decorations=false&freshness=pw",
    headers: { "x-subscription-token": "sk-brave" },
  });
  expect((await brave.search({ query: "nothing" })).text).toBe("No results.");
  await expect(brave.search({ query: "word ".repeat(51) })).rejects.toThrow("50 words");
});

test("asks SearXNG, without Brave's key, and keeps to the count", async () => {
  const results = [1, 2, 3].map((n) => ({ title: `T${n}`, url: `https://a.example/${n}`, publishedDate: null }));
  const searxng = await service("searxng", { results });
  const { text } = await searxng.search({ query: "q", count: 2, freshness: "day" });
  expect(text.match(/T\d/g)).toEqual(["T1", "T2"]);
  expect(searxng.requests[0]!.url).toBe("/base/search?q=q&format=json&time_range=day");
  expect(searxng.requests[0]!.rawHeaders).not.toContain("sk-brave");
});

test.each([
  ["brave", 401, /^Brave Search answered HTTP 401\. Check tools\.web\.search\.apiKey\.$/],
  ["searxng", 403, /search\.formats/],
  ["searxng", 200, /did not answer with search results/],
])("%s answering %i gets a remedy", async (provider, status, message) => {
  await expect((await service(provider, status)).search({ query: "q" })).rejects.toThrow(message);
});
