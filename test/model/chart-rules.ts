// Replays a path on a live actor of the chart with no work behind it, and judges what it did by rules of its own.
import { createActor, fromCallback } from "xstate";
import { answerMachine } from "../../machines/answer/chart.ts";
import { type SessionState, stateOf } from "../../machines/index.ts";
import type { ChartPath } from "../../runtime/testing/index.ts";
import { TOOL_ROUNDS } from "../../runtime/testing/paths/situations.ts";
import { inputOf } from "../../runtime/testing/paths/world.ts";
import { FINAL_STATES } from "./states.ts";

const MOST_CALLS = 20;
const KEY_FAULTS = ["rate_limit", "quota", "auth"];
const RUNAWAYS = ["loop", "response_too_large"];
const PASSING_FAULTS = ["overloaded", "timeout", "empty_reply", "unknown"];

interface Call {
  model: string;
  profileId?: string;
  level: string;
  without: readonly string[];
  isSummary: boolean;
  at: number;
  /** How long the chart waited before it. */
  waited: number;
  outcome?: string;
  resetAt?: number;
  /** What the chart had done to the profile afterwards. */
  retired?: "cooled" | "refreshed";
}

export function replay({ steps, situation }: ChartPath, chart = answerMachine) {
  const working = new Set<object>();
  let grants = 0;
  const work = fromCallback<any, any>(({ self, receive }) => {
    receive(({ type }) => (grants += Number(type === "call.granted")));
    working.add(self);
    return () => working.delete(self);
  });
  const actors = Object.fromEntries(Object.keys(chart.implementations.actors).map((name) => [name, work]));
  const timers = new Set<{ fire(): void; ms: number }>();
  const clock = {
    setTimeout: (fire: () => void, ms: number) => [...timers.add({ fire, ms })].at(-1),
    clearTimeout: (timer: any) => timers.delete(timer),
  };
  const actor = createActor(chart.provide({ actors }), { clock, input: inputOf(situation) }).start();
  const notices: string[] = [];
  actor.on("recovery", ({ kind }) => notices.push(kind));

  const states: SessionState[] = [];
  const calls: Call[] = [];
  let [now, waited, mostAtWork] = [0, 0, working.size];
  for (const { event } of steps as readonly { event: any }[]) {
    const before = stateOf(actor.getSnapshot());
    const timer = event.type.startsWith("xstate.after.") && [...timers].at(-1);
    if (timer) {
      timers.delete(timer);
      now += timer.ms;
      waited += timer.ms;
      timer.fire();
    } else actor.send(event);

    const { route } = actor.getSnapshot().context;
    const state = stateOf(actor.getSnapshot());
    const last = calls.at(-1)!;
    if (event.type === "call.requested" && state === before) {
      const { profileId, level, without } = route;
      calls.push({
        model: route.chain[route.index].ref,
        profileId,
        level,
        without,
        isSummary: state === "compacting",
        at: now,
        waited,
      });
      waited = 0;
    }
    if (/^call\.(refused|redirected)/.test(event.type)) last.outcome = event.type.slice("call.".length);
    if (event.type === "call.succeeded") last.outcome = event.callsTools ? "tools" : "ok";
    if (event.type === "call.failed")
      Object.assign(last, { outcome: event.failure.reason, resetAt: event.failure.resetAt });
    if (/^profile\.(cooled|refreshed)/.test(event.type)) last.retired = event.type.slice("profile.".length);
    states.push(state);
    mostAtWork = Math.max(mostAtWork, working.size);
  }
  return { states, calls, notices, mostAtWork, grants, left: timers.size + working.size };
}

