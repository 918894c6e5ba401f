import { afterEach, expect, test, vi } from "vitest";
import { startProvider, startRuntime } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { apiKey, writeProfiles } from "./open-pool.ts";

afterEach(() => vi.unstubAllEnvs());

const OLD = "azure-openai-responses";

test.each([
  ["a stored profile", `${OLD}:work`, "sk-stored"],
  ["the environment's key", `${OLD}:env`, "sk-env"],
])("a configuration that names Azure as pi once did works with %s", async (_what, profile, key) => {
  vi.stubEnv("AZURE_OPENAI_API_KEY", "sk-env");
  const provider = await startProvider();
  const stateDir = scratch();
  writeProfiles(stateDir, { [`${OLD}:work`]: apiKey("sk-stored", OLD) });
  const config = {
    models: { providers: { [OLD]: { baseUrl: `${provider.url}/v1` } } },
    auth: { order: { [OLD]: [profile] } },
    agents: { defaults: { model: `${OLD}/gpt-5.4`, models: { [`${OLD}/gpt-5.4`]: { params: { maxTokens: 99 } } } } },
  };
  const { status, meta } = await (await startRuntime({ config, stateDir })).session("chat").send("Hi").result;
  expect([status, meta.agentMeta.provider]).toEqual(["answered", "azure"]);
  expect(provider.requests[0]).toMatchObject({ headers: { "api-key": key }, body: { max_output_tokens: 99 } });
});
