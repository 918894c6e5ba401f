// `pi-reactor session move`: hands sessions to another agent. If it is interrupted, it can be run again.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { plural } from "../../visualizations/figures.ts";
import { recentImagesOf } from "../attachments/recent-images.ts";
import { ReactorError } from "../config/error.ts";
import { forgetPreferences, preferencesOf } from "../stores/chat-preferences.ts";
import type { SessionAddress, SessionStore, Stores } from "../stores/stores.ts";
import { printNote } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { type Services, withServices } from "./with-services.ts";

const LEASE_WAIT_MS = 10_000;

export function move(keys: readonly string[], flags: StoreFlags & { readonly to: string }): Promise<number> {
  return withServices(flags, printNote, async (services) => {
    const { agent = "main", to } = flags;
    if (to === agent || (to !== "main" && !services.config.agents.list.some(({ id }) => id === to))) {
      throw new ReactorError("unknown_agent", `--to must name another agent of the configuration, not "${to}".`);
    }
    for (const key of keys) await moveSession({ agentId: agent, key }, { agentId: to, key }, services);
    return 0;
  });
}

async function moveSession(from: SessionAddress, to: SessionAddress, services: Services): Promise<void> {
  const { stores } = services;
  const isStored = await stores.summary(from.agentId, from.key);
  const entries = isStored ? await moveHistory(stores.session(from), stores.session(to), from.key) : 0;
  const jobs = await moveJobs(from, to, stores);
  if (!isStored && jobs === 0) {
    throw new ReactorError("unknown_session", `The agent ${from.agentId} has no session ${JSON.stringify(from.key)}.`);
  }
  await moveSubagents(from, to, stores);
  const { model, thinkLevel } = await preferencesOf(stores, from).read();
  await preferencesOf(stores, to).update((own) => ({ model, thinkLevel, ...own }));
  await Promise.all([forgetPreferences(stores, from), recentImagesOf(stores, from).remove()]);
  await moveWorkspace(from, to, services);
  printNote(`Moved ${from.key} to the agent ${to.agentId}, with ${entries} entries and ${plural(jobs, "job")}.`);
}

/** What the new agent has heard meanwhile comes after the old conversation. Both transcripts are archived as they were. */
async function moveHistory(source: SessionStore, target: SessionStore, key: string): Promise<number> {
  await using leases = new AsyncDisposableStack();
  async function hold(store: SessionStore) {
    const signal = AbortSignal.timeout(LEASE_WAIT_MS);
    const lease = await store.acquire(signal).catch((error) => {
      throw signal.aborted ? new ReactorError("session_busy", `${key} is in use. Stop the gateway first.`) : error;
    });
    return leases.adopt(lease, () => lease.release());
  }
  const [sourceLease, targetLease] = [await hold(source), await hold(target)];
  if ([...(await source.inbox.pending(sourceLease)), ...(await source.inbox.unfinished())].length > 0) {
    throw new ReactorError(
      "session_busy",
      `${key} has a run that has not ended, or waits for approval. Let the gateway finish it first.`,
    );
  }
  const old = await source.transcript.read();
  const last = old?.entries.at(-1);
  if (!old || !last) return 0;
  const header = () => ({ ...old.header, id: randomUUID() });
  const { entries: since } = await target.transcript.open(targetLease, header());
  if (!since.some(({ id }) => id === last.id)) {
    if (since.length > 0) await target.transcript.restart(targetLease, header());
    const attached = since.map((entry) => (entry.parentId === null ? { ...entry, parentId: last.id } : entry));
    await target.transcript.append(targetLease, [...old.entries, ...attached]);
  }
  await source.transcript.open(sourceLease, old.header);
  await source.transcript.restart(sourceLease, header());
  return old.entries.length;
}

/** They keep their keys, by which the history names them. */
async function moveSubagents(from: SessionAddress, to: SessionAddress, stores: Stores): Promise<void> {
  for (const key of await stores.family.descendants(from.agentId, from.key)) {
    const [parent = from.key] = await stores.family.ancestors(from.agentId, key);
    await stores.family.add(to.agentId, parent, key);
    if (!(await stores.summary(from.agentId, key))) continue;
    await moveHistory(stores.session({ ...from, key }), stores.session({ ...to, key }), key);
  }
}

async function moveJobs(from: SessionAddress, to: SessionAddress, { jobs }: Stores): Promise<number> {
  const own = (await jobs.all()).filter((job) => job.agentId === from.agentId && job.sessionKey === from.key);
  for (const job of own) {
    await jobs.add({ ...job, agentId: to.agentId });
    await jobs.change(job, () => undefined);
  }
  return own.length;
}

/** A folder that other sessions use is neither taken from them nor given this session's files. */
async function moveWorkspace(from: SessionAddress, to: SessionAddress, { agent }: Services): Promise<void> {
  const source = await agent(from.agentId).toolbox.workspace(from.key);
  const target = await agent(to.agentId).toolbox.workspace(to.key);
  if (source.shared || !existsSync(source.root)) return;
  if (target.shared) return printNote(`The files of ${from.key} stay in ${source.root}.`);
  await mkdir(dirname(target.root), { recursive: true, mode: 0o700 });
  await rename(source.root, existsSync(target.root) ? join(target.root, `moved-${Date.now()}`) : target.root);
}
