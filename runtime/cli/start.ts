// `pi-reactor start`, and so `npm start`: a real model if there is a key for one, else the scripted tour.
import { settingsFor } from "../config/agent-settings.ts";
import { hasCode } from "../config/error.ts";
import { createModels } from "../models/resolve.ts";
import { catalogue } from "../pi/catalogue.ts";
import type { RuntimeFlags } from "./cli-runtime.ts";
import { type OpenAgent, withAgent } from "./with-agent.ts";

const GREETING = "Hello! In two sentences, who are you and which tools do you have?";

export async function start(given: RuntimeFlags): Promise<number> {
  const flags = { ...given, playground: true };
  if (!(await withAgent(flags, hasModel))) return (await import("./tour.ts")).tour(flags);
  if (process.stdin.isTTY && process.stdout.isTTY) return (await import("./tui.ts")).tui(flags);
  console.log(`> ${GREETING}`);
  return (await import("./run.ts")).answer(GREETING, flags);
}

/** Credentials that are there for something else, as AWS's often are, come with no default model. */
async function hasModel({ agentId, config, pool }: OpenAgent): Promise<boolean> {
  const withKeys = await pool.providers();
  if (withKeys.length === 0) return false;
  try {
    createModels({ config, settings: settingsFor(config, agentId), catalogue }).chain(undefined, withKeys);
    return true;
  } catch (error) {
    if (hasCode(error, "missing_key")) return false;
    throw error;
  }
}