/** The rules that the chart breaks on this path. None of them looks at its guards or counters. */
export function brokenRules(path: ChartPath, chart = answerMachine): string[] {
  const { states, calls, notices, mostAtWork, grants, left } = replay(path, chart);
  const { steps, ending, situation } = path;
  const answers = calls.filter((call) => !call.isSummary);
  const count = (outcome: string) => answers.filter((call) => call.outcome === outcome).length;
  const noPair = (test: (earlier: Call, later: Call) => unknown, among = calls) =>
    !among.some((earlier, at) => among.slice(at + 1).some((later) => test(earlier, later)));
  const eachNext = (test: (call: Call, next: Call) => unknown) =>
    answers.slice(1).every((next, at) => test(answers[at], next));
  const stoppedAt = steps.findIndex(({ label }) => /^(abort|fault) in /.test(label ?? ""));
  const happened = (type: string) => steps.some(({ event }) => event.type === type);
  const code = ending.status === "failed" ? ending.code : undefined;
  const undisturbed = steps.every(({ label, answer }) => answer || !label);

  const rules: Record<string, boolean> = {
    "an answer ends once": states.findIndex((state) => FINAL_STATES.includes(state)) === states.length - 1,
    "each call is granted, and no other": grants === calls.length,
    "nothing is done while a call waits for approval":
      happened("approval.needed") ===
      (steps.at(-1)!.event.type === "approval.needed" && ending.status === "awaitingApproval"),
    "requests are bounded": calls.length <= MOST_CALLS,
    "one thing is done at a time": mostAtWork === 1,
    "no timer or work is left": left === 0,
    "a stopped run does nothing more": stoppedAt < 0 || (states[stoppedAt] === "recording" && ending.status !== "done"),
    "only a finished answer is success":
      ending.status !== "done" || situation.job === "compact" || happened("answer.finished"),
    "a cooling profile is not used": noPair(
      (failed, later) =>
        KEY_FAULTS.includes(failed.outcome!) &&
        failed.retired !== "refreshed" &&
        later.profileId === failed.profileId &&
        (later.model === failed.model || failed.outcome === "auth") &&
        later.at < (failed.resetAt ?? Infinity),
    ),
    "a key that another session has cooled is given up": steps.every(
      ({ event }, at) => !(event as any).profileFailed || states[at] !== states[at - 1],
    ),
    "only a key at fault is cooled": calls.every(({ retired, outcome }) => !retired || KEY_FAULTS.includes(outcome!)),
    "a key at fault is dealt with":
      stoppedAt >= 0 || calls.every(({ retired, outcome }) => retired || !KEY_FAULTS.includes(outcome!)),
    "a token is refreshed once": noPair(
      (a, b) =>
        a.retired === "refreshed" && b.retired === "refreshed" && a.profileId === b.profileId && a.model === b.model,
    ),
    "another key is taken at once": eachNext(
      (call, next) => !call.retired || next.profileId === call.profileId || next.waited === 0,
    ),
    "a passing fault is retried after a pause": eachNext(
      (call, next) => !PASSING_FAULTS.includes(call.outcome!) || next.model !== call.model || next.waited > 0,
    ),
    "no wait lasts a minute": calls.every(({ waited }) => waited < 60_000),
    "a refused thinking level is not sent again": noPair(
      (a, b) => a.outcome === "thinking_unsupported" && a.model === b.model && a.level === b.level,
    ),
    "a refused field is not sent again": noPair(
      (a, b) => a.outcome === "unsupported_field" && a.model === b.model && !b.without.includes("tools"),
    ),
    "a field is left out only where it was refused": calls.every(
      ({ model, without }) =>
        without.length === 0 || calls.some((call) => call.model === model && call.outcome === "unsupported_field"),
    ),
    "the loss of tools is announced once":
      notices.filter((kind) => kind === "dropped_tools").length ===
      new Set(
        steps
          .filter(({ state }, at) => state === "choosingProfile" && states[at - 1] === "droppingField")
          .map(({ model }) => model),
      ).size,
    "a model that runs away gets one more try": situation.models.every(
      ({ id }) => answers.filter(({ model, outcome }) => model.endsWith(id) && RUNAWAYS.includes(outcome!)).length <= 2,
    ),
    "a missing model is not asked again": noPair(
      (a, b) => a.outcome === "model_not_found" && a.model === b.model,
      answers,
    ),
    "filtered content goes to no other model unasked":
      situation.failoverOnContentFilter ||
      noPair((a, b) => a.outcome === "content_filter" && a.isSummary === b.isSummary),
    "no call is made over budget": calls.slice(0, -1).filter(({ outcome }) => outcome === "tools").length < TOOL_ROUNDS,
    "an answer is carried on twice at most": count("length") <= 3,
    "a wrong answer is repaired twice, and no more":
      count("invalid_output") === 3
        ? code === "invalid_output"
        : count("invalid_output") < 3 && code !== "invalid_output",
    "a refusal by the host ends the run": calls.every(
      (call) => call.outcome !== "refused" || (call === calls.at(-1) && code === "call_refused"),
    ),
    "a model that the host turned down is not called in its place": eachNext(
      (call, next) => call.outcome !== "redirected" || next.model !== call.model,
    ),
    "a run compacts three times at most":
      steps.filter(({ event }) => event.type === "compaction.succeeded").length <= 3,
    "a run gives up only after its last model":
      !undisturbed || !PASSING_FAULTS.includes(code!) || calls.at(-1)!.model.endsWith(situation.models.at(-1)!.id),
    "a change of model is announced":
      new Set(answers.map(({ model }) => model)).size < 2 || notices.some((kind) => /fell_back|redirected/.test(kind)),
  };
  return Object.keys(rules).filter((rule) => !rules[rule]);
}
