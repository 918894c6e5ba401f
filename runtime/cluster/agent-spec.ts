// How an agent's options get from a caller to a worker. Settings are stored with each message. Keys and code cannot
// be, so the spec names them, and a worker that lacks one refuses the run rather than answer without it.
import type { AgentOptions, RuntimeOptions } from "../api.ts";
import { hostProfiles } from "../auth/credentials.ts";
import { ReactorError } from "../config/error.ts";
import { HOOK_NAMES } from "../session/agents/hooks.ts";

interface AgentSpec {
  readonly settings: Pick<AgentOptions, "workspace" | "systemPrompt" | "model" | "toolPolicy" | "budget">;
  readonly needs: readonly string[];
}

/** The other two a caller calls by itself. */
const WORKER_HOOKS = HOOK_NAMES.filter((name) => name !== "transformInput" && name !== "onApproval");

export function specOf(host: RuntimeOptions, agent: AgentOptions = {}): string {
  const { workspace, systemPrompt, model, toolPolicy, budget } = agent;
  const settings = { workspace, systemPrompt, model, toolPolicy, budget };
  return JSON.stringify({ settings, needs: inMemory(host, agent) } satisfies AgentSpec);
}

/** The agent's options on a worker, which has `host` and `agent` of its own, and the reason if they will not do. */
export function readSpec(text: string | null, agentId: string, host: RuntimeOptions, agent: AgentOptions = {}) {
  const { settings, needs }: AgentSpec = text === null ? { settings: {}, needs: [] } : JSON.parse(text);
  const present = inMemory(host, agent);
  const missing = needs.filter((need) => !present.includes(need));
  const message =
    `The worker lacks what the caller has for the agent ${JSON.stringify(agentId)}: ${missing.join(", ")}. ` +
    "Start workers from code, and give startWorker the same. See docs/cluster.md.";
  const options: AgentOptions = { ...agent, ...settings };
  return { options, lack: missing.length > 0 ? new ReactorError("worker_lacks", message) : undefined };
}

function inMemory(host: RuntimeOptions, agent: AgentOptions): string[] {
  const providers = new Set(hostProfiles(agent.auth ?? {}).map(([, { provider }]) => provider));
  return [
    ...Array.from(providers, (provider) => `the agent's own keys for ${provider}`),
    ...(agent.tools ?? []).map(({ name }) => `the agent's own tool ${name}`),
    ...WORKER_HOOKS.filter((name) => agent[name]).map((name) => `the agent's own ${name}`),
    ...(host.tools ?? []).map(({ name }) => `the tool ${name}`),
    ...(["approveToolCall", ...WORKER_HOOKS] as const).filter((name) => host[name]),
    ...(host.extensions?.length ? ["extensions"] : []),
    ...(host.charts?.answer ? ["charts.answer"] : []),
  ];
}
