// When a job is due: reading what the model asked for, and working out each next time.
import { z } from "zod";
import { messageOf } from "../../config/error.ts";
import { duration } from "../../config/values.ts";
import type { Job } from "../../stores/jobs.ts";

export const MIN_INTERVAL_MS = 60_000;
const MAX_DURATION_MS = 100 * 365 * 86_400_000;

export type Timing = Pick<Job, "schedule" | "timezone" | "dueAt">;

/** Exactly one of these says when. */
export interface When {
  readonly in?: string;
  readonly at?: string;
  readonly every?: string;
  readonly cron?: string;
}

const isoTime = z.iso.datetime({ local: true });
const OFFSET = /(Z|[+-]\d\d:\d\d)$/;

/** Throws, in words meant for the model, if the request is not a time to come. */
export async function readTiming(when: When, timezone: string, now: number): Promise<Timing> {
  checkTimezone(timezone);
  const first = (schedule: Timing["schedule"], dueAt: number | undefined): Timing => {
    if (dueAt === undefined || dueAt <= now) {
      throw new Error(`That time is past, or never comes. It is now ${formatTime(now, timezone)}.`);
    }
    return { schedule, timezone, dueAt };
  };

  if ([when.in, when.at, when.every, when.cron].filter(Boolean).length === 1) {
    if (when.in) return first({ kind: "once" }, now + readDuration(when.in));
    if (when.at) return first({ kind: "once" }, await readTime(when.at, timezone, now));
    if (when.cron) return first({ kind: "cron", expression: when.cron }, await readCron(when.cron, timezone, now));
    if (when.every) {
      const everyMs = readDuration(when.every);
      if (everyMs < MIN_INTERVAL_MS) throw new Error("The shortest interval is 1m.");
      return first({ kind: "every", everyMs }, now + everyMs);
    }
  }
  throw new Error("Give exactly one of in, at, every and cron.");
}

/** The first time after `now`, so that missed ones do not pile up. Undefined if there is none. */
export async function nextDue({ schedule, timezone, dueAt }: Timing, now: number): Promise<number | undefined> {
  if (schedule.kind === "once") return undefined;
  if (schedule.kind === "cron") return nextMatch(schedule.expression, timezone, now);
  return dueAt + (Math.floor((now - dueAt) / schedule.everyMs) + 1) * schedule.everyMs;
}

/** The shortest time between two firings. A cron expression has the same minutes in each hour, so three show it. */
export async function leastInterval(timing: Timing): Promise<number> {
  const second = (await nextDue(timing, timing.dueAt)) ?? Infinity;
  const third = second < Infinity ? await nextDue(timing, second) : undefined;
  return Math.min(second - timing.dueAt, third === undefined ? Infinity : third - second);
}

/** `Mon 2027-01-04 09:00:00 Europe/Warsaw` */
export function formatTime(time: number, timeZone: string): string {
  const date = new Date(time);
  const weekday = date.toLocaleString("en", { timeZone, weekday: "short" });
  return `${weekday} ${date.toLocaleString("sv", { timeZone })} ${timeZone}`;
}

function checkTimezone(timeZone: string) {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    throw new Error(`Unknown time zone "${timeZone}". Use a name such as Europe/Warsaw.`);
  }
}

function readDuration(text: string): number {
  const { data } = duration.safeParse(text.replaceAll(" ", ""));
  if (data === undefined) throw new Error(`"${text}" is not a duration such as 20m, 1h30m or 7d.`);
  if (data > MAX_DURATION_MS) throw new Error(`"${text}" is more than 100 years.`);
  return Math.round(data);
}

async function readTime(text: string, timezone: string, now: number) {
  const time = text.replace(" ", "T");
  const wallClock = time.replace(OFFSET, "");
  if (!isoTime.safeParse(wallClock).success || Number.isNaN(Date.parse(time))) {
    throw new Error(`"${text}" is not a time such as 2030-01-31T09:00.`);
  }
  return time === wallClock ? nextMatch(wallClock, timezone, now) : Date.parse(time);
}

async function readCron(expression: string, timezone: string, now: number) {
  // With a sixth field it could fire every second, and croner takes anything with a colon for a date.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/.test(expression.trim())) {
    throw new Error("A cron expression has five fields: minute, hour, day, month, weekday.");
  }
  try {
    return await nextMatch(expression, timezone, now);
  } catch (cause) {
    throw new Error(`"${expression}" is not a cron expression: ${messageOf(cause)}`, { cause });
  }
}

async function nextMatch(pattern: string, timezone: string, after: number) {
  const { Cron } = await import("croner");
  // With this rule `30 2,14 * * *` runs twice on the days when clocks change too.
  return new Cron(pattern.trim(), { timezone, fixedTimeRule: "no-wildcard" }).nextRun(new Date(after))?.getTime();
}
