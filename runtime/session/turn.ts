// One run's way through the chart: the work of each state.
import type { Ending, Recovery, RunState, SessionEvent } from "../../machines/run-state.ts";
import type { SessionState } from "../../machines/session.ts";
import type { ReplyCallback } from "../api.ts";
import { timeout } from "../async/timeout.ts";
import { ReactorError } from "../config/error.ts";
import { contextLimits } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import { openPiAgent, type PiAgent } from "../pi/pi-agent.ts";
import { resizeImage } from "../pi/resize-image.ts";
import { promptImages } from "../sandbox/images.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { RunResult } from "../stores/run.ts";
import type { EntryBody } from "../stores/transcript.ts";
import { Answerer } from "./answerer.ts";
import type { Step, Work } from "./chart.ts";
import { Compactor } from "./compactor.ts";
import { Delivery } from "./delivery.ts";
import { awaitsAnswer, mediaMark, missingResults, partialEntry, unrecordedText, userEntry } from "./entries.ts";
import { Intake } from "./intake.ts";
import { INTERRUPTED, type Job, MAX_TIMER_MS } from "./job.ts";
import type { Seat } from "./lanes.ts";
import { ModelCaller } from "./model-caller.ts";
import { modelChain } from "./model-chain.ts";
import { noticeOf } from "./notices.ts";
import { failureOf, mergedResult, resultOf, wasCutShort } from "./result.ts";
import { brokenEnding, hostResult, MAX_STARTS, type Progress, progressOf } from "./resumption.ts";
import { RunBriefings } from "./run-briefings.ts";
import { queueModeOf, type RunQueue } from "./run-queue.ts";
import type { SessionRecord } from "./session-record.ts";
import { Speech } from "./speech.ts";
import { Stopwatch } from "./stopwatch.ts";

interface TurnSetting {
  readonly job: Job;
  readonly session: SessionRecord;
  readonly queue: RunQueue;
  readonly seat: Seat | undefined;
  readonly callback: ReplyCallback | undefined;
}

/** What `prepare` makes ready for the other states. */
interface Prepared {
  readonly workspace: Workspace;
  readonly briefings: RunBriefings;
  readonly speech: Speech;
  readonly answerer: Answerer;
}

export class Turn implements Work {
  readonly outcome = Promise.withResolvers<RunResult>();
  readonly delivery: Delivery;
  readonly compactor: Compactor;
  /** The inbox was told that the run has started. */
  started = false;
  readonly #job: Job;
  readonly #session: SessionRecord;
  readonly #caller: ModelCaller;
  readonly #stopwatch: Stopwatch;
  readonly #intake: Intake;
  #prepared?: Prepared;
  /** The result of the run that had answered this one's message before a restart. */
  #mergedInto?: RunResult;
  #systemPrompt?: string;
  private readonly setting: TurnSetting;

