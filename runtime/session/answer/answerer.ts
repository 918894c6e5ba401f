import { type AnswerEvent, NO_TRIMS, type Trims } from "../../../machines/answer/context.ts";
import type { Failure } from "../../../machines/failure.ts";
import type { AgentEvent } from "../../../streams/agent-event.ts";
import type { Findings } from "../../../streams/answer.ts";
import type { ReadingHints } from "../../../streams/tag-scanner.ts";
import { timeout } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import { withText } from "../../context/entry-message.ts";
import type { Attachments } from "../../context/outline.ts";
import { assistantNote } from "../../context/valid-history.ts";
import { contextLimits } from "../../context/window.ts";
import type { CallOutcome } from "../../pi/ask.ts";
import type { AttemptPort, NextCall } from "../../pi/attempt.ts";
import { textOf } from "../../pi/events.ts";
import type { PiAgent } from "../../pi/pi-agent.ts";
import type { RunMark, ToolCallPart, ToolResultMessage } from "../../stores/transcript.ts";
import { meantTool } from "../../tools/tool-names.ts";
import type { LiveRun } from "../run/live-run.ts";
import { lastCaller, lastResults, mediaMark, messageEntry, unrecordedText } from "../transcript/entries.ts";
import type { SessionRecord } from "../transcript/session-record.ts";
import { BROKEN_CALL, blamingHistory, TEXT_LOOP, TOOL_LOOP, withLoopWarning } from "./answer-faults.ts";
import { type Briefing, historyLimit } from "./briefing.ts";
import { type AnswerStep, EMPTY_REPLY } from "./model-caller.ts";
import { ToolLoop } from "./tool-loop.ts";
import { checkAnswer, type WrongAnswer, withRepair } from "./typed-output.ts";
import { toolCallsFor } from "./written-calls.ts";

/** pi's loop ends at once when aborted, unless an extension's hook hangs in it. */
const WIND_DOWN_MS = 1000;
const FLOOD_CHARS = 20_000;

