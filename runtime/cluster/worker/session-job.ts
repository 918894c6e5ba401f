// One job from the queue: it has a session's chart hold the lease, and feeds it what senders have stored, in order.
import { ABORTED } from "../../../machines/ending.ts";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { timeout } from "../../async/timeout.ts";
import { ReactorError } from "../../config/error.ts";
import type { AgentServices } from "../../session/agents/agent-services.ts";
import type { LiveSession } from "../../session/live-session.ts";
import { failureOf } from "../../session/run/result.ts";
import { answeredBy } from "../../session/transcript/entries.ts";
import { begunRuns } from "../../session/transcript/resumption.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { RunRequest } from "../../stores/run.ts";
import { storedRunOf } from "../../stores/runs.ts";
import { digest } from "../../stores/sql.ts";
import type { StoredRun } from "../../stores/stores.ts";
import type { Connection, Hint } from "../connection.ts";
import { type OpenOperation, type OpenRun, openWork, parkWith } from "../postgres/open-work.ts";
import type { Operations } from "../postgres/operations.ts";
import type { Relay } from "../relay.ts";
import { RelayedRun } from "./relayed-run.ts";

/** With `lack` if it must not answer here. */
type Agent = { readonly agent: AgentServices; readonly lack?: unknown };

export interface JobSetting {
  readonly connection: Connection;
  readonly relay: Relay;
  readonly operations: Operations;
  /** Fires when the worker is to take up nothing more. */
  readonly closing: AbortSignal;
  agentFor(agentId: string, spec: string | null): Promise<Agent>;
}

export class SessionJob {
  readonly #session: LiveSession;
  readonly #id: string;
  readonly #setting: JobSetting;
  readonly #readings = new KeyedMutex<void>();
  /** The runs under way, by their place in line. */
  readonly #runs = new Map<number, RelayedRun>();
  #hasOperation = false;
  #isOperating = false;
  #fault?: { readonly error: unknown };
  #news = Promise.withResolvers<void>();
  /** The tables may hold something that has not been taken up. */
  #isBehind = true;

  constructor(session: LiveSession, setting: JobSetting) {
    this.#session = session;
    this.#id = sessionRow(session.address)[0];
    this.#setting = setting;
  }

