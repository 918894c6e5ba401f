// The session, run and delivery charts as live actors, in a world that is only a model: a store, a host, and a process
// that can die. Every task waits until a move says how it ends, so a walk can take any order that real work could.
import { createActor, fromCallback, fromPromise } from "xstate";
import { deliveryMachine, runMachine, sessionMachine } from "../../machines/index.ts";
import { operationMachine } from "../../machines/session/operation.ts";
import { mergeable } from "../../machines/session/queue.ts";

export const CHARTS = {
  session: sessionMachine,
  run: runMachine,
  delivery: deliveryMachine,
  operation: operationMachine,
};

/** A row of the store. `stage` stands for what the transcript has of the run. */
export interface Row {
  id: string;
  starts: number;
  replies: number;
  confirmed: number;
  stage: "unasked" | "asked" | "whole";
  /** How it was sent. */
  kind: string;
  approval?: "waiting" | "decided";
  mergedInto?: string;
  result?: { status: string; code?: string; owes: boolean };
  settled?: boolean;
}

export interface Move {
  label: string;
  make(): void;
}

type Outcomes = Record<string, () => any>;

const fault = (code: string) => ({ type: "fault", code, message: code });

/** The same in every copy that `provide` makes of a chart. */
export function nameOf({ source, eventType, guard, target }: any): string {
  return `${source.id}: ${eventType || "always"} [${typeof guard === "string" ? guard : ""}] ${target?.[0].key ?? ""}`;
}

export class World {
  readonly rows = new Map<string, Row>();
  /** All that happened, for the rules to read. */
  readonly facts: any[] = [];
  readonly transitions = new Set<unknown>();
  readonly states = new Set<string>();
  readonly tasks = new Set<{ name: string; owner: string; outcomes(): Outcomes; end(event: any): void }>();
  readonly timers = new Set<{ fire(): void; ms: number }>();
  lease: "none" | "held" | "lost" = "none";
  session: any;
  #locals = new Map<string, any>();
  #changed = true;
  #closing = false;
  #serial = 0;
  readonly #logic: any;

