// One job's way from the inbox to its result: through the queue, through the chart, and over to the host.
import type { Ending } from "../../machines/run-state.ts";
import type { RunResult } from "../stores/run.ts";
import type { Chart } from "./chart.ts";
import { Delivery } from "./delivery.ts";
import type { DriverHost } from "./driver.ts";
import type { Handover } from "./handover.ts";
import { type Job, SUSPENDED } from "./job.ts";
import type { Lanes } from "./lanes.ts";
import { mergedResult, owedReplies, resultOf } from "./result.ts";
import { isLastTry, MAX_STARTS } from "./resumption.ts";
import { queueModeOf, type RunQueue, type Ticket } from "./run-queue.ts";
import type { SessionRecord } from "./session-record.ts";
import { Turn } from "./turn.ts";

interface RunnerParts {
  readonly host: DriverHost;
  readonly lanes: Lanes;
  readonly record: SessionRecord;
  readonly handover: Handover;
  readonly chart: Chart;
  readonly queue: RunQueue;
}

/** One session's. Its methods are called under the session's lease. */
export class Runner {
  private readonly parts: RunnerParts;

  constructor(parts: RunnerParts) {
    this.parts = parts;
  }

  /** The job's message is in the inbox. */
  async answer(job: Job, ticket: Ticket): Promise<RunResult> {
    const { record, handover, queue } = this.parts;
    job.feed.accepted.resolve();
    const ended = job.stored?.result ?? handover.resultOf(job.request.id);
    if (ended) return this.#serveEnded(job, ticket, ended);

    job.feed.emit({ type: "run_queued", trigger: job.feed.origin.trigger });
    if (!job.standing && !job.ending && queueModeOf(job) === "interrupt") job.overtaken = queue.interrupt(ticket);
    const merged = await this.#awaitCall(job, ticket);
    if (merged && !job.ending) {
      const host = await new Promise<RunResult | undefined>((resolve) => {
        job.onStop = () => resolve(undefined);
        void merged.mergedInto.then(resolve);
      });
      if (host) return this.#conclude(job, mergedResult(job.feed.origin, job.startedAt, host));
    }
    if (job.ending) return this.#conclude(job, this.unstarted(job, job.ending));

    const turn = this.#turnFor(job);
    const result = await this.#runChart(job, turn);
    if (result.status === "suspended" && turn.started) {
      // Should this fail, the run is still resumed, with one start counted against it.
      await record.store.inbox.suspend(record.lease, job.request.id).catch(() => {});
    }
    return this.#conclude(job, result);
  }

  async compact(job: Job, ticket: Ticket): Promise<RunResult> {
    job.feed.accepted.resolve();
    await this.#awaitCall(job, ticket);
    if (job.ending) return this.unstarted(job, job.ending);
    const turn = this.#turnFor(job);
    const result = await this.#runChart(job, turn);
    if (job.compaction) job.compaction.result = turn.compactor.last;
    return result;
  }

  unstarted({ feed, startedAt, stored }: Job, ending: Ending): RunResult {
    const agentMeta = { sessionId: this.parts.record.sessionId };
    const undelivered = stored?.replies.slice(stored.confirmed);
    return resultOf(feed.origin, { ending, startedAt, replies: stored?.replies, undelivered, agentMeta });
  }

  /** A run that has ended is not run again, but the host may still be owed some of its replies, or its result. */
  async #serveEnded(job: Job, ticket: Ticket, result: RunResult): Promise<RunResult> {
    const { record, handover, host } = this.parts;
    const { feed, stored, request } = job;
    const due = !stored?.settled && handover.isDue(request.id, true);
    const inherited = handover.resultOf(request.id) === undefined;
    feed.quiet = !due || !inherited;
    if (due) await this.#awaitCall(job, ticket);
    // A run that was given up on has used its starts, and is owed as many again for its result.
    const hopeless = due && (stored?.starts ?? 0) >= 2 * MAX_STARTS;
    if (!due || hopeless || job.ending === SUSPENDED) {
      for (const reply of result.payloads) feed.replies.add(reply);
      if (hopeless) await handover.writeOff(request.id);
      return result;
    }

    if (inherited) await handover.inherit(result, request.resumable ? owedReplies(result) : 0);
    const callback = job.bindings.onBlockReply ?? host.onBlockReply;
    const delivery = new Delivery(job, record, callback, handover.repliesOwed(request.id));
    job.onStop = () => delivery.stop();
    if (job.ending) delivery.stop();
    await delivery.resume();
    await delivery.flush();
    return this.#conclude(job, result, delivery.undelivered.length);
  }

  /** Resolves when it is the job's turn, when it is stopped, or when another run takes its message in. */
  #awaitCall(job: Job, ticket: Ticket): Ticket["called"]["promise"] {
    job.onStop = () => ticket.called.resolve(undefined);
    if (job.ending) job.onStop(job.ending);
    return this.parts.queue.wait(ticket);
  }

  #turnFor(job: Job): Turn {
    const { host, lanes, record, queue } = this.parts;
    const { request, bindings } = job;
    const seat = isLastTry(job) ? lanes.seatApart() : lanes.seatFor(request, bindings.agent.settings);
    return new Turn({ job, session: record, queue, seat, callback: bindings.onBlockReply ?? host.onBlockReply });
  }

  async #runChart(job: Job, turn: Turn): Promise<RunResult> {
    const { chart } = this.parts;
    const now = Date.now();
    job.feed.emit({ type: "run_start" });
    const idle = chart.run(turn, job.request.id, now, job.handOverDeadline(now));
    job.onStop = (ending) => chart.end(ending);
    // A subscriber may have stopped it on hearing that it started.
    if (job.ending) job.onStop(job.ending);
    await idle;
    job.onStop = undefined;
    return turn.outcome.promise;
  }

  async #conclude(job: Job, result: RunResult, undelivered = owedReplies(result)): Promise<RunResult> {
    const { host, handover } = this.parts;
    const { agent, onBlockReply } = job.bindings;
    if (result.status === "suspended") return result;
    // The run is in the next holder's backlog, and how it ends there is what counts.
    if (result.error?.code === "lease_lost") {
      handover.disown(result.runId);
      return result;
    }
    if (!job.stored?.result) await host.afterRun?.(job.request, result);
    await handover.conclude(result, {
      stored: job.stored?.result !== undefined,
      // Only the runtime's callback outlives a run.
      repliesOwed: onBlockReply ? 0 : undelivered,
      timeoutMs: agent.settings.deliveryTimeoutSeconds * 1000,
    });
    return result;
  }
}
