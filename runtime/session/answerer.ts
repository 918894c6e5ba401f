import { type AnswerEvent, NO_TRIMS, type Trims } from "../../machines/answer/context.ts";
import type { AgentEvent } from "../../streams/agent-event.ts";
import { timeout } from "../async/timeout.ts";
import { withText } from "../context/entry-message.ts";
import { contextLimits } from "../context/window.ts";
import type { CallOutcome } from "../pi/ask.ts";
import type { AttemptPort, NextCall } from "../pi/attempt.ts";
import { textOf } from "../pi/events.ts";
import type { PiAgent } from "../pi/pi-agent.ts";
import type { ImagePart, RunMark, TextPart, ToolResultMessage } from "../stores/transcript.ts";
import { type Briefing, historyLimit } from "./briefing.ts";
import { lastResults, mediaMark, messageEntry, unrecordedText } from "./entries.ts";
import type { LiveRun } from "./live-run.ts";
import { type AnswerStep, EMPTY_REPLY } from "./model-caller.ts";

/** pi's loop ends at once when aborted, unless an extension's hook hangs in it. */
const WIND_DOWN_MS = 1000;

/** A run's attempts: what goes into each model call, and what is stored before anything follows from it. */
export class Answerer {
  contextTokens?: number;
  readonly #run: LiveRun;
  readonly #pi: PiAgent;
  #trimmable: Trims = NO_TRIMS;
  #answered = false;
  /** The last call broke off, and the rest of its answer is due. */
  #brokeOff = false;
  /** pi's loop did not end when told to. Should it wake, the session has moved on. */
  #abandoned = false;

  constructor(run: LiveRun, pi: PiAgent) {
    this.#run = run;
    this.#pi = pi;
  }