  constructor(charts: any = CHARTS) {
    const actorsOf = (chart: any) =>
      Object.fromEntries(Object.keys(chart.implementations.actors).map((name) => [name, this.#task(name)]));
    const provide = (chart: any, children = {}) => chart.provide({ actors: { ...actorsOf(chart), ...children } });
    // Its own walk is in chart.test.ts. Here it only has to end, in any of its ways.
    const answer = fromPromise(({ input, signal }: any) => {
      const thenable = {
        // biome-ignore lint/suspicious/noThenProperty: settles within the move, as a promise would not
        then: (end: any, fail: any) => {
          const task = this.#begin("answer", input, (event) => (event instanceof Error ? fail(event) : end(event)));
          signal.addEventListener("abort", () => this.tasks.delete(task));
        },
      };
      return thenable as any;
    });
    const run = provide(charts.run, { answer, delivery: provide(charts.delivery) });
    this.#logic = provide(charts.session, { run, operation: provide(charts.operation) });
    this.#boot();
  }

  /** The first is what happens when all goes well. None is left once the process is at rest. */
  work(): Move[] {
    const ofTasks = [...this.tasks].flatMap((task) =>
      Object.entries(task.outcomes()).map(([label, outcome]) => ({
        label: `${task.name} ${label}`,
        make: () => {
          const event = outcome();
          if (event) this.tasks.delete(task);
          if (event) task.end(event);
        },
      })),
    );
    const timers = [...this.timers].sort((a, b) => a.ms - b.ms);
    const ofTimers = timers.map((timer) => ({
      label: `timer ${timer.ms}`,
      make: () => this.timers.delete(timer) && timer.fire(),
    }));
    return [...ofTasks, ...ofTimers];
  }

  /** What the host, and fate, can do at any moment. */
  events(): Move[] {
    const runs = Object.entries<any>(this.session.getSnapshot().children).filter(([id]) => this.#locals.has(id));
    const waiting = [...this.rows.values()].filter(({ approval, settled }) => approval === "waiting" && !settled);
    const moves: Record<string, unknown> = {
      crash: () => this.#boot(),
      "lose the lease": this.lease === "held" && (() => this.#loseLease()),
      "another process has it": this.lease === "none" && (() => (this.#changed = true)),
      close: () => this.#close(),
      resume: () => this.resume(),
      reset: () => this.#operate("operation", true),
      delete: () => this.#operate("delete", true),
      decide: waiting[0] && (() => this.decide(waiting[0])),
      abort:
        runs[0] &&
        (() => runs.at(this.#serial++ % runs.length)![1].send({ type: "stop", ending: { status: "aborted" } })),
    };
    if (!this.#closing) {
      for (const kind of ["plain", "collect", "interrupt", "laned", "timed", "one-off", "masked"])
        moves[`send ${kind}`] = () => this.#send(kind);
      const known = [...this.rows.keys()].findLast((id) => !this.#isLive(id));
      moves["send again"] = known && (() => this.#send("plain", known));
    }
    return Object.entries(moves).flatMap(([label, make]) => (make ? { label, make: make as () => void } : []));
  }

  decide(row: Row): void {
    row.approval = "decided";
    this.resume();
  }

  resume(): void {
    this.#operate("operation", false);
  }

  restart(): void {
    this.#boot();
  }

  #note(type: string, more = {}) {
    this.facts.push({ type, ...more });
  }

  #boot() {
    this.#note("restart");
    this.session?.stop();
    for (const gone of [this.tasks, this.timers, this.#locals]) gone.clear();
    [this.lease, this.#changed, this.#closing] = ["none", true, false];
    const clock = {
      setTimeout: (fire: () => void, ms: number) => [...this.timers.add({ fire, ms })].at(-1),
      clearTimeout: (timer: any) => this.timers.delete(timer),
    };
    const inspect = (event: any) => {
      for (const transition of event._transitions ?? []) this.transitions.add(nameOf(transition));
      for (const node of event.snapshot?._nodes ?? []) this.states.add(node.id);
    };
    this.session = createActor(this.#logic, { clock, inspect });
    this.session.subscribe({ error: (error: unknown) => this.#note("error", { error }) });
    this.session.start();
  }

  #loseLease() {
    this.lease = "lost";
    this.#changed = true;
  }

  #close() {
    this.#closing = true;
    this.session.send({ type: "suspend" });
  }

  #isLive(runId: string) {
    return this.session.getSnapshot().context.queue.some(({ id }: any) => this.#locals.get(id)?.runId === runId);
  }

  #send(kind: string, runId = `m${++this.#serial}`, backlog?: string) {
    const id = `run-${++this.#serial}`;
    const local = { id, runId, kind };
    const bindings = () => local;
    const delivery = { bindings, hasCallback: kind !== "laned", wantsResult: true, timeoutMs: 120_000 };
    const input = {
      id,
      runId,
      bindings,
      delivery,
      turnLimitMs: 3_600_000,
      transforms: kind === "masked",
      timeoutMs: kind === "timed" ? 100_000 : 0,
    };
    this.#locals.set(id, local);
    this.session.send({ type: "run.added", kind: "user", backlog, input });
  }

  #operate(kind: string, needsTurn: boolean) {
    const local = { id: `operation-${++this.#serial}`, needsTurn };
    this.session.send({ type: "operation.added", kind, input: { ...local, bindings: () => local } });
    if (this.#closing) this.#close();
  }

  #addBacklog() {
    for (const row of this.rows.values()) {
      if (row.settled || row.approval === "waiting" || this.#closing) continue;
      const backlog = row.starts > 0 || row.result ? "begun" : "waiting";
      const sent = this.session
        .getSnapshot()
        .context.queue.find(({ id }: any) => this.#locals.get(id)?.runId === row.id);
      if (!sent) this.#send("plain", row.id, backlog);
      else if (sent.status === "awaitingLease" && !sent.backlog)
        this.session.send({ type: "run.found", id: sent.id, backlog });
    }
  }

  #task(name: string) {
    return fromCallback(({ input, sendBack }) => {
      const task = this.#begin(name, input, sendBack);
      return () => this.tasks.delete(task);
    });
  }

  #begin(name: string, context: any, end: (event: any) => void) {
    const local = context.bindings() ?? {};
    if (name === "offer")
      this.#note("offered", { run: local.runId, seq: context.taken, row: { ...this.rows.get(local.runId) } });
    if (name === "answer") this.#note("asked the model", { run: local.runId, row: { ...this.rows.get(local.runId) } });
    const task = { name, owner: local.id, end, outcomes: () => this.#outcomes(name, context, local) };
    this.tasks.add(task);
    const inTurn = [...this.tasks].filter(
      ({ name, owner }) =>
        /^(recover|prepare|answer|redeliver)$/.test(name) ||
        (name === "perform" && owner === local.id && local.needsTurn),
    );
    if (new Set(inTurn.map(({ owner }) => owner)).size > 1) this.#note("two at once");
    return task;
  }

  /** A write succeeds only under the lease, and may find the disk full. */
  #write(outcomes: Outcomes): Outcomes {
    if (this.lease === "held") return { ...outcomes, fails: () => fault("storage") };
    if (this.lease === "none") this.#note("wrote with no lease");
    return { "is refused": () => fault("lease_lost") };
  }

  #outcomes(name: string, context: any, local: any): Outcomes {
    const row = this.rows.get(local.runId)!;
    const delivery = () => this.session.getSnapshot().children[local.id].getSnapshot().children.delivery;
    const doing =
      (event: any, effect: () => unknown = () => {}) =>
      () => {
        effect();
        return typeof event === "string" ? { type: event } : event;
      };
    const start = () => {
      if (!local.isCounted) row.starts += 1;
      local.isCounted = true;
    };
    const uncount = () => {
      if (local.isCounted && this.lease === "held") row.starts -= 1;
      local.isCounted = false;
    };
    const resume = () => {
      local.hasResumed = true;
      delivery().send({ type: "resume" });
    };
    const settle = (fact: string) => () => {
      row.settled = true;
      this.#note(fact, { run: row.id });
      return { type: "run.settled" };
    };
    const whenCaughtUp = (outcome: (fault: any) => any): Outcomes => {
      if (!local.hasResumed) return { resumes: doing(undefined, resume) };
      const { value, context } = delivery().getSnapshot();
      return value === "waiting" ? { ends: () => outcome(context.fault) } : {};
    };
    switch (name) {
      case "acquire":
        return {
          succeeds: doing(
            { type: "lease.acquired", changed: this.#changed },
            () => ([this.lease, this.#changed] = ["held", false]),
          ),
          fails: doing(fault("storage")),
        };
      case "loadBacklog":
        return { succeeds: doing("backlog.loaded", () => this.#addBacklog()), fails: doing(fault("unreadable")) };
      case "release":
        return {
          succeeds: doing("lease.released", () => {
            if (this.lease === "lost") this.#note("gave up the lost lease");
            this.lease = "none";
          }),
        };
      case "perform":
        return this.#write({ succeeds: doing("performed", () => local.needsTurn || this.#addBacklog()) });
      case "accept":
        // Finding it stored takes no write.
        if (row) return { succeeds: () => this.#accept(local, row, delivery()) };
        return this.#write({ succeeds: () => this.#accept(local, row, delivery()) });
      case "transform":
        return { succeeds: doing("message.transformed"), fails: doing(fault("rejected")) };
      case "awaitPause":
        return { succeeds: doing("pause.ended") };
      case "enterLane":
        return { succeeds: doing("lane.entered") };
      case "recover":
        return this.#write({ succeeds: doing({ type: "run.recovered", ...this.#progressOf(row) }, start) });
      case "prepare": {
        const begin = () => {
          start();
          if (row.stage === "unasked") row.stage = "asked";
          resume();
        };
        return this.#write({
          succeeds: doing({ type: "run.prepared", answer: {} }, begin),
          "is handled": doing("message.handled", start),
        });
      }
      case "answer": {
        const ended = (status: string, more = {}) => ({ type: "answer.ended", ending: { status, ...more } });
        const [other] = mergeable(this.session.getSnapshot().context.queue).filter((id) => {
          const { value, context } = this.session.getSnapshot().children[id].getSnapshot();
          return value === "queued" && !context.hasResult && !this.rows.get(context.runId)!.approval;
        });
        const merge = () => {
          this.rows.get(this.#locals.get(other).runId)!.mergedInto = row.id;
          this.session.send({ type: "runs.merged", ids: [other], into: local.id });
        };
        return this.#write({
          finishes: doing(ended("done"), () => (row.stage = "whole")),
          replies: doing(undefined, () => {
            if (local.kind === "laned") this.#note("taken", { run: row.id, seq: row.replies });
            delivery().send({ type: "replies.stored", count: ++row.replies });
          }),
          "finds no model": doing(ended("failed", { code: "overloaded" })),
          "needs approval": doing(ended("awaitingApproval"), () => (local.asks = true)),
          "has a guard throw": doing(new Error("guard")),
          ...(other && { merges: doing(undefined, merge) }),
        });
      }
      case "flush":
        return whenCaughtUp((failure) => failure ?? { type: "replies.delivered" });
      case "redeliver":
        if (row.result && !local.hasResumed && this.lease === "held") start();
        return whenCaughtUp(doing("replies.delivered", () => (local.hasResumed = false)));
      case "askApproval":
        return this.#write({
          succeeds: doing("approvals.stored", () => {
            uncount();
            if (local.asks) row.approval = "waiting";
          }),
        });
      case "record": {
        const { ending } = context;
        const record = () => {
          delivery().send({ type: "pause" });
          const owes = ending.status === "failed" && ending.code !== "crashed";
          if (ending.status === "suspended") uncount();
          else row.result = { ...ending, owes };
          [local.isCounted, local.hasResumed] = [false, false];
          return { type: "run.recorded", ending, owesReplies: owes };
        };
        return this.lease === "held" ? { succeeds: record } : this.#write({});
      }
      case "stopWork":
        return { succeeds: doing("work.stopped", () => delivery()?.send({ type: "pause" })) };
      case "writeOff":
        return this.#write({
          succeeds: settle("written off"),
        });
      case "uncountStart":
        return { succeeds: doing("start.uncounted", uncount) };
      case "offer":
        return {
          succeeds: doing("reply.taken", () => this.#note("taken", { run: row.id, seq: context.taken })),
          fails: doing(fault("delivery")),
        };
      case "confirm":
        return this.#write({
          succeeds: doing({ type: "replies.confirmed", count: context.taken }, () => (row.confirmed = context.taken)),
        });
      case "report":
        return {
          succeeds: doing("result.taken", () => this.#note("reported", { run: row.id, result: row.result })),
          fails: doing(fault("delivery")),
        };
      default:
        return this.#write({
          succeeds: settle("settled"),
        });
    }
  }

  #accept({ runId: id, kind }: any, row: Row | undefined, delivery: any) {
    const fresh = { id, starts: 0, replies: 0, confirmed: 0, stage: "unasked", kind } as const;
    if (!row) this.rows.set(id, { ...fresh });
    else
      delivery.send({
        type: "replies.found",
        count: row.replies,
        confirmed: row.result?.owes === false ? row.replies : row.confirmed,
      });
    const sent = row?.kind ?? kind;
    const open = row?.approval === "waiting" ? "awaitingApproval" : row?.starts ? "begun" : "waiting";
    return {
      type: "message.accepted",
      found: row && (row.settled ? "settled" : row.result ? "ended" : open),
      crashes: row?.starts ?? 0,
      resumable: sent !== "one-off",
      mode: sent === "collect" || sent === "interrupt" ? sent : undefined,
      needsLane: sent === "laned" || (sent === "collect" && this.#serial % 2 === 0),
      owesReplies: row?.result?.owes ?? false,
    };
  }

  #progressOf(row: Row) {
    const host = this.rows.get(row.mergedInto ?? "");
    if (host?.result) return { progress: "ended", ending: { status: "done" } };
    if (host?.approval === "waiting") return { progress: "awaitingApproval" };
    return row.stage === "whole"
      ? { progress: "answered", isDelivered: row.confirmed === row.replies }
      : { progress: "unfinished" };
  }
}
