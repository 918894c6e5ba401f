import type { RuntimeOptions } from "../../runtime/index.ts";
import type { Scenario, ScriptedApi } from "../../runtime/testing/index.ts";
import { collect, startProvider, startRuntime, storedMessages, transcriptFiles } from "../support/bot.ts";
import { scratch } from "../support/scratch.ts";

/** A runtime of its own for the scenario, with the earlier messages answered. */
export async function stage(scenario: Scenario, api: ScriptedApi, options: RuntimeOptions = {}) {
  const provider = await startProvider({ steps: scenario.steps });
  const stateDir = scratch();
  const toolRuns: string[] = [];
  const tools = scenario.tools.map((tool): typeof tool => ({
    ...tool,
    execute(id, ...rest) {
      toolRuns.push(id);
      return tool.execute(id, ...rest);
    },
  }));
  const runtime = await startRuntime({ config: scenario.config(provider, api), stateDir, tools, ...options });
  const session = runtime.session("chat");
  for (const prompt of scenario.earlier) await session.send(prompt).result;

  const delivered: string[] = [];
  const events = collect(session.events$);
  const send = () => session.send(scenario.prompt, { onBlockReply: ({ text }) => delivered.push(text) });
  const seen = () => ({
    prompt: scenario.prompt,
    events,
    delivered,
    toolRuns,
    requests: provider.requests.slice(scenario.earlier.length),
    stored: transcriptFiles(stateDir).flatMap(storedMessages),
  });
  return { provider, runtime, session, stateDir, events, send, seen };
}