/** The model that each session has seen write `</think>` with no `<think>`. Its text waits for that tag from then on. */
const closesThoughtsUnopened = new WeakMap<SessionRecord, string>();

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
  #isLooping = false;
  #lastFailure?: Failure;
  /** The typed answer that the next call is to repair. */
  #wrong?: WrongAnswer;
  readonly #toolLoop = new ToolLoop();

  constructor(run: LiveRun, pi: PiAgent) {
    this.#run = run;
    this.#pi = pi;
  }

  async attempt(step: AnswerStep, briefing: Briefing, images: readonly Attachments[]): Promise<AnswerEvent> {
    const { session, tools, messages } = this.#run;
    const { stream } = this.#run.ready;
    const { signal } = step;
    if (await this.#recordSentOutput(briefing)) return { type: "answer.finished" };
    stream.hints = this.#hintsFor(briefing);
    // A loop ends the call but not the state, so that the call is billed and the chart hears why.
    const hangUp = new AbortController();
    const piSignal = AbortSignal.any([signal, hangUp.signal]);
    this.#isLooping = false;
    stream.onLoop = () => {
      this.#isLooping = true;
      hangUp.abort(TEXT_LOOP);
    };
    const port: AttemptPort = {
      nextCall: () => this.#nextCall(step, briefing, images),
      callEnded: (outcome) => this.#callEnded(step, outcome, briefing),
      runTool: (...call) => tools.run(...call),
      toolEnded: (result) => this.#toolEnded(step, result),
      emit: (event) => this.#hear(event),
      ...briefing,
    };
    do {
      this.#answered = false;
      await timeout(this.#pi.attempt(port, piSignal), { signal, graceMs: WIND_DOWN_MS }).catch((error) => {
        this.#abandoned = error === signal.reason;
        if (this.#abandoned) void session.record.dropPi();
        throw error;
      });
    } while (this.#answered && !signal.aborted && (await messages.merge("steer", signal)));
    if (tools.needsApproval) return { type: "approval.needed" };
    // If the chart is still here and there is no answer, an extension has stopped the loop.
    return this.#answered ? { type: "answer.finished" } : { type: "abort" };
  }

  /** A typed answer leaves whole or not at all, so one that left just before a crash needs only its place in the history. */
  async #recordSentOutput({ model }: Briefing): Promise<boolean> {
    const { request, session, outbox } = this.#run;
    const text = request.output && unrecordedText(session.record.conversation, request.id, outbox.replies);
    if (!text) return false;
    const source = { api: model.api, provider: model.provider, model: model.id, timestamp: Date.now() };
    await session.record.append([messageEntry({ ...assistantNote(text), ...source }, this.#mark())]);
    return true;
  }

  #hintsFor({ model, tools }: Briefing): ReadingHints {
    const { record } = this.#run.session;
    return {
      get startsInThinking() {
        return model.startsInThinking || (closesThoughtsUnopened.get(record) === model.ref && "maybe");
      },
      isTool: (name) => tools.some((tool) => tool.name === meantTool(name, tools)),
    };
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
    this.#toolLoop.ended(result);
    await session.record.append([tools.resultEntry(result)]);
  }

  async #nextCall(step: AnswerStep, briefing: Briefing, images: readonly Attachments[]): Promise<NextCall | undefined> {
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
    const continuation = (await stream.continuation(step.signal)) || undefined;

    const { messages, tokens, hasReasoning, canShorten } = session.record.view(settings).build({
      model,
      fixedTokens,
      historyLimit: historyLimit(config, request, session.address.key),
      attachments: images,
      continuation,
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
    if (!target) return undefined;
    const wrong = continuation ? undefined : this.#wrong;
    // Held to the schema, the rest of a cut answer would have to begin the object again.
    const output = request.output && !continuation ? { schema: request.output, isRepair: !!wrong } : undefined;
    const asked = wrong ? withRepair(messages, wrong) : messages;
    return {
      target: { ...target, output, isFirst: !continuation && !wrong && !this.#hasSpoken },
      messages: this.#lastFailure?.reason === "loop" ? withLoopWarning(asked) : asked,
    };
  }

  /** Whether a message of the model's is stored for this run, by this process or an earlier one. */
  get #hasSpoken(): boolean {
    const { stored, calls, session, request } = this.#run;
    if (stored?.approvals || calls.some(({ purpose, outcome }) => purpose === "answer" && outcome === "ok"))
      return true;
    return lastCaller(session.record.conversation)?.run?.id === request.id;
  }

  #wasEndedByTool({ tools }: Briefing): boolean {
    const { session, request } = this.#run;
    return lastResults(session.record.conversation, request.id).some(
      ({ toolName, isError }) => !isError && tools.some(({ name, endsRun }) => endsRun && name === toolName),
    );
  }

  async #callEnded(step: AnswerStep, given: CallOutcome, { model, tools }: Briefing): Promise<boolean> {
    const { session, outbox, bindings } = this.#run;
    const { caller, stream } = this.#run.ready;
    const { message } = given;
    const wasCutOff = given.failure?.reason === "length";
    const isRead = !given.aborted && !step.signal.aborted && (wasCutOff || !given.failure);
    const findings = isRead ? stream.readToEnd(wasCutOff) : undefined;
    if (findings?.hasLoneClosingTag) closesThoughtsUnopened.set(session.record, model.ref);
    const real = message.content.filter((part) => part.type === "toolCall");
    const written = toolCallsFor(findings?.calls ?? [], real, tools);
    const calls = [...real, ...written];
    const callsTools = calls.length > 0;

    const fault = this.#failureOf(given, calls, findings);
    const typed = findings && !fault && !callsTools ? await this.#checkOutput(step, findings.text) : undefined;
    const failure = typeof typed === "object" ? typed : fault;
    this.#lastFailure = failure;
    const outcome = { message, failure, aborted: given.aborted && failure !== TEXT_LOOP };
    if (failure || outcome.aborted || step.signal.aborted) {
      const { seen } = stream;
      stream.endMessage(failure?.reason === "length" ? "length" : "interrupted");
      this.#brokeOff = stream.seen !== "" && (this.#brokeOff || stream.seen !== seen);
      const hasFlooded = failure?.reason === "response_too_large" && stream.seen.length > FLOOD_CHARS;
      await caller.end(
        step,
        hasFlooded ? { ...outcome, failure: { ...failure, hasFlooded } } : outcome,
        this.#trimmable,
      );
      return false;
    }

    // pi looks the tools to run up in this very message.
    if (written.length > 0)
      Object.assign(message, { content: [...message.content, ...written], stopReason: "toolUse" });
    const isRepeat = this.#toolLoop.begin(findings?.text ?? "", calls);
    if (isRepeat) stream.cutSeenText();
    if (typeof typed === "string") stream.rewrite(typed);
    this.#wrong = undefined;
    this.#brokeOff = false;
    const saidBefore = outbox.replies.length;
    const { verdict, seen, ...ended } = stream.endMessage(callsTools ? "toolUse" : "stop");
    const shown = typeof typed === "string" ? typed : (ended.shown ?? (isRepeat ? "" : undefined));
    // Media alone is an answer, unless all of it was refused.
    const isMediaAlone = verdict === "shown" && seen === "" && !bindings.agent.hooks.transformReplies;
    const cameToNothing = isMediaAlone && (await outbox.stored()) && outbox.replies.length === saidBefore;
    if ((verdict === "empty" || cameToNothing) && !callsTools && !stream.hasSent) {
      await caller.end(step, { ...outcome, failure: EMPTY_REPLY });
      return false;
    }
    await caller.end(step, outcome);

    const passed = await stream.passed(step.signal);
    await stream.transformCalls(calls, step.signal);
    // A message needs some text to stand in the history, and this is the model's own word for none.
    const text = passed === undefined ? shown : passed || (callsTools ? "" : "NO_REPLY");
    // Replies first: a stored message whose replies were not would be taken for delivered after a crash.
    if (!(await outbox.stored())) return false;
    const said = text === undefined ? message : { ...message, content: withText(message.content, text) };
    await session.record.append([messageEntry(said, this.#mark())]);
    this.#answered = !callsTools;
    return !callsTools || this.#flush(step);
  }

  /** For a run with `output`: the JSON of a right answer, or the failure of a wrong one. */
  async #checkOutput({ signal }: AnswerStep, text: string): Promise<string | Failure | undefined> {
    const { request, bindings } = this.#run;
    if (!request.output) return undefined;
    if (!/\S/.test(text)) return EMPTY_REPLY;
    const checking = checkAnswer(text, request.output, bindings.parseOutput);
    const checked = await timeout(checking, { signal }).catch((error) => ({ text, problem: messageOf(error) }));
    if (typeof checked === "string") return checked;
    this.#wrong = checked;
    return { reason: "invalid_output", message: `The answer does not fit the schema: ${checked.problem}.` };
  }

  /** The call's own failure, or one that only its content shows. */
  #failureOf(
    outcome: CallOutcome,
    calls: readonly ToolCallPart[],
    findings: Findings | undefined,
  ): Failure | undefined {
    if (this.#isLooping) return TEXT_LOOP;
    if (outcome.failure) return blamingHistory(outcome.failure, this.#run.session.record.conversation.entries);
    if (!findings) return undefined;
    if (calls.length > 0) return this.#toolLoop.isClosedBy(calls) ? TOOL_LOOP : undefined;
    if (findings.hasBrokenCall) return BROKEN_CALL;
    // After a restart the answer may have been whole, so only then may the model have nothing to add.
    return this.#brokeOff && !/\S/.test(textOf(outcome.message)) ? EMPTY_REPLY : undefined;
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
    const { id, enforceFinalTag, finalAnswerOnly, output } = request;
    const { conversation } = session.record;
    const mark = { ...messages.mark(), ...mediaMark(conversation, id, outbox.replies) };
    // Under these settings the text alone does not tell what the user saw of it.
    const isHidden =
      output || enforceFinalTag || finalAnswerOnly || this.#run.ready.stream.hints.startsInThinking === true;
    return isHidden ? { ...mark, shown: unrecordedText(conversation, id, outbox.replies) } : mark;
  }
}
