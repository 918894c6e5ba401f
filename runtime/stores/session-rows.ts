// A session's lease, inbox, outbox and approvals, in either database. `$1` is the session's id, and `$2` a run's.
import { randomUUID } from "node:crypto";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { type Approval, SELECT_APPROVALS } from "./approvals.ts";
import { leaseLost } from "./errors.ts";
import type { Leases } from "./leases.ts";
import { FORGETTING, IS_PENDING, RUN_COLUMNS, type RunRow, runRow, SETTLING, storedRunOf } from "./runs.ts";
import { bodies, digest, HELD, limitOf, type Value } from "./sql.ts";
import type { Inbox, Lease, OutboxStore, SessionStore, StoredRun, TranscriptStore } from "./stores.ts";

export interface Durability {
  readonly sync?: boolean;
  /** What was appended to the transcript must reach the disk first. */
  readonly afterTranscript?: boolean;
}

const SYNCED = { sync: true };
const SYNCED_AFTER_TRANSCRIPT = { sync: true, afterTranscript: true };
/** Finding the runs to forget means counting the others, so it is done at every so many settlings. */
const FORGET_EVERY = 32;

/** Writes about a run that is unknown or settled change nothing. */
const ifOpen = (run: string) =>
  `EXISTS (SELECT 1 FROM runs WHERE session = $1 AND id = ${run} AND settled_order IS NULL) AND ${HELD}`;
const update = (set: string) =>
  `UPDATE runs SET ${set} WHERE session = $1 AND id = $2 AND settled_order IS NULL AND ${HELD}`;

export const acceptance = (message: string) => `INSERT INTO runs (session, id, request, message, accepted_by)
  SELECT $1, $2, $3, ${message}, $5 WHERE ${HELD} ON CONFLICT DO NOTHING`;
const MESSAGES_IN_RUNS = { accept: [acceptance("$4")], columns: RUN_COLUMNS };
const START = update("starts = starts + 1");
const START_TOOL = update("started_tools = started_tools || ',' || $3");
const SUSPEND = update("starts = CASE WHEN starts > 0 THEN starts - 1 ELSE 0 END");
const FINISHING = "result = $3, starts = CASE WHEN starts > 0 AND result IS NULL THEN starts - 1 ELSE starts END";
const FINISH = update(FINISHING);
const CONFIRM = update("confirmed = CASE WHEN confirmed > $3 THEN confirmed ELSE $3 END");
const SETTLE = update(SETTLING);
const FINISH_AND_SETTLE = update(`${FINISHING}, ${SETTLING}`);
const WITHDRAW_APPROVALS = `DELETE FROM approvals WHERE session = $1 AND run = $2 AND decision IS NULL AND ${HELD}`;
const FORGET = `${FORGETTING} AND ${HELD}`;
const ADD_REPLIES = `INSERT INTO replies (session, run, seq, body)
  SELECT $1, added.value ->> 0, CAST(added.value ->> 1 AS integer), added.value ->> 2 FROM json_each($2) added
  WHERE ${ifOpen("added.value ->> 0")} ON CONFLICT DO NOTHING`;
const ASK = `INSERT INTO approvals (session, run, id, place, created_at, expires_at, body)
  SELECT $1, added.value ->> 0, added.value ->> 1, CAST(added.value ->> 2 AS integer),
    CAST(added.value ->> 3 AS double precision), CAST(added.value ->> 4 AS double precision), added.value ->> 5
  FROM json_each($2) added WHERE ${ifOpen("added.value ->> 0")} ON CONFLICT DO NOTHING`;

export abstract class SessionRows implements SessionStore {
  abstract readonly transcript: TranscriptStore;
  abstract erase(lease: Lease): Promise<void>;
  /** Names the session in errors. */
  protected abstract readonly name: string;
  protected abstract readonly leases: Leases<this>;
  /** The statements that store a run whose message is `$4`, and the columns that read a `RunRow` back. */
  protected readonly messages = MESSAGES_IN_RUNS;
  /** One try. Resolves with the token of the last holder, if any, or with undefined while another holds the lease. */
  protected abstract take(
    token: string,
    signal?: AbortSignal,
  ): Promise<{ previous: string | null; changed?: boolean } | undefined>;
  protected abstract giveBack(token: string): Promise<void>;
  /** Makes the changes together, once, and only under the lease. `values` start at `$2`. Counts the first one's rows. */
  protected abstract write(lease: Lease, changes: readonly string[], values: Value[], how: Durability): Promise<number>;
  /** Sees the writes that were called for before it. `values` start at `$2`. */
  protected abstract read<Row extends object>(statement: string, values: Value[]): Promise<Row[]>;

  /** Of our last lease, if we know the outcome of every write made under it. */
  protected lastToken: string | undefined;
  readonly #steps = new KeyedMutex<void>();
  #held: Lease | undefined;
  #settlings = 0;
  #latestRun: { readonly runId: string; readonly id: string } | undefined;

