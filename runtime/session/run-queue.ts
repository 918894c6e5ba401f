import { setTimeout as sleep } from "node:timers/promises";
import type { QueueMode, RunOptions, RunRequest, RunResult } from "../stores/run.ts";
import { INTERRUPTED, isOwner, type Job } from "./job.ts";
import { isBackground } from "./lanes.ts";

/** A place in a session's queue, for a run or for an errand such as a reset. */
export class Ticket {
  /** Its message is stored, so it may be called. */
  ready = false;
  /** Resolves when it is called, or stopped. With a run's result if that run took its message in. */
  readonly called = Promise.withResolvers<{ readonly mergedInto: Promise<RunResult> } | undefined>();
  readonly job: Job | undefined;
  /** Something was ahead of it when it came. */
  readonly cameMidRun: boolean;

  constructor(job: Job | undefined, cameMidRun: boolean) {
    this.job = job;
    this.cameMidRun = cameMidRun;
  }
}

/** However fast messages keep coming, `collect` waits no more than this many pauses. */
const MAX_DEBOUNCES = 5;

/** The order in which a session does things, one at a time. */
export class RunQueue {
  #current?: Ticket;
  readonly #waiting: Ticket[] = [];

  join(job?: Job): Ticket {
    const ticket = new Ticket(job, this.#current !== undefined || this.#waiting.length > 0);
    // An errand waits for all that came before it, background runs too.
    if (job) this.#place(ticket);
    else this.#waiting.push(ticket);
    return ticket;
  }

  /** Moves a job that turned out to be in the backlog to where the backlog stands. */
  promote(job: Job): void {
    const ticket = this.#waiting.find((waiting) => waiting.job === job);
    if (ticket && this.#remove(ticket)) this.#place(ticket);
  }

  /** Resolves when the ticket is called. */
  wait(ticket: Ticket): Ticket["called"]["promise"] {
    ticket.ready = true;
    this.#advance();
    return ticket.called.promise;
  }

  leave(ticket: Ticket): void {
    if (this.#current === ticket) this.#current = undefined;
    else this.#remove(ticket);
    this.#advance();
  }

  aheadOf(ticket: Ticket): Job[] {
    const ahead = [this.#current, ...this.#waiting.slice(0, Math.max(0, this.#waiting.indexOf(ticket)))];
    return ahead.flatMap((other) => (other === ticket ? [] : (other?.job ?? [])));
  }

  /** Aborts the run under way and the users' messages that wait ahead. Gives those that a model may not have seen. */
  interrupt(ticket: Ticket): RunRequest[] {
    const victims = this.aheadOf(ticket).filter(
      (job) => !job.ending && !job.stored?.result && (job === this.#current?.job || isFromUser(job.request)),
    );
    for (const job of victims) job.stop(INTERRUPTED);
    return victims.flatMap(({ overtaken, request, compaction }) =>
      compaction || isBackground(request) ? [] : [...overtaken, request],
    );
  }

  /** For `collect`: waits for a pause in the messages, if the one now called came mid-run. */
  async awaitPause(debounceMs: number, signal: AbortSignal): Promise<void> {
    if (!this.#current?.cameMidRun) return;
    const latest = Date.now() + MAX_DEBOUNCES * debounceMs;
    for (;;) {
      const lastCame = (this.#waiting.findLast(({ job }) => job) ?? this.#current)?.job?.startedAt ?? 0;
      const rest = Math.min(lastCame + debounceMs, latest) - Date.now();
      if (rest <= 0) return;
      await sleep(rest, undefined, { signal });
    }
  }

  /** Takes out the waiting jobs that the current run is to answer too. None is taken past an errand. */
  merge(wanted: (job: Job) => boolean, mergedInto: Promise<RunResult>): Job[] {
    const errand = this.#waiting.findIndex((ticket) => !ticket.job);
    const reachable = errand < 0 ? this.#waiting : this.#waiting.slice(0, errand);
    const taken = reachable.filter(
      ({ job, ready }) => ready && job && !job.ending && !job.compaction && !job.stored?.result && wanted(job),
    );
    for (const ticket of taken) {
      this.#remove(ticket);
      ticket.called.resolve({ mergedInto });
    }
    return taken.flatMap((ticket) => ticket.job ?? []);
  }

  #place(ticket: Ticket): void {
    const rank = rankOf(ticket);
    this.#waiting.splice(this.#waiting.findLastIndex((other) => rankOf(other) <= rank) + 1, 0, ticket);
  }

  #remove(ticket: Ticket): boolean {
    const index = this.#waiting.indexOf(ticket);
    if (index >= 0) this.#waiting.splice(index, 1);
    return index >= 0;
  }

  #advance(): void {
    if (this.#current || !this.#waiting[0]?.ready) return;
    this.#current = this.#waiting.shift();
    this.#current?.called.resolve(undefined);
  }
}

/** First what was under way before a restart, then the rest of the backlog, then new runs. Users go before background runs. */
function rankOf({ job }: Ticket): number {
  if (job?.standing === "begun") return 0;
  return (job?.standing ? 1 : 3) + (job && isBackground(job.request) ? 1 : 0);
}

function isFromUser({ trigger = "user" }: RunRequest): boolean {
  return trigger === "user";
}

export function queueModeOf({ request, bindings }: Pick<Job, "request" | "bindings">): QueueMode {
  return request.queueMode ?? (isFromUser(request) ? bindings.agent.config.messages.queue.mode : "followup");
}

function termsOf(request: RunOptions): string {
  const { chat, model, toolsAllow, disableTools, trigger = "user" } = request;
  return JSON.stringify([isOwner(request), chat, model, toolsAllow, disableTools, trigger]);
}

/** One run may answer both only if that gives neither sender the other's rights, model or chat. */
export function mayShareRun(first: RunRequest, second: RunRequest): boolean {
  if (second.images?.length) return false;
  // The host's plain `steer(text)` has no terms of its own, and means whichever run someone is waiting for.
  const takesAny = second.queueMode === "steer" && second.senderId === undefined && termsOf(second) === termsOf({});
  return (takesAny && !isBackground(first)) || termsOf(first) === termsOf(second);
}
