// What takes the place of the network in a replay: the scripted provider for every model, and stubs for tools.

import { type Config, configSchema } from "../config/schema.ts";
import type { Tool } from "../tools/tool.ts";
import type { SavedRun } from "./saved-run.ts";
import type { ScriptedProvider } from "./scripted-provider.ts";

const unique = (names: readonly string[]) => [...new Set(names)];

/** The host's configuration, with just the models and profiles that the run used, in the order in which it did. */
export function offlineConfig(config: Config, { calls }: SavedRun, scripted: ScriptedProvider): Config {
  const answers = calls.filter(({ purpose }) => purpose === "answer");
  const used = answers.length > 0 ? answers : calls;
  const [primary, ...fallbacks] = unique(used.map(({ provider, model }) => `${provider}/${model}`));
  const providers = [...Map.groupBy(used, ({ provider }) => provider)].map(([name, own]) => {
    const { models } = scripted.config({ name, apiKey: null, models: unique(own.map(({ model }) => model)) });
    return { name, settings: models.providers[name], profileIds: unique(own.map(({ profileId }) => profileId)) };
  });
  const profiles = providers.flatMap(({ name, profileIds }) =>
    profileIds.map((id, index) => [id, { provider: name, type: "api_key", key: `replay-key-${name}-${index}` }]),
  );
  const offline = <Agent extends Config["agents"]["defaults"]>(agent: Agent) => ({
    ...agent,
    model: { primary, fallbacks },
    imageModel: primary,
    compaction: { ...agent.compaction, model: undefined },
    subagents: { ...agent.subagents, model: undefined },
  });
  const { models, auth, mcp, cluster, logging } = configSchema.parse({
    models: { providers: Object.fromEntries(providers.map(({ name, settings }) => [name, settings ?? {}])) },
    auth: {
      profiles: Object.fromEntries(profiles),
      order: Object.fromEntries(providers.map(({ name, profileIds }) => [name, profileIds])),
    },
  });
  const agents = { ...config.agents, defaults: offline(config.agents.defaults), list: config.agents.list.map(offline) };
  return { ...config, agents, models, auth, mcp, cluster, logging };
}

/** For each tool that the run used and the host does not give in code, one that answers as was recorded. */
export function stubsFor({ toolResults, approvals }: SavedRun, given: readonly Tool[]): Tool[] {
  const left = [...toolResults];
  const names = unique([...toolResults, ...approvals].map(({ name }) => name));
  return names
    .filter((name) => !given.some((tool) => tool.name === name))
    .map((name) => ({
      name,
      description: "Gives its recorded results.",
      parameters: { type: "object", properties: {}, additionalProperties: true },
      needsApproval: (_params, call) => approvals.some(({ callId }) => callId === call.callId),
      execute(id) {
        const index = left.findIndex((result) => result.callId === id && result.name === name);
        const [recorded] = index < 0 ? [] : left.splice(index, 1);
        if (!recorded || recorded.isError) throw new Error(recorded?.text ?? "This call has no recorded result.");
        return recorded.text;
      },
    }));
}
