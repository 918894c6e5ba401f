import { expect, test } from "vitest";
import type { AnyStateNode } from "xstate";
import { answerMachine } from "../../machines/answer/chart.ts";
import { answerSetup } from "../../machines/answer/setup.ts";
import { FAILURE_REASONS } from "../../machines/index.ts";
import { chartPaths } from "../../runtime/testing/index.ts";
import { pathsIn } from "../../runtime/testing/paths/chart-paths.ts";
import { SITUATIONS } from "../../runtime/testing/paths/situations.ts";
import { brokenRules, replay } from "./chart-rules.ts";
import { FINAL_STATES, STATE_NODES, WORKING_STATES } from "./states.ts";

const paths = chartPaths();
const steps = paths.flatMap((path) => path.steps);

test("the paths enter every state", () => {
  expect(new Set(steps.map(({ state }) => state))).toEqual(new Set([...WORKING_STATES, ...FINAL_STATES]));
});

test("the paths take every transition", () => {
  const taken = new Set(steps.map(({ transition }) => transition));
  const missedIn = (node: AnyStateNode) =>
    [...node.transitions].flatMap(([event, branches]) =>
      branches.flatMap((branch, index) => (taken.has(branch) ? [] : `${node.id}: ${event} #${index}`)),
    );
  expect(STATE_NODES.flatMap(missedIn)).toEqual([]);
  expect(STATE_NODES.flatMap((node) => node.always ?? [])).toEqual([]);
});

test("the paths meet every failure reason, and every way to be stopped in every state", () => {
  const labels = steps.map(({ label }) => label);
  const stops = ["abort", "fault"].flatMap((stop) => WORKING_STATES.map((state) => `${stop} in ${state}`));
  expect([...FAILURE_REASONS, ...stops].filter((label) => !labels.includes(label))).toEqual([]);
});

test("a live actor goes the way of each path, and breaks no rule", () => {
  for (const path of paths) {
    expect(replay(path).states, path.name).toEqual(path.steps.map(({ state }) => state));
    expect(brokenRules(path), path.name).toEqual([]);
  }
});

const always = () => true;
const never = () => false;
const failsFor =
  (...reasons: string[]) =>
  ({ event }: any) =>
    reasons.includes(event.failure?.reason);
const withGuards = (guards: object) => answerMachine.provide({ guards });
const without = (action: string) => answerMachine.provide({ actions: { [action]: () => {} } });

/** The chart with its states edited. */
function rewired(edit: (states: any) => void) {
  const copy = (value: any): any =>
    Array.isArray(value)
      ? value.map(copy)
      : value?.constructor === Object
        ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copy(inner)]))
        : value;
  const config = copy(answerMachine.config);
  edit(config.states);
  return answerSetup.createMachine(config) as any;
}

test.each([
  ["retries are not counted", without("countRetry"), /for ever/],
  ["the budget is not checked", withGuards({ isOverBudget: never }), /for ever/],
  ["the level is not lowered", without("takeNextLevel"), /for ever/],
  ["a refused field is kept", without("dropField"), /for ever/],
  ["a loop is not remembered", without("noteRunaway"), /for ever/],
  ["an overload is blamed on the key", withGuards({ isProfileAtFault: failsFor("overloaded") }), /only a key at fault/],
  [
    "a rate limit is not blamed on the key",
    withGuards({ isProfileAtFault: failsFor("auth") }),
    /at fault is dealt with/,
  ],
  ["other sessions' failures are ignored", withGuards({ hasProfileFailed: never }), /for ever/],
  ["a content filter is got round", withGuards({ isFiltered: never }), /filtered content/],
  ["there is no fallback", withGuards({ hasNextModel: never }), /only after its last model/],
  ["any reset is waited for", withGuards({ isResetNear: always }), /for ever/],
  ["a call is never granted", without("grantCall"), /granted/],
  [
    "a call that waits for approval is forgotten",
    rewired(({ calling }) => Object.assign(calling.states.attempting.on["approval.needed"], { actions: "finish" })),
    /waits for approval/,
  ],
  [
    "an abort during a wait is taken for an answer",
    rewired(({ backingOff }) => Object.assign(backingOff, { on: { abort: { target: "ended", actions: "finish" } } })),
    /stopped run does nothing more/,
  ],
  [
    "a model's failure counts as an answer",
    rewired(({ failingOver }) => Object.assign(failingOver.after[0].at(-1), { actions: "finish" })),
    /only a finished answer/,
  ],
])("a planted bug is caught: %s", (_bug, chart, complaint) => {
  expect(complaintsIn("new conversation", chart)).toMatch(complaint);
});

test.each([
  ["typed output", "repairs are not counted", without("countRepair"), /for ever/],
  ["typed output", "nothing is repaired", withGuards({ mayRepair: never }), /repaired twice/],
  ["host's hook", "models are named without end", withGuards({ mayRedirect: always }), /for ever/],
  [
    "host's hook",
    "a refusal is ignored",
    rewired(({ calling }) => Object.assign(calling.on, { "call.refused": "failingOver" })),
    /refusal by the host/,
  ],
])("a planted bug is caught with %s: %s", (situation, _bug, chart, complaint) => {
  expect(complaintsIn(situation, chart)).toMatch(complaint);
});

function complaintsIn(situation: string, chart: typeof answerMachine): string {
  try {
    const found = pathsIn(SITUATIONS.find(({ name }) => name === situation)!, chart);
    return [...new Set(found.flatMap((path) => brokenRules(path, chart)))].join("\n");
  } catch (error) {
    return String(error);
  }
}
