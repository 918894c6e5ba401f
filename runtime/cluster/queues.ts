// pg-boss decides which worker does what, and notices one that has died. Its jobs only point at what is in our tables.
import type { JobAttempt, PgBoss } from "pg-boss";
import { messageOf, ReactorError } from "../config/error.ts";
import { loadOptional } from "../config/optional-package.ts";
import { type Database, PACKAGES } from "../stores/postgres/database.ts";
import { sessionRow } from "../stores/postgres/leases.ts";
import type { SessionAddress } from "../stores/stores.ts";

/** A job that has work waiting in a session. The address is JSON, as `jsonb` would refuse some keys. */
export interface QueuedSession extends JobAttempt {
  readonly address: SessionAddress;
}

const SESSIONS = "sessions";
const ALARMS = "alarms";
const UPKEEP = "upkeep";
const DAY_SECONDS = 86_400;

/** Ten seconds is the shortest heartbeat that pg-boss allows. */
const PERSISTENT = { heartbeatSeconds: 10, retryLimit: 2 ** 31 - 1, retryDelay: 0, deleteAfterSeconds: 3600 };

/** Whether the process stays alive is not for pg-boss's timers to say. */
const clock = {
  now: () => Date.now(),
  setTimeout: (task: () => void, ms: number) => setTimeout(task, ms).unref(),
  setInterval: (task: () => void, ms: number) => setInterval(task, ms).unref(),
  clearTimeout: (timer: unknown) => clearTimeout(timer as NodeJS.Timeout),
  clearInterval: (timer: unknown) => clearInterval(timer as NodeJS.Timeout),
};

export class Queues {
  /** Told of the faults in pg-boss's own background work, which it tries again by itself. */
  onFault: (text: string) => void = () => {};
  private readonly boss: PgBoss;
  private readonly database: Database;

  private constructor(boss: PgBoss, database: Database) {
    this.boss = boss;
    this.database = database;
    // Its pollers emit a plain object with an error's fields.
    boss.on("error", (error) => this.onFault(database.explain(Object.assign(new Error(error.message), error)).message));
  }

  /** Only workers supervise the queues and keep the schedule. */
  static async open(database: Database, isWorker: boolean): Promise<Queues> {
    const { PgBoss } = await loadOptional(PACKAGES, "A cluster", () => import("pg-boss"));
    if (typeof PgBoss?.prototype.touch !== "function") {
      throw new ReactorError("missing_package", `The installed pg-boss is too old. Run: npm install ${PACKAGES}`);
    }
    const boss = new PgBoss({
      db: { executeSql: (text, values) => database.attempt(text, values) },
      schema: database.schema,
      createSchema: false,
      registerInstance: false,
      supervise: isWorker,
      schedule: isWorker,
      superviseIntervalSeconds: 1,
      monitorIntervalSeconds: 1,
      clock,
    });
    const queues = new Queues(boss, database);
    try {
      await boss.start();
      // One job of a session is active and one waits, however many messages come. `key_strict_fifo` would make a job
      // of each, and could not let a message through to the run that it steers.
      await boss.createQueue(SESSIONS, { ...PERSISTENT, policy: "stately", expireInSeconds: 14 * DAY_SECONDS });
      await boss.createQueue(ALARMS, { ...PERSISTENT, policy: "short" });
      await boss.createQueue(UPKEEP, { policy: "short", retryLimit: 0, deleteAfterSeconds: 3600 });
      return queues;
    } catch (error) {
      await queues.close();
      throw error;
    }
  }

  /** Sees to it that a worker looks at these sessions after now. */
  async enqueue(addresses: readonly SessionAddress[]): Promise<void> {
    const jobs = addresses.map(sessionRow).map(([singletonKey, , address]) => ({ singletonKey, data: { address } }));
    if (jobs.length > 0) await this.database.persist(() => this.boss.insert(SESSIONS, jobs));
  }

  /** `work()` would wake one poller for each session that a worker could take, so workers fetch by themselves. */
  async fetch(batchSize: number): Promise<QueuedSession[]> {
    const jobs = await this.boss.fetch<{ address: string }>(SESSIONS, { batchSize });
    return jobs.map(({ id, retryCount, data }) => ({ id, retryCount, address: JSON.parse(data.address) }));
  }

  async heartbeat(jobs: readonly QueuedSession[]): Promise<void> {
    if (jobs.length > 0) await this.boss.touch(SESSIONS, [...jobs]);
  }

  /** Deleted, not completed: it names a session, which may have been erased. */
  async done(job: QueuedSession): Promise<void> {
    await this.database.persist(() => this.boss.deleteJob(SESSIONS, job));
  }

  async giveBack(job: QueuedSession, reason: unknown): Promise<void> {
    await this.database.persist(() => this.boss.fail(SESSIONS, job, { message: messageOf(reason) }));
  }

  /** Alarms for the same second are one. The wait is relative, as the database's clock may differ. */
  async setAlarm(at: number): Promise<void> {
    const now = Date.now();
    // One that rings early sets the next, so none need lie further off than midnight.
    const second = Math.min(Math.ceil(at / 1000), Math.ceil((now + 1) / 1000 / DAY_SECONDS) * DAY_SECONDS);
    const startAfter = Math.max(0, second * 1000 - now) / 1000;
    await this.database.persist(() => this.boss.send(ALARMS, null, { singletonKey: String(second), startAfter }));
  }

  /** In one worker of the cluster: `ring` for each alarm, and `upkeep` once a minute. */
  async keepTime(ring: () => Promise<void>, upkeep: () => Promise<void>): Promise<void> {
    await this.boss.schedule(UPKEEP, "* * * * *");
    await this.boss.work(UPKEEP, { pollingIntervalSeconds: 10 }, upkeep);
    await this.boss.work(ALARMS, { pollingIntervalSeconds: 0.5, batchSize: 100, heartbeatRefreshSeconds: 2 }, ring);
  }

  /** A closing worker sends nothing more, so it leaves an alarm for another in case it has just taken one. */
  async stopKeepingTime(): Promise<void> {
    await Promise.all([this.boss.offWork(UPKEEP), this.boss.offWork(ALARMS)]);
    await this.setAlarm(Date.now()).catch(() => {});
  }

  async close(): Promise<void> {
    await this.boss.stop({ graceful: false }).catch((error) => this.onFault(messageOf(error)));
  }
}
