// A host that moves over with its configuration, its keys and its transcripts as they are.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { runEmbeddedPiAgent } from "../../../runtime/index.ts";
import { startBot, startProvider, storedMessages } from "../../support/bot.ts";
import { cli } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { apiKey, writeProfiles } from "../auth/open-pool.ts";
import { writeTranscript } from "../context/chat.ts";
import { turns } from "../context/samples.ts";
import { agentDirWith, embed } from "./embed.ts";

const referring = (source: string, id: string, provider = "anthropic") => ({
  type: "api_key",
  provider,
  keyRef: { source, provider: "default", id },
});

const openclawJson = (url: string) => ({
  meta: { lastTouchedVersion: "2026.4.25" },
  env: { vars: { HOME_KEY: "sk-home" }, shellEnv: { enabled: false } },
  auth: {
    profiles: { "anthropic:work": { provider: "anthropic", mode: "api_key", email: "ada@example.com" } },
    order: { anthropic: ["anthropic:work", "anthropic:home"] },
    cooldowns: { billingBackoffHours: 5 },
  },
  models: {
    mode: "merge",
    providers: {
      anthropic: { baseUrl: url, models: [], request: { allowPrivateNetwork: true } },
      moonshot: { baseUrl: `${url}/v1`, api: "openai-completions", models: [{ id: "kimi-k2.5", name: "Kimi" }] },
    },
  },
  agents: {
    defaults: {
      model: { primary: "anthropic/claude-sonnet-4-6", fallbacks: ["kimi"] },
      models: { "moonshot/kimi-k2.5": { alias: "Kimi", params: { temperature: 0.6 } } },
      thinkingDefault: "adaptive",
      blockStreamingDefault: "on",
      blockStreamingChunk: { minChars: 1, maxChars: 500 },
      compaction: { mode: "safeguard", memoryFlush: { enabled: true } },
      contextPruning: { mode: "cache-ttl", ttl: "1h" },
      heartbeat: { every: "30m", target: "last" },
      maxConcurrent: 4,
    },
    list: [
      { id: "main", default: true },
      { id: "family", name: "Family", tools: { allow: ["read"] } },
    ],
  },
  messages: { ackReactionScope: "group-mentions", queue: { mode: "collect" } },
  session: { dmScope: "per-channel-peer" },
  channels: { whatsapp: { dmPolicy: "allowlist", allowFrom: ["+15550100"], dmHistoryLimit: 2 } },
  gateway: { mode: "local", bind: "loopback", auth: { mode: "token", token: "a-long-enough-gateway-token" } },
  plugins: { entries: { whatsapp: { enabled: true } } },
});

test("its conversation goes on, through both keys to the fallback", async () => {
  const provider = await startProvider({ respond: "One.\n\nTwo." });
  provider.when({ key: "sk-work" }, { fail: "rate_limit" });
  provider.when({ key: "sk-home" }, { fail: "quota" });
  const agentDir = agentDirWith(
    {
      "anthropic:home": referring("env", "HOME_KEY"),
      "anthropic:work": { ...apiKey("sk-work"), email: "ada@example.com" },
      "moonshot:default": { type: "token", provider: "moonshot", tokenRef: { source: "env", id: "KIMI_TOKEN" } },
      "openai:vault": referring("exec", "openai/key", "openai"),
    },
    { lastGood: { anthropic: "anthropic:work" }, usageStats: { "anthropic:work": { lastUsed: 1 } } },
  );
  vi.stubEnv("KIMI_TOKEN", "sk-kimi");
  onTestFinished(() => void vi.unstubAllEnvs());
  const sessionFile = writeTranscript(turns(5, 10));
  const before = readFileSync(sessionFile, "utf8");

  const sent: string[] = [];
  const result = await runEmbeddedPiAgent({
    ...{ sessionFile, agentDir, workspaceDir: scratch(), config: openclawJson(provider.url) as any },
    sessionKey: "agent:family:whatsapp:direct:+15550100",
    prompt: "Still there?",
    onBlockReply: ({ text }) => sent.push(text),
  });

  expect(sent).toEqual(["One.", "Two."]);
  expect(provider.requests.map(({ key }) => key)).toEqual(["sk-work", "sk-home", "sk-kimi"]);
  expect(provider.requests[2]).toMatchObject({ tools: ["read"], messages: { length: 5 }, body: { temperature: 0.6 } });
  expect(result).toMatchObject({ agentId: "family", meta: { agentMeta: { sessionId: "s1", model: "kimi-k2.5" } } });
  expect(readFileSync(sessionFile, "utf8").startsWith(before)).toBe(true);
  expect(storedMessages(sessionFile).slice(10)).toEqual(["user: Still there?", "assistant: One.\n\nTwo."]);
});

