// Approvals beside other processes, merged messages, subagents and tenants.
import { firstValueFrom } from "rxjs";
import { expect, onTestFinished, test, vi } from "vitest";
import * as reader from "../../../runtime/stores/files/transcript-reader.ts";
import { digest } from "../../../runtime/stores/sql.ts";
import { collect, gate, storedMessages, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { queryState, removeLeases } from "../../support/state-database.ts";
import { refundCall, startDesk } from "./desk.ts";

const YES = { approved: true };

/** A run that has taken a steered message in, and then asked. */
async function startSteered(options = {}) {
  const { opened, open } = gate();
  const steps = [{ toolCalls: [{ name: "look" }], gate: opened }, { toolCalls: [refundCall(9000)] }];
  const desk = await startDesk({ steps, tools: [toolNamed("look")], ...options });
  const run = desk.session.send("Look");
  await desk.provider.received(1);
  const steering = desk.session.steer("Refund it");
  await steering.accepted;
  open();
  const approval = await firstValueFrom(run.approvals$);
  await vi.waitFor(() => expect(desk.session.activeRuns()).toEqual([]));
  return { ...desk, run, steering, approval };
}

test("a run that another process decides and finishes gets its result here too", async () => {
  const { session, ask, restart, refunds } = await startDesk();
  const states = collect(session.state$);
  const { run, approval } = await ask();
  const there = await (await restart()).decide(approval.id, YES);
  expect(await run.result).toEqual(await there.result);
  expect([await textsOf(run), refunds.length]).toEqual([["One moment.", "Tool: Refunded 1."], 1]);
  expect(states.at(-1)).toBe("idle");
});

test("that result does not wait for the other process to let go of the session", async () => {
  const { ask, restart, provider } = await startDesk();
  const { run, approval } = await ask();
  const other = await restart();
  provider.queue("Refunded.", { end: "stall" });
  await other.decide(approval.id, YES);
  other.session("chat").send("Think");
  expect((await run.result).status).toBe("answered");
});

test("a run is taken up here if the process that decided it only closes", async () => {
  const { run, steering, approval, restart, refunds } = await startSteered();
  const other = await restart();
  await other.decide(approval.id, YES);
  await other.close({ timeoutMs: 0 });
  expect(await steering.result).toMatchObject({ status: "answered", mergedInto: run.id });
  expect(refunds).toHaveLength(1);
});

test("a run that another process deletes ends here as aborted", async () => {
  const { ask, restart } = await startDesk();
  const { run } = await ask();
  await (await restart()).session("chat").delete();
  expect((await run.result).status).toBe("aborted");
});

test.each(["run", "session"] as const)("%s.abort() counts between the decision and the run's turn", async (which) => {
  const { session, ask, restart, refunds, provider } = await startDesk();
  const { run, approval } = await ask();
  // While another process has the session, a decided run cannot go on.
  const other = await restart();
  const { opened, open } = gate();
  provider.queue({ text: "Thought.", gate: opened });
  other.session("chat").send("Think");
  await provider.received(2);
  const decider = await restart();
  await decider.decide(approval.id, YES);
  await decider.close({ timeoutMs: 0 });
  const aborted = { run, session }[which].abort();
  open();
  await aborted;
  expect([(await run.result).status, refunds]).toEqual(["aborted", []]);
});

test("state$ leaves awaitingApproval when the run that waited is aborted", async () => {
  const { session, ask } = await startDesk();
  const states = collect(session.state$);
  const { run } = await ask();
  await session.abort();
  await run.result;
  expect(states.at(-1)).toBe("idle");
});

test.each(["abort", "reset", "delete"] as const)("%s() ends a message that waits with the run", async (end) => {
  const { runtime, session, run, steering, provider } = await startSteered();
  await session[end]();
  expect([(await run.result).status, (await steering.result).status]).toEqual(["aborted", "aborted"]);
  expect([await runtime.approvals(), provider.requestCount]).toEqual([[], 2]);
});

test.each(["abort", "reset"] as const)("after a restart too, %s() ends that message", async (end) => {
  const onResult = vi.fn();
  const { runtime, restart, provider } = await startSteered({ onResult });
  await runtime.close();
  await (await restart()).session("chat")[end]();
  await vi.waitFor(() => expect(onResult).toHaveBeenCalledTimes(2), 10_000);
  expect([onResult.mock.calls.flat().map(({ status }) => status), provider.requestCount]).toEqual([
    ["aborted", "aborted"],
    2,
  ]);
});

test("that message can be aborted by itself", async () => {
  const { runtime, run, steering, approval } = await startSteered();
  steering.abort();
  expect((await steering.result).status).toBe("aborted");
  await runtime.decide(approval.id, YES);
  expect((await run.result).status).toBe("answered");
});

test("that message is not answered apart once the conversation has been compacted", async () => {
  const desk = await startSteered({ defaults: { compaction: { keepRecentTokens: 10 } } });
  const { runtime, session, run, steering, approval, provider, stateDir } = desk;
  for (const turn of [1, 2, 3, 4, 5]) await session.send(`${turn} ${"word ".repeat(300)}`).result;
  const stop = provider.when({}, "They talked.");
  expect((await session.compact()).compacted).toBe(true);
  stop();
  await session.send("Any news?").result;
  await runtime.decide(approval.id, YES);
  expect(await steering.result).toMatchObject({ status: "answered", mergedInto: run.id });
  expect(storedMessages(transcriptFiles(stateDir)[0]).filter((line) => line === "user: Refund it")).toHaveLength(1);
});

test("a call that was approved elsewhere just before a reset does not run in the new conversation", async () => {
  const { session, ask, restart, provider } = await startDesk();
  const { run, approval } = await ask();
  const { opened, open } = gate();
  provider.queue({ text: "Thought.", gate: opened });
  session.send("Think");
  await provider.received(2);
  const reset = session.reset();
  const other = await restart();
  await other.decide(approval.id, YES);
  await other.close({ timeoutMs: 0 });
  open();
  await Promise.all([reset, run.result]);
  expect(await session.history()).toEqual([]);
});

test("a decided run that had met a crash does not overtake the run that was under way", async () => {
  const { runtime, session, ask, restart, provider, stateDir } = await startDesk();
  const { run, approval } = await ask();
  provider.queue({ end: "stall" });
  const thinking = session.send("Think");
  await provider.received(2);
  await runtime.decide(approval.id, YES);
  await runtime.close({ timeoutMs: 0 });
  expect(queryState(stateDir, `UPDATE runs SET starts = 1 WHERE id = '${digest(run.id)}' RETURNING id`)).toHaveLength(
    1,
  );

  const resumed = await (await restart()).resume();
  const texts = await Promise.all([thinking, run].map(({ id }) => textsOf(resumed.find((one) => one.id === id)!)));
  expect(texts).toEqual([["Re: Think"], ["One moment.", "Tool: Refunded 1."]]);
});

test("a parent's abort refuses the call that its subagent waits with", async () => {
  const spawn = { name: "sessions_spawn", arguments: { task: "Refund order 17" } };
  const { runtime, session, refunds } = await startDesk({ steps: [{ toolCalls: [spawn] }] });
  await session.send("Delegate").result;
  await vi.waitFor(async () => expect(await runtime.approvals()).toHaveLength(1), 10_000);
  const [{ sessionKey }] = await runtime.approvals();
  await vi.waitFor(() => expect(runtime.session(sessionKey).activeRuns()).toEqual([]));
  await session.abort();
  expect([await runtime.approvals(), refunds]).toEqual([[], []]);
});

test.each([false, true])("a decided run goes on once its agent has its options (used meanwhile: %s)", async (used) => {
  const { runtime, restart, refunds } = await startDesk();
  const options = { systemPrompt: "You work for Acme." };
  const asking = runtime.agent("main", options).session("chat").send("Refund order 17");
  const approval = await firstValueFrom(asking.approvals$);
  await runtime.close();

  const next = await restart();
  const events = collect(next.events$);
  if (used) await next.session("chat").send("Any news?").result;
  const run = await next.decide(approval.id, YES);
  await vi.waitFor(() => expect(JSON.stringify(events)).toMatch(/runtime\.agent/), 10_000);
  expect(refunds).toEqual([]);
  next.agent("main", options);
  expect((await textsOf(run)).at(-1)).toBe("Tool: Refunded 1.");
});

test("two readings of the backlog at once end an aborted run once", async () => {
  const onResult = vi.fn();
  const { runtime, session, ask, provider } = await startDesk({ onResult });
  const asked = [await ask(), await ask()];
  provider.queue({ end: "stall" });
  session.send("Think");
  await provider.received(3);
  // Of a long transcript, one reading may take much longer than another.
  const slow = holdNextReading();
  asked[0].run.abort();
  await slow.begun;
  asked[1].run.abort();
  setTimeout(slow.open, 300);
  await Promise.all([slow.opened, ...asked.map(({ run }) => run.result)]);
  await runtime.resume();
  await runtime.close({ timeoutMs: 200 });
  expect(
    onResult.mock.calls
      .flat()
      .map(({ runId }) => runId)
      .sort(),
  ).toEqual(asked.map(({ run }) => run.id).sort());
});

test("a backlog that was read under a lost lease is not run after another process has finished it", async () => {
  const { runtime, session, ask, provider, restart, refunds, stateDir } = await startDesk();
  const { run, approval } = await ask();
  const thought = gate();
  provider.queue({ text: "Thought.", gate: thought.opened });
  const thinking = session.send("Think");
  await provider.received(2);
  const slow = holdNextReading();
  await runtime.decide(approval.id, YES);
  await slow.begun;

  removeLeases(stateDir);
  const other = await restart();
  await Promise.all((await other.resume()).map(({ result }) => result));
  thought.open();
  await thinking.result;
  slow.open();
  expect([await textsOf(run), refunds.length]).toEqual([["One moment.", "Tool: Refunded 1."], 1]);
  await runtime.close();
  expect([refunds.length, provider.requestCount]).toEqual([1, 4]);
});

function holdNextReading() {
  const [begun, held] = [gate(), gate()];
  const { readTranscript } = reader;
  const spy = vi.spyOn(reader, "readTranscript").mockImplementationOnce((file) => {
    begun.open();
    return held.opened.then(() => readTranscript(file));
  });
  onTestFinished(() => spy.mockRestore());
  return { ...held, begun: begun.opened };
}
