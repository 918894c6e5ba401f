import { expect, test } from "vitest";
import { pricesOf } from "../../../runtime/models/cost.ts";
import { collect, NO_COMMANDS, startBot, startProvider, startRuntime, toolNamed } from "../../support/bot.ts";
import { cli, configFile } from "../../support/cli.ts";

async function costOf(model: string, input: number) {
  const provider = await startProvider({ strict: false, respond: { text: "Hi.", usage: { input, output: 1000 } } });
  const providers = { [model.split("/")[0]!]: { baseUrl: `${provider.url}/v1`, apiKey: "key" } };
  const runtime = await startRuntime({ config: { models: { providers }, agents: { defaults: { model } } } });
  const { meta } = await runtime.session("chat").send("Hi").result;
  expect([meta.calls[0]!.outcome, meta.agentMeta.cost]).toEqual(["ok", meta.calls[0]!.cost]);
  return meta.agentMeta.cost;
}

test("a call costs what the catalogue says, at the tier that its length reaches", async () => {
  expect(await costOf("openai/gpt-6.2-sol", 100_000)).toBeCloseTo(0.1 * 2 + 0.001 * 10);
  expect(await costOf("openai/gpt-6.2-sol", 300_000)).toBeCloseTo(0.3 * 4 + 0.001 * 15);
});

test.each(["openai/gpt-7-sol", "own/qwen3"])("%s has no price, so its cost is unknown", async (model) => {
  expect(await costOf(model, 100_000)).toBeUndefined();
});

test("configured prices lie over the catalogue's, and half a price is none", () => {
  const rates = { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 };
  const listed = { ...rates, tiers: [{ ...rates, inputTokensAbove: 9, input: 4 }] };
  expect(pricesOf({ input: 1 }, listed)).toEqual({ ...rates, input: 1 });
  expect(pricesOf({ input: 1 }, undefined)).toBeUndefined();
  const own = { input: 1, output: 3, cacheRead: 1, cacheWrite: 1 };
  expect(pricesOf({ input: 1, output: 3, tiers: [{ inputTokensAbove: 5, output: 6 }] }, undefined)).toEqual({
    ...own,
    tiers: [{ ...own, inputTokensAbove: 5, output: 6 }],
  });
});

test.each([
  [{ id: "m" }, undefined, [expect.stringMatching(/price of scripted\/m is unknown.*budget\.cost/)]],
  [{ id: "m", cost: { input: 0, output: 0 } }, 0, []],
])("a cost budget says once when it cannot count (%j), and the reports agree", async (model, cost, warnings) => {
  const { session, runtime, stateDir, config } = await startBot({
    models: [model],
    defaults: { budget: { cost: 1 } },
    config: NO_COMMANDS,
    tools: [toolNamed("look")],
    steps: [{ toolCalls: [{ name: "look" }] }, "Done."],
  });
  const run = session.send("Go");
  const notices = collect(run.notices$);
  const { status, meta } = await run.result;
  expect([status, meta.agentMeta.cost, notices.map(({ text }) => text)]).toEqual(["answered", cost, warnings]);
  await runtime.close();
  const { stdout } = await cli(["session", "inspect", "chat", "--state-dir", stateDir, "--config", configFile(config)]);
  expect(stdout).toContain(cost === undefined ? "cost unknown" : "$0.0000");
});
