import { setImmediate } from "node:timers/promises";
import { first, firstValueFrom } from "rxjs";
import { expect, test } from "vitest";
import { failureScenarios, type Scenario, type ScriptedApi } from "../../runtime/testing/index.ts";
import { WIRE_FORMATS } from "../support/bot.ts";
import { leasesIn } from "../support/state-database.ts";
import { callsWhileCooling, expectNothingLeft, judgeRun, timerCount } from "./runtime-rules.ts";
import { stage } from "./stage.ts";
import { WORKING_STATES } from "./states.ts";

const scenarios = failureScenarios();
const RUN_STATES = WORKING_STATES.filter((state) => state !== "repairing").concat("preparing", "delivering");

async function replay(scenario: Scenario, api: ScriptedApi) {
  const contexts: unknown[] = [];
  const inspect = (event: any) => contexts.push(event.snapshot?.context);
  const { provider, stateDir, events, send, seen } = await stage(scenario, api, { inspect });
  const result = await send().result;

  const { name, expected } = scenario;
  const actual = {
    status: result.status,
    code: result.error?.code,
    replies: result.payloads.map(({ text }) => text),
    states: events.flatMap((event) => (event.type === "state" ? event.state : [])),
    calls: result.meta.calls.map(({ model, profileId, purpose, outcome }) => ({ model, profileId, purpose, outcome })),
  };
  expect.soft(actual, name).toEqual(expected);
  judgeRun({ ...seen(), result }, name);
  expect.soft(callsWhileCooling(result.meta.calls, /brief/.test(name) ? 1000 : Infinity), name).toEqual([]);
  expect.soft(JSON.stringify(contexts), name).toContain("scripted:first");
  expect.soft(JSON.stringify(contexts).includes("sk-"), `${name}: a key in the chart's context`).toBe(false);
  await expectNothingLeft(provider, stateDir);
}

test("the scenarios enter every state that a plain message can", () => {
  expect(new Set(scenarios.flatMap(({ expected }) => expected.states))).toEqual(
    new Set(RUN_STATES.concat("recording", "idle")),
  );
});

// All at once, since they spend most of their time backing off.
test.each(WIRE_FORMATS)("on %s the runtime goes where the chart says in every scenario", async (api) => {
  await Promise.all(scenarios.map((scenario) => replay(scenario, api)));
});

test.each(RUN_STATES)("an abort in %s leaves no timer, socket or lock, and the session goes on", async (state) => {
  const scenario = scenarios.find(({ expected }) => expected.states.includes(state))!;
  const { provider, session, stateDir, events, send, seen } = await stage(scenario, "anthropic-messages");
  const timersBefore = timerCount();
  const run = send();
  let locksHeld: string[] = [];
  session.state$.pipe(first((entered) => entered === state)).subscribe(() => {
    locksHeld = leasesIn(stateDir);
    run.abort();
  });

  const result = await run.result;
  await setImmediate();
  expect(timerCount()).toBeLessThanOrEqual(timersBefore);
  expect(result.status).toBe("aborted");
  const states = events.flatMap((event) => (event.type === "state" ? event.state : []));
  expect(states.slice(-3)).toEqual([state, "recording", "idle"]);
  expect(locksHeld).not.toEqual([]);
  await expectNothingLeft(provider, stateDir);
  expect(result.meta.calls).toHaveLength(seen().requests.length);

  provider.when({}, "Still here.");
  expect((await session.send("Are you there?").result).payloads).toMatchObject([{ text: "Still here." }]);
});

test.each(WIRE_FORMATS)("on %s an abort hangs up on a call that is waiting or streaming", async (api) => {
  for (const text of [undefined, "Half an ans"]) {
    const { provider, stateDir, send } = await stage({ ...scenarios[0], steps: [{ text, end: "stall" }] }, api);
    const timersBefore = timerCount();
    const run = send();
    await (text ? firstValueFrom(run.partials$) : provider.received(1));
    expect(provider.openConnections).toBe(1);
    run.abort();
    expect((await run.result).meta.calls).toMatchObject([{ outcome: "aborted" }]);
    await setImmediate();
    expect(timerCount()).toBeLessThanOrEqual(timersBefore);
    await expectNothingLeft(provider, stateDir);
  }
});
