import { setMaxListeners } from "node:events";
import { NO_TRIMS, type SessionEvent, type Trims } from "../../machines/run-state.ts";
import { timeout } from "../async/timeout.ts";
import { withText } from "../context/entry-message.ts";
import { contextLimits } from "../context/window.ts";
import type { CallOutcome } from "../pi/ask.ts";
import type { AttemptPort, NextCall } from "../pi/attempt.ts";
import { textOf } from "../pi/events.ts";
import type { PiAgent } from "../pi/pi-agent.ts";
import type { ImagePart, RunMark, TextPart, ToolResultMessage } from "../stores/transcript.ts";
import { type Briefing, historyLimit } from "./briefing.ts";
import type { Step } from "./chart.ts";
import type { Compactor } from "./compactor.ts";
import type { Delivery } from "./delivery.ts";
import { mediaMark, messageEntry, unrecordedText } from "./entries.ts";
import type { Intake } from "./intake.ts";
import type { Job } from "./job.ts";
import type { Seat } from "./lanes.ts";
import { EMPTY_REPLY, type ModelCaller } from "./model-caller.ts";
import type { SessionRecord } from "./session-record.ts";
import type { Speech } from "./speech.ts";
import type { Stopwatch } from "./stopwatch.ts";

/** pi's loop ends at once when aborted, unless an extension's hook hangs in it. */
const WIND_DOWN_MS = 1000;

export interface AnswererParts {
  readonly job: Job;
  readonly session: SessionRecord;
  readonly pi: PiAgent;
  readonly caller: ModelCaller;
  readonly compactor: Compactor;
  readonly delivery: Delivery;
  readonly speech: Speech;
  readonly stopwatch: Stopwatch;
  readonly seat: Seat | undefined;
  readonly intake: Intake;
}

/** A run's attempts: what goes into each model call, and what is stored before anything follows from it. */
export class Answerer {
  /** The ids of the tool calls that were started. */
  readonly startedTools = new Set<string>();
  contextTokens?: number;
  #trimmable: Trims = NO_TRIMS;
  #answered = false;
  /** The last call broke off, and the rest of its answer is due. */
  #brokeOff = false;
  /** pi's loop did not end when told to. Should it wake, the session has moved on. */
  #abandoned = false;
  #tools?: AbortController;
  private readonly parts: AnswererParts;

  constructor(parts: AnswererParts) {
    this.parts = parts;
  }

