// A session that runs on whichever worker has it. What the host asks of it is stored, in the order of the calls.
import { randomUUID } from "node:crypto";
import { ABORTED, type Ending } from "../../../machines/ending.ts";
import type { SessionState } from "../../../machines/state.ts";
import type { CompactResult, Run } from "../../api.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { AgentServices } from "../../session/agent-services.ts";
import type { Bindings, Change, DriverHost, SessionDriver } from "../../session/driver.ts";
import { endedRun } from "../../session/ended-run.ts";
import { failureOf } from "../../session/result.ts";
import { digest } from "../../stores/postgres/database.ts";
import { sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest } from "../../stores/run.ts";
import type { SessionAddress, StoredRun } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import type { Errand, Outcome } from "../postgres/errand-rows.ts";
import type { Sender, SentRuns } from "../postgres/sent-runs.ts";
import type { Errands } from "./errands.ts";
import type { Follower } from "./follower.ts";
import type { RemoteRun } from "./remote-run.ts";

export interface RemoteSetting {
  readonly host: DriverHost;
  readonly connection: Connection;
  readonly rows: SentRuns;
  readonly follower: Follower;
  readonly errands: Errands;
  /** Undefined on a worker. */
  readonly caller?: { readonly id: string; cardFor(agentId: string): string };
  /** Runs a session's steps one at a time. */
  inOrder<T>(session: string, step: () => Promise<T>): Promise<T>;
}

export class RemoteSession implements SessionDriver {
  readonly #id: string;
  private readonly address: SessionAddress;
  private readonly agent: () => AgentServices;
  private readonly setting: RemoteSetting;

  constructor(address: SessionAddress, agent: () => AgentServices, setting: RemoteSetting) {
    this.address = address;
    this.agent = agent;
    this.setting = setting;
    this.#id = sessionRow(address)[0];
  }

