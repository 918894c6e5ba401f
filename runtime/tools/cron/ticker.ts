// Sends what is due. It has no clock: a timer drives it, or a cluster's queue.
import { backoffMs } from "../../../machines/backoff.ts";
import { messageOf } from "../../config/error.ts";
import type { Job } from "../../stores/jobs.ts";
import type { Stores } from "../../stores/stores.ts";
import { beatMessage, type Heartbeat, latestBeat, sessionOf } from "./heartbeat.ts";
import { firingId, messageFor, type ScheduledMessage } from "./jobs.ts";
import { nextDue } from "./schedule.ts";

export interface TickerOptions {
  readonly stores: Pick<Stores, "jobs" | "session">;
  /** Resolves once the message is accepted. The same `messageId` sent again must be the same run. */
  send(message: ScheduledMessage): Promise<void>;
  readonly heartbeats?: readonly Heartbeat[];
  /** Whether the session has a run under way or waiting. */
  isBusy?(agentId: string, sessionKey: string): boolean | Promise<boolean>;
  warn(text: string): void;
}

const RETRIES = { firstMs: 1000, maxMs: 300_000 };

export function createTicker(options: TickerOptions) {
  const { stores, send, isBusy, warn } = options;
  const underWay = new Set<string>();
  const retries = new Map<string, { at: number; failures: number }>();
  const pulses = (options.heartbeats ?? []).flatMap(({ every, ...heartbeat }) =>
    every ? [{ heartbeat, every, last: latestBeat(every, Date.now()) }] : [],
  );
  const readyAt = (job: Job) => retries.get(firingId(job))?.at ?? job.dueAt;

  /** Sending comes first. After a crash between the two steps the same id is sent again, and changes nothing. */
  async function fire(job: Job, now: number) {
    const id = firingId(job);
    if (underWay.has(id)) return;
    underWay.add(id);
    try {
      // A repeating job waits for its session, or runs slower than its interval would fill the queue.
      if (job.schedule.kind !== "once" && (await isBusy?.(job.agentId, job.sessionKey))) return;
      await send(messageFor(job, now));
      const dueAt = await nextDue(job, now);
      // A job that was rescheduled meanwhile, or advanced by another process, stays as it is.
      await stores.jobs.change(job, (current) => {
        if (current.dueAt !== job.dueAt) return current;
        return dueAt === undefined ? undefined : { ...current, dueAt };
      });
    } catch (error) {
      const failures = (retries.get(id)?.failures ?? 0) + 1;
      if (failures === 1) warn(`Scheduled job ${job.id} will be tried again: ${messageOf(error)}`);
      retries.set(id, { at: now + backoffMs(RETRIES, failures), failures });
    } finally {
      underWay.delete(id);
    }
  }

  async function beat(pulse: (typeof pulses)[number], now: number) {
    const { heartbeat, every } = pulse;
    const dueAt = latestBeat(every, now);
    if (dueAt <= pulse.last) return;
    pulse.last = dueAt;
    try {
      if (await isBusy?.(heartbeat.agentId, sessionOf(heartbeat))) return;
      await send(await beatMessage(heartbeat, dueAt, stores));
    } catch (error) {
      warn(`A heartbeat of the agent ${heartbeat.agentId} was skipped: ${messageOf(error)}`);
    }
  }

  async function fireJobs(now: number) {
    const jobs = await stores.jobs.due(now);
    const current = new Set(retries.size > 0 ? jobs.map(firingId) : []);
    for (const id of retries.keys()) if (!current.has(id)) retries.delete(id);
    await Promise.all(jobs.filter((job) => readyAt(job) <= now).map((job) => fire(job, now)));
  }

  return {
    async fireDue(now: number): Promise<void> {
      const beats = Promise.all(pulses.map((pulse) => beat(pulse, now)));
      await fireJobs(now).finally(() => beats);
    },

    /** When these are next to be sent: each job that was due by `now`, the first of the others, and each heartbeat. */
    async dueTimes(now: number): Promise<number[]> {
      const [overdue, next] = await Promise.all([stores.jobs.due(now), stores.jobs.dueAfter(now)]);
      return [
        ...overdue.map(readyAt),
        ...(next === undefined ? [] : [next]),
        ...pulses.map(({ last, every }) => last + every),
      ];
    },
  };
}
