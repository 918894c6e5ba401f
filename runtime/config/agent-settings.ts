import { resolve } from "node:path";
import type { AgentSettings } from "./agents.ts";
import type { Config } from "./schema.ts";
import { expandHome } from "./state-dir.ts";

type ToolPolicy = Config["agents"]["list"][number]["tools"];

interface Overrides {
  readonly workspace?: string;
  readonly model?: string | { readonly primary?: string; readonly fallbacks?: readonly string[] };
}

/** One agent's settings: `agents.defaults`, under its entry of `agents.list`, under what the host passed. */
export function settingsFor(
  config: Config,
  agentId: string,
  { workspace, model }: Overrides = {},
): AgentSettings & { tools?: ToolPolicy } {
  const settings = { ...(config.agents.list.find(({ id }) => id === agentId) ?? config.agents.defaults) };
  if (workspace) settings.workspace = resolve(expandHome(workspace));
  if (model) {
    const inherited = modelChoice(settings.model);
    const own = modelChoice(model);
    settings.model = {
      primary: own.primary ?? inherited.primary,
      fallbacks: (own.fallbacks ?? inherited.fallbacks)?.slice(),
    };
  }
  return settings;
}

/** The agent of the chats that no binding names. With none, they are not answered. */
export function defaultAgentOf({ agents }: Config): string | undefined {
  return agents.list.find((agent) => agent.default)?.id ?? (agents.ownership === "explicit" ? undefined : "main");
}

/** A model setting in its long form. */
export function modelChoice(model: Overrides["model"]): Exclude<Overrides["model"], string | undefined> {
  return typeof model === "string" ? { primary: model } : (model ?? {});
}
