// Scheduled jobs as they are stored, and the message that each sends when it is due.
import { z } from "zod";
import type { RunOptions } from "../../stores/run.ts";
import type { Stores } from "../../stores/stores.ts";
import { formatTime, scheduleSchema } from "./schedule.ts";

const LATE_AFTER_MS = 60_000;

const jobSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  sessionKey: z.string(),
  prompt: z.string(),
  /** The rights and the chat of whoever wrote the prompt. */
  options: z.custom<RunOptions>((value) => typeof value === "object" && value !== null),
  schedule: scheduleSchema,
  timezone: z.string(),
  dueAt: z.number(),
  /** Set by the gateway while the author may not talk to the agent. */
  paused: z.boolean().optional(),
});

const storedSchema = z.object({ version: z.literal(1), jobs: z.array(jobSchema).readonly() });

export type Job = z.output<typeof jobSchema>;

export interface ScheduledMessage {
  readonly agentId: string;
  readonly sessionKey: string;
  readonly prompt: string;
  readonly options: RunOptions;
}

export function jobsDocument(stores: Pick<Stores, "document">) {
  return stores.document({
    name: "cron/jobs",
    parse: (stored) => storedSchema.parse(stored ?? { version: 1, jobs: [] }),
  });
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
