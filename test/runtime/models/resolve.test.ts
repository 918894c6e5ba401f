import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getSupportedThinkingLevels } from "@earendil-works/pi-ai";
import { getBuiltinModels, getBuiltinProviders } from "@earendil-works/pi-ai/providers/all";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { parseConfig } from "../../../runtime/config/load.ts";
import type { ConfigInput } from "../../../runtime/config/schema.ts";
import { DEFAULT_MODELS } from "../../../runtime/models/defaults.ts";
import { discoverChain } from "../../../runtime/models/discover.ts";
import { createModels } from "../../../runtime/models/resolve.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import { scratch } from "../../support/scratch.ts";
import { openPool } from "../auth/open-pool.ts";

afterEach(() => vi.unstubAllEnvs());

function modelsOf(input: ConfigInput = {}) {
  const { config } = parseConfig(input);
  return createModels({ config, settings: config.agents.defaults, catalogue });
}

const providers = (providers: any): ConfigInput => ({ models: { providers } });
const baseUrl = "http://127.0.0.1:1/v1";

test("every model of the catalogue resolves to what pi says of it", () => {
  const models = modelsOf();
  const usable = getBuiltinProviders().filter((name) => name !== "google-ai-ultra" && name !== "typesafe");
  expect(catalogue.providers).toEqual(usable.toSorted());
  for (const provider of usable) {
    const known = getBuiltinModels(provider);
    expect(catalogue.models(provider).map(({ id }) => id)).toEqual(known.map(({ id }) => id));
    for (const model of known) {
      const { id, api, baseUrl, reasoning, thinkingLevelMap, input, cost, contextWindow, maxTokens, compat } = model;
      expect(models.resolve(`${provider}/${id}`)).toMatchObject({
        ...{ id, api, baseUrl, reasoning, thinkingLevelMap, input, cost, contextWindow, maxTokens, compat },
        thinkLevels: getSupportedThinkingLevels(model),
      });
    }
  }
});

test.each(catalogue.providers.filter((name) => name !== "amazon-bedrock"))("%s has a default that it lists", (name) => {
  expect(catalogue.models(name).map(({ id }) => id)).toContain(DEFAULT_MODELS.get(name));
});

test("a configured model needs only an id, and a provider only an address", () => {
  const models = modelsOf(
    providers({ a: { baseUrl, models: [{ id: "org/m", contextWindow: 4096 }] }, b: { baseUrl } }),
  );
  expect(models.resolve("a/org/m")).toMatchObject({ id: "org/m", api: "openai-completions", maxTokens: 1024 });
  expect(models.resolve("org/m").ref).toBe("a/org/m");
  expect(models.resolve("b/any/thing:8b")).toMatchObject({ id: "any/thing:8b", baseUrl, thinkLevels: ["off"] });
  expect(models.resolve("qwen3:8b").ref).toBe("b/qwen3:8b");
  expect(() => models.resolve("a/other")).toThrow("The nearest are a/org/m");
});

test("an address alone redirects a provider of the catalogue", () => {
  const models = modelsOf(providers({ anthropic: { baseUrl }, openai: { baseUrl } }));
  expect(models.resolve("anthropic/claude-haiku-4-5")).toMatchObject({
    api: "anthropic-messages",
    baseUrl: "http://127.0.0.1:1",
    contextWindow: 200_000,
  });
  expect(["openai/gpt-5.5", "openai/qwen3"].map((ref) => models.resolve(ref).api)).toEqual([
    "openai-responses",
    "openai-completions",
  ]);
});

test.each([
  ["anthropic/claude-sonnet-7", "anthropic/claude-sonnet-5-6"],
  ["anthropic/claude-opus-4-10-20270101", "anthropic/claude-opus-4-8"],
  ["anthropic/claude-haiku-6", "anthropic/claude-haiku-5-5"],
  ["anthropic/claude-saga-7", "anthropic/claude-opus-5-6"],
  ["openai/gpt-7", "openai/gpt-5.5"],
  ["openai/gpt-7-sol", "openai/gpt-6.2-sol"],
  ["openai/gpt-5.6-mini", "openai/gpt-5.4-mini"],
  ["openai/ft:gpt-4o-mini:acme::1", "openai/gpt-4o-mini"],
  ["google/gemini-5-flash", "google/gemini-3.8-flash"],
  ["openrouter/anthropic/claude-sonnet-7", "openrouter/anthropic/claude-sonnet-5.6"],
])("%s is newer than the catalogue, and is taken to be like %s in all but price", (newer, sibling) => {
  const models = modelsOf();
  const { ref, id, name, cost, ...traits } = models.resolve(sibling);
  expect(models.resolve(newer)).toMatchObject({ ...traits, ref: newer, cost: undefined });
});

test.each([
  ["antropic/claude-sonnet-4-6", 'Did you mean "anthropic/claude-sonnet-4-6"?'],
  ["nowhere/model", 'Unknown provider "nowhere"'],
  ["constructor/model", "Unknown provider"],
  ["anthropic/claude-sonet-4-6", "The nearest are anthropic/claude-sonnet-4-6"],
  ["anthropic/claude-sonnet-4.6", "The nearest are anthropic/claude-sonnet-4-6"],
  ["anthropic/no-such-model", "list it under models.providers.anthropic.models"],
  ["anthropic/gpt-5.5", "Unknown model"],
  ["anthropic/", "Unknown model"],
  ["gtp-5.5", "openai/gpt-5.5"],
  [`openai/${"gpt-5 ".repeat(1e5)}`, "Unknown model"],
])("a name that is a mistake is refused (%#)", (name, message) => {
  expect(() => modelsOf().resolve(name)).toThrow(message);
});

