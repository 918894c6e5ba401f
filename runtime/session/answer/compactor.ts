import type { AnswerEvent, CompactionCause } from "../../../machines/answer/context.ts";
import type { Failure } from "../../../machines/failure.ts";
import { type Compaction, planCompaction } from "../../context/compaction.ts";
import type { ModelSpec } from "../../models/model.ts";
import type { LiveRun } from "../run/live-run.ts";
import { type Briefing, historyLimit, windowsOf } from "./briefing.ts";
import { type AnswerStep, type ModelCaller, Unanswered } from "./model-caller.ts";

/** A run's compactions. One outlives the chart's visits to `compacting`, so a failed call costs only its own stage. */
export class Compactor {
  count = 0;
  #current?: { readonly cause: CompactionCause; readonly compaction: Compaction };
  readonly #run: LiveRun;
  readonly #caller: ModelCaller;

  constructor(run: LiveRun, caller: ModelCaller) {
    this.#run = run;
    this.#caller = caller;
  }

  /** Undefined if there is nothing to summarise. */
  plan({ model, fixedTokens }: Briefing, reason: CompactionCause): Compaction | undefined {
    const { session, request, bindings, compaction } = this.#run;
    const { settings, config } = bindings.agent;
    return planCompaction(session.record.conversation, {
      model,
      settings,
      fixedTokens,
      reason,
      instructions: compaction?.instructions,
      historyLimit: historyLimit(config, request, session.address.key),
    });
  }

  /** `briefing` is that of the model which the history has to fit. */
  async compact(step: AnswerStep, briefing: Briefing, cause: CompactionCause): Promise<AnswerEvent | undefined> {
    const { feed } = this.#run;
    if (!this.#current) {
      if (cause === "overflow")
        this.#learnWindow(briefing.model, step.context.compaction?.answerRoute.failure, briefing.fixedTokens);
      const compaction = this.plan(briefing, cause);
      if (!compaction) return { type: "compaction.fruitless" };
      this.#current = { cause, compaction };
      feed.emit({ type: "compaction_start", reason: cause });
    }
    const { compaction } = this.#current;
    const summariser = windowsOf(this.#run.bindings.agent).apply(this.#caller.model(step.context.route));
    let done: Awaited<ReturnType<Compaction["run"]>>;
    try {
      done = await compaction.run(
        ({ prompt, ...call }) => this.#caller.ask(step, "summary", { ...call, content: prompt }),
        summariser,
      );
    } catch (error) {
      if (!(error instanceof Unanswered)) throw error;
      const overflowed = error.failure?.reason === "context_overflow";
      if (overflowed && !this.#learnWindow(summariser, error.failure, briefing.fixedTokens)) compaction.shrink();
      return undefined;
    }
    if (!done || step.signal.aborted) return { type: "compaction.fruitless" };

    await this.#run.session.record.append([done.body]);
    const { summary, tokensBefore } = done.body;
    this.count += 1;
    if (this.#run.compaction) this.#run.compaction.result = { summary, tokensBefore, tokensAfter: done.tokensAfter };
    this.close(true);
    const text = `Compacted the conversation from about ${tokensBefore} tokens to ${done.tokensAfter}.`;
    const reason = cause === "overflow" ? "context_overflow" : cause;
    feed.emit({ type: "notice", notice: { kind: "compacted", reason, text } });
    return { type: "compaction.succeeded" };
  }

  #learnWindow(model: ModelSpec, failure: Failure | undefined, fixedTokens: number): boolean {
    const window = windowsOf(this.#run.bindings.agent).learn(model, failure?.message ?? "", fixedTokens);
    if (window === undefined) return false;
    this.#run.feed.warn(
      `The provider of ${model.ref} takes ${window} tokens, not ${model.contextWindow}. Set the model's contextWindow to that.`,
    );
    return true;
  }

  /** Ends the compaction under way, if there is one. */
  close(compacted = false): void {
    if (!this.#current) return;
    this.#run.feed.emit({ type: "compaction_end", reason: this.#current.cause, compacted });
    this.#current = undefined;
  }
}
