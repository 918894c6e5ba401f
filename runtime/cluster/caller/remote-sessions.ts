// The sessions of a cluster, as seen by a process that sends to them: a caller, or a worker for its subagents and jobs.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { SUSPENDED } from "../../../machines/ending.ts";
import type { InspectionObserver, Run } from "../../api.ts";
import { ReactorError } from "../../config/error.ts";
import type { DriverHost, SessionDrivers } from "../../session/driver.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import { rollCall } from "../postgres/callers.ts";
import { unattended } from "../postgres/open-work.ts";
import { type Operations, operationRows } from "../postgres/operations.ts";
import type { RunKey } from "../postgres/sent-runs.ts";
import { Follower } from "./follower.ts";
import type { RemoteRun } from "./remote-run.ts";
import { RemoteSession } from "./remote-session.ts";

const DRAIN_POLL_MS = 10;
const ROLL_CALL_POLL_MS = 100;
const KNOWN = { sessions: 50_000, runsEach: 100 };

interface Caller {
  readonly id: string;
  specFor(agentId: string): string;
}

export class RemoteSessions implements SessionDrivers {
  readonly follower: Follower;
  readonly operations: Operations;
  /** Undefined on a worker. */
  readonly caller: Caller | undefined;
  /** The ids of the operations that the host waits for. */
  readonly waiting = new Set<string>();
  /** The latest runs of each session, whoever sent them, since `session.run(id)` must answer at once. */
  readonly knownRuns = new LRUCache<string, string[]>({ maxSize: KNOWN.sessions, sizeCalculation: () => 1 });
  readonly closing = new AbortController();

  constructor(host: DriverHost, connection: Connection, servicesOf: Follower["servicesOf"], caller?: Caller) {
    this.follower = new Follower(host, connection, servicesOf, caller?.id);
    this.operations = operationRows(connection.database);
    this.caller = caller;
    setMaxListeners(0, this.closing.signal);
    if (!caller) return;
    connection.hints$.subscribe(({ kind, session, run: id }) => kind === "work" && id && this.noteRun({ session, id }));
    connection.listener.reconnected$.subscribe(() => this.noteUnsettledRuns().catch(this.follower.report));
  }

  open(address: SessionAddress): RemoteSession {
    return new RemoteSession(address, this);
  }

  readonly peek = this.open;

  busy(): Promise<SessionAddress[]> {
    return this.follower.rows.busy();
  }

  async isBusy(address: SessionAddress): Promise<boolean> {
    return (await this.follower.rows.busy(sessionRow(address)[0])).length > 0;
  }

  /** The other charts' actors are the workers'. Only deliveries run here. */
  inspect(observer: InspectionObserver): { unsubscribe(): void } {
    return this.follower.inspection.subscribe(observer);
  }

  noteRun({ session, id }: RunKey): void {
    this.knownRuns.set(session, [...new Set(this.knownRuns.get(session)).add(id)].slice(-KNOWN.runsEach));
  }

  async noteUnsettledRuns(): Promise<void> {
    for (const key of await this.follower.rows.unsettled()) this.noteRun(key);
  }

  /**
   * Adopts the runs that have no caller, now and from now on, and resolves with those of now. A host that restarts
   * after a crash is back before its old lease has run out, so this waits to see which callers are still there.
   */
  async adopt(caller: string): Promise<Run[]> {
    const { follower } = this;
    const { database, queues } = follower.connection;
    const adopted: Run[] = [];
    const subscription = follower.found$.subscribe((run) => run.isParked || adopted.push(run.feed.run));
    follower.adopts = "all";
    for (const { delivery } of follower.runs) if (delivery.isOwing) void delivery.finish("again");
    try {
      // A caller may have died between storing a message and queueing its session.
      await queues.enqueue(await unattended(database));
      await follower.host.resumeApprovals?.();
      const isUndecided = await rollCall(database, caller);
      while (await isUndecided()) await sleep(ROLL_CALL_POLL_MS);
      await follower.catchUp();
    } catch (error) {
      if (!follower.isClosed) throw error;
    } finally {
      subscription.unsubscribe();
    }
    return adopted;
  }

  /** Workers go on with what is left at the deadline, and another caller gets its replies. */
  async close(timeoutMs: number): Promise<void> {
    const { follower, waiting } = this;
    follower.connection.database.giveUpIn(timeoutMs);
    const deadline = performance.now() + timeoutMs;
    const isAtWork = (run: RemoteRun) =>
      !run.isStored || (run.isOwn && !run.isParked && (run.ended ? !run.delivery.isOwing : !run.result));
    follower.adopts = "none";
    while ((waiting.size > 0 || follower.runs.some(isAtWork)) && performance.now() < deadline)
      await sleep(DRAIN_POLL_MS);
    this.closing.abort(new ReactorError("closed", "The runtime was closed."));
    // A message on its way to the database is either accepted or refused.
    await follower.writes.idle();
    follower.close();
    for (const run of [...follower.runs]) run.abandon(SUSPENDED);
  }
}