  readonly inbox: Inbox = {
    accept: async (lease, request) => {
      const row = runRow(request);
      // Tells a statement that was sent twice from a message that was.
      const mark = randomUUID();
      if ((await this.write(lease, this.messages.accept, [...row, mark], SYNCED)) === 1) return undefined;
      return (await this.#select("AND id = $2 AND accepted_by <> $3", row[0], mark))[0];
    },
    pending: async (lease) => {
      const held = this.step(lease, () => {});
      return (await Promise.all([held, this.#select(`AND ${IS_PENDING} ORDER BY accepted_order`)]))[1];
    },
    start: (lease, runId) => this.#change(lease, [START], [this.#idOf(runId)]),
    startTool: (lease, runId, callId) =>
      this.#change(lease, [START_TOOL], [this.#idOf(runId), JSON.stringify(callId)], SYNCED_AFTER_TRANSCRIPT),
    suspend: (lease, runId) => this.#change(lease, [SUSPEND], [this.#idOf(runId)]),
    finish: (lease, result, options) => {
      const values = [this.#idOf(result.runId), JSON.stringify(result)];
      return options?.settle ? this.#settle(lease, FINISH_AND_SETTLE, values) : this.#change(lease, [FINISH], values);
    },
    settle: (lease, runId) => this.#settle(lease, SETTLE, [this.#idOf(runId)]),
    get: async (runId) => (await this.#select("AND id = $2", this.#idOf(runId)))[0],
    unfinished: () => this.#select("AND settled_order IS NULL AND result IS NULL ORDER BY accepted_order"),
    recent: async (limit) => {
      const latest = "SELECT id FROM runs WHERE session = $1 ORDER BY accepted_order DESC LIMIT $2";
      return this.#select(`AND id IN (${latest}) ORDER BY accepted_order`, limitOf(limit));
    },
  };

  readonly outbox: OutboxStore = {
    add: (lease, replies) => {
      const rows = replies.map((reply) => [this.#idOf(reply.runId), reply.seq, JSON.stringify(reply)]);
      return this.#change(lease, [ADD_REPLIES], [JSON.stringify(rows)], SYNCED);
    },
    confirm: (lease, runId, count, options) =>
      this.#change(lease, [CONFIRM], [this.#idOf(runId), count], { sync: options?.sync ?? true }),
  };

  readonly approvals: SessionStore["approvals"] = {
    ask: (lease, approvals) => {
      const rows = approvals.map((approval, place) => {
        const { id, origin, createdAt, expiresAt } = approval;
        return [digest(origin.runId), digest(id), place, createdAt, expiresAt, JSON.stringify(approval)];
      });
      return this.#change(lease, [ASK], [JSON.stringify(rows)], SYNCED_AFTER_TRANSCRIPT);
    },
  };

  waitingApprovals(): Promise<Approval[]> {
    const statement = `${SELECT_APPROVALS} WHERE session = $1 AND decision IS NULL ORDER BY created_at, place`;
    return bodies(this.read(statement, []));
  }

  async acquire(signal?: AbortSignal): Promise<Lease> {
    const token = randomUUID();
    const take = async () => {
      const taken = await this.take(token, signal);
      if (!taken) return undefined;
      const changed = taken.changed === true || taken.previous !== this.lastToken;
      let released: Promise<void> | undefined;
      const lease: Lease = { token, changed, release: () => (released ??= this.#release(lease)) };
      this.#held = lease;
      this.lastToken = undefined;
      return lease;
    };
    const lease = await this.leases.acquire(this, take, signal);
    this.lastToken = token;
    return lease;
  }

  /** Runs steps in the order of the calls. One that comes with a lease runs only if that has not been released. */
  protected step<T>(lease: Lease | undefined, step: () => T | Promise<T>): Promise<T> {
    return this.#steps.run(undefined, () => {
      if (lease && this.#held?.token !== lease.token) throw leaseLost(this.name);
      return step();
    });
  }

  /** Never rejects: a lease that cannot be given back runs out. */
  async #release(lease: Lease): Promise<void> {
    await this.step(undefined, () => {
      if (this.#held === lease) this.#held = undefined;
    });
    await this.giveBack(lease.token).catch(() => {});
    this.leases.forget(lease);
  }

  /** A run's writes follow one another, so its digest is kept. */
  #idOf(runId: string): string {
    if (this.#latestRun?.runId !== runId) this.#latestRun = { runId, id: digest(runId) };
    return this.#latestRun.id;
  }

  #settle(lease: Lease, settling: string, values: Value[]): Promise<void> {
    const forgetting = this.#settlings++ % FORGET_EVERY === 0 ? [FORGET] : [];
    return this.#change(lease, [settling, WITHDRAW_APPROVALS, ...forgetting], values, { afterTranscript: true });
  }

  async #change(lease: Lease, changes: readonly string[], values: Value[], how: Durability = {}): Promise<void> {
    await this.write(lease, changes, values, how);
  }

  async #select(rest: string, ...values: Value[]): Promise<StoredRun[]> {
    return (
      await this.read<RunRow>(`SELECT ${this.messages.columns} FROM runs r WHERE session = $1 ${rest}`, values)
    ).map(storedRunOf);
  }
}
