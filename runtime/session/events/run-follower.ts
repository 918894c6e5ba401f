// What the host sees of a session's run actors: their states, and at last their results.
import type { ActorRefFrom, SnapshotFrom } from "xstate";
import { ABORTED, failed } from "../../../machines/ending.ts";
import type { runMachine } from "../../../machines/run/chart.ts";
import { type SessionState, stateOf } from "../../../machines/state.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { LiveSession } from "../live-session.ts";
import type { LiveRun } from "../run/live-run.ts";
import { resultFor } from "../run/recording.ts";
import type { RunFeed } from "./run-feed.ts";

type RunSnapshot = SnapshotFrom<typeof runMachine>;

export class RunFollower {
  readonly #session: LiveSession;
  /** The run that has the turn, and the state that the host last heard of. */
  #shown?: { readonly run: LiveRun; state?: SessionState };
  /** The host last heard that the session awaits an approval. */
  #showsWaiting = false;
  readonly #afterRelease: (() => void)[] = [];

  constructor(session: LiveSession) {
    this.#session = session;
  }

  follow(run: LiveRun, actor: ActorRefFrom<typeof runMachine>): void {
    run.actor = actor;
    actor.subscribe({
      next: (snapshot) => this.#stepped(run, snapshot),
      // A guard or a delay has thrown. The run stays in the store, as after a crash.
      error: (error) => {
        run.slot?.leave();
        this.#session.remove(run);
        run.result ??= resultFor(run, failed("internal", messageOf(error)));
        this.#end(run);
      },
    });
  }

  /** Tells the host which state the run is in, if it has the turn. */
  show(run: LiveRun): void {
    const snapshot = run.actor?.getSnapshot();
    if (!snapshot) return;
    if (this.#shown?.run !== run) {
      if (!snapshot.hasTag("turn")) return;
      // A parent hears of a child's step before the child's subscribers do, so the last run may not have shown its end.
      this.#rest();
      this.#shown = { run };
      if (!run.result) run.feed.emit({ type: "run_start" });
    }
    const state = stateOf(snapshot);
    if (state === "idle") this.#rest();
    else this.#enter(state);
  }

  /** Tells the host if that was the last run to await an approval, and it has ended with no turn here. */
  showRest(feed: RunFeed): void {
    if (!this.#showsWaiting || this.#session.state !== "idle") return;
    this.#showsWaiting = false;
    feed.emit({ type: "state", state: "idle" });
  }

  /** Runs `settle` outside the charts' steps, and once the lease is back if it is being given back. */
  afterRelease(settle: () => void): void {
    this.#afterRelease.push(settle);
    this.sessionStepped();
  }

  sessionStepped(): void {
    if (this.#afterRelease.length === 0) return;
    setImmediate(() => {
      if (this.#session.actor?.getSnapshot().matches("releasing")) return;
      for (const settle of this.#afterRelease.splice(0)) settle();
    });
  }

  #stepped(run: LiveRun, snapshot: RunSnapshot): void {
    const { value, context, status } = snapshot;
    if (value === "parked") this.#park(run, snapshot);
    this.show(run);
    if (status === "done") this.#session.remove(run);
    if (value === "parked") return;
    if (value === "refused") this.#refuse(run, snapshot);
    // `onResult` may well wait for something that waits for this result.
    const isReported = snapshot.matches("settling") && context.delivery.wantsResult;
    if (status === "done" || isReported || value === "owing") this.#end(run);
  }

  #park(run: LiveRun, { context }: RunSnapshot): void {
    const session = this.#session;
    const { request, feed, mergedInto = run } = run;
    const { agent: _agent, ...bindings } = run.bindings;
    session.park({ request, feed, bindings, waitsFor: mergedInto.request.id });
    this.#showsWaiting = true;
    if (context.ending?.status === "aborted") queueMicrotask(feed.run.abort);
    // A decision may have come while the run was still on its way here.
    else queueMicrotask(() => session.host.onParked?.(session.address, request.id));
  }

  #refuse(run: LiveRun, { context: { ending = ABORTED } }: RunSnapshot): void {
    const why = ending.status === "suspended" ? failed("closed", "The runtime was closed.") : ending;
    const isFault = why.status === "failed" && why.code !== "deadline";
    const stopped = "The run was stopped before its message was stored.";
    run.feed.accepted.reject(isFault ? new ReactorError(why.code, why.message) : new ReactorError("aborted", stopped));
    run.result ??= resultFor(run, why);
  }

  #end(run: LiveRun): void {
    const { feed } = run;
    if (feed.hasEnded) return;
    const result = run.result ?? resultFor(run, ABORTED);
    feed.hasEnded = true;
    this.#session.remember(result);
    this.showRest(feed);
    this.afterRelease(() => feed.end(result));
  }

  #enter(state: SessionState): void {
    const shown = this.#shown;
    if (!shown || shown.state === state) return;
    shown.state = state;
    shown.run.stopwatch.enter(state);
    shown.run.feed.emit({ type: "state", state });
    if (state === "keepingHistory") shown.run.prepared?.compactor.close();
  }

  #rest(): void {
    const shown = this.#shown;
    const state =
      this.#session.parked.awaitApproval || shown?.state === "awaitingApproval" ? "awaitingApproval" : "idle";
    this.#shown = undefined;
    if (shown) this.#showsWaiting = state !== "idle";
    if (shown && shown.state !== state) shown.run.feed.emit({ type: "state", state });
  }
}
