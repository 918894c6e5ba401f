// Keeps this process's view of its runs up to date: from the relay as things happen, and from the tables after a gap.
import { LRUCache } from "lru-cache";
import { Subject } from "rxjs";
import type { Ending } from "../../../machines/ending.ts";
import type { SessionState } from "../../../machines/state.ts";
import { messageOf } from "../../config/error.ts";
import type { AgentServices } from "../../session/agent-services.ts";
import type { Bindings, DriverHost } from "../../session/driver.ts";
import { RENEW_MS } from "../../stores/postgres/leases.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import { Serial } from "../../stores/serial.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import { adoptRuns, renewCaller } from "../postgres/callers.ts";
import { runKey, type SentRuns } from "../postgres/sent-runs.ts";
import type { Parcel } from "../relay.ts";
import { Job } from "./job.ts";
import { RemoteRun } from "./remote-run.ts";

/** A session that has runs which this process follows. */
interface Followed {
  readonly runs: Map<string, RemoteRun>;
  readonly deliveries: Serial;
  state: SessionState;
}

export interface FollowerSetting {
  readonly host: DriverHost;
  readonly connection: Connection;
  readonly rows: SentRuns;
  /** A worker has none: it only watches the runs that it sends. */
  readonly caller: string | undefined;
  servicesOf(agentId: string): AgentServices;
  /** Told of each run that it begins to follow. */
  onAdded(run: RemoteRun, address: SessionAddress): void;
}

export class Follower {
  /** By the ids of their rows. */
  readonly sessions = new Map<string, Followed>();
  /** By session and run. */
  readonly recent = new LRUCache<string, RunResult>({ max: 1000 });
  /** The runs that this process did not send, as it is given them. */
  readonly found$ = new Subject<RemoteRun>();
  isClosed = false;
  /** News is taken in one piece at a time, so that an old reading never undoes a newer one. */
  readonly #news = new Serial();
  readonly #timer = setInterval(() => this.#poll(), RENEW_MS).unref();
  #nextReading?: Promise<void>;
  #adopting: "own sessions" | "all" | "none" = "own sessions";
  #renewing = false;
  #lastFault?: string;
  private readonly setting: FollowerSetting;

  constructor(setting: FollowerSetting) {
    this.setting = setting;
    const { hints$, listener } = setting.connection;
    listener.reconnected$.subscribe(() => this.#poll());
    hints$.subscribe(({ kind, session }) => {
      const runs = kind === "ended" ? this.runsOf(session) : [];
      if (runs.some((run) => run.isStored && !run.carried)) this.catchUp().catch(this.#report);
    });
  }

  runsOf(session: string): RemoteRun[] {
    return [...(this.sessions.get(session)?.runs.values() ?? [])];
  }

  get runs(): RemoteRun[] {
    return [...this.sessions.values()].flatMap(({ runs }) => [...runs.values()]);
  }

  /** The run with this id if it is followed already, and else a new one. */
  add(address: SessionAddress, request: RunRequest, bindings: Bindings): { run: RemoteRun; isNew: boolean } {
    const { host, connection, rows, onAdded } = this.setting;
    const key = runKey(address, request.id);
    const session: Followed = this.sessions.get(key.session) ?? {
      runs: new Map(),
      deliveries: new Serial(),
      state: "idle",
    };
    const known = session.runs.get(key.id);
    if (known) return { run: known, isNew: false };
    const onDone = () => void this.#news.run(() => this.drop(run));
    const job = new Job(request, bindings, address.key, host.bus);
    const run = new RemoteRun(key, job, { host, connection, rows, deliveries: session.deliveries, onDone });
    this.sessions.set(key.session, session);
    session.runs.set(key.id, run);
    this.#timer.ref();
    onAdded(run, address);
    return { run, isNew: true };
  }

  /** From now on it adopts every run that has no caller, or none at all. */
  adopt(which: "all" | "none"): void {
    this.#adopting = which;
    if (which === "all") this.#timer.ref();
  }

  /** Reads the tables, beginning after now. */
  catchUp(): Promise<void> {
    this.#nextReading ??= this.#news.run(() => {
      this.#nextReading = undefined;
      return this.#read();
    });
    return this.#nextReading;
  }

