import type { Failure } from "../../machines/failure.ts";
import type { CompactionCause, SessionEvent } from "../../machines/run-state.ts";
import type { CompactResult } from "../api.ts";
import { type Compaction, planCompaction } from "../context/compaction.ts";
import type { ModelSpec } from "../models/model.ts";
import { type Briefing, historyLimit, windowsOf } from "./briefing.ts";
import type { Step } from "./chart.ts";
import type { Job } from "./job.ts";
import { type ModelCaller, Unanswered } from "./model-caller.ts";
import type { SessionRecord } from "./session-record.ts";

/** A run's compactions. One outlives the chart's visits to `compacting`, so a failed call costs only its own stage. */
export class Compactor {
  count = 0;
  last?: CompactResult["result"];
  #current?: { readonly cause: CompactionCause; readonly compaction: Compaction };
  private readonly job: Job;
  private readonly session: SessionRecord;
  private readonly caller: ModelCaller;
  private readonly instructions: string | undefined;

  constructor(job: Job, session: SessionRecord, caller: ModelCaller, instructions?: string) {
    this.job = job;
    this.session = session;
    this.caller = caller;
    this.instructions = instructions;
  }

  /** Undefined if there is nothing to summarise. */
  plan({ model, fixedTokens }: Briefing, reason: CompactionCause): Compaction | undefined {
    const { job, session, instructions } = this;
    const { settings, config } = job.bindings.agent;
    return planCompaction(session.conversation, {
      model,
      settings,
      fixedTokens,
      reason,
      instructions,
      historyLimit: historyLimit(config, job.request, session.key),
    });
  }

  /** `briefing` is that of the model which the history has to fit. */
  async compact(step: Step, briefing: Briefing, cause: CompactionCause): Promise<SessionEvent | undefined> {
    const { feed } = this.job;
    if (!this.#current) {
      if (cause === "overflow")
        this.#learnWindow(briefing.model, step.state.compaction?.answerRoute.failure, briefing.fixedTokens);
      const compaction = this.plan(briefing, cause);
      if (!compaction) return { type: "compaction.fruitless" };
      this.#current = { cause, compaction };
      feed.emit({ type: "compaction_start", reason: cause });
    }
    const { compaction } = this.#current;
    const summariser = windowsOf(this.job.bindings.agent).apply(this.caller.model(step.state.route));
    let done: Awaited<ReturnType<Compaction["run"]>>;
    try {
      done = await compaction.run(
        ({ prompt, ...call }) => this.caller.ask(step, "summary", { ...call, content: prompt }),
        summariser,
      );
    } catch (error) {
      if (!(error instanceof Unanswered)) throw error;
      const overflowed = error.failure?.reason === "context_overflow";
      if (overflowed && !this.#learnWindow(summariser, error.failure, briefing.fixedTokens)) compaction.shrink();
      return undefined;
    }
    if (!done || step.signal.aborted) return { type: "compaction.fruitless" };

    await this.session.append([done.body]);
    const { summary, tokensBefore } = done.body;
    this.count += 1;
    this.last = { summary, tokensBefore, tokensAfter: done.tokensAfter };
    this.close(true);
    const text = `Compacted the conversation from about ${tokensBefore} tokens to ${done.tokensAfter}.`;
    const reason = cause === "overflow" ? "context_overflow" : cause;
    feed.emit({ type: "notice", notice: { kind: "compacted", reason, text } });
    return { type: "compaction.succeeded" };
  }

  #learnWindow(model: ModelSpec, failure: Failure | undefined, fixedTokens: number): boolean {
    const window = windowsOf(this.job.bindings.agent).learn(model, failure?.message ?? "", fixedTokens);
    if (window === undefined) return false;
    this.job.feed.warn(
      `The provider of ${model.ref} takes ${window} tokens, not ${model.contextWindow}. Set the model's contextWindow to that.`,
    );
    return true;
  }

  /** Ends the compaction under way, if there is one. */
  close(compacted = false): void {
    if (!this.#current) return;
    this.job.feed.emit({ type: "compaction_end", reason: this.#current.cause, compacted });
    this.#current = undefined;
  }
}
