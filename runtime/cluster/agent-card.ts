// How an agent's options get from a caller to a worker. Settings are stored with each message. Keys and code cannot
// be, so the card names them, and a worker that lacks one refuses the run rather than answer with others.
import type { AgentOptions, RuntimeOptions } from "../api.ts";
import { hostProfiles } from "../auth/credentials.ts";
import { ReactorError } from "../config/error.ts";

type HostCode = Pick<RuntimeOptions, "tools" | "approveToolCall" | "extensions">;

interface Card {
  readonly settings: Pick<AgentOptions, "workspace" | "systemPrompt" | "model" | "toolPolicy" | "budget">;
  readonly needs: readonly string[];
}

export function cardOf(host: HostCode, agent: AgentOptions = {}): string {
  const { workspace, systemPrompt, model, toolPolicy, budget } = agent;
  const settings = { workspace, systemPrompt, model, toolPolicy, budget };
  return JSON.stringify({ settings, needs: inMemory(host, agent) } satisfies Card);
}

/** The agent's options on a worker, which has `host` and `agent` of its own, and the reason if they will not do. */
export function readCard(text: string | null, agentId: string, host: HostCode, agent: AgentOptions = {}) {
  const { settings, needs }: Card = text === null ? { settings: {}, needs: [] } : JSON.parse(text);
  const present = inMemory(host, agent);
  const missing = needs.filter((need) => !present.includes(need));
  const message =
    `The worker lacks what the caller has for the agent ${JSON.stringify(agentId)}: ${missing.join(", ")}. ` +
    "Start workers from code, and give startWorker the same. See docs/cluster.md.";
  const options: AgentOptions = { ...agent, ...settings };
  return { options, lack: missing.length > 0 ? new ReactorError("worker_lacks", message) : undefined };
}

function inMemory({ tools = [], approveToolCall, extensions = [] }: HostCode, agent: AgentOptions): string[] {
  const providers = new Set(hostProfiles(agent.auth ?? {}).map(([, { provider }]) => provider));
  return [
    ...Array.from(providers, (provider) => `the agent's own keys for ${provider}`),
    ...(agent.tools ?? []).map(({ name }) => `the agent's own tool ${name}`),
    ...tools.map(({ name }) => `the tool ${name}`),
    ...(approveToolCall ? ["approveToolCall"] : []),
    ...(extensions.length > 0 ? ["extensions"] : []),
  ];
}
