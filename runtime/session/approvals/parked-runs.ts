import { ABORTED, type Ending } from "../../../machines/ending.ts";
import { messageOf } from "../../config/error.ts";
import type { AskedApproval } from "../../stores/approvals.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import type { Bindings } from "../driver.ts";
import type { RunFeed } from "../events/run-feed.ts";
import type { LiveSession } from "../live-session.ts";
import { resultOf } from "../run/result.ts";

export interface Parked {
  readonly request: RunRequest;
  readonly feed: RunFeed;
  /** The agent is looked up afresh, as its options may change during the wait. */
  bindings: Omit<Bindings, "agent">;
  /** The run whose approvals it waits for: itself, or the one that took its message in. None if only for `resume()`. */
  waitsFor?: string;
  /** It is to be stopped as soon as it has an actor. */
  isAborted?: boolean;
}

/** What this process keeps of a session's runs that have no actor: only the `Run` that their host may hold. */
export class ParkedRuns extends Map<string, Parked> {
  readonly #session: LiveSession;

  constructor(session: LiveSession) {
    super();
    this.#session = session;
  }

  get awaitApproval(): boolean {
    return this.values().some(({ waitsFor }) => waitsFor);
  }

  /** Has the backlog loaded, for the sake of one of them. */
  resume({ feed }: Parked): void {
    this.#session.resume().catch((error) => feed.warn(`The run was not resumed: ${messageOf(error)}`));
  }

  abort(parked: Parked): void {
    parked.isAborted = true;
    this.refuse(
      ({ origin }) => origin.runId === parked.request.id,
      () => this.#session.resume(),
    ).catch((error) => parked.feed.warn(`The run was not aborted: ${messageOf(error)}`));
  }

  /** Those of other processes too. It leaves the lease alone if there are none. */
  async abortAll(): Promise<void> {
    const session = this.#session;
    const here = [...this.values()];
    for (const parked of here) parked.isAborted = true;
    if (here.length === 0 && (await session.host.stores.approvals.waiting(session.address)).length === 0) return;
    await this.refuse(
      () => true,
      () => session.resume(),
    );
  }

  /**
   * Refuses the calls, and has `load` give their runs actors. Resolves once those have ended as aborted, along with the
   * messages that they had taken in. A call that is approved and has not yet had its turn goes the same way.
   */
  async refuse(which: (approval: AskedApproval) => boolean, load: () => Promise<unknown>): Promise<void> {
    const session = this.#session;
    const { approvals } = session.host.stores;
    const waiting = (await approvals.waiting(session.address)).filter(which);
    await Promise.all(waiting.map(({ id }) => approvals.decide(id, { approved: false, aborted: true })));
    const merged = waiting.flatMap((approval) => approval.merged ?? []);
    for (const parked of this.values()) parked.isAborted ||= merged.includes(parked.request.id);
    await load();
    const decided = session.runs.flatMap(({ stored }) => stored?.approvals?.at(-1) ?? []).filter(which);
    const ids = new Set([...waiting, ...decided].flatMap(({ origin, merged = [] }) => [origin.runId, ...merged]));
    const runs = session.runs.filter(({ request }) => ids.has(request.id));
    for (const run of runs) if (!run.result) run.stop(ABORTED);
    await Promise.all(runs.map(({ feed }) => feed.run.result));
  }

  /** Ends those that another process has run to their end, or erased. */
  async endThoseGone(among: Iterable<Parked> = this.values()): Promise<void> {
    for (const parked of [...among]) {
      const { request, feed } = parked;
      const stored = await this.#session.record.store.inbox.get(request.id);
      if (this.get(request.id) !== parked) continue;
      if (stored?.parked) parked.waitsFor = request.id;
      if (stored && !stored.result) continue;
      for (const reply of stored?.replies.slice(feed.replies.values.length) ?? []) feed.replies.add(reply);
      this.delete(request.id);
      this.#session.showRest(feed);
      feed.quiet = true;
      end(parked, ABORTED, stored?.result);
    }
  }

  endAll(ending: Ending): void {
    const all = [...this.values()];
    this.clear();
    for (const parked of all) end(parked, ending);
  }
}

function end({ feed, request }: Parked, ending: Ending, result?: RunResult): void {
  feed.end(result ?? resultOf(feed.origin, { ending, startedAt: request.receivedAt, replies: feed.replies.values }));
}