test.each([
  [referring("env", "NOT_SET"), /the variable NOT_SET, which is not set/],
  [referring("exec", "anthropic/key"), /"exec", and only variables/],
])("a key that cannot be had by %j is explained, and the environment's is not used instead", async (profile, why) => {
  const { ask, provider, params } = await embed();
  vi.stubEnv("ANTHROPIC_API_KEY", "sk-env");
  onTestFinished(() => void vi.unstubAllEnvs());
  const config = { models: { providers: { anthropic: { baseUrl: provider.url } } } };
  const agentDir = agentDirWith({ "anthropic:a": profile });
  await expect(ask({ config, agentDir })).rejects.toMatchObject({
    reason: "auth",
    message: expect.stringMatching(why),
  });
  expect(provider.requestCount).toBe(0);
  expect((await ask({ config: params.config, agentDir })).request.key).toBe("sk-test");
});

test("a key that is referred to is never written into the file", async () => {
  const stateDir = scratch();
  const kept = { "anthropic:a": referring("env", "HOME_KEY") };
  const file = writeProfiles(stateDir, { ...kept, "anthropic:b": apiKey("sk-b") });
  writeFileSync(join(stateDir, "config.json5"), '{ env: { HOME_KEY: "sk-home" } }');
  expect((await cli(["auth", "remove", "anthropic:b", "--state-dir", stateDir])).code).toBe(0);
  expect(JSON.parse(readFileSync(file, "utf8")).profiles).toEqual(kept);
});

test.each([{ source: "env", id: "HOME_KEY" }, null, "vault:1"])(
  "a key beside the keyRef %j is used",
  async (keyRef) => {
    const { ask } = await embed({ config: { env: { HOME_KEY: "sk-home" } } });
    const agentDir = agentDirWith({ "anthropic:a": { ...apiKey("sk-own"), keyRef } });
    expect((await ask({ agentDir })).request.key).toBe("sk-own");
  },
);

test("a tenant's credentials cannot name a variable of the host's", async () => {
  const { runtime } = await startBot({ config: { env: { HOME_KEY: "sk-home" } } });
  const auth: any = { stolen: referring("env", "HOME_KEY") };
  expect(() => runtime.agent("acme", { auth })).toThrow(/auth\.stolen: the key itself is required/);
});

test("a session key that names an agent moves neither the session's keys nor its files", async () => {
  const stateDir = scratch();
  vi.stubEnv("PI_REACTOR_STATE_DIR", stateDir);
  onTestFinished(() => void vi.unstubAllEnvs());
  writeProfiles(stateDir, { "anthropic:a": apiKey("sk-stored") });
  const { ask } = await embed({
    steps: [
      { toolCalls: [{ name: "write", arguments: { path: "note.txt", content: "milk" } }] },
      "Noted.",
      { toolCalls: [{ name: "read", arguments: { path: "note.txt" } }] },
    ],
    config: { agents: { list: [{ id: "family" }] } },
  });
  const sessionKey = "agent:family:whatsapp:direct:1";
  await ask({ sessionKey, workspaceDir: undefined, agentId: "main" });
  expect((await ask({ sessionKey, workspaceDir: undefined })).request.toolResults).toMatchObject([{ text: "milk" }]);
  expect(await ask({ sessionKey })).toMatchObject({ result: { agentId: "family" }, request: { key: "sk-stored" } });
});
