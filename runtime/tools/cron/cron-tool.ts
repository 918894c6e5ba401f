import { randomBytes } from "node:crypto";
import type { Job } from "../../stores/jobs.ts";
import { lastingOptions, type RunOptions } from "../../stores/run.ts";
import { type BuiltinTool, type ToolScope, textResult } from "../tool.ts";
import { formatTime, leastInterval, MIN_INTERVAL_MS, readTiming, type When } from "./schedule.ts";
import type { Scheduler } from "./scheduler.ts";

const MAX_JOBS_PER_SESSION = 50;
const MAX_JOBS_PER_AGENT = 10_000;
const MAX_PROMPT_CHARS = 4000;
/** For a sender who is no owner, and whose jobs run at the owner's cost. */
const MAX_JOBS_PER_VISITOR = 10;
const MIN_VISITOR_INTERVAL_MS = 3_600_000;

interface Params extends When {
  readonly action: "add" | "list" | "update" | "remove" | "run";
  readonly id?: string;
  readonly prompt?: string;
  readonly tz?: string;
}

const parameters = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ["add", "list", "update", "remove", "run"] },
    id: { type: "string" },
    prompt: { type: "string", description: "What you will be told when it is due" },
    in: { type: "string", description: "Once, after e.g. 20m" },
    at: { type: "string", description: "Once, at an ISO date-time" },
    every: { type: "string", description: "e.g. 1h30m, 7d" },
    cron: { type: "string", description: "5 fields" },
    tz: { type: "string", description: "IANA zone; default: the user's" },
  },
};

/** `userTimezone` is the agent's setting; without it, times are in the host's zone. */
export function cronTool(scheduler: Scheduler, userTimezone?: string): BuiltinTool<Params> {
  const { jobs } = scheduler;
  const jobsOf = ({ origin }: ToolScope) => jobs.ofSession(origin.agentId, origin.sessionKey);
  const edit = ({ origin }: ToolScope, work: () => Promise<unknown>) =>
    scheduler.edit(origin.agentId, origin.sessionKey, work);

  async function add(params: Params, scope: ToolScope, timezone: string) {
    const { agentId, sessionKey } = scope.origin;
    const job: Job = {
      id: randomBytes(5).toString("hex"),
      agentId,
      sessionKey,
      ...authored(params.prompt, scope),
      ...(await timingFor(params, timezone, scope)),
    };
    await edit(scope, async () => {
      const others = await jobsOf(scope);
      if (!scope.isOwner && others.filter((other) => isAuthor(scope, other)).length >= MAX_JOBS_PER_VISITOR) {
        throw new Error(`Someone who is not an owner may have ${MAX_JOBS_PER_VISITOR} jobs. Remove one first.`);
      }
      if (others.length >= MAX_JOBS_PER_SESSION) {
        throw new Error(`A session may have ${MAX_JOBS_PER_SESSION} jobs. Remove one first.`);
      }
      if ((await jobs.countOfAgent(agentId)) >= MAX_JOBS_PER_AGENT) {
        throw new Error(`An agent may have ${MAX_JOBS_PER_AGENT} jobs, and this one has no room left.`);
      }
      await jobs.add(job);
    });
    return job.id;
  }

  async function update(params: Params, scope: ToolScope) {
    const job = ownJob(params.id, scope, await jobsOf(scope));
    const when = whenAfter(params, job);
    if (!when && !params.prompt) throw new Error("Give a new prompt, or one of in, at, every and cron.");
    const changes = {
      ...(params.prompt ? { ...authored(params.prompt, scope), paused: undefined } : {}),
      ...(when && (await timingFor(when, params.tz || job.timezone, scope))),
    };
    await jobs.change(job, (current) => ({ ...current, ...changes }));
  }

  return {
    name: "cron",
    description:
      "Schedule reminders and recurring tasks for this chat. add takes prompt and one of in, at, every, cron. " +
      "list also gives the current time.",
    parameters,
    async execute(_id, params, _signal, _onUpdate, scope) {
      const timezone = params.tz || userTimezone || Intl.DateTimeFormat().resolvedOptions().timeZone;
      const show = async (id?: string) => {
        const shown = (await jobsOf(scope)).filter((job) => !id || job.id === id);
        const lines = shown.map(describe).join("\n") || (id ? `${id} has already run.` : "No jobs.");
        return textResult(`${lines}\nIt is now ${formatTime(Date.now(), timezone)}.`, {
          ids: shown.map(({ id }) => id),
        });
      };

      switch (params.action) {
        case "list":
          return show();
        case "add":
          return show(await add(params, scope, timezone));
        case "update":
          await edit(scope, () => update(params, scope));
          return show(params.id);
        case "remove":
          await edit(scope, async () => jobs.change(ownJob(params.id, scope, await jobsOf(scope)), () => undefined));
          return textResult("Removed.");
        case "run":
          if (isUnprompted(scope)) throw new Error("A scheduled run cannot start a job at once.");
          await scheduler.run(ownJob(params.id, scope, await jobsOf(scope)));
          return textResult("It will run after this turn.");
      }
    },
  };
}

