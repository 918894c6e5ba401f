// Scheduled jobs, a row each. A trigger counts each agent's in `job_counts`.
import { z } from "zod";
import type { RunOptions } from "./run.ts";
import { bodies, digest, type Sql, sessionDigest } from "./sql.ts";
import type { Stores } from "./stores.ts";

const jobSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  sessionKey: z.string(),
  prompt: z.string(),
  /** The rights and the chat of whoever wrote the prompt. */
  options: z.custom<RunOptions>((value) => typeof value === "object" && value !== null),
  schedule: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("once") }),
    z.object({ kind: z.literal("every"), everyMs: z.number().positive() }),
    z.object({ kind: z.literal("cron"), expression: z.string() }),
  ]),
  timezone: z.string(),
  dueAt: z.number(),
  /** Set by the gateway while the author may not talk to the agent. */
  paused: z.boolean().optional(),
});

/** How 0.1.0 kept them: all in one document. */
const documentSchema = z.object({ version: z.literal(1), jobs: z.array(jobSchema) });

export type Job = z.output<typeof jobSchema>;
export type Jobs = ReturnType<typeof jobRows>;

const idOf = ({ agentId, sessionKey, id }: Job) => digest(JSON.stringify([agentId, sessionKey, id]));
const contentOf = (job: Job) => [job.paused ? null : job.dueAt, JSON.stringify(job)];

export function jobRows(sql: Sql, documentOf: Stores["document"]) {
  const insert = (job: Job) =>
    sql.write(
      "INSERT INTO jobs (id, agent, session, due_at, body) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
      [...[idOf(job), digest(job.agentId), sessionDigest(job.agentId, job.sessionKey)], ...contentOf(job)],
    );

  /** No process changes a row before the document is empty, so after a crash this can simply be done again. */
  async function migrate(): Promise<void> {
    const empty = { version: 1 as const, jobs: [] };
    const document = documentOf({ name: "cron/jobs", parse: (stored) => documentSchema.parse(stored ?? empty) });
    const move = ({ jobs }: { jobs: Job[] }) => Promise.all(jobs.map(insert)).then(() => empty);
    if ((await document.read()).jobs.length > 0) await document.update(move);
    await document.remove();
  }

  let migrated: Promise<void> | undefined;
  function ready(): Promise<void> {
    migrated ??= migrate().catch((error) => {
      migrated = undefined;
      throw error;
    });
    return migrated;
  }
  const read: Sql["read"] = (statement, values) => ready().then(() => sql.read(statement, values));

  /** Stores what `edit` makes of the job as it now is, or removes it for `undefined`. `edit` may run again. */
  async function change(job: Job, edit: (current: Job) => Job | undefined | Promise<Job | undefined>): Promise<void> {
    const [row] = await read<{ body: string }>("SELECT body FROM jobs WHERE id = $1", [idOf(job)]);
    if (!row) return;
    const next = await edit(JSON.parse(row.body));
    if (JSON.stringify(next) === row.body) return;
    const action = next ? "UPDATE jobs SET due_at = $3, body = $4" : "DELETE FROM jobs";
    const values = [idOf(job), row.body, ...(next ? contentOf(next) : [])];
    const changed = await sql.write(`${action} WHERE id = $1 AND body = $2 RETURNING 1`, values);
    if (changed.length === 0) await change(job, edit);
  }

  return {
    change,
    add: (job: Job): Promise<unknown> => ready().then(() => insert(job)),
    all: () => bodies<Job>(read("SELECT body FROM jobs ORDER BY added_order")),

    ofSession: (agentId: string, key: string) =>
      bodies<Job>(read("SELECT body FROM jobs WHERE session = $1 ORDER BY added_order", [sessionDigest(agentId, key)])),

    async countOfAgent(agentId: string): Promise<number> {
      const [row] = await read<{ total: number }>("SELECT total FROM job_counts WHERE agent = $1", [digest(agentId)]);
      return row?.total ?? 0;
    },

    /** Those that are not paused and were due by `now`, the earliest first. */
    due: (now: number) =>
      bodies<Job>(read("SELECT body FROM jobs WHERE due_at <= $1 ORDER BY due_at, added_order", [now])),

    /** When the first of the others is due. */
    async dueAfter(now: number): Promise<number | undefined> {
      const [row] = await read<{ time: number | null }>("SELECT min(due_at) AS time FROM jobs WHERE due_at > $1", [
        now,
      ]);
      return row?.time ?? undefined;
    },

    removeSession: (agentId: string, key: string) =>
      ready().then(() => sql.purge("DELETE FROM jobs WHERE session = $1", [sessionDigest(agentId, key)])),
  };
}