  async attempt(step: AnswerStep, briefing: Briefing, images: (ImagePart | TextPart)[]): Promise<AnswerEvent> {
    const { session, tools, messages } = this.#run;
    const { stream } = this.#run.ready;
    const { signal } = step;
    stream.startsInThinking = briefing.model.startsInThinking ?? false;
    const port: AttemptPort = {
      nextCall: () => this.#nextCall(step, briefing, images),
      callEnded: (outcome) => this.#callEnded(step, outcome),
      runTool: (...call) => tools.run(...call),
      toolEnded: (result) => this.#toolEnded(step, result),
      emit: (event) => this.#hear(event),
      ...briefing,
    };
    do {
      this.#answered = false;
      await timeout(this.#pi.attempt(port, signal), { signal, graceMs: WIND_DOWN_MS }).catch((error) => {
        this.#abandoned = error === signal.reason;
        if (this.#abandoned) void session.record.dropPi();
        throw error;
      });
    } while (this.#answered && !signal.aborted && (await messages.merge("steer", signal)));
    if (tools.needsApproval) return { type: "approval.needed" };
    // If the chart is still here and there is no answer, an extension has stopped the loop.
    return this.#answered ? { type: "answer.finished" } : { type: "abort" };
  }

  /** A call that waits for approval has not ended. It starts again once it is approved. */
  #hear(event: AgentEvent): void {
    if (event.type !== "tool_execution_end" || !this.#run.tools.waits(event.toolCallId))
      this.#run.ready.stream.hear(event);
  }

  async #toolEnded({ signal }: AnswerStep, result: ToolResultMessage): Promise<void> {
    const { tools, session } = this.#run;
    // A call that was cut short has not failed: its work may well be done. `missingResults` will say so.
    if (this.#abandoned || (signal.aborted && result.isError) || tools.waits(result.toolCallId)) return;
    await session.record.append([tools.resultEntry(result)]);
  }

  async #nextCall(
    step: AnswerStep,
    briefing: Briefing,
    images: (ImagePart | TextPart)[],
  ): Promise<NextCall | undefined> {
    const { request, bindings, session, slot, tools, messages: own } = this.#run;
    const { caller, compactor, stream } = this.#run.ready;
    const { settings, config } = bindings.agent;
    const { model, fixedTokens } = briefing;
    if (tools.needsApproval) return undefined;
    await slot?.take(step.signal).catch(() => {});
    if (step.signal.aborted) return undefined;
    const stored = tools.takeCallsToMake();
    if (stored) return (await this.#flush(step)) ? { stored } : undefined;
    this.#answered = this.#wasEndedByTool(briefing);
    if (this.#answered) return undefined;
    if (!stream.seen) await own.merge("steer", step.signal);

    const { messages, tokens, hasReasoning, canShorten } = session.record.view(settings).build({
      model,
      fixedTokens,
      historyLimit: historyLimit(config, request, session.address.key),
      attachments: images.length > 0 ? { runId: request.id, parts: images } : undefined,
      continuation: stream.seen || undefined,
      withoutReasoning: step.context.trimmed.reasoning,
      shortenResults: step.context.trimmed.toolResults,
      now: Date.now(),
    });
    this.contextTokens = tokens;
    this.#trimmable = { reasoning: hasReasoning, toolResults: canShorten };
    const full =
      tokens > contextLimits(model, settings, fixedTokens).compactAt &&
      compactor.plan(briefing, "threshold") !== undefined;
    const target = await caller.begin(step, "answer", full);
    return target && { target, messages };
  }

  #wasEndedByTool({ tools }: Briefing): boolean {
    const { session, request } = this.#run;
    return lastResults(session.record.conversation, request.id).some(
      ({ toolName, isError }) => !isError && tools.some(({ name, endsRun }) => endsRun && name === toolName),
    );
  }

  async #callEnded(step: AnswerStep, given: CallOutcome): Promise<boolean> {
    const { session, outbox } = this.#run;
    const { caller, stream } = this.#run.ready;
    const { message } = given;
    const callsTools = message.content.some((part) => part.type === "toolCall");
    // After a restart the answer may have been whole, so only then may the model have nothing to add.
    const leavesItUnfinished = this.#brokeOff && !callsTools && !/\S/.test(textOf(message));
    const outcome = leavesItUnfinished && !given.failure && !given.aborted ? { ...given, failure: EMPTY_REPLY } : given;
    const { failure } = outcome;
    if (failure || outcome.aborted || step.signal.aborted) {
      const { seen } = stream;
      stream.endMessage(failure?.reason === "length" ? "length" : "interrupted");
      this.#brokeOff ||= stream.seen !== seen;
      await caller.end(step, outcome, this.#trimmable);
      return false;
    }

    this.#brokeOff = false;
    const saidBefore = outbox.replies.length;
    const { verdict, seen, shown } = stream.endMessage(callsTools ? "toolUse" : "stop");
    // Media alone is an answer, unless all of it was refused.
    const isMediaAlone = verdict === "shown" && seen === "";
    const cameToNothing = isMediaAlone && (await outbox.stored()) && outbox.replies.length === saidBefore;
    if ((verdict === "empty" || cameToNothing) && !callsTools && !stream.hasSent) {
      await caller.end(step, { ...outcome, failure: EMPTY_REPLY });
      return false;
    }
    await caller.end(step, outcome);

    // Replies first: a stored message whose replies were not would be taken for delivered after a crash.
    if (!(await outbox.stored())) return false;
    const said = shown === undefined ? message : { ...message, content: withText(message.content, shown) };
    await session.record.append([messageEntry(said, this.#mark())]);
    this.#answered = !callsTools;
    return !callsTools || this.#flush(step);
  }

  /** No tool runs before the host has every reply so far. Says whether they may now. */
  async #flush({ signal, report }: AnswerStep): Promise<boolean> {
    const { outbox, bindings } = this.#run;
    const fault = await timeout(outbox.flush(signal), { signal }).catch(() => undefined);
    if (fault) report(fault);
    else bindings.onFlush?.();
    return !signal.aborted;
  }

  /** What is stored beside a finished message, of how it reached the user. */
  #mark(): RunMark {
    const { request, session, outbox, messages } = this.#run;
    const { id, enforceFinalTag, finalAnswerOnly } = request;
    const { conversation } = session.record;
    const mark = { ...messages.mark(), ...mediaMark(conversation, id, outbox.replies) };
    // Under these settings the text alone does not tell what the user saw of it.
    const isHidden = enforceFinalTag || finalAnswerOnly || this.#run.ready.stream.startsInThinking;
    return isHidden ? { ...mark, shown: unrecordedText(conversation, id, outbox.replies) } : mark;
  }
}