/** A prompt runs with the rights, the limits and the chat of the run that wrote it. */
function authored(prompt: string | undefined, scope: ToolScope): { prompt: string; options: RunOptions } {
  if (!prompt?.trim()) throw new Error("A job needs a prompt.");
  if (prompt.length > MAX_PROMPT_CHARS) throw new Error(`A job's prompt may have ${MAX_PROMPT_CHARS} characters.`);
  const { lane: _lane, ...lasting } = lastingOptions(scope.request);
  return { prompt, options: { ...lasting, senderIsOwner: scope.isOwner } };
}

async function timingFor(when: When, timezone: string, scope: ToolScope) {
  const now = Date.now();
  const timing = await readTiming(when, timezone, now);
  const [leastMs, least] = scope.isOwner ? [MIN_INTERVAL_MS, "1m"] : [MIN_VISITOR_INTERVAL_MS, "1h"];
  if (!scope.isOwner && (await leastInterval(timing)) < leastMs) {
    throw new Error(`The shortest interval for someone who is not an owner is ${least}.`);
  }
  // Or a job that keeps scheduling its successor would get round the shortest interval.
  if (isUnprompted(scope) && timing.dueAt - now < leastMs && !(when.cron && scope.isOwner)) {
    throw new Error(`A scheduled run may only schedule at least ${least} ahead.`);
  }
  return timing;
}

/** The timing that an update asks for, if any. A new zone alone moves a cron expression. */
function whenAfter(params: Params, { schedule }: Job): When | undefined {
  if (params.in || params.at || params.every || params.cron) return params;
  return params.tz && schedule.kind === "cron" ? { cron: schedule.expression } : undefined;
}

/** A job started it, or the report of a subagent, which a job may have started. */
function isUnprompted({ origin, isOwner }: ToolScope): boolean {
  return origin.trigger === "cron" || (origin.trigger === "session" && !isOwner);
}

function isAuthor({ request }: ToolScope, { options }: Job): boolean {
  return !options.senderIsOwner && options.senderId === request.senderId;
}

/** Many people share a group's session, and each may touch only their own jobs. */
function ownJob(id: string | undefined, scope: ToolScope, jobs: readonly Job[]): Job {
  const job = jobs.find((candidate) => candidate.id === id);
  if (!job) throw new Error(id ? `This session has no job "${id}".` : "Give the job's id. list shows them.");
  if (scope.isOwner || isAuthor(scope, job)) return job;
  throw new Error("Only whoever made this job, or an owner, may change or run it.");
}

function describe({ id, schedule, dueAt, timezone, prompt, paused }: Job): string {
  const rule =
    schedule.kind === "every"
      ? `every ${schedule.everyMs / 60_000}m`
      : schedule.kind === "cron"
        ? `cron ${schedule.expression}`
        : "once";
  const next = paused ? "paused while its author is not allowed" : `next ${formatTime(dueAt, timezone)}`;
  return `${id}: ${rule}, ${next}: ${JSON.stringify(prompt)}`;
}
