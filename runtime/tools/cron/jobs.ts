// The message that a scheduled job sends when it is due.
import type { Job } from "../../stores/jobs.ts";
import type { RunOptions } from "../../stores/run.ts";
import { formatTime } from "./schedule.ts";

const LATE_AFTER_MS = 60_000;

export interface ScheduledMessage {
  readonly agentId: string;
  readonly sessionKey: string;
  readonly prompt: string;
  readonly options: RunOptions;
}

/** Whoever sends it, and however often, one firing has one id, and so is one run. */
export function firingId(job: Job): string {
  return `cron:${job.id}:${job.dueAt}`;
}

export function messageFor(job: Job, now: number): ScheduledMessage {
  const late = now - job.dueAt > LATE_AFTER_MS ? `, running late: it is now ${formatTime(now, job.timezone)}` : "";
  return {
    agentId: job.agentId,
    sessionKey: job.sessionKey,
    prompt: `[Scheduled job ${job.id}, due ${formatTime(job.dueAt, job.timezone)}${late}]\n${job.prompt}`,
    // Any other queue mode would interrupt a user's run, or merge with one that has other rights.
    options: { ...job.options, messageId: firingId(job), trigger: "cron", queueMode: "followup" },
  };
}