  receive(parcel: Parcel): void {
    const find = () => this.sessions.get(parcel.session)?.runs.get(parcel.id);
    const open = async () => {
      if (parcel.behind || !find()) await this.#read(parcel);
      const [session, run] = [this.sessions.get(parcel.session), find()];
      if (!session || !run?.isStored || parcel.since < run.workerSince) return;
      run.workerSince = parcel.since;
      for (const emission of parcel.emissions) {
        if (emission.type === "state") session.state = emission.state;
        // What is still owed from earlier runs goes out ahead of this one's replies.
        if (emission.type === "run_start") for (const earlier of session.runs.values()) earlier.retryNow();
        if (!run.hear(emission)) await this.#read();
      }
    };
    this.#news.run(open).catch(this.#report);
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.#timer);
  }

  #poll(): void {
    const { connection, caller } = this.setting;
    if (this.isClosed) return;
    if (caller && !this.#renewing) {
      this.#renewing = true;
      void renewCaller(connection.database, caller)
        .catch(this.#report)
        .then(() => (this.#renewing = false));
    }
    // A caller that follows nothing may yet have been given a run by a worker.
    if (caller || this.sessions.size > 0) this.catchUp().catch(this.#report);
  }

  /** The run of a parcel that is about to be opened is only found: the parcel has its events in their order. */
  async #read(opening?: Parcel): Promise<void> {
    const { connection, rows, caller, servicesOf } = this.setting;
    if (this.isClosed) return;
    if (caller && (this.#adopting === "all" || (this.#adopting === "own sessions" && this.sessions.size > 0))) {
      await adoptRuns(connection.database, caller, this.#adopting === "all" ? "all" : [...this.sessions.keys()]);
    }
    const unanswered = new Set(this.runs.filter((run) => run.isStored));
    const all = await rows.progress([...unanswered].map(({ key, replies }) => ({ ...key, heard: replies.length })));
    if (this.isClosed) return;
    this.#lastFault = undefined;
    for (const progress of all) {
      const { found } = progress;
      const added = found && this.add(found.address, found.request, { agent: servicesOf(found.address.agentId) });
      if (added && !added.isNew) continue;
      const run = added?.run ?? this.sessions.get(progress.session)?.runs.get(progress.id);
      if (!run) continue;
      if (added) this.found$.next(run);
      unanswered.delete(run);
      run.job.feed.accepted.resolve();
      const isOpening = progress.session === opening?.session && progress.id === opening.id;
      if (isOpening) run.follow(progress.carried, progress.confirmed);
      else run.catchUp(progress);
      if (run.stoppedAs && progress.unattended && !progress.result) this.leave(run, run.stoppedAs);
    }
    for (const run of unanswered) run.catchUp(undefined);
    this.#mayExit(this.runs.every((run) => run.isLeft));
  }

  /** Stands in for the worker of a run that was stopped, when there is none or it cannot be reached. */
  leave(run: RemoteRun, ending: Ending): void {
    const session = this.sessions.get(run.key.session);
    if (session && session.state !== "idle") {
      session.state = "idle";
      run.hear({ type: "state", state: "idle" });
    }
    run.leave(ending);
  }

  /** Forgets a run, so that its id can be sent again. */
  drop(run: RemoteRun): void {
    const { session, id } = run.key;
    const runs = this.sessions.get(session)?.runs;
    if (runs?.get(id) !== run) return;
    runs.delete(id);
    if (run.result) this.recent.set(session + id, run.result);
    if (runs.size === 0) this.sessions.delete(session);
    this.#mayExit(this.sessions.size === 0);
  }

  #mayExit(isIdle: boolean): void {
    if (isIdle && this.#adopting !== "all") this.#timer.unref();
  }

  /** An outage is told once. */
  readonly #report = (error: unknown): void => {
    if (!this.isClosed && messageOf(error) !== this.#lastFault) this.setting.host.bus.warn(messageOf(error));
    this.#lastFault = messageOf(error);
  };
}
