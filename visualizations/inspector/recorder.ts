// Listens to a runtime and writes its history. This is the only part of the inspector that a run waits for.
import { Subscription } from "rxjs";
import type { InspectionEvent } from "xstate";
import { ChartFeed } from "./chart-feed.ts";
import { factOf } from "./facts.ts";
import { History, type SessionHistory } from "./history.ts";
import type { InspectedEvent, InspectedRequest, InspectedRuntime } from "./inspected-runtime.ts";
import type { Fact } from "./protocol.ts";
import { RunScripts } from "./run-scripts.ts";
import { Runtimes } from "./runtimes.ts";
import { clipped, DeltaGuard } from "./secrets.ts";
import { SentRequests } from "./sent-requests.ts";

const MAX_WARNINGS = 20;

interface Activity {
  readonly waiting: Set<string>;
  runId: string;
  guards?: Record<"text" | "thinking", DeltaGuard>;
}

export class Recorder {
  readonly history = new History();
  readonly chart = new ChartFeed();
  /** The latest that concern no one session. Replaced, never changed. */
  warnings: readonly string[] = [];
  /** Rises whenever something is recorded. */
  version = 0;
  readonly runtimes = new Runtimes();
  /** These two are there only if requests are recorded. */
  readonly requests?: SentRequests;
  readonly scripts?: RunScripts;
  readonly #activities = new WeakMap<SessionHistory, Activity>();
  readonly #agents = new Set<string>();
  readonly #redact = this.runtimes.redact;
  readonly #subscriptions = new Subscription();

  constructor(recordsRequests: boolean) {
    if (!recordsRequests) return;
    this.requests = new SentRequests();
    this.scripts = new RunScripts();
  }

  get isStopped(): boolean {
    return this.#subscriptions.closed;
  }

  follow(runtime: InspectedRuntime): void {
    const subscriptions = this.#subscriptions;
    const complete = this.runtimes.add(runtime);
    this.#agents.clear();
    subscriptions.add(runtime.events$.subscribe({ next: (event) => this.#hear(event), complete }));
    subscriptions.add(runtime.inspect((inspected) => this.#hearChart(inspected)));
    if (this.requests) subscriptions.add(runtime.requests$.subscribe((request) => this.#hearRequest(request)));
  }

  stop(): void {
    this.#subscriptions.unsubscribe();
  }

  warn(text: string): void {
    const warning = clipped(text, this.#redact);
    if (this.warnings.includes(warning)) return;
    this.warnings = [...this.warnings, warning].slice(-MAX_WARNINGS);
    this.version += 1;
  }

  #hearChart(inspected: InspectionEvent): void {
    const step = this.chart.read(inspected);
    if (!step) return;
    const at = Date.now();
    const session = this.history.session(step.agentId, step.key, at);
    for (const fact of step.facts) this.#record(session, fact, at, step.runId);
  }

  #hearRequest(request: InspectedRequest): void {
    const { agentId, sessionKey, runId, at } = request;
    const session = this.history.session(agentId, sessionKey, at);
    void this.scripts?.hearRequest(request);
    if (this.requests) this.#record(session, this.requests.add(session, request), at, runId);
  }

  #hear(event: InspectedEvent): void {
    const { agentId, sessionKey, runId = "", at } = event;
    if (agentId === undefined || sessionKey === undefined) {
      if (event.type === "notice") this.warn(event.notice.text);
      return;
    }
    this.scripts?.hear(event);
    if (!this.#agents.has(agentId)) this.#learnSecrets(agentId);
    const session = this.history.session(agentId, sessionKey, at);
    const activity = this.#activityOf(session);
    const show = (kind: "text" | "thinking", pieces: string[] = []) => {
      if (pieces.length > 0) this.#record(session, { type: "deltas", kind, pieces }, at, runId);
    };

    if (event.type === "message_update") {
      activity.guards ??= { text: new DeltaGuard(this.#redact), thinking: new DeltaGuard(this.#redact) };
      if (event.kind === "text") show("thinking", activity.guards.thinking.flush());
      show(event.kind, activity.guards[event.kind].add(event.delta));
      return;
    }
    const endsRun = event.type === "run_end" && runId === activity.runId;
    if (event.type === "call_end" || event.type === "message_end" || endsRun) {
      for (const kind of ["thinking", "text"] as const) show(kind, activity.guards?.[kind].flush());
    }
    let fact = factOf(event, this.#redact);
    if (fact?.type === "reply" && activity.guards) fact = { ...fact, text: activity.guards.text.mend(fact.text) };
    if (fact) this.#record(session, fact, at, runId);
    if (endsRun) activity.guards = undefined;
  }

  #record(session: SessionHistory, fact: Fact, at: number, runId: string): void {
    const activity = this.#activityOf(session);
    if (fact.type === "queued") activity.waiting.add(runId);
    if (fact.type === "started" || fact.type === "ended") activity.waiting.delete(runId);
    if (fact.type === "state") activity.runId = runId;
    if (fact.type === "call_start") session.wasStored = true;
    if (fact.type === "state" || fact.type === "ended" || activity.waiting.size !== session.row.waiting) {
      const { row } = session;
      const state = fact.type === "state" ? fact.state : row.state;
      const status = fact.type === "ended" ? fact.status : row.status;
      const hasFailed = row.hasFailed || status === "failed";
      session.row = { ...row, state, status, hasFailed, updatedAt: at, waiting: activity.waiting.size };
    }
    this.history.add(session, fact, at, runId);
    this.version += 1;
  }

  #activityOf(session: SessionHistory): Activity {
    const activity = this.#activities.get(session) ?? { waiting: new Set(), runId: "" };
    this.#activities.set(session, activity);
    return activity;
  }

  /** A cluster's caller makes no model call, so it knows an agent's keys only once it has listed its profiles. */
  #learnSecrets(agentId: string): void {
    this.#agents.add(agentId);
    this.runtimes.open[0]
      ?.agent(agentId)
      .profiles()
      .catch(() => this.#agents.delete(agentId));
  }
}
