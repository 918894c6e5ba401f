import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { settingsFor } from "../../../runtime/config/agent-settings.ts";
import { loadConfig, parseConfig } from "../../../runtime/config/load.ts";
import { resolveStateDir } from "../../../runtime/config/state-dir.ts";
import { scratch } from "../../support/scratch.ts";

afterEach(() => vi.unstubAllEnvs());

async function fromFile(text: string | Buffer) {
  const folder = scratch();
  writeFileSync(join(folder, "config.json5"), text);
  return { folder, ...(await loadConfig(undefined, folder)) };
}

describe("an object", () => {
  test("needs nothing in it", () => {
    const { config, ignored } = parseConfig({});
    expect(config.messages.queue).toEqual({ mode: "followup", debounceMs: 1000, cap: 20 });
    expect(config.agents.defaults.contextPruning.ttl).toBe(300_000);
    expect(ignored).toEqual([]);
  });

  test("is neither changed nor shared, and its variables stay text", () => {
    const params = { stop: [`\${HOME}`] };
    const input = { agents: { defaults: { workspace: "~/bot", odd: 1, models: { "a/b": { params } } } } };
    const before = structuredClone(input);
    const { defaults } = parseConfig(input).config.agents;
    expect(input).toEqual(before);
    params.stop.push("later");
    expect(defaults.models["a/b"]?.params).toEqual({ stop: [`\${HOME}`] });
    expect(defaults.workspace).toBe(join(homedir(), "bot"));
  });

  test.each([
    [{ agents: { defaults: { timeoutSeconds: "60" } } }, "agents.defaults.timeoutSeconds: expected number"],
    [{ agents: { defaults: { model: 4 } } }, "agents.defaults.model: expected string or object"],
    [{ agents: { defaults: { model: { fallbacks: "a/b" } } } }, "agents.defaults.model.fallbacks: expected array"],
    [{ agents: { defaults: { userTimezone: "Mars/Base" } } }, "userTimezone: expected a time zone"],
    [{ agents: { defaults: { blockStreamingChunk: { minChars: 9, maxChars: 5 } } } }, "must not exceed maxChars"],
    [{ agents: { defaults: { blockStreamingChunk: { maxChars: 1 } } } }, "blockStreamingChunk.maxChars"],
    [{ agents: { list: [{ id: "a" }, { id: "a" }] } }, "an id of its own"],
    [{ agents: { list: [{}] } }, "agents.list[0].id: this string is required"],
    [{ messages: { queue: { mode: "fifo" } } }, 'expected one of "followup", "collect"'],
    [
      { models: { providers: { "my.llm": { baseUrl: "localhost:80" } } } },
      'providers["my.llm"].baseUrl: expected a URL',
    ],
    [{ auth: { profiles: { "a:b": { access: "token" } } } }, "needs access, refresh and expires"],
    [{ agents: { defaults: { worksapce: "." } } }, 'agents.defaults.worksapce: unknown key. Did you mean "workspace"?'],
    [{ agents: { defaults: { timeoutMs: 5 } } }, 'Did you mean "timeoutSeconds"?'],
    [{ agents: { defaults: { model: { fallback: [] } } } }, 'Did you mean "fallbacks"?'],
    [{ models: { providers: { a: { base_url: "http://a" } } } }, 'Did you mean "baseUrl"?'],
    [{ tools: { denny: [] } }, 'Did you mean "deny"?'],
    [{ channels: { telegarm: {} } }, 'Did you mean "telegram"?'],
    [{ model: "a/b" }, 'Did you mean "agents.defaults.model"?'],
    [{ agents: { sandbox: { mode: "all" } } }, 'Did you mean "agents.defaults.sandbox"?'],
    [
      { agents: { defaults: { tools: { deny: ["exec"] } } } },
      'agents.defaults.tools: unknown key. Did you mean "tools"?',
    ],
    [{ agents: { list: [{ id: "a", systemPrompt: "Be brief." }] } }, '"agents.list[].promptSections.identity"'],
    [{ fallbacks: [] }, 'Did you mean "agents.defaults.model.fallbacks"?'],
    [{ providers: {} }, 'Did you mean "models.providers"?'],
    [null, "expected object"],
  ])("%j is refused", (input, message) => {
    expect(() => parseConfig(input)).toThrow(message);
  });

  test("an error lists each fault once and quotes no value", () => {
    const input = {
      agents: { defaults: { verboseDefault: "sk-secret-1" }, list: [{ id: "a" }] },
      models: { providers: { a: { baseUrl: "sk-secret-2", apikey: "sk-secret-3" } } },
    };
    expect(() => parseConfig(input)).toThrow(/^Invalid configuration:(\n[^\n]+){3}$/);
    expect(() => parseConfig(input)).not.toThrow(/sk-secret/);
  });
});