  /** Resolves when the session has nothing left to do. Rejects if it has, and this worker cannot go on. */
  run(): Promise<void> {
    const { closing } = this.#setting;
    const serve = async () => {
      for (;;) {
        this.#news = Promise.withResolvers();
        if (this.#isBehind) await this.load();
        if (this.#fault) throw this.#fault.error;
        if (this.#runs.size > 0 || this.#isOperating)
          await timeout(this.#news.promise, { ms: RENEW_MS }).catch(() => this.#wake(true));
        else if (!this.#isBehind) return;
        else closing.throwIfAborted();
      }
    };
    // Whatever takes the lease after this must find no work through it.
    return this.#session.operate(() => serve().finally(() => this.#fail(undefined)), { needsTurn: false });
  }

  hear({ kind, run, count = 0 }: Hint): void {
    if (kind === "work") this.#wake(true);
    if (kind === "confirmed")
      for (const each of this.#runs.values()) if (each.row.id === run) each.noteConfirmed(count);
  }

  /** The session's backlog. Nothing goes past an operation, but aborts and confirmations are heard all the while. */
  load(): Promise<void> {
    return this.#readings.run(undefined, async () => {
      const { connection, agentFor, closing } = this.#setting;
      const { address, record } = this.#session;
      this.#isBehind = false;
      const open = await openWork(connection.database, this.#id, record.lease.token, [...this.#runs.keys()]);
      for (const row of open) if (!row.change) this.#runs.get(row.order)?.update(row);
      const operation = open.find((row) => row.change !== null);
      const rows = open.filter((row): row is OpenRun => !row.change && row.order < (operation?.order ?? Infinity));
      const fresh = rows.flatMap((row) => (row.stored ? { row, stored: storedRunOf(row.stored) } : []));
      // A deletion stops the runs ahead of it, and any other operation waits for them.
      this.#hasOperation = operation !== undefined;
      const isDue = !this.#isOperating && (rows.length === 0 || operation?.change.kind === "delete");
      const next = isDue ? operation : undefined;

      // All is found first, so that the runs join the queue together: one that resumes may have answered others too.
      const agents = await Promise.all(fresh.map(({ row }) => agentFor(address.agentId, row.spec)));
      const operationAgent = next && (await agentFor(address.agentId, next.spec));
      const taken = fresh.flatMap(({ row, stored }) => (row.taken ? stored : []));
      const begun = await begunRuns(taken, record.store.transcript);
      const mayBeRecorded = fresh.some(({ row }) => row.aborted && row.taken);
      const { entries = [] } = (mayBeRecorded ? await record.store.transcript.read() : undefined) ?? {};
      if (closing.aborted && (fresh.length > 0 || next)) this.#isBehind = true;
      if (closing.aborted || this.#fault) return;
      for (const [index, { row, stored }] of fresh.entries()) {
        const { id } = stored.request;
        const isRecorded = entries.some((entry) => entry.type === "message" && entry.run?.id === id);
        this.#start(row, stored, agents[index] as Agent, begun.has(id), isRecorded);
      }
      if (next && operationAgent) this.#perform(next, operationAgent.agent).catch(this.#fail);
    });
  }

  #start(row: OpenRun, stored: StoredRun, { agent, lack }: Agent, isBegun: boolean, isRecorded: boolean): void {
    const relayed = new RelayedRun(this.#id, row, this.#setting.relay);
    const bindings = { agent, deliveryEnds: relayed };
    // Aborted between two workers, it is opened like any run that cannot resume, which ends it in the transcript.
    const isCalledOff = row.aborted && isRecorded && !stored.approvals;
    const request: RunRequest = isCalledOff
      ? { ...stored.request, resumable: false, timeoutMs: undefined }
      : { ...stored.request, timeoutMs: timeLeft(stored, row) };
    this.#session.agent = agent;
    const run = this.#session.addSent(request, bindings, row.taken ? { stored, isBegun } : undefined);
    this.#runs.set(row.order, relayed);
    relayed.relayFrom(run);
    const remove = (how: "parked" | "ended") => this.#remove(relayed, request.id, how).catch(this.#fail);
    run.actor?.subscribe({ next: ({ value }) => value === "parked" && remove("parked"), error() {} });
    void run.feed.run.result.then(() => remove("ended"));
    if (row.aborted && !isCalledOff) run.stop(ABORTED);
    else if (lack) run.stop(failureOf(lack));
  }

  /** Its result is stored, or it waits for an approval, or else it is for another worker to go on with. */
  async #remove({ row, result }: RelayedRun, runId: string, how: "parked" | "ended"): Promise<void> {
    const { connection, closing, relay } = this.#setting;
    const { parked, record } = this.#session;
    // It may go on with any worker, so this one keeps nothing of it.
    parked.delete(runId);
    if (how === "ended" && !result) throw closing.reason ?? new ReactorError("storage", "A result was not stored.");
    // In turn, since a reading under way may still show it as open.
    await this.#readings.run(undefined, async () => {
      const host = how === "parked" && record.isOpen ? answeredBy(record.conversation, runId) : undefined;
      if (host !== undefined && host !== runId) await parkWith(connection.database, this.#id, row.id, digest(host));
      this.#runs.delete(row.order);
    });
    // A decision may have come while it was being parked.
    this.#wake(how === "parked" || this.#hasOperation);
    await relay.flush();
    await connection.hint({ kind: how, session: this.#id, run: row.id });
  }

  async #perform(row: OpenOperation, agent: AgentServices): Promise<void> {
    const { connection, operations } = this.#setting;
    const { record } = this.#session;
    this.#isOperating = true;
    this.#session.agent = agent;
    const error = await this.#session.change(row.change).catch(failureOf);
    if (error) await record.checkLease();
    await operations.finish(row.id, record.lease.token, { error: error ?? undefined });
    await this.#readings.run(undefined, () => (this.#isOperating = false));
    this.#wake(true);
    await connection.hint({ kind: "ended", session: this.#id, run: row.id });
  }

  #wake(isBehind: boolean): void {
    this.#isBehind ||= isBehind;
    this.#news.resolve();
  }

  readonly #fail = (error: unknown): void => {
    this.#fault ??= { error };
    this.#news.resolve();
  };
}

/** The deadline counts from `send`, by the database's clock. It begins again after a wait for an approval. */
function timeLeft({ request: { timeoutMs }, approvals }: StoredRun, { ageMs }: OpenRun): number | undefined {
  return timeoutMs && !approvals ? Math.max(1, timeoutMs - ageMs) : timeoutMs;
}
