// Keeps this process's view of its runs up to date: from the relay as things happen, and from the tables after a gap.

import { Subject } from "rxjs";
import type { SessionState } from "../../../machines/state.ts";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { messageOf } from "../../config/error.ts";
import type { AgentServices } from "../../session/agents/agent-services.ts";
import type { Bindings, DriverHost } from "../../session/driver.ts";
import { Inspection } from "../../session/events/inspection.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest } from "../../stores/run.ts";
import { digest } from "../../stores/sql.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import { adoptRuns, renewCaller } from "../postgres/callers.ts";
import { type RunKey, SentRuns } from "../postgres/sent-runs.ts";
import { type Parcel, parcelsOf } from "../relay.ts";
import { callersDelivery } from "./delivery.ts";
import { RemoteRun } from "./remote-run.ts";

export class Follower {
  readonly host: DriverHost;
  readonly connection: Connection;
  readonly servicesOf: (agentId: string) => AgentServices;
  readonly rows: SentRuns;
  readonly deliveryLogic: ReturnType<typeof callersDelivery>;
  readonly inspection: Inspection;
  /** By session: what the host asks is stored in the order of its calls, and replies go out in the order of their runs. */
  readonly writes = new KeyedMutex();
  readonly deliveries = new KeyedMutex();
  /** The runs that this process did not send, as it is given them. */
  readonly found$ = new Subject<RemoteRun>();
  /** Which of the runs that have no caller it takes over. */
  adopts: "in its sessions" | "all" | "none" = "in its sessions";
  isClosed = false;
  /** A worker has none: it only watches the runs that it sends. */
  readonly #caller: string | undefined;
  /** By the ids of their rows. */
  readonly #sessions = new Map<string, Map<string, RemoteRun>>();
  /** Parked runs are not polled, but read when there is news of their session. */
  readonly #changed = new Set<string>();
  /** News is taken in one piece at a time, so that an old reading never undoes a newer one. */
  readonly #steps = new KeyedMutex<"news" | "renewal">();
  readonly #timer = setInterval(() => this.#poll(), RENEW_MS).unref();
  #nextReading?: Promise<void>;
  #lastFault?: string;