  get state(): SessionState {
    return (this.activeRuns().length > 0 && this.setting.follower.sessions.get(this.#id)?.state) || "idle";
  }

  /** The card takes the place of `needsAgent`. */
  send({ needsAgent: _needsAgent, ...request }: RunRequest, bindings: Bindings): Run {
    const { follower, caller, inOrder } = this.setting;
    const { agentId, key } = this.address;
    const { run, isNew } = follower.add(this.address, request, bindings);
    const { feed } = run.job;
    if (!isNew) return feed.run;
    const sender: Sender = caller
      ? { caller: caller.id, card: caller.cardFor(agentId) }
      : { like: { agentId, key: request.familyRoot ?? key } };
    inOrder(this.#id, () => this.#post(run, sender)).then(feed.accepted.resolve, (error) => {
      feed.accepted.reject(error);
      run.abandon(failureOf(error));
      follower.drop(run);
    });
    run.job.arm();
    return feed.run;
  }

  async compact(request: RunRequest, { signal }: Bindings, instructions: string | undefined): Promise<CompactResult> {
    const { compacted } = await this.#errand({ kind: "compact", request, instructions }, request.id, signal);
    return compacted as CompactResult;
  }

  async abort(): Promise<void> {
    const { follower, rows, connection, inOrder } = this.setting;
    const own = follower.runsOf(this.#id).filter((run) => !run.result);
    for (const run of own) run.job.abort();
    // Other processes may have sent to the session too.
    const requests = await inOrder(this.#id, () => rows.abort(this.#id));
    await connection.hint({ kind: "work", session: this.#id });
    const open = requests.map((request) => {
      const { run, isNew } = follower.add(this.address, request, { agent: this.agent() });
      if (isNew) run.follow(false);
      run.job.abort();
      return run;
    });
    await Promise.all([...own, ...open].map((run) => run.job.feed.run.result));
  }

  async change(change: Change): Promise<void> {
    await (change.kind === "delete" ? this.#delete() : this.#errand(change));
  }

  async #delete(): Promise<void> {
    const { follower, inOrder } = this.setting;
    const erased = follower.runsOf(this.#id);
    const done = this.#errand({ kind: "delete" }).then(() => {
      for (const run of erased) {
        run.abandon(ABORTED);
        follower.drop(run);
      }
      for (const key of [...follower.recent.keys()]) if (key.startsWith(this.#id)) follower.recent.delete(key);
    });
    // A message sent from now on must not be taken for a duplicate of one that is about to be erased.
    await Promise.all([done, inOrder(this.#id, () => done)]);
  }

  /** Nobody knows which worker will get the next message. */
  async prewarm(): Promise<void> {}

  async resume(): Promise<Run[]> {
    await this.setting.connection.summonWorker(this.address);
    return [];
  }

  run(id: string): Run | undefined {
    const { follower, host } = this.setting;
    const result = follower.recent.get(this.#id + digest(id));
    const followed = follower.sessions.get(this.#id)?.runs.get(digest(id));
    return followed?.job.feed.run ?? (result && endedRun(result, host.bus));
  }

  runOf({ request }: StoredRun): Run {
    const { run, isNew } = this.setting.follower.add(this.address, request, { agent: this.agent() });
    if (isNew) run.follow(false);
    return run.job.feed.run;
  }

  activeRuns(): Run[] {
    return this.setting.follower.runsOf(this.#id).flatMap((run) => (run.result ? [] : run.job.feed.run));
  }

  /** Tells the worker of an abort; it keeps deadlines itself. With no worker, the run is ended here. */
  stop(run: RemoteRun, ending: Ending): void {
    const { rows, connection, follower, host, inOrder } = this.setting;
    if (ending.status === "aborted") run.stop();
    run.stopAgain = undefined;
    const tell = async () => {
      if (!run.isStored) return;
      const isWithdrawn = await rows.withdraw(run.key, run.resultFor(ending));
      if (!isWithdrawn && ending.status === "aborted") {
        await run.confirmSeen();
        await rows.abort(this.#id, run.key.id);
      }
      run.stoppedAs = ending;
      await connection.hint({ kind: isWithdrawn ? "ended" : "work", session: this.#id });
      await follower.catchUp();
    };
    inOrder(this.#id, tell).catch((error) => {
      if (!run.result)
        host.bus.warn(`The worker is yet to be told to stop run ${run.job.request.id}: ${messageOf(error)}`);
      run.stopAgain = () => this.stop(run, ending);
      follower.leave(run, ending);
    });
  }

  async #post(run: RemoteRun, sender: Sender): Promise<void> {
    const { rows, connection, follower, caller, host } = this.setting;
    const { request, bindings, ending } = run.job;
    const { cap } = bindings.agent.config.messages.queue;
    // A subagent's report cannot be sent again later, and their number is limited where they start.
    const limit = request.trigger === "session" ? null : cap;
    if (await rows.insert(this.address, request, sender, limit, ending === ABORTED)) {
      run.follow(caller !== undefined);
      if (this.activeRuns().length === 1) run.expectWorker();
    } else {
      const known = await rows.progress([{ ...run.key, heard: 0 }]);
      if (!known.some(({ session, id }) => session === this.#id && id === run.key.id)) {
        throw new ReactorError("queue_full", `${cap} messages are waiting in this session (messages.queue.cap).`);
      }
      run.follow(false);
      follower.catchUp().catch(() => {});
    }
    // It is stored, and so accepted, whatever becomes of this.
    await connection.summonWorker(this.address).catch((error) => host.bus.warn(messageOf(error)));
  }

  #errand(errand: Errand, id: string = randomUUID(), signal?: AbortSignal): Promise<Outcome> {
    const { errands, caller, inOrder } = this.setting;
    const card = caller?.cardFor(this.address.agentId);
    const posted = inOrder(this.#id, () => errands.post(id, this.address, errand, card));
    return errands.outcome(id, this.address, posted, signal);
  }
}
