// A worker's two sides: the sessions that it runs, and the way to all others, which may run anywhere.
import { LRUCache } from "lru-cache";
import { timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { Footing } from "../../runtime.ts";
import type { SessionDrivers } from "../../session/driver.ts";
import { WarmSessions } from "../../session/warm-sessions.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import { readCard } from "../agent-card.ts";
import { RemoteSessions } from "../caller/remote-sessions.ts";
import type { Connection } from "../connection.ts";
import { ErrandRows } from "../postgres/errand-rows.ts";
import { Relay } from "../relay.ts";
import { Intake } from "./intake.ts";
import type { Tenure } from "./tenure.ts";
import { TenureStores } from "./tenure-stores.ts";
import type { WorkerOptions } from "./worker.ts";

/** The same warning is not repeated sooner: an outage fails every poll. */
const WARN_AGAIN_MS = 60_000;
/** How long the host may take to find an agent's options. The session stands still meanwhile. */
const AGENT_MS = 30_000;

export function workerDrivers(
  options: WorkerOptions,
  connection: Connection,
  config: Footing["config"],
  ...[host, servicesOf]: Parameters<Footing["drivers"]>
): { intake: Intake; drivers: SessionDrivers } {
  const { bus } = host;
  const closing = new AbortController();
  const stores = new TenureStores<Tenure>(connection.stores, config.session.maxWarm);
  const relay = new Relay(connection.database);
  const errands = new ErrandRows(connection.database);
  const remote = new RemoteSessions({ stores: host.stores, bus }, connection, servicesOf);
  const sessions = new WarmSessions({ stores: stores.stores, bus, afterRun }, config.session);
  const warned = new LRUCache<string, true>({ max: 100, ttl: WARN_AGAIN_MS });

  function warn(text: string): void {
    if (closing.signal.aborted || warned.has(text)) return;
    warned.set(text, true);
    bus.warn(text);
  }

  /** A worker that has lost the session must neither report to its parent nor abort its subagents. */
  async function afterRun(request: RunRequest, result: RunResult): Promise<void> {
    if (!request.announce && !result.meta.aborted) return;
    const { agentId, sessionKey } = result;
    const tenure = stores.holds.get(sessionRow({ agentId, key: sessionKey })[0]);
    if (!(await tenure?.isHeld())) return;
    // A report would bring a deleted parent back.
    const { announce, spawnedBy: key, ...unannounced } = request;
    const isOrphan = announce && key !== undefined && (await errands.isDeleted({ agentId, key }).catch(() => false));
    await host.afterRun?.(isOrphan ? unannounced : request, result);
  }

  async function agentFor(agentId: string, card: string | null) {
    try {
      const own =
        options.agents && timeout(Promise.resolve(options.agents(agentId)), { signal: AbortSignal.timeout(AGENT_MS) });
      const { options: given, lack } = readCard(card, agentId, options, await own);
      return { agent: servicesOf(agentId, given), lack };
    } catch (cause) {
      const message = `The worker could not set up the agent ${JSON.stringify(agentId)}: ${messageOf(cause)}`;
      return { agent: servicesOf(agentId), lack: new ReactorError("worker_lacks", message, { cause }) };
    }
  }

  /** A session that waits for a subagent's answer frees its place, or the subagent might never get one. */
  function capacity(): number {
    const awaited = remote.follower.runs.filter(
      ({ job }) => job.request.trigger === "subagent" && !job.request.announce,
    );
    return config.cluster.concurrency + awaited.length;
  }

  const { cap } = config.messages.queue;
  const parts = { connection, stores, sessions, relay, errands, bus, cap, agentFor, afterRun, capacity, warn };
  const intake = new Intake({ ...parts, closing: closing.signal });
  connection.queues.onFault = warn;

  return {
    intake,
    drivers: {
      open: (address) => remote.open(address),
      peek: (address) => sessions.peek(address),
      busy: () => remote.busy(),
      isBusy: (address) => remote.isBusy(address),
      inspect: (observer) => sessions.inspect(observer),
      async close(timeoutMs) {
        connection.database.giveUpIn(timeoutMs);
        closing.abort(new ReactorError("closed", "The worker is closing."));
        await Promise.all([sessions.close(timeoutMs), intake.drained(), connection.queues.stopKeepingTime()]);
        await Promise.all([relay.flush(), remote.close(0)]);
      },
    },
  };
}