  constructor(host: DriverHost, connection: Connection, servicesOf: Follower["servicesOf"], caller?: string) {
    this.host = host;
    this.connection = connection;
    this.servicesOf = servicesOf;
    this.rows = new SentRuns(connection.database, caller);
    this.deliveryLogic = callersDelivery(host.charts?.delivery);
    this.inspection = new Inspection(host.bus, () => [...this.runs].flatMap(({ delivery }) => delivery.actor ?? []));
    this.#caller = caller;
    connection.listener.reconnected$.subscribe(() => {
      for (const session of this.#sessions.keys()) this.#changed.add(session);
      this.#poll();
    });
    connection.hints$.subscribe(({ kind, session }) => {
      const isNews = (run: RemoteRun) => run.isStored && (kind === "parked" || run.isParked || !run.isOwn);
      if (this.runsOf(session).some(isNews)) this.catchUp(session).catch(this.report);
    });
    if (!caller) return;
    parcelsOf(connection.listener.on(caller)).subscribe((parcel) => {
      this.#steps.run("news", () => this.#open(parcel)).catch(this.report);
    });
  }

  get runs(): IteratorObject<RemoteRun> {
    return this.#sessions.values().flatMap((runs) => runs.values());
  }

  runsOf(session: string): RemoteRun[] {
    return [...(this.#sessions.get(session)?.values() ?? [])];
  }

  find({ session, id }: RunKey): RemoteRun | undefined {
    return this.#sessions.get(session)?.get(id);
  }

  stateOf(session: string): SessionState {
    const states = this.runsOf(session).flatMap(({ state }) => (state === "idle" ? [] : state));
    return states.find((state) => state !== "awaitingApproval") ?? states[0] ?? "idle";
  }

  /** The run with this id if it is followed already, and else a new one. */
  add(address: SessionAddress, request: RunRequest, bindings?: Bindings): { run: RemoteRun; isNew: boolean } {
    const runs = this.#sessions.getOrInsertComputed(sessionRow(address)[0], () => new Map());
    const known = runs.get(digest(request.id));
    const run = known ?? new RemoteRun(this, address, request, bindings ?? { agent: this.servicesOf(address.agentId) });
    runs.set(run.key.id, run);
    this.#timer.ref();
    return { run, isNew: !known };
  }

  /** Forgets a run, so that its id can be sent again. */
  drop(run: RemoteRun): void {
    const { session, id } = run.key;
    const forget = () => {
      const runs = this.#sessions.get(session);
      if (runs?.get(id) === run) runs.delete(id);
      if (runs?.size === 0) this.#sessions.delete(session);
      this.#keepAlive();
    };
    // A reading under way may still show it as this caller's, and so would find it anew.
    if (run.isOwn) void this.#steps.run("news", forget);
    else forget();
  }

  /** Reads the tables, beginning after now. */
  catchUp(changedSession?: string): Promise<void> {
    if (changedSession) this.#changed.add(changedSession);
    this.#nextReading ??= this.#steps.run("news", () => {
      this.#nextReading = undefined;
      return this.#read();
    });
    return this.#nextReading;
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.#timer);
  }

  /** An outage is told once. */
  readonly report = (error: unknown): void => {
    if (!this.isClosed && messageOf(error) !== this.#lastFault) this.host.bus.warn(messageOf(error));
    this.#lastFault = messageOf(error);
  };

  async #open(parcel: Parcel): Promise<void> {
    if (parcel.behind || !this.find(parcel)) await this.#read(parcel);
    const run = this.find(parcel);
    if (!run?.isStored || parcel.since < run.workerSince) return;
    run.workerSince = parcel.since;
    for (const emission of parcel.emissions) {
      // What is still owed from earlier runs goes out ahead of this one's replies.
      const earlier = emission.type === "run_start" ? this.runsOf(parcel.session) : [];
      for (const { delivery } of earlier) if (delivery.isOwing) void delivery.finish("again");
      if (!run.hear(emission)) await this.#read();
    }
  }

  #poll(): void {
    const caller = this.#caller;
    if (caller && !this.#steps.isLocked("renewal")) {
      this.#steps.run("renewal", () => renewCaller(this.connection.database, caller)).catch(this.report);
    }
    // A caller that follows nothing may yet have been given a run by a worker.
    if (caller || this.#sessions.size > 0) this.catchUp().catch(this.report);
  }

  /** The run of a parcel that is about to be opened is only found: the parcel has its events in their order. */
  async #read(opening?: Parcel): Promise<void> {
    if (this.isClosed) return;
    const changed = new Set(this.#changed);
    this.#changed.clear();
    const isWanted = (run: RemoteRun) => !run.isParked || changed.has(run.key.session);
    const scope = this.adopts === "all" ? "all" : [...this.runs.filter(isWanted).map(({ key }) => key.session)];
    const adopter = this.adopts !== "none" && scope.length > 0 && this.#caller;
    const adopted = adopter ? await adoptRuns(this.connection.database, adopter, scope) : [];
    for (const key of adopted) changed.add(key.session);
    const asked = new Set(this.runs.filter((run) => run.isStored && isWanted(run)));
    const keys = Array.from(asked, ({ key, replies }) => ({ ...key, heard: replies.length }));
    const all = await this.rows.progress([...keys, ...adopted.filter((key) => !this.find(key))]);
    if (this.isClosed) return;
    this.#lastFault = undefined;
    for (const progress of all) {
      const added = progress.found && this.add(progress.found.address, progress.found.request);
      const run = added?.run ?? this.find(progress);
      // One that is being stored, or was added during the reading, waits for the next.
      if (!run || !(asked.delete(run) || added?.isNew || run.isParked)) continue;
      run.feed.accepted.resolve();
      if (progress.session === opening?.session && progress.id === opening.id) run.follow(progress);
      else run.catchUp(progress);
      if (added?.isNew) this.found$.next(run);
    }
    for (const run of asked) run.catchUp(undefined);
    this.#keepAlive();
  }

  #keepAlive(): void {
    if (this.adopts === "all" || this.runs.some((run) => !run.result && !run.isParked)) this.#timer.ref();
    else this.#timer.unref();
  }
}
