// A session that runs on whichever worker has it. What the host asks of it is stored, in the order of the calls.
import { randomUUID } from "node:crypto";
import { filter, firstValueFrom, fromEvent, merge, timer } from "rxjs";
import { ABORTED, failed } from "../../../machines/ending.ts";
import type { SessionState } from "../../../machines/state.ts";
import type { CompactResult, Run } from "../../api.ts";
import { ReactorError } from "../../config/error.ts";
import type { Bindings, Change, SessionDriver } from "../../session/driver.ts";
import { refusedRun } from "../../session/events/ended-run.ts";
import { isSameMessage, originOf, otherMessage } from "../../session/run/request.ts";
import { compactResultOf, failureOf } from "../../session/run/result.ts";
import { transformRequest } from "../../session/run/transform-input.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest } from "../../stores/run.ts";
import { digest } from "../../stores/sql.ts";
import type { SessionAddress, StoredRun } from "../../stores/stores.ts";
import type { RemoteRun } from "./remote-run.ts";
import type { RemoteSessions } from "./remote-sessions.ts";

/** Longer than a takeover. */
const NO_WORKER_MS = 15_000;
const START_A_WORKER = "Start one with `pi-reactor worker`, or raise cluster.concurrency.";
const NO_WORKER = failed("no_worker", `No worker took this up in ${NO_WORKER_MS / 1000} seconds. ${START_A_WORKER}`);

export class RemoteSession implements SessionDriver {
  readonly #id: string;
  readonly #address: SessionAddress;
  readonly #all: RemoteSessions;

  constructor(address: SessionAddress, all: RemoteSessions) {
    this.#id = sessionRow(address)[0];
    this.#address = address;
    this.#all = all;
  }

  get state(): SessionState {
    return this.#all.follower.stateOf(this.#id);
  }

