import { settingsFor } from "../../config/agent-settings.ts";
import type { AgentSettings } from "../../config/agents.ts";
import type { Config } from "../../config/schema.ts";
import type { RunOptions } from "../../stores/run.ts";
import type { Stores } from "../../stores/stores.ts";
import type { ScheduledMessage } from "./jobs.ts";

/** An agent's `heartbeat` settings. Without `every`, or with zero, it has none. */
export type Heartbeat = NonNullable<AgentSettings["heartbeat"]> & { readonly agentId: string };

const DEFAULT_PROMPT =
  "This is a periodic check, not a message from a user. If HEARTBEAT.md is in your workspace, do what it lists. " +
  "Do not take up old requests again. If nothing needs anyone's attention, answer only HEARTBEAT_OK.";

const RUNS_SEARCHED = 50;

/** The heartbeats of `main` and of the agents in `agents.list`. */
export function heartbeatsOf(config: Config): Heartbeat[] {
  const ids = new Set(["main", ...config.agents.list.map(({ id }) => id)]);
  return [...ids].map((agentId) => ({ agentId, ...settingsFor(config, agentId).heartbeat }));
}

/** Beats fall on multiples of the interval, so all processes agree on them and nothing needs storing. */
export function latestBeat(every: number, now: number): number {
  return Math.floor(now / every) * every;
}

export function sessionOf(heartbeat: Heartbeat): string {
  return heartbeat.session ?? "main";
}

export async function beatMessage(
  heartbeat: Heartbeat,
  dueAt: number,
  stores: Pick<Stores, "session">,
): Promise<ScheduledMessage> {
  return {
    agentId: heartbeat.agentId,
    sessionKey: sessionOf(heartbeat),
    prompt: heartbeat.prompt ?? DEFAULT_PROMPT,
    options: {
      ...(await destination(heartbeat, stores)),
      model: heartbeat.model,
      messageId: `heartbeat:${dueAt}`,
      trigger: "heartbeat",
      queueMode: "followup",
    },
  };
}

async function destination(heartbeat: Heartbeat, stores: Pick<Stores, "session">): Promise<RunOptions> {
  const { agentId, target = "none", to } = heartbeat;
  if (target === "none") return {};
  if (target !== "last") return { chat: { channel: target, to } };
  const runs = await stores.session({ agentId, key: sessionOf(heartbeat) }).inbox.recent(RUNS_SEARCHED);
  const last = runs.findLast(({ request }) => request.chat)?.request;
  return { chat: last?.chat, context: last?.context };
}
