import { createOutbox } from "../../streams/outbox.ts";
import type { RuntimeOptions } from "../api.ts";
import { messageOf } from "../config/error.ts";
import type { RunResult } from "../stores/run.ts";
import type { StoredRun } from "../stores/stores.ts";
import { failureOf } from "./result.ts";
import type { SessionRecord } from "./session-record.ts";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
/** After this many, what is owed waits for `resume()`, or for the session to be loaded again. */
const MAX_TRIES = 12;

interface Debt {
  readonly result: RunResult;
  tries: number;
  stored: boolean;
  reported: boolean;
  /** How many of the run's last replies are still to be offered. */
  repliesOwed: number;
  /** This try was noted as a start, so that it counts if the host's callback kills the process. */
  counted?: boolean;
  /** Stops waiting for `onResult`. Set while it is being waited for. */
  stopReport?: () => void;
}

export interface HandoverHost {
  readonly onResult?: RuntimeOptions["onResult"];
  warn(text: string): void;
}

/** Sees a session's ended runs through: stores each result, gives it to the host, and retries what is still owed. */
export class Handover {
  readonly #debts = new Map<string, Debt>();
  #timer?: NodeJS.Timeout;
  #failedRetries = 0;
  #closed = false;
  private readonly session: SessionRecord;
  private readonly host: HandoverHost;
  /** Brings the runs that are not settled back into the queue. */
  private readonly retry: () => Promise<void>;

  constructor(session: SessionRecord, host: HandoverHost, retry: () => Promise<void>) {
    this.session = session;
    this.host = host;
    this.retry = retry;
  }

  /** A retry is planned. */
  get isOwing(): boolean {
    return this.#timer !== undefined;
  }

  /** The result of a run that this process has tried to hand over, and that is not settled. */
  resultOf(runId: string): RunResult | undefined {
    return this.#debts.get(runId)?.result;
  }

  repliesOwed(runId: string): number {
    return this.#debts.get(runId)?.repliesOwed ?? 0;
  }

  isDue(runId: string, insist = false): boolean {
    const debt = this.#debts.get(runId);
    return !debt || (!debt.stopReport && (insist || debt.tries < MAX_TRIES));
  }

  /** Takes on a run that another process ended and did not settle. `conclude` is to follow. */
  async inherit(result: RunResult, repliesOwed: number): Promise<void> {
    const debt = this.#debtFor(result);
    debt.repliesOwed = repliesOwed;
    const noted = this.session.store.inbox.start(this.session.lease, result.runId);
    debt.counted = await noted.then(
      () => true,
      () => false,
    );
  }

  /** It does not wait for `onResult`, which may well send another message. */
  async conclude(result: RunResult, facts: { stored: boolean; repliesOwed: number; timeoutMs: number }): Promise<void> {
    const { session } = this;
    const debt = this.#debtFor(result);
    const fail = (error: unknown) => this.#failed(debt, error);
    debt.tries += 1;
    debt.repliesOwed = facts.repliesOwed;
    try {
      if (!debt.stored && !facts.stored) await session.store.inbox.finish(session.lease, debt.result);
      debt.stored = true;
    } catch (error) {
      fail(error);
    }
    if (!this.#debts.has(result.runId)) return;
    if (debt.reported) await this.#settle(debt).catch(fail);
    else session.hold(() => this.#report(debt, facts.timeoutMs).then(() => this.#settle(debt))).catch(fail);
  }

  /** Settles a run whose handing over keeps killing the process. */
  async writeOff(runId: string): Promise<void> {
    this.host.warn(`Run ${runId} was given up on: the process kept dying in its onBlockReply or onResult.`);
    await this.session.store.inbox.settle(this.session.lease, runId);
  }

  /** The lease was lost. The run is looked for again under a new one, in case nobody else has taken it up. */
  disown(runId: string): void {
    this.#debts.delete(runId);
    this.#retryLater(1);
  }

  /** Whatever is not pending has been settled by another process, or erased. */
  keepOnly(pending: readonly StoredRun[]): void {
    for (const runId of this.#debts.keys()) {
      if (!pending.some(({ request }) => request.id === runId)) this.#debts.delete(runId);
    }
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const debt of this.#debts.values()) debt.stopReport?.();
  }

  #debtFor(result: RunResult): Debt {
    const known = this.#debts.get(result.runId);
    const debt = known ?? { result, tries: 0, stored: false, reported: !this.host.onResult, repliesOwed: 0 };
    this.#debts.set(result.runId, debt);
    return debt;
  }

  async #report(debt: Debt, timeoutMs: number): Promise<void> {
    const deliver = async (result: RunResult) => {
      await this.host.onResult?.(result);
      debt.reported = true;
    };
    const outbox = createOutbox({ deliver, timeoutMs: this.#closed ? FIRST_RETRY_MS : timeoutMs });
    debt.stopReport = () => outbox.stop();
    outbox.offer(debt.result);
    await outbox.flush();
    debt.stopReport = undefined;
    if (outbox.failure)
      this.host.warn(`onResult failed for run ${debt.result.runId}: ${messageOf(outbox.failure.error)}`);
  }

  async #settle(debt: Debt): Promise<void> {
    const { store, lease } = this.session;
    const { result, counted } = debt;
    debt.counted = false;
    if (debt.stored && debt.reported && debt.repliesOwed === 0) {
      await store.inbox.settle(lease, result.runId);
      this.#debts.delete(result.runId);
      return;
    }
    if (counted) await store.inbox.suspend(lease, result.runId);
    this.#retryLater(debt.tries);
  }

  #failed({ result: { runId }, tries }: Debt, error: unknown): void {
    this.host.warn(`The result of run ${runId} could not be stored: ${messageOf(error)}`);
    if (failureOf(error).code === "lease_lost") this.disown(runId);
    else this.#retryLater(tries);
  }

  #retryLater(tries: number): void {
    if (this.#closed || tries >= MAX_TRIES) return;
    clearTimeout(this.#timer);
    const wait = Math.min(FIRST_RETRY_MS * 2 ** (tries - 1), LONGEST_RETRY_MS);
    this.#timer = setTimeout(() => void this.#retryNow(), wait).unref();
  }

  async #retryNow(): Promise<void> {
    this.#timer = undefined;
    try {
      await this.retry();
      this.#failedRetries = 0;
    } catch (error) {
      if (!this.#closed) this.host.warn(messageOf(error));
      this.#retryLater(++this.#failedRetries);
    }
  }
}