describe("a file", () => {
  test("may have a BOM, CRLF and comments, and its paths start at its folder", async () => {
    const { config, folder, file } = await fromFile(
      '\uFEFF// mine\r\n{ agents: { defaults: { workspace: "bot" } },\r\n extensions: ["./a.ts"], }\r\n',
    );
    expect(file).toBe(join(folder, "config.json5"));
    expect(config.agents.defaults.workspace).toBe(join(folder, "bot"));
    expect(config.extensions).toEqual([join(folder, "a.ts")]);
  });

  test("must exist only if it was named", async () => {
    const folder = scratch();
    expect((await loadConfig(undefined, folder)).file).toBeUndefined();
    await expect(loadConfig(join(folder, "x.json5"), folder)).rejects.toThrow(/x\.json5: there is no such file/);
  });

  test("with bad syntax is named, with the line", async () => {
    await expect(fromFile("{\n a: 1\n b: 2 }")).rejects.toThrow(
      /config\.json5 is not valid JSON5: .* line 3, column 2/,
    );
    await expect(fromFile(Buffer.from("\uFEFF{}", "utf16le"))).rejects.toThrow("Save it as UTF-8");
  });

  test("has its variables expanded, once", async () => {
    vi.stubEnv("SOME_KEY", `sk-$&-\${SOME_PORT}`);
    vi.stubEnv("SOME_PORT", "8080");
    const { config } = await fromFile(`{
      env: { vars: { OWN: "mine" } },
      gateway: { port: "\${SOME_PORT}", auth: { token: { source: "env", provider: "default", id: "SOME_PORT" } } },
      models: { providers: { a: { apiKey: "\${SOME_KEY}", headers: { x: "$\${KEPT} \${OWN}" } } } },
      plugins: { key: "\${NOT_SET}" },
    }`);
    expect(config.gateway).toMatchObject({ port: 8080, auth: { token: "8080" } });
    expect(config.models.providers.a).toMatchObject({ apiKey: `sk-$&-\${SOME_PORT}`, headers: { x: `\${KEPT} mine` } });
  });

  test("with a variable that is not set names it, and nothing else", async () => {
    await expect(fromFile(`{ channels: { telegram: { botToken: "\${NOT_SET}" } } }`)).rejects.toThrow(
      /config\.json5: channels\.telegram\.botToken: the environment variable NOT_SET is not set$/,
    );
  });
});

test("settings written for OpenClaw load", () => {
  const { config, ignored } = parseConfig({
    wizard: { lastRunAt: "2026-01-01" },
    auth: { profiles: { "anthropic:default": { provider: "anthropic", mode: "api_key" } } },
    agents: { defaults: { thinkingDefault: "adaptive", subagents: { model: { primary: "a/b" } } } },
    models: { mode: "merge", providers: { a: { baseUrl: "http://a", request: { allowPrivateNetwork: true } } } },
    tools: { web: { x_search: {}, search: { provider: "perplexity", apiKey: "not for Brave" } } },
    gateway: { bind: "tailnet" },
    messages: { queue: { mode: "steer-backlog" } },
  });
  expect(ignored).toEqual([
    "wizard",
    "models.mode",
    "models.providers.a.request",
    "tools.web.x_search",
    "tools.web.search",
    "gateway.bind",
  ]);
  expect(config.agents.defaults).toMatchObject({ thinkingDefault: "medium", subagents: { model: "a/b" } });
  expect(config.tools.web.search.apiKey).toBeUndefined();
  expect([config.gateway.bind, config.messages.queue.mode]).toEqual(["loopback", "steer"]);
});

test("an agent inherits what neither its entry nor its host sets", () => {
  const { config } = parseConfig({
    agents: {
      defaults: { model: { primary: "a/1", fallbacks: ["a/2"] }, sandbox: { mode: "off" }, skills: ["x"] },
      list: [{ id: "ops", model: "b/1", sandbox: { scope: "agent" }, skills: [], tools: { deny: ["exec"] } }],
    },
  });
  expect(settingsFor(config, "ops")).toMatchObject({
    model: { primary: "b/1", fallbacks: ["a/2"] },
    sandbox: { mode: "off", scope: "agent" },
    skills: [],
    tools: { deny: ["exec"] },
  });
  const own = settingsFor(config, "other", { model: { fallbacks: [] }, workspace: "/srv/other" });
  expect(own).toMatchObject({ model: { primary: "a/1", fallbacks: [] }, workspace: "/srv/other" });
  expect(config.agents.defaults.workspace).toBeUndefined();
});

test("the state folder is the one given, else the environment's, else in the home folder", () => {
  vi.stubEnv("PI_REACTOR_STATE_DIR", "/srv/state");
  expect([resolveStateDir("~/s"), resolveStateDir()]).toEqual([join(homedir(), "s"), "/srv/state"]);
  vi.stubEnv("PI_REACTOR_STATE_DIR", "");
  expect(resolveStateDir()).toBe(join(homedir(), ".pi-reactor"));
});
