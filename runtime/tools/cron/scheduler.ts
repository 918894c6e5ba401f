import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { messageOf } from "../../config/error.ts";
import type { Job, Jobs } from "../../stores/jobs.ts";
import { messageFor } from "./jobs.ts";
import { createTicker, type TickerOptions } from "./ticker.ts";

/** The longest sleep. It notices other processes' jobs and a changed clock, and no far-off time overflows a timer. */
const POLL_MS = 5000;
/** The longest sleep while something due is held up. */
const OVERDUE_POLL_MS = 1000;

export interface Scheduler {
  /** Starts the timer, which keeps the process alive only while there is a job or a heartbeat. */
  start(): void;
  /** Resolves once the firings under way have ended. From now on, adding a job does not start the timer. */
  stop(): Promise<void>;
  /** What the timer does. Any number of processes may call it at once. Rejects only if the jobs cannot be read. */
  fireDue(now: number): Promise<void>;
  removeSession(agentId: string, sessionKey: string): Promise<void>;
  readonly jobs: Jobs;
  /** Runs the edits of one session's jobs one at a time, and then starts the timer. */
  edit(agentId: string, sessionKey: string, edit: () => Promise<unknown>): Promise<void>;
  /** Sends a job's prompt now, and leaves its schedule alone. */
  run(job: Job): Promise<void>;
}

/** Takes the place of the timer where processes share the schedule: it rings in one of them. */
export interface Alarm {
  set(at: number): Promise<void>;
  /** `ring` sends what is due and sets the alarm again. */
  onRing(ring: () => Promise<void>): void;
}

export function createScheduler({ alarm, ...options }: TickerOptions & { readonly alarm?: Alarm }): Scheduler {
  const { jobs } = options.stores;
  const ticker = createTicker(options);
  const edits = new KeyedMutex();
  const ticks = new Set<Promise<void>>();
  let state: "new" | "started" | "stopped" = "new";
  let timer: NodeJS.Timeout | undefined;
  let lastFault: string | undefined;

  function report(error: unknown) {
    if (messageOf(error) !== lastFault) options.warn(`The scheduled jobs cannot be read: ${messageOf(error)}`);
    lastFault = messageOf(error);
  }

  /** It does not wait for the firings: a session that is slow to accept must not hold up other sessions' jobs. */
  function tick() {
    const now = Date.now();
    const fired = ticker.fireDue(now).catch(report);
    for (const work of [sleep(now), fired.then(() => sleep(now))]) {
      ticks.add(work);
      void work.then(() => ticks.delete(work));
    }
  }

  /** Sets the timer. What was due by `triedAt` has had its try. */
  async function sleep(triedAt: number) {
    const times = state === "started" ? await ticker.dueTimes(triedAt).catch(report) : [];
    if (state !== "started") return;
    const now = Date.now();
    const waits = times?.map((time) => (time <= triedAt ? OVERDUE_POLL_MS : time - now)) ?? [OVERDUE_POLL_MS];
    const waitMs = waits.reduce((least, wait) => Math.min(least, wait), Infinity);
    if (alarm) return waits.length > 0 ? alarm.set(now + waitMs).catch(report) : undefined;
    clearTimeout(timer);
    timer = setTimeout(tick, Math.max(Math.min(waitMs, POLL_MS), 1));
    if (!times?.length) timer.unref();
  }

  function start() {
    state = "started";
    tick();
  }

  alarm?.onRing(async () => {
    if (state !== "stopped") start();
    await Promise.all(ticks);
  });

  return {
    start,
    jobs,
    fireDue: ticker.fireDue,
    run: (job) => options.send(messageFor({ ...job, dueAt: Date.now() }, Date.now())),

    async stop() {
      state = "stopped";
      clearTimeout(timer);
      await Promise.all(ticks);
    },

    async edit(agentId, sessionKey, edit) {
      await edits.run(JSON.stringify([agentId, sessionKey]), edit);
      if (state !== "stopped") start();
    },

    async removeSession(agentId, sessionKey) {
      await jobs.removeSession(agentId, sessionKey);
      await sleep(0);
    },
  };
}
