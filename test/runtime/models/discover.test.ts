import { json } from "node:stream/consumers";
import { afterEach, expect, test, vi } from "vitest";
import { parseConfig } from "../../../runtime/config/load.ts";
import { discoverChain } from "../../../runtime/models/discover.ts";
import { createModels } from "../../../runtime/models/resolve.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import { scratch } from "../../support/scratch.ts";
import { startSite } from "../../support/site.ts";
import { openPool } from "../auth/open-pool.ts";
import { call } from "../pi/wire/calls.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

/** Answers each path with its entry: JSON, a status, or for "hangs" nothing at all. */
async function server(paths: Record<string, unknown>) {
  const site = await startSite(async (request, response) => {
    if (request.method === "POST") await json(request);
    const answer = paths[request.url!] ?? 404;
    if (typeof answer === "number") response.writeHead(answer).end();
    else if (answer !== "hangs") response.end(JSON.stringify(answer));
  });
  return { baseUrl: `${site.url}/v1`, paths, asked: () => site.requests.map(({ url }) => url) };
}

/** Gives a function that describes the chain, as each run does. */
async function chainOf(providers: object, primary = "local/m", ...fallbacks: string[]) {
  const input: any = { models: { providers }, agents: { defaults: { model: { primary, fallbacks } } } };
  const { config } = parseConfig(input);
  const models = createModels({ config, settings: config.agents.defaults, catalogue });
  const pool = await openPool(scratch(), { config: input });
  return async () => discoverChain(models.chain(undefined, await pool.providers()), pool);
}

const llamaCpp = (n_ctx: number) => ({ "/v1/models": { data: [{ id: "m", owned_by: "llamacpp", meta: { n_ctx } }] } });
const ollama = (capabilities: string[], architecture = "qwen3", digest = "1") => ({
  "/v1/models": { data: [{ id: "m:latest" }] },
  "/api/tags": { models: [{ name: "m:latest", digest }] },
  "/api/show": {
    capabilities,
    model_info: { "general.architecture": architecture, [`${architecture}.context_length`]: 40_960 },
  },
});

test.each([
  [undefined, { contextWindow: 8192, maxTokens: 2048 }],
  [4096, { contextWindow: 4096, maxTokens: 1024 }],
  [32_768, { contextWindow: 8192, maxTokens: 2048 }],
])("a configured window of %s can narrow the server's, but not widen it", async (contextWindow, sizes) => {
  const { baseUrl } = await server(llamaCpp(8192));
  const chain = await chainOf({ local: { baseUrl, models: [{ id: "m", contextWindow }] } });
  expect(await chain()).toMatchObject([sizes]);
});

test("a model stays the same object while its server says the same", async () => {
  const chain = await chainOf({ local: { baseUrl: (await server(llamaCpp(8192))).baseUrl } });
  expect((await chain())[0]).toBe((await chain())[0]);
});

test.each([
  [["completion"], {}, { tools: false, input: ["text"], thinkLevels: ["off"] }],
  [["completion"], { reasoning: true, input: ["text", "image"] }, { input: ["text"], reasoning: false }],
  [["tools", "vision", "thinking"], {}, { tools: true, input: ["text", "image"], reasoning: true }],
  [["vision", "thinking"], { reasoning: false, input: ["text"] }, { input: ["text"], reasoning: false }],
])("an Ollama model with %j, configured as %j", async (capabilities, entry, expected) => {
  const { baseUrl } = await server(ollama(capabilities));
  const chain = await chainOf({ local: { baseUrl, models: [{ id: "m", ...entry }] } });
  expect(await chain()).toMatchObject([{ api: "ollama", contextWindow: 40_960, ...expected }]);
});

test("gpt-oss on Ollama has three levels, and cannot be told not to think", async () => {
  const chain = await chainOf({ local: { baseUrl: (await server(ollama(["thinking"], "gptoss"))).baseUrl } });
  expect(await chain()).toMatchObject([{ thinkLevels: ["low", "medium", "high"] }]);
});

test("Ollama is asked about a model again only when its digest has changed", async () => {
  const { baseUrl, paths, asked } = await server(ollama([]));
  const chain = await chainOf({ local: { baseUrl } });
  await chain();
  await chain();
  Object.assign(paths, ollama(["tools"], "qwen3", "2"));
  expect(await chain()).toMatchObject([{ tools: true }]);
  expect(asked().filter((path) => path === "/api/show")).toHaveLength(2);
});

