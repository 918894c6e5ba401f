// Sends what is due. It has no clock: a timer drives it, or a cluster's queue.
import { messageOf } from "../../config/error.ts";
import type { Stores } from "../../stores/stores.ts";
import { beatMessage, type Heartbeat, latestBeat, sessionOf } from "./heartbeat.ts";
import { firingId, type Job, type jobsDocument, messageFor, type ScheduledMessage } from "./jobs.ts";
import { nextDue } from "./schedule.ts";

export interface TickerOptions {
  readonly stores: Pick<Stores, "document" | "session">;
  /** Resolves once the message is accepted. The same `messageId` sent again must be the same run. */
  send(message: ScheduledMessage): Promise<void>;
  readonly heartbeats?: readonly Heartbeat[];
  /** Whether the session has a run under way or waiting. */
  isBusy?(agentId: string, sessionKey: string): boolean | Promise<boolean>;
  warn(text: string): void;
}

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 300_000;

export function createTicker(document: ReturnType<typeof jobsDocument>, options: TickerOptions) {
  const { stores, send, isBusy, warn } = options;
  const underWay = new Set<string>();
  const retries = new Map<string, { at: number; waitMs: number }>();
  const pulses = (options.heartbeats ?? []).flatMap(({ every, ...heartbeat }) =>
    every ? [{ heartbeat, every, last: latestBeat(every, Date.now()) }] : [],
  );
  const readyAt = (job: Job) => retries.get(firingId(job))?.at ?? job.dueAt;
  const activeJobs = async () => (await document.read()).jobs.filter(({ paused }) => !paused);

  /** Sending comes first. After a crash between the two steps the same id is sent again, and changes nothing. */
  async function fire(job: Job, now: number) {
    const id = firingId(job);
    if (underWay.has(id)) return;
    underWay.add(id);
    try {
      // A repeating job waits for its session, or runs slower than its interval would fill the queue.
      if (job.schedule.kind !== "once" && (await isBusy?.(job.agentId, job.sessionKey))) return;
      await send(messageFor(job, now));
      await advance(id, await nextDue(job, now));
    } catch (error) {
      const previous = retries.get(id);
      if (!previous) warn(`Scheduled job ${job.id} will be tried again: ${messageOf(error)}`);
      const waitMs = previous ? Math.min(previous.waitMs * 2, LAST_RETRY_MS) : FIRST_RETRY_MS;
      retries.set(id, { at: now + waitMs, waitMs });
    } finally {
      underWay.delete(id);
    }
  }

  // Jobs that fire together share one write, so that a thousand due at nine do not rewrite the document each.
  let batch: { times: Map<string, number | undefined>; written: Promise<unknown> } | undefined;
  function advance(id: string, dueAt: number | undefined) {
    if (!batch) {
      const times = new Map([[id, dueAt]]);
      const seal = () => {
        if (batch?.times === times) batch = undefined;
      };
      const written = document.update((stored) => {
        seal();
        return { ...stored, jobs: stored.jobs.flatMap((job) => advanced(job, times)) };
      });
      batch = { times, written: written.finally(seal) };
    }
    batch.times.set(id, dueAt);
    return batch.written;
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
    const jobs = await activeJobs();
    const current = new Set(retries.size > 0 ? jobs.map(firingId) : []);
    for (const id of retries.keys()) if (!current.has(id)) retries.delete(id);
    const due = jobs.filter((job) => readyAt(job) <= now).sort((a, b) => a.dueAt - b.dueAt);
    await Promise.all(due.map((job) => fire(job, now)));
  }

  return {
    async fireDue(now: number): Promise<void> {
      const beats = Promise.all(pulses.map((pulse) => beat(pulse, now)));
      await fireJobs(now).finally(() => beats);
    },

    /** When each job and heartbeat is next to be sent. */
    async dueTimes(): Promise<number[]> {
      const jobs = await activeJobs();
      return [...jobs.map(readyAt), ...pulses.map(({ last, every }) => last + every)];
    },
  };
}

/** A job that was rescheduled meanwhile, or advanced by another process, has another firing id and stays as it is. */
function advanced(job: Job, times: ReadonlyMap<string, number | undefined>): Job[] {
  if (!times.has(firingId(job))) return [job];
  const dueAt = times.get(firingId(job));
  return dueAt === undefined ? [] : [{ ...job, dueAt }];
}
