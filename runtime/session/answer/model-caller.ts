import {
  type AnswerContext,
  type AnswerEvent,
  NO_TRIMS,
  type Spend,
  type Trims,
} from "../../../machines/answer/context.ts";
import { type Candidate, modelOf, type Route } from "../../../machines/answer/route.ts";
import type { Failure } from "../../../machines/failure.ts";
import { visibleReply } from "../../../streams/visible-text.ts";
import { timeout } from "../../async/timeout.ts";
import type { Credential } from "../../auth/pool.ts";
import { ReactorError } from "../../config/error.ts";
import { costOf, unpricedWarning } from "../../models/cost.ts";
import type { ModelSpec } from "../../models/model.ts";
import { ask, type CallOutcome, type CallTarget, type Question } from "../../pi/ask.ts";
import { textOf } from "../../pi/events.ts";
import type { ModelCall } from "../../stores/run.ts";
import type { AgentServices } from "../agents/agent-services.ts";
import type { LiveRun } from "../run/live-run.ts";
import type { Step } from "../task.ts";
import { consultHost } from "./before-model-call.ts";
import { shownRequest } from "./shown-request.ts";

export type AnswerStep = Step<AnswerContext, AnswerEvent>;

/** Rejected with by a question whose call failed or was refused. The chart has been told, and has moved on. */
export class Unanswered extends Error {
  readonly failure: Failure | undefined;

  constructor(failure?: Failure) {
    super("The model call did not succeed.");
    this.failure = failure;
  }
}

interface OpenCall {
  readonly facts: Pick<ModelCall, "provider" | "model" | "profileId" | "purpose" | "thinkLevel">;
  readonly model: ModelSpec;
  readonly startedAt: number;
}

/** All that surrounds a model call, whatever it is for: the profile, the chart's leave, the bill and the report. */
export class ModelCaller {
  readonly #agent: AgentServices;
  readonly #models = new Map<string, ModelSpec>();
  readonly #unpriced = new Set<string>();
  #chosenAt = 0;
  /** How many of `calls` have been looked through for those of tools. */
  #counted: number;
  #credential?: Credential;
  #open?: OpenCall;
  /** The model that the host has just named for the next call, which it is not asked about again. */
  #named?: { readonly ref: string; readonly purpose: ModelCall["purpose"] };
  readonly #run: LiveRun;

  constructor(run: LiveRun) {
    this.#run = run;
    this.#agent = run.bindings.agent;
    this.#counted = run.calls.length;
  }

  /** What the run's bill comes to. Before an answer has begun, every call on it that went well made tool calls. */
  get spent(): Spend {
    const { calls } = this.#run;
    return {
      toolRounds: calls.filter(({ purpose, outcome }) => purpose === "answer" && outcome === "ok").length,
      tokens: calls.reduce((sum, { usage }) => sum + usage.total, 0),
      cost: calls.reduce((sum, { cost }) => sum + (cost ?? 0), 0),
    };
  }

  /** The models as the chart is to know them. */
  candidates(models: readonly ModelSpec[]): Candidate[] {
    return models.map((model) => {
      this.#models.set(model.ref, model);
      const levels = this.#agent.thinkLevels.get(model.ref) ?? model.thinkLevels;
      const without = this.#agent.refusedFields.of(model);
      return { ref: model.ref, contextWindow: model.contextWindow, levels, without };
    });
  }

  model(route: Route): ModelSpec {
    const model = this.#models.get(modelOf(route));
    if (!model) throw new Error(`The chart chose ${modelOf(route)}, which is not in the plan.`);
    return model;
  }