test("a bare id goes to a provider that has a key, else to its maker", () => {
  const models = modelsOf();
  expect(models.resolve("gpt-5.5").ref).toBe("openai/gpt-5.5");
  expect(models.resolve("gpt-6-sol", ["anthropic", "openai-codex"]).ref).toBe("openai-codex/gpt-6-sol");
  expect(models.resolve("claude-sonnet-7").ref).toBe("anthropic/claude-sonnet-7");
});

test("the chain is the requested or primary model, then each fallback once", () => {
  const defaults = {
    model: { primary: "Fast", fallbacks: ["anthropic/claude-haiku-4-5", "openai/gpt-5.5"] },
    models: { "anthropic/claude-haiku-4-5": { alias: "fast", params: { temperature: 0 } } },
  };
  const models = modelsOf({ agents: { defaults } });
  const [first, ...rest] = models.chain(undefined, []);
  expect(first).toMatchObject({ id: "claude-haiku-4-5", params: { temperature: 0 } });
  expect(rest.map(({ id }) => id)).toEqual(["gpt-5.5"]);
  expect(models.chain("gpt-5.5", []).map(({ id }) => id)).toEqual(["gpt-5.5", "claude-haiku-4-5"]);
  expect(models.chain(undefined, [])[0]).toBe(first);
});

test("a provider alone means the agent's model on it, else its default", () => {
  const model = { primary: "openai/gpt-5.5", fallbacks: ["anthropic/claude-haiku-4-5"] };
  const models = modelsOf({ agents: { defaults: { model } } });
  expect(["openai/", "anthropic/", "xai/"].map((name) => models.chain(name, [])[0]?.ref)).toEqual([
    "openai/gpt-5.5",
    "anthropic/claude-haiku-4-5",
    `xai/${DEFAULT_MODELS.get("xai")}`,
  ]);
  expect(() => models.chain("amazon-bedrock/", [])).toThrow("Unknown model");
});

test("the default is a configured model, else one of a provider that has a key", () => {
  const local = modelsOf(providers({ a: { baseUrl, models: [{ id: "one" }, { id: "two" }] } }));
  expect(local.chain(undefined, ["anthropic", "a"])[0]?.ref).toBe("a/one");
  expect(modelsOf().chain(undefined, ["huggingface", "google"])[0]?.provider).toBe("google");
  expect(() => modelsOf().chain(undefined, ["amazon-bedrock"])).toThrow("Set ANTHROPIC_API_KEY");
});

describe("with only a server's address", () => {
  async function serve(answer: () => object | undefined) {
    const requests: string[] = [];
    const server = createServer((request, response) => {
      requests.push(`${request.url} ${request.headers.authorization}`);
      response.writeHead(answer() ? 200 : 404).end(JSON.stringify(answer()));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return { server, requests, baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` };
  }

  async function defaultOf(config: ConfigInput) {
    const [models, pool] = [modelsOf(config), await openPool(scratch(), { config })];
    return async () => {
      await models.discover(pool);
      return (await discoverChain(models.chain(undefined, await pool.providers()), pool))[0];
    };
  }

  const listing = { data: [{ id: "nomic-embed-text" }, { id: "Qwen/Qwen3-8B", max_model_len: 32_768 }] };

  test("its first chat model is asked for once", async () => {
    const { baseUrl, requests } = await serve(() => listing);
    const find = await defaultOf(providers({ local: { baseUrl, apiKey: "k" } }));
    await Promise.all([find(), find()]);
    expect(await find()).toMatchObject({ ref: "local/Qwen/Qwen3-8B", contextWindow: 32_768 });
    expect(requests).toEqual(["/v1/models Bearer k"]);
  });

  test("OPENAI_BASE_URL is enough", async () => {
    vi.stubEnv("OPENAI_BASE_URL", (await serve(() => listing)).baseUrl);
    expect(await (await defaultOf({}))()).toMatchObject({ id: "Qwen/Qwen3-8B", api: "openai-completions" });
  });

  test("one that has no list is called all the same", async () => {
    const { baseUrl } = await serve(() => undefined);
    expect((await (await defaultOf(providers({ local: { baseUrl } })))())?.ref).toBe("local/default");
  });

  test("one that is empty or down is reported, and asked again", async () => {
    let answer: object = { data: [] };
    const { baseUrl, server } = await serve(() => answer);
    const find = await defaultOf(providers({ local: { baseUrl } }));
    await expect(find()).rejects.toThrow("lists no chat model");
    answer = listing;
    expect((await find())?.id).toBe("Qwen/Qwen3-8B");
    server.close().closeAllConnections();
    await expect((await defaultOf(providers({ local: { baseUrl } })))()).rejects.toThrow(
      /127\.0\.0\.1:\d+ did not answer/,
    );
  });
});
