// A worker's two sides: the sessions that it runs, and the way to all others, which may run anywhere.
import { LRUCache } from "lru-cache";
import { timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { RuntimeParts } from "../../runtime.ts";
import type { SessionDrivers } from "../../session/driver.ts";
import { WarmSessions } from "../../session/warm-sessions.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import { readSpec } from "../agent-spec.ts";
import { RemoteSessions } from "../caller/remote-sessions.ts";
import type { Connection } from "../connection.ts";
import { Relay } from "../relay.ts";
import { consume } from "./consumer.ts";
import { SessionJob } from "./session-job.ts";
import type { WorkerOptions } from "./worker.ts";

/** The same warning is not repeated sooner: an outage fails every poll. */
const WARN_AGAIN_MS = 60_000;
/** How long the host may take to find an agent's options. The session stands still meanwhile. */
const AGENT_MS = 30_000;

export function workerDrivers(
  options: WorkerOptions,
  connection: Connection,
  config: RuntimeParts["config"],
  ...[host, servicesOf]: Parameters<RuntimeParts["drivers"]>
): SessionDrivers & { start(): void } {
  const closing = new AbortController();
  const relay = new Relay(connection.database);
  const remote = new RemoteSessions(host, connection, servicesOf);
  const { operations } = remote;
  /** By the ids of the sessions' rows. */
  const jobs = new Map<string, SessionJob>();
  // With no job, the lease was only taken for an extension's write.
  const loadBacklog = async (address: SessionAddress) => jobs.get(sessionRow(address)[0])?.load();
  const sessions = new WarmSessions({ ...host, afterRun, loadBacklog, onParked: undefined }, config.session);
  const warned = new LRUCache<string, true>({ max: 100, ttl: WARN_AGAIN_MS });
  let drain = async () => {};

  function warn(text: string): void {
    if (closing.signal.aborted || warned.has(text)) return;
    warned.set(text, true);
    host.bus.warn(text);
  }

  /** The job says whose turn it is, and the lease makes it so: a worker that was taken for dead may still be there. */
  async function serve(address: SessionAddress): Promise<void> {
    closing.signal.throwIfAborted();
    const [id] = sessionRow(address);
    const session = sessions.open(address, sessions.peek(address)?.agent ?? servicesOf(address.agentId));
    const job = new SessionJob(session, { connection, relay, operations, closing: closing.signal, agentFor });
    jobs.set(id, job);
    try {
      await job.run();
    } catch (error) {
      jobs.delete(id);
      await sessions.discard(address);
      throw error;
    }
    jobs.delete(id);
  }

  /** A worker that has lost the session must neither report to its parent nor abort its subagents. */
  async function afterRun(request: RunRequest, result: RunResult): Promise<void> {
    if (!request.announce && !result.meta.aborted) return;
    const { agentId, sessionKey } = result;
    await sessions.peek({ agentId, key: sessionKey })?.record.checkLease();
    // A report would bring a deleted parent back.
    const { announce, spawnedBy: key, ...unannounced } = request;
    const isOrphan = announce && key !== undefined && (await operations.isDeleted({ agentId, key }).catch(() => false));
    await host.afterRun?.(isOrphan ? unannounced : request, result);
  }

  async function agentFor(agentId: string, spec: string | null) {
    try {
      const own = options.agents && (await timeout(Promise.try(options.agents, agentId), { ms: AGENT_MS }));
      const { options: given, lack } = readSpec(spec, agentId, options, own);
      return { agent: servicesOf(agentId, given), lack };
    } catch (cause) {
      const message = `The worker could not set up the agent ${JSON.stringify(agentId)}: ${messageOf(cause)}`;
      return { agent: servicesOf(agentId), lack: new ReactorError("worker_lacks", message, { cause }) };
    }
  }

  /** A session that waits for a subagent's answer frees its place, or the subagent might never get one. */
  function capacity(): number {
    const awaited = remote.follower.runs.filter(({ request }) => request.trigger === "subagent" && !request.announce);
    return config.cluster.concurrency + [...awaited].length;
  }

  connection.queues.onFault = warn;
  connection.hints$.subscribe((hint) => jobs.get(hint.session)?.hear(hint));

  return {
    start() {
      drain = consume({ connection, closing: closing.signal, capacity, serve, warn });
    },
    open: (address) => remote.open(address),
    peek: (address) => sessions.peek(address),
    busy: () => remote.busy(),
    isBusy: (address) => remote.isBusy(address),
    inspect: (observer) => sessions.inspect(observer),
    async close(timeoutMs) {
      connection.database.giveUpIn(timeoutMs);
      closing.abort(new ReactorError("closed", "The worker is closing."));
      await Promise.all([sessions.close(timeoutMs), drain(), connection.queues.stopKeepingTime()]);
      await Promise.all([relay.flush(), remote.close(0)]);
    },
  };
}
