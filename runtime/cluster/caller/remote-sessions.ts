// The sessions of a cluster, as seen by a process that sends to them: a caller, or a worker for its subagents and jobs.
import { setTimeout as sleep } from "node:timers/promises";
import { SUSPENDED } from "../../../machines/ending.ts";
import type { Run } from "../../api.ts";
import type { AgentServices } from "../../session/agent-services.ts";
import type { DriverHost, SessionDrivers } from "../../session/driver.ts";
import { sessionIdOf } from "../../session/run-feed.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import { rollCall } from "../postgres/callers.ts";
import { unattended } from "../postgres/open-work.ts";
import { SentRuns } from "../postgres/sent-runs.ts";
import { type Parcel, parcelsOf } from "../relay.ts";
import { Errands } from "./errands.ts";
import { Follower } from "./follower.ts";
import { RemoteSession, type RemoteSetting } from "./remote-session.ts";

const DRAIN_POLL_MS = 10;
const ROLL_CALL_POLL_MS = 100;

export class RemoteSessions implements SessionDrivers {
  readonly follower: Follower;
  readonly #setting: RemoteSetting;
  /** The last step of each session that has any under way. */
  readonly #steps = new Map<string, Promise<unknown>>();
  private readonly servicesOf: (agentId: string) => AgentServices;

  constructor(
    host: DriverHost,
    connection: Connection,
    servicesOf: (agentId: string) => AgentServices,
    caller?: RemoteSetting["caller"],
  ) {
    this.servicesOf = servicesOf;
    const rows = new SentRuns(connection.database, caller?.id);
    this.follower = new Follower({
      host,
      connection,
      rows,
      servicesOf,
      caller: caller?.id,
      onAdded: (run, address) => {
        run.job.onStop = (ending) => this.peek(address).stop(run, ending);
      },
    });
    const { follower } = this;
    const errands = new Errands(connection, caller?.id);
    this.#setting = { host, connection, rows, follower, errands, caller, inOrder: this.#inOrder };
    if (caller) {
      parcelsOf(connection.listener.on(caller.id)).subscribe((parcels) => {
        for (const parcel of parcels) this.#receive(parcel);
      });
    }
  }

  open(address: SessionAddress): RemoteSession {
    return new RemoteSession(address, () => this.servicesOf(address.agentId), this.#setting);
  }

  peek(address: SessionAddress): RemoteSession {
    return this.open(address);
  }

  busy(): Promise<SessionAddress[]> {
    return this.#setting.rows.busy();
  }

  async isBusy(address: SessionAddress): Promise<boolean> {
    return (await this.#setting.rows.busy(sessionRow(address)[0])).length > 0;
  }

  /** The charts' actors are the workers'. */
  inspect(): { unsubscribe(): void } {
    return { unsubscribe() {} };
  }

  /**
   * Adopts the runs that have no caller, now and from now on, and resolves with those of now. A host that restarts
   * after a crash is back before its old lease has run out, so this waits to see which callers are still there.
   */
  async adopt(caller: string): Promise<Run[]> {
    const { follower, connection } = this.#setting;
    const { database, queues } = connection;
    const adopted: Run[] = [];
    const subscription = follower.found$.subscribe((run) => adopted.push(run.job.feed.run));
    follower.adopt("all");
    for (const run of follower.runs) run.retryNow();
    try {
      // A caller may have died between storing a message and queueing its session.
      await queues.enqueue(await unattended(database));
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
    const { follower, errands, connection } = this.#setting;
    connection.database.giveUpIn(timeoutMs);
    const deadline = performance.now() + timeoutMs;
    const isBusy = () =>
      errands.waiting.size > 0 || follower.runs.some((run) => run.carried && !run.isOwing && !run.isLeft);
    follower.adopt("none");
    while ((this.#steps.size > 0 || isBusy()) && performance.now() < deadline) await sleep(DRAIN_POLL_MS);
    errands.close();
    // A message on its way to the database is either accepted or refused.
    await Promise.all(this.#steps.values());
    follower.close();
    for (const run of follower.runs) run.abandon(SUSPENDED);
  }

  #receive(parcel: Parcel): void {
    const { errands, follower, host } = this.#setting;
    const address = errands.waiting.get(parcel.id);
    if (!address) {
      follower.receive(parcel);
      return;
    }
    // A compaction by hand has no run to show its events.
    const { agentId, key: sessionKey } = address;
    for (const event of parcel.emissions) {
      if (event.type === "partial" || event.type === "reasoning" || event.type === "tool") continue;
      host.bus.publish(sessionIdOf(agentId, sessionKey), { at: Date.now(), ...event });
    }
  }

  readonly #inOrder = <T>(session: string, step: () => Promise<T>): Promise<T> => {
    const result = (this.#steps.get(session) ?? Promise.resolve()).then(step);
    const forget = () => this.#steps.get(session) === last && this.#steps.delete(session);
    const last: Promise<unknown> = result.then(forget, forget);
    this.#steps.set(session, last);
    return result;
  };
}