test("Ollama is recognised behind OPENAI_BASE_URL, and where its model is fully described", async () => {
  const { baseUrl } = await server(ollama([]));
  const described = { local: { baseUrl, api: "openai-completions", models: [{ id: "m", contextWindow: 9000 }] } };
  expect(await (await chainOf(described))()).toMatchObject([{ api: "ollama", contextWindow: 9000 }]);
  vi.stubEnv("OPENAI_BASE_URL", baseUrl);
  expect(await (await chainOf({}, "openai/m"))()).toMatchObject([{ api: "ollama" }]);
});

test.each([
  [undefined, 4096],
  [32_768, 32_768],
])("behind a proxy that hides Ollama's own API, a configured window of %s gives %i", async (configured, used) => {
  const { baseUrl } = await server({ "/v1/models": { data: [{ id: "m:latest", owned_by: "library" }] } });
  const chain = await chainOf({ local: { baseUrl, models: [{ id: "m", contextWindow: configured }] } });
  expect(await chain()).toMatchObject([{ api: "openai-completions", contextWindow: used }]);
});

test("an Ollama that is slow to list its models is recognised at the first run", async () => {
  const { baseUrl } = await server({ ...ollama([]), "/v1/models": "hangs", "/api/ps": { models: [] } });
  expect(await (await chainOf({ local: { baseUrl } }))()).toMatchObject([{ api: "ollama", contextWindow: 40_960 }]);
});

test("nothing is asked about a model of the catalogue behind a proxy", async () => {
  const { baseUrl, asked } = await server({});
  const chain = await chainOf({ anthropic: { baseUrl, apiKey: "k" } }, "anthropic/claude-sonnet-4-6");
  expect(await chain()).toHaveLength(1);
  expect(asked()).toEqual([]);
});

test.each([[404], [401], [500], ["hangs"], ["a web page"], [{ data: [{ id: "m", meta: "odd" }] }], [{ data: 7 }]])(
  "a server whose list is %j keeps its model as configured, and is waited for once",
  async (list) => {
    const { baseUrl, asked } = await server({ "/v1/models": list });
    const chain = await chainOf({ local: { baseUrl } });
    expect(await chain()).toMatchObject([{ api: "openai-completions", contextWindow: 128_000 }]);
    const before = asked();
    await chain();
    expect(asked()).toEqual(before);
  },
);

test("another server's new window is noticed within a minute, with no run waiting for it", async () => {
  const vllm = (max_model_len: number) => ({ "/v1/models": { data: [{ id: "m", max_model_len }] } });
  const { baseUrl, paths } = await server(vllm(8000));
  const chain = await chainOf({ local: { baseUrl } });
  await chain();
  Object.assign(paths, vllm(9000));
  vi.setSystemTime(Date.now() + 61_000);
  expect(await chain()).toMatchObject([{ contextWindow: 8000 }]);
  await vi.waitFor(async () => expect(await chain()).toMatchObject([{ contextWindow: 9000 }]), 20_000);
});

test("a fallback that does not answer holds up no run", async () => {
  const [first, spare] = [await server(llamaCpp(8192)), await server({ "/api/tags": "hangs" })];
  const chain = await chainOf(
    { local: { baseUrl: first.baseUrl }, ollama: { baseUrl: spare.baseUrl } },
    "local/m",
    "ollama/m",
  );
  for (let run = 0; run < 3; run++) expect(await chain()).toHaveLength(2);
  await vi.waitFor(() => expect(spare.asked()).toEqual(["/api/tags"]), 20_000);
});

test("an Ollama that comes up after the run began is still spoken to in its own API", async () => {
  const { baseUrl, paths, asked } = await server({ "/v1/models": 503 });
  const [model] = await (await chainOf({ local: { baseUrl } }))();
  Object.assign(paths, ollama([]), { "/api/chat": { message: { content: "Hi" }, done: true } });
  expect(await call(model)).toMatchObject({ failure: undefined, message: { content: [{ text: "Hi" }] } });
  expect(asked().at(-1)).toBe("/api/chat");
});
