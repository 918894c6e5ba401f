// Takes sessions from the queue while the worker has room, and gives back those that it cannot finish.
import { setTimeout as sleep } from "node:timers/promises";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { messageOf } from "../../config/error.ts";
import { RENEW_MS, sessionRow } from "../../stores/postgres/leases.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import type { Connection } from "../connection.ts";
import type { QueuedSession } from "../queues.ts";

/** Finds the jobs that no hint announces: those that were given back, or whose worker has died. */
const POLL_MS = 500;
/** Small, so that the first worker to hear of a burst does not take all of it. */
const BATCH_SIZE = 8;
const PAUSE_AFTER_FAULT_MS = 1000;

interface ConsumerSetting {
  readonly connection: Connection;
  readonly closing: AbortSignal;
  /** How many sessions the worker may hold at the moment. */
  capacity(): number;
  serve(address: SessionAddress): Promise<void>;
  warn(text: string): void;
}

/** Gives a function to call once `closing` has fired, which resolves when every session has been given back. */
export function consume({ connection, closing, capacity, serve, warn }: ConsumerSetting): () => Promise<void> {
  const { hints$, queues, database } = connection;
  const jobs = new Map<QueuedSession, Promise<void>>();
  const turns = new KeyedMutex();
  const report = (error: unknown): undefined => void warn(database.explain(error).message);
  let isFetchDue = false;

  function fetch(): void {
    if (isFetchDue) return;
    isFetchDue = true;
    void turns.run("fetch", async () => {
      isFetchDue = false;
      const wanted = closing.aborted ? 0 : Math.min(BATCH_SIZE, capacity() - jobs.size);
      if (wanted <= 0) return;
      const fetched = (await queues.fetch(wanted).catch(report)) ?? [];
      for (const job of fetched) jobs.set(job, work(job));
      if (fetched.length === wanted) fetch();
    });
  }

  async function work(job: QueuedSession): Promise<void> {
    try {
      // After an outage, a job may come back to the worker that has been serving it all along.
      await turns.run(sessionRow(job.address)[0], () => serve(job.address));
      await queues.done(job);
    } catch (error) {
      if (!closing.aborted) {
        warn(`The session ${JSON.stringify(job.address.key)} goes back to the queue. ${messageOf(error)}`);
        await sleep(PAUSE_AFTER_FAULT_MS);
      }
      // Failing that, its heartbeat stops.
      await queues.giveBack(job, error).catch(report);
    }
    jobs.delete(job);
    fetch();
  }

  hints$.subscribe(({ kind }) => kind === "work" && fetch());
  const timers = [
    setInterval(fetch, POLL_MS),
    setInterval(() => queues.heartbeat([...jobs.keys()]).catch(report), RENEW_MS),
  ];
  fetch();
  return async () => {
    await turns.idle();
    await Promise.all(jobs.values());
    for (const timer of timers) clearInterval(timer);
  };
}