  async chooseProfile({ context: { route } }: AnswerStep): Promise<AnswerEvent> {
    const model = this.model(route);
    // A session stays on the profile that has its prompt cached.
    const prefer =
      route.profileId ?? this.#run.request.authProfileId ?? this.#run.session.record.profiles.get(model.provider);
    const choice = await this.#agent.profiles.choose(model, { prefer, tried: route.failedProfiles });
    this.#chosenAt = Date.now();
    if (choice.profileId !== undefined) return { type: "profile.chosen", profileId: choice.profileId };
    const resetAt = choice.resetAt ?? (route.failure?.reason === "rate_limit" ? route.failure.resetAt : undefined);
    return { type: "profile.unavailable", reason: choice.reason, resetAt, now: this.#chosenAt };
  }

  async retireProfile({ context: { route }, signal }: AnswerStep): Promise<AnswerEvent> {
    const { profileId = "", failure, refreshedProfiles } = route;
    const { profiles } = this.#agent;
    const refused = failure?.reason === "auth" && !refreshedProfiles.includes(profileId) && this.#credential;
    if (refused && (await timeout(profiles.refresh(profileId, refused), { signal })))
      return { type: "profile.refreshed" };
    if (failure) await profiles.failed(profileId, this.model(route), failure);
    return { type: "profile.cooled" };
  }

  /** Asks the chart for leave to make a call. Undefined if it has other plans. */
  async begin(step: AnswerStep, purpose: ModelCall["purpose"], contextFull = false): Promise<CallTarget | undefined> {
    const { profileId = "", level: thinkLevel, without } = step.context.route;
    const { profiles, settings } = this.#agent;
    const model = this.model(step.context.route);
    this.#credential = undefined;
    try {
      this.#credential = await timeout(profiles.credential(profileId, model), { signal: step.signal });
    } catch (error) {
      if (step.signal.aborted) return undefined;
      if (!(error instanceof ReactorError && error.code === "auth")) throw error;
      this.refuse(step, { reason: "auth", message: error.message });
      return undefined;
    }
    if (purpose === "answer") this.#reportToolCalls(step);
    const profileFailed = profiles.failedSince(profileId, model, this.#chosenAt);
    const granted = await step.ask({
      type: "call.requested",
      profileFailed,
      contextFull: contextFull && !profileFailed,
    });
    if (!granted || !(await this.#hostAllows(step, model, purpose))) return undefined;

    const facts = { provider: model.provider, model: model.id, profileId, purpose, thinkLevel };
    this.#open = { facts, model, startedAt: Date.now() };
    this.#run.feed.emit({ type: "call_start", ...facts });
    return {
      model,
      credential: this.#credential,
      thinkLevel,
      without,
      idleTimeoutMs: settings.llm.idleTimeoutSeconds * 1000,
      sessionId: this.#run.session.record.sessionId,
      params: this.#run.request.streamParams,
      onRequest: this.#watcherOf(facts),
    };
  }

  /** Fails a call that was never made. */
  refuse(step: AnswerStep, failure: Failure): void {
    step.report({ type: "call.failed", failure, trimmable: NO_TRIMS, now: Date.now(), tokens: 0, cost: 0 });
  }

  /** Puts the call on the bill, and tells the chart how it went. */
  async end(step: AnswerStep, { message, failure, aborted }: CallOutcome, trimmable: Trims = NO_TRIMS): Promise<void> {
    if (!this.#open) return;
    const { facts, model, startedAt } = this.#open;
    this.#open = undefined;
    const { input, output, cacheRead, cacheWrite } = message.usage;
    const tokens = input + output + cacheRead + cacheWrite;
    const price = costOf(message.usage);
    const cost = price ?? 0;
    if (price === undefined) this.#warnUnpriced(model);
    const now = Date.now();
    const redacted = failure && { ...failure, message: this.#agent.profiles.redact(failure.message) };
    const call: ModelCall = {
      outcome: aborted ? "aborted" : (failure?.reason ?? "ok"),
      ...facts,
      ...(redacted && { status: redacted.status, error: redacted.message }),
      usage: { input, output, cacheRead, cacheWrite, total: tokens },
      cost: price,
      startedAt,
      durationMs: now - startedAt,
    };
    this.#run.calls.push(call);
    this.#run.feed.emit({ type: "call_end", call });

    if (aborted) return step.report({ type: "abort" });
    if (redacted) return step.report({ type: "call.failed", failure: redacted, trimmable, now, tokens, cost });
    const callsTools = message.content.some((part) => part.type === "toolCall");
    step.report({ type: "call.succeeded", callsTools, tokens, cost });
    this.#run.session.record.profiles.set(model.provider, facts.profileId);
    this.#rememberLevels(step.context.route, model);
    this.#agent.refusedFields.remember(model, step.context.route.without);
    await this.#agent.profiles.succeeded(facts.profileId, model, startedAt);
  }

  /** One call with no tools, whose text is the answer. */
  async ask(step: AnswerStep, purpose: ModelCall["purpose"], question: Question): Promise<string> {
    const target = await this.begin(step, purpose);
    if (!target) throw new Unanswered();
    const outcome = await ask(target, question, step.signal, this.#run.session.record.pi?.hooks);
    const text = textOf(outcome.message);
    // Such an answer is capped on purpose, so reaching the cap is no failure.
    const said = /[\p{L}\p{N}]/u.test(visibleReply(text).text);
    const cutShort = outcome.failure?.reason === "length";
    const failure = outcome.failure && !cutShort ? outcome.failure : said || outcome.aborted ? undefined : EMPTY_REPLY;
    await this.end(step, { ...outcome, failure });
    if (failure || outcome.aborted) throw new Unanswered(failure);
    return text;
  }

  #watcherOf(facts: OpenCall["facts"]): CallTarget["onRequest"] {
    const { bus, origin } = this.#run.feed;
    if (!bus.requests.observed) return undefined;
    const redact = (text: string) => this.#agent.profiles.redact(text);
    return (request, outcome) => bus.requests.next(shownRequest({ ...origin, ...facts }, request, outcome, redact));
  }

  /** If not, the chart is told what the host wants instead. */
  async #hostAllows(step: AnswerStep, { ref }: ModelSpec, purpose: ModelCall["purpose"]): Promise<boolean> {
    const hook = this.#agent.hooks.beforeModelCall;
    const named = this.#named;
    this.#named = undefined;
    if (!hook || (named?.ref === ref && named.purpose === purpose)) return true;
    const instead = await consultHost(this.#run, hook, { model: ref, purpose, spent: this.spent }, step.signal);
    if (step.signal.aborted || !instead) return !step.signal.aborted;
    if ("type" in instead) step.report(instead);
    else {
      this.#named = { ref: instead.ref, purpose };
      for (const model of this.candidates([instead])) step.report({ type: "call.redirected", model });
    }
    return false;
  }

  /** A tool's call goes through a chart of its own, but comes out of the run's budget. */
  #reportToolCalls(step: AnswerStep): void {
    for (const { purpose, usage, cost = 0 } of this.#run.calls.slice(this.#counted)) {
      if (purpose === "image") step.report({ type: "tools.billed", tokens: usage.total, cost });
    }
    this.#counted = this.#run.calls.length;
  }

  #warnUnpriced(model: ModelSpec): void {
    if (this.#agent.settings.budget.cost === undefined || this.#unpriced.has(model.ref)) return;
    this.#unpriced.add(model.ref);
    this.#run.feed.warn(unpricedWarning(model));
  }

  /** Only a success shows that it was the level that the model refused. */
  #rememberLevels({ refusedLevels, level, chain, index }: Route, model: ModelSpec): void {
    if (refusedLevels.length === 0) return;
    const believed = (chain[index]?.levels ?? []).filter((known) => !refusedLevels.includes(known));
    this.#agent.thinkLevels.set(model.ref, [...new Set([...believed, level])]);
  }
}

export const EMPTY_REPLY: Failure = { reason: "empty_reply", message: "The model's message had nothing to show." };
