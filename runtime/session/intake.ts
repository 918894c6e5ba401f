// The messages that one run answers, on their way from the inbox into the transcript.

import { timeout } from "../async/timeout.ts";
import type { RunInput } from "../pi/extension-hooks.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { EntryBody, RunMark } from "../stores/transcript.ts";
import { answeredBy, hasRecorded, userEntry } from "./entries.ts";
import type { Job } from "./job.ts";
import { mayShareRun, queueModeOf, type RunQueue } from "./run-queue.ts";
import type { SessionRecord } from "./session-record.ts";

export class Intake {
  /** The run's own message, as extensions have left it. */
  input: RunInput;
  readonly #merged: string[] = [];
  private readonly job: Job;
  private readonly session: SessionRecord;
  private readonly queue: RunQueue;
  private readonly outcome: Promise<RunResult>;

  constructor(job: Job, session: SessionRecord, queue: RunQueue, outcome: Promise<RunResult>) {
    this.job = job;
    this.session = session;
    this.queue = queue;
    this.outcome = outcome;
    this.input = inputOf(job.request);
  }

  /** What the run's answers carry, by which a restart tells whose they are and which replies they account for. */
  mark(replies: number): RunMark {
    return { id: this.job.request.id, replies, ...(this.#merged.length > 0 && { merged: [...this.#merged] }) };
  }

  /** False if an extension has dealt with the message itself. */
  async screen(signal: AbortSignal): Promise<boolean> {
    const input = await this.#screen(this.input, signal);
    this.input = input ?? this.input;
    return input !== undefined;
  }

  /** Stores the run's message, after those that it interrupted before they were stored. */
  async store(added: readonly EntryBody[], signal: AbortSignal): Promise<void> {
    const { request, overtaken } = this.job;
    const missed = overtaken.filter(({ id }) => !hasRecorded(this.session.conversation, id));
    await this.#append([...(await this.#entries(missed, signal)), userEntry(request, this.input.prompt), ...added]);
  }

  /** Has the run answer the waiting messages of that mode too. Says whether that added to the conversation. */
  async merge(mode: "collect" | "steer", signal: AbortSignal): Promise<boolean> {
    const taken = this.#take((other) => queueModeOf(other) === mode && mayShareRun(this.job.request, other.request));
    if (taken.length === 0) return false;
    const fresh = taken.filter(({ stored, request }) => !stored || !hasRecorded(this.session.conversation, request.id));
    const entries = await this.#entries(
      fresh.map(({ request }) => request),
      signal,
    );
    await this.#append(entries);
    return entries.length > 0;
  }

  /** After a restart, takes in again the messages that the run had taken in before. */
  rejoin(): void {
    const { conversation } = this.session;
    const { id } = this.job.request;
    this.#take(
      ({ request }) => hasRecorded(conversation, request.id) && (answeredBy(conversation, request.id) ?? id) === id,
    );
  }

  #take(wanted: (other: Job) => boolean): Job[] {
    const taken = this.queue.merge(wanted, this.outcome);
    for (const { request } of taken) this.#merged.push(request.id);
    return taken;
  }

  async #entries(requests: readonly RunRequest[], signal: AbortSignal): Promise<EntryBody[]> {
    const entries = [];
    for (const request of requests) {
      const input = await this.#screen(inputOf(request), signal);
      if (input) entries.push(userEntry(request, input.prompt));
    }
    return entries;
  }

  #screen(input: RunInput, signal: AbortSignal): Promise<RunInput | undefined> | RunInput {
    const { hooks } = this.session.pi ?? {};
    return hooks ? timeout(hooks.input(input), { signal }) : input;
  }

  /** The inbox has the messages on disk already, so this write need not wait for the disk again. */
  #append(entries: readonly EntryBody[]): Promise<void> {
    return this.session.append(entries, { sync: false });
  }
}

function inputOf({ prompt, images }: RunRequest): RunInput {
  return { prompt, images: images?.map(({ data, mimeType }) => ({ type: "image", data, mimeType })) };
}
