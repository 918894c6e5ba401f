import { readFileSync } from "node:fs";
import { findEnvKeys } from "@earendil-works/pi-ai/compat";
import { afterEach, expect, test, vi } from "vitest";
import { missingKeyMessage } from "../../../runtime/auth/profiles.ts";
import { parseConfig } from "../../../runtime/config/load.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import { scratch } from "../../support/scratch.ts";
import { apiKey, openPool, sonnet, writeProfiles } from "./open-pool.ts";

afterEach(() => vi.unstubAllEnvs());

/** Every credential that a run could come to use, in order. */
async function credentials(pool: Awaited<ReturnType<typeof openPool>>, model = sonnet, prefer?: string) {
  const tried: string[] = [];
  for (;;) {
    const { profileId } = await pool.choose(model, { prefer, tried });
    if (profileId === undefined) return Promise.all(tried.map((id) => pool.credential(id, model)));
    tried.push(profileId);
  }
}

const keys = async (...args: Parameters<typeof credentials>) => (await credentials(...args)).map((c) => c.apiKey);

test("the environment gives plain, numbered and listed keys", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", " one\n");
  vi.stubEnv("ANTHROPIC_API_KEY_2", "two");
  vi.stubEnv("ANTHROPIC_API_KEYS", "three, one,four");
  vi.stubEnv("GITHUB_TOKEN", "for something else");
  const pool = await openPool(scratch());
  expect(await keys(pool)).toEqual(["one", "two", "three", "four"]);
  expect(await pool.providers()).toEqual(["anthropic"]);
});

test("the variable that a missing key's message names is the one that pi and the pool read", async () => {
  for (const provider of catalogue.providers.filter((name) => !/codex|bedrock/.test(name))) {
    const variable = /Set (\w+)/.exec(missingKeyMessage(provider, catalogue))![1]!;
    vi.stubEnv(variable, "some-key");
    expect(findEnvKeys(provider)).toContain(variable);
    expect(await (await openPool(scratch())).providers()).toContain(provider);
  }
});

test("a key that is set after it was missed is found", async () => {
  const pool = await openPool(scratch());
  expect(await pool.choose(sonnet, { tried: [] })).toEqual({ reason: "auth" });
  vi.stubEnv("ANTHROPIC_API_KEY", "late");
  expect(await keys(pool)).toEqual(["late"]);
});

test("ANTHROPIC_BASE_URL redirects the environment's key and no other", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "env");
  vi.stubEnv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1/");
  const using = async (options: Parameters<typeof openPool>[1]) => credentials(await openPool(scratch(), options));
  expect(await using({})).toEqual([{ apiKey: "env", baseUrl: "http://127.0.0.1:1" }]);
  expect(await using({ host: { anthropic: "own" } })).toEqual([{ apiKey: "own" }]);
  const config = { models: { providers: { anthropic: { baseUrl: "http://127.0.0.1:2" } } } };
  expect(await using({ config })).toEqual([{ apiKey: "env" }]);
});

test("explicit credentials exclude the environment's: logins first, the provider's apiKey last", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "env");
  const state = scratch();
  const login = { type: "oauth", provider: "anthropic", access: "login", refresh: "r", expires: Date.now() + 1e6 };
  writeProfiles(state, { "anthropic:a": apiKey("!echo literal"), "anthropic:b": login });
  const config = {
    models: { providers: { anthropic: { apiKey: "HOME" } } },
    auth: { profiles: { "anthropic:c": { key: "inline" }, "anthropic:a": { mode: "api_key" } } },
  };
  expect(await keys(await openPool(state, { config }))).toEqual(["login", "!echo literal", "inline", "HOME"]);
});

test("auth.order is exhaustive, even for a preferred profile", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "env");
  const state = scratch();
  writeProfiles(state, { a: apiKey("a"), b: apiKey("b"), c: apiKey("c") });
  const ordered = (anthropic: string[]) => ({ auth: { order: { anthropic } } });
  const pool = await openPool(state, { config: ordered(["c", "gone", "a"]) });
  expect(await keys(pool, sonnet, "b")).toEqual(["c", "a"]);
  expect(await keys(pool, sonnet, "a")).toEqual(["a", "c"]);
  expect(await keys(await openPool(state, { config: ordered(["gone"]) }))).toEqual([]);
  expect(missingKeyMessage("anthropic", catalogue, parseConfig(ordered([])).config)).toContain("auth.order.anthropic");
});

test("with no order, new sessions take turns", async () => {
  const pool = await openPool(scratch(), { host: { anthropic: ["a", "b"] } });
  const next = async () => (await pool.choose(sonnet, { tried: [] })).profileId;
  expect([await next(), await next(), await next()]).toEqual(["anthropic:host", "anthropic:host-2", "anthropic:host"]);
});