  /** The agent's spec takes the place of `needsAgent`. */
  send({ needsAgent: _needsAgent, ...request }: RunRequest, bindings: Bindings): Run {
    const run = this.#start(request, bindings);
    if (isSameMessage(run.request, request)) return run.feed.run;
    return refusedRun(request, this.#address, run.feed.bus, otherMessage(request));
  }

  /** It is stored as a run, with the instructions for its prompt. */
  async compact(request: RunRequest, bindings: Bindings, instructions = ""): Promise<CompactResult> {
    const run = this.#start({ ...request, prompt: instructions, needsAgent: undefined }, bindings);
    run.after(NO_WORKER_MS, () => run.stop(NO_WORKER));
    await run.feed.run.accepted;
    const result = await run.feed.run.result;
    const { code = "", message = "" } = result.error ?? {};
    if (code === "no_worker" || code === "worker_lacks") throw new ReactorError(code, message);
    return compactResultOf(result, run.ended?.compaction);
  }

  async abort(): Promise<void> {
    const { follower } = this.#all;
    const known = follower.runsOf(this.#id);
    for (const run of known) run.stop(ABORTED);
    // Other processes may have sent to the session too.
    const requests = await follower.writes.run(this.#id, () => follower.rows.abort(this.#id));
    const open = requests.map((request) => this.#watch(request));
    for (const run of open) run.stop(ABORTED);
    await Promise.all([...known, ...open].map(({ feed }) => feed.run.result));
  }

  async change(change: Change): Promise<void> {
    const { follower, operations, caller, waiting, knownRuns } = this.#all;
    const id = randomUUID();
    const erased = change.kind === "delete" ? follower.runsOf(this.#id) : [];
    const spec = caller?.specFor(this.#address.agentId);
    const post = async () => {
      await operations.insert(id, this.#address, change, caller?.id, spec);
      await this.resume();
    };
    const done = follower.writes.run(this.#id, post).then(async () => {
      await this.#outcome(id);
      for (const run of erased) run.abandon(ABORTED);
      if (change.kind === "delete") knownRuns.delete(this.#id);
    });
    // A message sent from now on must not be taken for a duplicate of one that is about to be erased.
    if (change.kind === "delete") follower.writes.run(this.#id, () => done).catch(() => {});
    waiting.add(id);
    await done.finally(() => waiting.delete(id));
  }

  /** Nobody knows which worker will get the next message. */
  async prewarm(): Promise<void> {}

  async resume(): Promise<Run[]> {
    await this.#all.follower.connection.summonWorker(this.#address);
    return [];
  }

  run(id: string): Run | undefined {
    const { follower, knownRuns } = this.#all;
    const key = { session: this.#id, id: digest(id) };
    if (!follower.find(key) && !knownRuns.get(this.#id)?.includes(key.id)) return undefined;
    const { run, isNew } = follower.add(this.#address, { id, prompt: "", receivedAt: Date.now(), resumable: true });
    const gone = () => new ReactorError("unknown_run", `The session no longer has the run ${JSON.stringify(id)}.`);
    if (isNew) this.#inTurn(run, () => this.#join(run, gone));
    return run.feed.run;
  }

  runOf({ request }: StoredRun): Run {
    return this.#watch(request).feed.run;
  }

  activeRuns(): Run[] {
    const isActive = (run: RemoteRun) => !run.result && !run.feed.quiet && run.state !== "awaitingApproval";
    return this.#all.follower.runsOf(this.#id).flatMap((run) => (isActive(run) ? run.feed.run : []));
  }

  #start(request: RunRequest, bindings: Bindings): RemoteRun {
    const { follower, caller } = this.#all;
    const { run, isNew } = follower.add(this.#address, request, bindings);
    if (!isNew) return run;
    const spec = caller?.specFor(this.#address.agentId);
    this.#inTurn(run, () => this.#post(run, spec));
    run.arm();
    return run;
  }

  /** The run is accepted once `step` is done, or else refused. */
  #inTurn(run: RemoteRun, step: () => Promise<void>): void {
    this.#all.follower.writes.run(this.#id, step).then(run.feed.accepted.resolve, (error) => {
      run.feed.accepted.reject(error);
      run.abandon(failureOf(error));
    });
  }

  async #post(run: RemoteRun, spec: string | undefined): Promise<void> {
    const { follower, closing } = this.#all;
    const { feed, bindings } = run;
    const request = await transformRequest(bindings.agent, run.request, feed.origin, closing.signal);
    run.request = request;
    const { cap } = bindings.agent.config.messages.queue;
    // A subagent's report cannot be sent again later, and their number is limited where they start.
    const isCapped = request.trigger !== "session" && request.trigger !== "compaction";
    const how = {
      spec,
      cap: isCapped ? cap : undefined,
      aborted: run.ending === ABORTED,
      wantsText: feed.text.isWanted,
    };
    if (await follower.rows.insert(this.#address, request, how)) {
      run.follow({ isOwn: spec !== undefined });
      const warn = () => run.workerSince < 0 && feed.warn(`No worker has taken this message up yet. ${START_A_WORKER}`);
      if (run.isOwn && this.activeRuns().length === 1) run.after(NO_WORKER_MS, warn);
    } else {
      const full = `${cap} messages are waiting in this session (messages.queue.cap).`;
      await this.#join(run, () => new ReactorError("queue_full", full));
    }
    this.#all.noteRun(run.key);
    // It is stored, and so accepted, whatever becomes of this.
    await follower.connection.summonWorker(this.#address, run.key.id).catch(follower.report);
  }

  /** Follows the run that is stored under the same id. */
  async #join(run: RemoteRun, ifNone: () => Error): Promise<void> {
    const { follower } = this.#all;
    const stored = await follower.host.stores.session(this.#address).inbox.get(run.request.id);
    if (!stored) throw ifNone();
    if (!isSameMessage(stored.request, run.request)) throw otherMessage(run.request);
    run.request = stored.request;
    run.feed.origin = originOf(this.#address.agentId, this.#address.key, stored.request);
    run.follow({ isOwn: false });
    follower.catchUp().catch(follower.report);
  }

  #watch(request: RunRequest): RemoteRun {
    const { follower } = this.#all;
    const { run, isNew } = follower.add(this.#address, request);
    if (isNew) run.follow({ isOwn: false });
    follower.catchUp(this.#id).catch(follower.report);
    return run;
  }

  /** Waits for a worker to do the operation, and rejects with the error that it met. */
  async #outcome(id: string): Promise<void> {
    const { follower, operations, closing } = this.#all;
    const ended$ = follower.connection.hints$.pipe(filter(({ run }) => run === id));
    const patientUntil = performance.now() + NO_WORKER_MS;
    while (!closing.signal.aborted) {
      const news = firstValueFrom(merge(ended$, fromEvent(closing.signal, "abort"), timer(RENEW_MS)));
      if (performance.now() > patientUntil) await operations.withdraw(id, { error: NO_WORKER });
      const outcome = await operations.takeOutcome(id);
      if (outcome?.error) throw new ReactorError(outcome.error.code, outcome.error.message);
      if (outcome) return;
      await news;
    }
    throw new ReactorError("closed", "The runtime was closed first. A worker will still do what was asked.");
  }
}
