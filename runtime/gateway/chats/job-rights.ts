import type { Config } from "../../config/schema.ts";
import type { Job } from "../../stores/jobs.ts";
import type { Stores } from "../../stores/stores.ts";
import { rightsOf } from "./access.ts";

/**
 * Holds scheduled jobs to what their authors may do now. A stranger's are paused and not removed, so that a slip in
 * `allowFrom` loses nothing. An owner's rights, once taken from a job, are not given back.
 */
export async function reviewJobs({ jobs }: Pick<Stores, "jobs">, config: Config): Promise<void> {
  const outdated = (await jobs.all()).filter((job) => reviewed(job, config) !== job);
  await Promise.all(outdated.map((job) => jobs.change(job, (current) => reviewed(current, config))));
}

function reviewed(job: Job, config: Config): Job {
  const { chat, senderId, senderIsOwner } = job.options;
  if (!chat || senderId === undefined) return job;
  const rights = rightsOf(chat.channel, senderId, config);
  if (rights === "stranger") return job.paused ? job : { ...job, paused: true };
  const demoted = senderIsOwner && rights !== "owner";
  if (demoted) return { ...job, paused: undefined, options: { ...job.options, senderIsOwner: false } };
  return job.paused ? { ...job, paused: undefined } : job;
}