  constructor(setting: TurnSetting) {
    this.setting = setting;
    const { job, session, queue, callback } = setting;
    this.#job = job;
    this.#session = session;
    this.#stopwatch = new Stopwatch(job.startedAt);
    this.#caller = new ModelCaller(job, session, []);
    this.delivery = new Delivery(job, session, callback);
    this.compactor = new Compactor(job, session, this.#caller, job.compaction?.instructions);
    this.#intake = new Intake(job, session, queue, this.outcome.promise);
  }

  entered(state: SessionState): void {
    this.#stopwatch.enter(state);
    this.#job.feed.emit({ type: "state", state });
    if (state === "keepingHistory") this.compactor.close();
  }

  recovered(recovery: Recovery): void {
    this.#job.feed.emit({ type: "notice", notice: noticeOf(recovery) });
  }

  async prepare({ signal }: Step): Promise<SessionEvent> {
    const { job, session, queue } = this.setting;
    const { request, feed, bindings, compaction: manual } = job;
    const intake = this.#intake;
    const collects = !manual && queueModeOf(job) === "collect";
    if (collects) await queue.awaitPause(bindings.agent.config.messages.queue.debounceMs, signal);
    await this.#start(signal);

    const workspace = await this.#openSession();
    const progress = job.stored ? progressOf(session.conversation, request.id) : "unasked";
    const ended = job.stored && (await this.#recover(progress, signal));
    if (ended) return ended;

    const chain = await timeout(
      modelChain(bindings.agent, request.model, (text) => feed.warn(text)),
      { signal },
    );
    session.pi ??= await this.#openPi(workspace, chain[0], signal);
    const { hooks } = session.pi;
    this.#prepared = this.#assemble(workspace, session.pi);
    const asks = !manual && progress === "unasked";
    if (asks && !(await intake.screen(signal))) return { type: "answer.finished" };

    const { briefings } = this.#prepared;
    const briefing = await briefings.for(chain[0], signal);
    const roomy = await briefings.largeEnough(chain, briefing, intake.input.prompt, signal);
    const hooked =
      hooks && !manual ? await timeout(hooks.beforeStart(intake.input, briefing.systemPrompt), { signal }) : undefined;
    this.#systemPrompt = hooked?.systemPrompt;
    if (asks) await intake.store(hooked?.entries ?? [], signal);
    if (collects) await intake.merge("collect", signal);
    for (const warning of feed.bus.takeWarnings()) feed.warn(warning);
    return { type: "run.prepared", plan: this.#plan(roomy), job: manual ? "compact" : "answer" };
  }

  chooseProfile(step: Step): Promise<SessionEvent> {
    return this.#caller.chooseProfile(step);
  }

  retireProfile(step: Step): Promise<SessionEvent> {
    return this.#caller.retireProfile(step);
  }

  async attempt(step: Step): Promise<SessionEvent | undefined> {
    const { answerer, workspace, briefings } = this.#ready;
    const briefing = await briefings.for(this.#caller.model(step.state.route), step.signal);
    const images = await timeout(
      promptImages({ model: briefing.model, workspace, resize: resizeImage, ...this.#intake.input }),
      { signal: step.signal },
    );
    return answerer.attempt(step, { ...briefing, systemPrompt: this.#systemPrompt ?? briefing.systemPrompt }, images);
  }

  async compact(step: Step): Promise<SessionEvent | undefined> {
    const { answerRoute = step.state.route, cause = "manual" } = step.state.compaction ?? {};
    const briefing = await this.#ready.briefings.for(this.#caller.model(answerRoute), step.signal);
    return this.compactor.compact(step, briefing, cause);
  }

  async deliver({ state: { ending }, signal }: Step): Promise<SessionEvent> {
    if (ending?.status === "failed" && ending.code === "truncated") this.#prepared?.speech.finish();
    await timeout(this.delivery.flush(), { signal });
    const { fault } = this.delivery;
    if (fault) return { ...fault, type: "fault" };
    this.#job.bindings.onFlush?.();
    return { type: "replies.delivered" };
  }

  async record({ state }: Step): Promise<SessionEvent> {
    let ending: Ending = state.ending ?? { status: "aborted" };
    this.setting.seat?.leave();
    this.#prepared?.speech.stop();
    if (wasCutShort(ending)) this.#prepared?.answerer.stopTools();
    this.compactor.close();
    this.delivery.stop();
    await this.delivery.stored();
    try {
      if (ending.status !== "done" && this.#session.isOpen) await this.#session.append(this.#looseEnds(state, ending));
    } catch (error) {
      // A suspended run ties up its loose ends when it is resumed.
      if (ending.status !== "suspended") ending = failureOf(error);
    }
    this.outcome.resolve(this.#result(state, ending));
    return { type: "run.recorded" };
  }

  get #ready(): Prepared {
    if (!this.#prepared) throw new Error("The chart left `preparing` before the run was prepared.");
    return this.#prepared;
  }

  get #crashes(): number {
    return this.#job.stored?.starts ?? 0;
  }

  #givingUp(): ReactorError {
    return new ReactorError("crashed", `The process died ${this.#crashes} times while answering this message.`);
  }

  /** Waits for a place in the lane, and notes the start, by which crashes are counted. */
  async #start(signal: AbortSignal): Promise<void> {
    const { job, session, seat } = this.setting;
    await seat?.take(signal);
    if (!job.compaction) await session.store.inbox.start(session.lease, job.request.id);
    this.started = true;
    // Giving up has itself ended in a crash, so not even the transcript is opened.
    if (this.#crashes > MAX_STARTS) throw this.#givingUp();
  }

  /** Opens the workspace and the transcript, and gives a result to any call that an earlier run left without. */
  async #openSession(): Promise<Workspace> {
    const { job, session } = this.setting;
    const { request, feed, bindings } = job;
    const parentKey = request.familyRoot;
    const workspace = await bindings.agent.toolbox.workspace(session.key, bindings.workspaceDir, parentKey);
    for (const repair of await session.open(workspace.root, bindings.sessionId)) feed.warn(repair);
    await session.append(missingResults(session.conversation, request.id, () => true));
    return workspace;
  }

  #plan(chain: readonly ModelSpec[]) {
    const { settings, models } = this.#job.bindings.agent;
    const summariser = settings.compaction.model;
    return {
      chain: this.#caller.candidates(chain),
      summaryChain: this.#caller.candidates(summariser ? [models.resolve(summariser)] : []),
      thinkLevel: this.#job.request.thinkLevel ?? settings.thinkingDefault,
      budget: settings.budget,
      failoverOnContentFilter: settings.failoverOnContentFilter,
    };
  }

  /** Takes up a run that an earlier process left. Gives the event that ends it, if it is not to go on. */
  async #recover(progress: Progress, signal: AbortSignal): Promise<SessionEvent | undefined> {
    const { request } = this.#job;
    this.#mergedInto = await hostResult(this.#session, request.id);
    if (this.#mergedInto) return { type: "answer.finished" };
    if (progress !== "unasked") this.#intake.rejoin();
    const isDone = progress === "whole" && this.delivery.undelivered.length === 0;
    const givenUp = this.#crashes >= MAX_STARTS && !isDone;
    if (progress === "unasked" && !request.resumable) await this.#session.append([userEntry(request)]);
    if (!request.resumable) return { type: "abort" };
    if (progress === "partial") return brokenEnding(this.#session.conversation);
    if (givenUp) throw this.#givingUp();
    signal.throwIfAborted();
    await this.delivery.resume();
    return progress === "whole" ? { type: "answer.finished" } : undefined;
  }

  #openPi({ root }: Workspace, model: ModelSpec, signal: AbortSignal): Promise<PiAgent> {
    const { extensions, stateDir, settings } = this.#job.bindings.agent;
    const { warn } = this.#job.feed.bus;
    const transcript = this.#session.mirror(warn);
    const timeoutMs = Math.min(settings.extensionTimeoutSeconds * 1000, MAX_TIMER_MS);
    const opening = openPiAgent({ cwd: root, model, transcript, extensions, stateDir, timeoutMs, warn });
    return timeout(opening, { signal }).catch((error) => {
      opening.then(({ hooks }) => hooks?.close()).catch(() => {});
      throw error;
    });
  }

  #assemble(workspace: Workspace, pi: PiAgent): Prepared {
    const { job, session, seat } = this.setting;
    const { delivery, compactor } = this;
    const seen = unrecordedText(session.conversation, job.request.id, delivery.replies);
    const speech = new Speech(job, delivery, workspace, seen);
    const parts = { job, session, pi, delivery, compactor, speech, seat, intake: this.#intake };
    return {
      workspace,
      speech,
      briefings: new RunBriefings({ job, session, workspace, speech, calls: this.#caller.calls }),
      answerer: new Answerer({ caller: this.#caller, stopwatch: this.#stopwatch, ...parts }),
    };
  }

  /** Leaves the transcript valid and true for a run that did not finish. A suspended one will go on from its replies. */
  #looseEnds(state: RunState, ending: Ending): EntryBody[] {
    const { status } = ending;
    const { conversation } = this.#session;
    const { id } = this.#job.request;
    const results = missingResults(
      conversation,
      id,
      (call) => this.#prepared?.answerer.startedTools.has(call) ?? false,
    );
    const { replies, undelivered } = this.delivery;
    const reached = status === "aborted" ? replies.slice(0, replies.length - undelivered.length) : replies;
    if (status === "suspended") return results;
    const seen = unrecordedText(conversation, id, reached);
    const model = state.route.chain.length > 0 ? this.#caller.model(state.route) : undefined;
    const code = ending.status === "failed" ? ending.code : undefined;
    // Left open, a request that was called off would be carried out along with the next one.
    const calledOff = status === "aborted" && this.#job.ending !== INTERRUPTED && awaitsAnswer(conversation, id);
    if (!seen && !calledOff) return results;
    const mark = { ...this.#intake.mark(replies.length), ...mediaMark(conversation, id, reached) };
    return [...results, partialEntry(seen, model, mark, code)];
  }

  #result({ route: current, compaction }: RunState, ending: Ending): RunResult {
    const route = compaction?.answerRoute ?? current;
    const model = route.chain.length > 0 ? this.#caller.model(route) : undefined;
    const { feed, startedAt, bindings } = this.#job;
    if (this.#mergedInto) return mergedResult(feed.origin, startedAt, this.#mergedInto);
    return resultOf(feed.origin, {
      ending,
      startedAt,
      replies: this.delivery.replies,
      undelivered: this.delivery.undelivered,
      calls: this.#caller.calls,
      timings: { ...this.#stopwatch.timings },
      sent: this.#prepared?.speech,
      agentMeta: {
        sessionId: this.#session.sessionId,
        compactionCount: this.compactor.count,
        ...(model && {
          provider: model.provider,
          model: model.id,
          thinkLevel: { asked: route.askedLevel, used: route.level },
          contextTokens: this.#prepared?.answerer.contextTokens,
          contextWindow: contextLimits(model, bindings.agent.settings).window,
        }),
      },
    });
  }
}
