// What was stored under an earlier configuration, held to the present one at each start and reload.
import type { Config } from "../../config/schema.ts";
import type { RunOptions } from "../../stores/run.ts";
import type { Stores } from "../../stores/stores.ts";
import { accessOf } from "./access.ts";
import { Aliases, sourceOf } from "./conversation.ts";
import { agentOf, type Route } from "./routing.ts";

const RUNS_SEARCHED = 20;

/** The keys of sessions of `main` that another agent now answers, by that agent. */
export type Rerouted = Map<string, Set<string>>;

async function judge(options: RunOptions, stores: Stores, config: Config, route?: Route) {
  const source = sourceOf(options);
  if (!source) return undefined;
  const aliases = new Aliases(stores);
  const conversation = await aliases.conversationOf(source, config);
  const chat = await aliases.current(conversation.chat);
  const agentId = await agentOf(conversation, config, route).catch(() => undefined);
  return { chat, access: accessOf(conversation, config), agentId };
}

/**
 * Holds scheduled jobs to what their authors may do now. A stranger's are paused and not removed, so that a slip in
 * `allowFrom` loses nothing, and so are those that `main` would run in another agent's chat. An owner's rights, once
 * taken from a job, are not given back.
 */
export async function reviewJobs(stores: Stores, config: Config, route?: Route): Promise<void> {
  for (const job of await stores.jobs.all()) {
    const verdict = await judge(job.options, stores, config, route);
    if (!verdict) continue;
    const { chat, access, agentId } = verdict;
    const paused = !access.allowed || (job.agentId === "main" && agentId !== "main") || undefined;
    const senderIsOwner = job.options.senderIsOwner && (!access.allowed || access.isOwner);
    const isSame = chat.to === job.options.chat?.to && chat.groupId === job.options.chat?.groupId;
    if (isSame && paused === job.paused && senderIsOwner === job.options.senderIsOwner) continue;
    await stores.jobs.change(job, (now) => ({ ...now, paused, options: { ...now.options, chat, senderIsOwner } }));
  }
}

/** The chats of `main` that have a conversation or a job, and that now go elsewhere. */
export async function reroutedChats(stores: Stores, config: Config, route?: Route): Promise<Rerouted> {
  const rerouted: Rerouted = new Map();
  if (!route && config.agents.list.length === 0) return rerouted;
  async function note(key: string, options: RunOptions, holdsSomething: () => Promise<unknown>) {
    const { agentId = "main" } = (await judge(options, stores, config, route)) ?? {};
    if (agentId === "main" || !(await holdsSomething())) return;
    rerouted.set(agentId, (rerouted.get(agentId) ?? new Set<string>()).add(key));
  }
  for (const address of await stores.list("main")) {
    const { inbox, transcript } = stores.session(address);
    const last = (await inbox.recent(RUNS_SEARCHED)).findLast(({ request }) => sourceOf(request));
    if (last) await note(address.key, last.request, async () => (await transcript.read())?.entries.length);
  }
  for (const job of await stores.jobs.all()) {
    if (job.agentId === "main") await note(job.sessionKey, job.options, async () => true);
  }
  return rerouted;
}

/** One line for each agent, which ends in the command that moves its chats. */
export function describeRerouted(rerouted: Rerouted, stateDir: string, file: string | undefined): string[] {
  const quoted = (word: string) => (/^[\w%+:./@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return [...rerouted].map(([agentId, keys]) => {
    const words = [...keys, "--to", agentId, "--state-dir", stateDir, ...(file ? ["--config", file] : [])];
    return (
      `The agent ${agentId} now answers chats that are stored under main. Their jobs are paused. To move them with ` +
      `their history, stop the gateway and run: pi-reactor session move ${words.map(quoted).join(" ")}`
    );
  });
}