  async attempt(step: Step, briefing: Briefing, images: (ImagePart | TextPart)[]): Promise<SessionEvent | undefined> {
    const { session, pi, speech, intake } = this.parts;
    speech.startsInThinking = briefing.model.startsInThinking ?? false;
    const port: AttemptPort = {
      nextCall: () => this.#nextCall(step, briefing, images),
      callEnded: (outcome) => this.#callEnded(step, outcome),
      runTool: (id, signal, execute) => this.#runTool(id, signal, execute),
      toolEnded: (result) => this.#toolEnded(step, result),
      emit: (event) => speech.hear(event),
      ...briefing,
    };
    do {
      this.#answered = false;
      await timeout(pi.attempt(port, step.signal), { signal: step.signal, graceMs: WIND_DOWN_MS }).catch((error) => {
        this.#abandoned = error === step.signal.reason;
        if (this.#abandoned) void session.dropPi();
        throw error;
      });
    } while (this.#answered && !step.signal.aborted && (await intake.merge("steer", step.signal)));
    // If the chart is still here and there is no answer, an extension has stopped the loop.
    return this.#answered ? { type: "answer.finished" } : { type: "abort" };
  }

  /** Ends what the run's tools left going in the background, in any of its attempts. */
  stopTools(): void {
    this.#tools?.abort();
  }

  async #runTool<T>(id: string, signal: AbortSignal, execute: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { stopwatch, seat } = this.parts;
    this.#tools ??= new AbortController();
    const tools = this.#tools.signal;
    setMaxListeners(0, tools, signal);
    if (signal.aborted) this.stopTools();
    else this.startedTools.add(id);
    const stop = () => this.stopTools();
    signal.addEventListener("abort", stop);
    const run = () => execute(tools);
    try {
      return await stopwatch.timeTool(seat ? () => seat.runTool(run) : run);
    } finally {
      signal.removeEventListener("abort", stop);
    }
  }

  async #toolEnded({ signal }: Step, result: ToolResultMessage): Promise<void> {
    const { job, session } = this.parts;
    // A call that was cut short has not failed: its work may well be done. `missingResults` will say so.
    if (this.#abandoned || (signal.aborted && result.isError)) return;
    await session.append([messageEntry(result, { id: job.request.id })]);
  }

  async #nextCall(step: Step, briefing: Briefing, images: (ImagePart | TextPart)[]): Promise<NextCall | undefined> {
    const { job, session, caller, compactor, speech, seat, intake } = this.parts;
    const { settings, config } = job.bindings.agent;
    const { model, fixedTokens } = briefing;
    await seat?.take(step.signal).catch(() => {});
    if (step.signal.aborted) return undefined;
    if (!speech.seen) await intake.merge("steer", step.signal);

    const { messages, tokens, hasReasoning, canShorten } = session.view(settings).build({
      model,
      fixedTokens,
      historyLimit: historyLimit(config, job.request, session.key),
      attachments: images.length > 0 ? { runId: job.request.id, parts: images } : undefined,
      continuation: speech.seen || undefined,
      withoutReasoning: step.state.trimmed.reasoning,
      shortenResults: step.state.trimmed.toolResults,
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

  async #callEnded(step: Step, given: CallOutcome): Promise<boolean> {
    const { job, session, caller, delivery, speech } = this.parts;
    const { message } = given;
    const callsTools = message.content.some((part) => part.type === "toolCall");
    // After a restart the answer may have been whole, so only then may the model have nothing to add.
    const leavesItUnfinished = this.#brokeOff && !callsTools && !/\S/.test(textOf(message));
    const outcome = leavesItUnfinished && !given.failure && !given.aborted ? { ...given, failure: EMPTY_REPLY } : given;
    const { failure } = outcome;
    if (failure || outcome.aborted || step.signal.aborted) {
      const { seen } = speech;
      speech.endMessage(failure?.reason === "length" ? "length" : "interrupted");
      this.#brokeOff ||= speech.seen !== seen;
      await caller.end(step, outcome, this.#trimmable);
      return false;
    }

    this.#brokeOff = false;
    const saidBefore = delivery.replies.length;
    const { verdict, seen, shown } = speech.endMessage(callsTools ? "toolUse" : "stop");
    // Media alone is an answer, unless all of it was refused.
    const isMediaAlone = verdict === "shown" && seen === "";
    const cameToNothing = isMediaAlone && (await delivery.stored()) && delivery.replies.length === saidBefore;
    if ((verdict === "empty" || cameToNothing) && !callsTools && !speech.hasSent) {
      await caller.end(step, { ...outcome, failure: EMPTY_REPLY });
      return false;
    }
    await caller.end(step, outcome);

    // Replies first: a stored message whose replies were not would be taken for delivered after a crash.
    if (!(await delivery.stored())) return false;
    const said = shown === undefined ? message : { ...message, content: withText(message.content, shown) };
    await session.append([messageEntry(said, this.#mark())]);
    this.#answered = !callsTools;
    if (!callsTools) return true;

    await timeout(delivery.flush(), { signal: step.signal }).catch(() => {});
    if (delivery.fault) step.report({ ...delivery.fault, type: "fault" });
    else job.bindings.onFlush?.();
    return !step.signal.aborted;
  }

  /** What is stored beside a finished message, of how it reached the user. */
  #mark(): RunMark {
    const { job, session, delivery, speech, intake } = this.parts;
    const { id, enforceFinalTag, finalAnswerOnly } = job.request;
    const { conversation } = session;
    const mark = { ...intake.mark(delivery.replies.length), ...mediaMark(conversation, id, delivery.replies) };
    // Under these settings the text alone does not tell what the user saw of it.
    const isHidden = enforceFinalTag || finalAnswerOnly || speech.startsInThinking;
    return isHidden ? { ...mark, shown: unrecordedText(conversation, id, delivery.replies) } : mark;
  }
}