test("an agent's own keys are all that it uses, and serve no other", async () => {
  const state = scratch();
  writeProfiles(state, { "anthropic:main": apiKey("main's") });
  const config = { models: { providers: { anthropic: { apiKey: "shared" } } } };
  expect(await keys(await openPool(state, { config, host: { anthropic: "own" } }))).toEqual(["own"]);
  expect(await keys(await openPool(state, { config, host: { profiles: { x: apiKey("x") } } }))).toEqual(["x"]);
  expect(await keys(await openPool(state, { config, agentId: "other" }))).toEqual(["shared"]);
  for (const anthropic of ["", [], undefined]) {
    await expect(openPool(state, { config, host: { anthropic } as any })).rejects.toThrow("auth.anthropic");
  }
});

test("a key is given to its own provider only", async () => {
  const pool = await openPool(scratch(), { host: { openai: "theirs" } });
  await expect(pool.credential("openai:host", sonnet)).rejects.toMatchObject({ code: "auth" });
});

test("a server with an address needs no key", async () => {
  vi.stubEnv("OPENAI_API_KEY", "not for that server");
  const pool = await openPool(scratch(), { config: { models: { providers: { local: { baseUrl: "http://a" } } } } });
  expect(await keys(pool, { ...sonnet, provider: "local" })).toEqual(["none"]);
});

test("edits to the file count at once, however it was saved", async () => {
  const state = scratch();
  writeProfiles(state, { a: apiKey("old") });
  const pool = await openPool(state);
  expect(await keys(pool)).toEqual(["old"]);
  writeProfiles(state, `\uFEFF${JSON.stringify({ profiles: { a: apiKey("new") } }, null, 1).replaceAll("\n", "\r\n")}`);
  expect(await keys(pool)).toEqual(["new"]);
});

test.each([
  '{ "profiles": { "a": { "key": sk-secret-1 } } }',
  '{ "profiles": { "a": { "type": "api_key", "provider": "anthropic", "token": "sk-secret-1" } } }',
  '{ "version": 2, "profiles": {} }',
  "[]",
  "null",
])("a damaged file is named, not quoted, and left alone: %s", async (text) => {
  const state = scratch();
  const file = writeProfiles(state, text);
  const error = await (await openPool(state)).choose(sonnet, { tried: [] }).catch((error) => error);
  expect(error.message).toContain(file);
  expect(error.message).not.toContain("sk-secret");
  expect(readFileSync(file, "utf8")).toBe(text);
});

test("redaction covers replaced and unused keys and secret headers, but no placeholder", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "sk-unused");
  const state = scratch();
  writeProfiles(state, { a: apiKey("sk-old") });
  const local = { baseUrl: "http://a", headers: { Authorization: "Bearer hdr-123", "X-Title": "my-bot" } };
  const pool = await openPool(state, { config: { models: { providers: { local } } } });
  await pool.providers();
  writeProfiles(state, { a: apiKey("sk-old-2") });
  await pool.providers();
  expect(pool.redact("sk-old sk-old-2 sk-unused hdr-123 my-bot none")).toBe(`${"[redacted] ".repeat(4)}my-bot none`);
});

test("redaction covers the configuration's other secrets", async () => {
  const config = {
    channels: { telegram: { botToken: "123:bot-secret" } },
    gateway: { auth: { token: "gateway-secret-0123456789" } },
    cluster: { databaseUrl: "postgres://bot:db-secret@db.test/bot" },
    env: { SEARCH_API_KEY: "env-secret", KEY_FILE: "/etc/key-file" },
  };
  const pool = await openPool(scratch(), { config });
  expect(pool.redact("123:bot-secret gateway-secret-0123456789 db-secret env-secret /etc/key-file db.test")).toBe(
    `${"[redacted] ".repeat(4)}/etc/key-file db.test`,
  );
});

test("any string is an agent's id, even half a character", async () => {
  const pool = await openPool(scratch(), { agentId: "\ud800", host: { anthropic: "sk-own" } });
  expect(await pool.providers()).toEqual(["anthropic"]);
});

test("a provider's name that is spelt otherwise never leaves the calls to the environment's key", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "the host's");
  const stateDir = scratch();
  writeProfiles(stateDir, { "anthropic:a": { type: "api_key", provider: " Anthropic", key: "stored" } });
  expect(await keys(await openPool(stateDir))).toEqual(["stored"]);
  expect(await keys(await openPool(scratch(), { host: { ANTHROPIC: "tenant's" } }))).toEqual(["tenant's"]);
  await expect(openPool(scratch(), { host: { antropic: "tenant's" } })).rejects.toThrow("nearest are anthropic");
  const config = { models: { providers: { Anthropic: { apiKey: "configured" } } } };
  await expect(openPool(scratch(), { config })).rejects.toThrow('Did you mean "anthropic"?');
});
