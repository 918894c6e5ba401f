import { setTimeout as sleep } from "node:timers/promises";
import { firstValueFrom } from "rxjs";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../runtime/index.ts";
import { collect, gate, startBot, textsOf, toolNamed, WIRE_FORMATS } from "../../support/bot.ts";
import { leasesIn } from "../../support/state-database.ts";
import { refundCall, startDesk } from "./desk.ts";

test.each(WIRE_FORMATS)("on %s an approved call runs once, and the same run goes on", async (api) => {
  const onApproval = vi.fn();
  const { runtime, session, ask, refunds, provider, stateDir } = await startDesk({ api, onApproval });
  const states = collect(session.state$);
  const { run, approval } = await ask({ context: { chat: 1 } });
  expect(approval).toMatchObject({ tool: "refund", args: { order: "17", cents: 9000 }, runId: run.id, senderId: "u7" });
  expect(approval.expiresAt - approval.createdAt).toBe(7 * 24 * 3_600_000);
  expect(await runtime.approvals()).toEqual([approval]);
  await vi.waitFor(() => expect([onApproval.mock.calls, leasesIn(stateDir)]).toEqual([[[approval]], []]));
  expect([states.at(-1), await firstValueFrom(session.state$), refunds]).toEqual([
    "awaitingApproval",
    "awaitingApproval",
    [],
  ]);

  expect(await runtime.decide(approval.id, { approved: true })).toBe(run);
  expect(await textsOf(run)).toEqual(["One moment.", "Tool: Refunded 1."]);
  expect(refunds).toEqual([{ order: "17", cents: 9000, senderId: "u7", callId: approval.callId }]);
  expect([provider.requestCount, (await run.result).meta.calls.length, states.at(-1)]).toEqual([2, 2, "idle"]);
  expect(collect(run.replies$).map(({ seq }) => seq)).toEqual([0, 1]);
  expect(await runtime.approvals()).toEqual([]);
});

test("a call under the limit waits for nobody", async () => {
  const { session } = await startDesk({ calls: [refundCall(100)] });
  expect(await textsOf(session.send("Refund"))).toEqual(["One moment.", "Tool: Refunded 1."]);
});

test("a refusal reaches the model with its reason, and the first decision stands", async () => {
  const { runtime, ask, refunds } = await startDesk();
  const { run, approval } = await ask();
  const decisions = [{ approved: false, reason: "Too old" }, { approved: true }];
  await Promise.all(decisions.map((decision) => runtime.decide(approval.id, decision)));
  expect((await textsOf(run)).at(-1)).toBe("Tool: This call was not run: it was refused: Too old");
  expect((await (await runtime.decide(approval.id, { approved: true })).result).status).toBe("answered");
  expect(refunds).toEqual([]);
});

test("a decision made inside onApproval is not missed", async () => {
  const desk: any = await startDesk({ onApproval: ({ id }: any) => desk.runtime.decide(id, { approved: true }) });
  for (let round = 1; round <= 5; round++) {
    expect((await textsOf(desk.session.send("Refund"))).at(-1)).toBe(`Tool: Refunded ${round}.`);
  }
});

test.each(WIRE_FORMATS)("on %s the session answers meanwhile, and the model is told that it waits", async (api) => {
  const { runtime, session, ask, provider, refunds } = await startDesk({ api });
  const { run, approval } = await ask();
  expect(await textsOf(session.send("Any news?"))).toEqual(["Re: Any news?"]);
  expect(provider.requests[1].messages.find(({ role }) => role === "tool")?.text).toMatch(/still waits/);

  await runtime.decide(approval.id, { approved: true });
  expect((await textsOf(run)).at(-1)).toBe("Tool: Refunded 1.");
  expect(refunds).toMatchObject([{ callId: approval.callId }]);
  expect((await session.history()).map(({ text }) => text)).toEqual([
    "Refund order 17",
    "One moment.",
    "Any news?",
    "Re: Any news?",
    "Tool: Refunded 1.",
  ]);
});

test("it outlasts a compaction by another run", async () => {
  const { runtime, session, ask, provider } = await startDesk({ defaults: { compaction: { keepRecentTokens: 10 } } });
  const { run, approval } = await ask();
  for (const turn of [1, 2, 3, 4, 5]) await session.send(`${turn} ${"word ".repeat(300)}`).result;
  const stop = provider.when({}, "They talked.");
  expect((await session.compact()).compacted).toBe(true);
  stop();
  await runtime.decide(approval.id, { approved: true });
  expect(await textsOf(run)).toEqual(["One moment.", "Tool: Refunded 1."]);
});

test("the other calls of the message run at once, and the run goes on when all are decided", async () => {
  const look = toolNamed("look");
  const calls = [refundCall(6000), { name: "look" }, refundCall(7000)];
  const { runtime, ask, refunds } = await startDesk({ calls, tools: [look] });
  const { run } = await ask();
  const [first, second] = await runtime.approvals();
  expect(look.calls).toHaveLength(1);
  expect(await runtime.decide(second.id, { approved: true })).toBe(run);
  await runtime.decide(first.id, { approved: false });
  await run.result;
  expect([look.calls.length, refunds]).toMatchObject([1, [second.args]]);
});

test("a server that gives every call the same id gets no second call on the first approval", async () => {
  const toolCalls = (cents: number) => [refundCall(cents, "call_0")];
  const { runtime, ask, refunds } = await startDesk({
    steps: [{ toolCalls: toolCalls(6000) }, { toolCalls: toolCalls(7000) }],
  });
  const { run, approval } = await ask();
  const asked = collect(run.approvals$);
  await runtime.decide(approval.id, { approved: true });
  await vi.waitFor(() => expect(asked).toHaveLength(2), 10_000);
  expect(refunds).toMatchObject([{ cents: 6000 }]);
  await runtime.decide(asked[1].id, { approved: true });
  await run.result;
  expect(refunds).toMatchObject([{ cents: 6000 }, { cents: 7000 }]);
});

test("close does not wait for it, and after a restart it is decided and its bill is whole", async () => {
  const heard: string[] = [];
  const onResult = vi.fn();
  const { runtime, ask, restart, refunds } = await startDesk({
    onBlockReply: ({ text }: any) => heard.push(text),
    onResult,
  });
  const { run, approval } = await ask({ messageId: "m1" });
  await runtime.close();
  expect((await run.result).status).toBe("suspended");

  const next = await restart();
  expect([await next.resume(), await next.approvals()]).toEqual([[], [approval]]);
  const again = next.session("chat").send("Refund order 17", { messageId: "m1" });
  expect(await firstValueFrom(again.approvals$)).toEqual(approval);
  const { meta } = await (await next.decide(approval.id, { approved: true })).result;
  expect(await textsOf(again)).toEqual(heard);
  expect([heard, refunds.length, meta.calls.length]).toEqual([["One moment.", "Tool: Refunded 1."], 1, 2]);
  await next.close();
  expect(onResult.mock.calls.flat()).toMatchObject([{ status: "answered" }]);
});

test("an onApproval that failed is called again, after a restart too", async () => {
  const down = vi.fn(() => Promise.reject(new Error("down")));
  const { runtime, ask, restart } = await startDesk({ onApproval: down });
  const { approval } = await ask();
  await vi.waitFor(() => expect(down).toHaveBeenCalledTimes(2), 10_000);
  await runtime.close();
  const onApproval = vi.fn();
  for (const _life of [1, 2]) {
    const next = await restart({ onApproval });
    await next.resume();
    await sleep(50);
    await next.close();
  }
  expect(onApproval.mock.calls).toEqual([[approval]]);
});

test("it holds no lane and no deadline", async () => {
  const { runtime, ask } = await startDesk({ defaults: { maxConcurrent: 1 } });
  await runtime.session("other").send("Hi").result;
  const { run, approval } = await ask({ timeoutMs: 1500 });
  expect(await textsOf(runtime.session("other").send("Hi"))).toEqual(["Re: Hi"]);
  await sleep(1600);
  await runtime.decide(approval.id, { approved: true });
  expect((await run.result).status).toBe("answered");
});

test("expiry refuses the call, and a late decision gets a clear error", async () => {
  const { runtime, ask, refunds } = await startDesk({ defaults: { approvalTimeoutSeconds: 0.1 } });
  const { run, approval } = await ask();
  expect((await textsOf(run)).at(-1)).toMatch(/nobody approved it in time/);
  await expect(runtime.decide(approval.id, { approved: true })).rejects.toMatchObject({ code: "approval_expired" });
  expect(refunds).toEqual([]);
});

test.each<[string, (parts: any) => unknown]>([
  ["run.abort()", ({ run }) => run.abort()],
  ["the signal", ({ controller }) => controller.abort()],
  ["session.abort()", ({ session }) => session.abort()],
  ["reset()", ({ session }) => session.reset()],
  ["delete()", ({ session }) => session.delete()],
])("%s refuses the call and ends the run", async (_name, end) => {
  const onResult = vi.fn();
  const { runtime, session, ask, refunds, provider } = await startDesk({ onResult });
  const controller = new AbortController();
  const { run, approval } = await ask({ signal: controller.signal });
  await end({ run, session, controller });
  expect(await run.result).toMatchObject({ status: "aborted", payloads: [{ text: "One moment." }] });
  await expect(runtime.decide(approval.id, { approved: true })).rejects.toMatchObject({ code: "unknown_approval" });
  expect(await textsOf(session.send("Hello"))).toEqual(["Re: Hello"]);
  expect([await runtime.approvals(), refunds, onResult.mock.calls[0][0].status]).toEqual([[], [], "aborted"]);
  expect(JSON.stringify(provider.requests.at(-1)!.messages)).not.toMatch(/may have been running|waits/);
});

test("a message that was steered into the run waits with it", async () => {
  const { opened, open } = gate();
  const steps = [{ toolCalls: [{ name: "look" }], gate: opened }];
  const { runtime, session, provider } = await startDesk({
    steps: [...steps, { toolCalls: [refundCall(9000)] }],
    tools: [toolNamed("look")],
  });
  const run = session.send("Look");
  await provider.received(1);
  const steering = session.steer("Refund it");
  await steering.accepted;
  open();
  const approval = await firstValueFrom(run.approvals$);
  await session.send("Any news?").result;
  await runtime.resume();
  await runtime.decide(approval.id, { approved: true });
  expect(await steering.result).toMatchObject({ status: "answered", mergedInto: run.id });
  expect(provider.requestCount).toBe(4);
});

test("tools.ask makes a built-in tool wait", async () => {
  const write = { name: "write", arguments: { path: "a.txt", content: "a" } };
  const { runtime, ask } = await startDesk({ calls: [write], config: { tools: { ask: ["group:fs"] } } });
  const { run, approval } = await ask({ senderIsOwner: true });
  expect(approval).toMatchObject({ tool: "write", args: write.arguments });
  await runtime.decide(approval.id, { approved: true });
  expect((await textsOf(run)).at(-1)).toMatch(/a\.txt/);
});

test("bad decisions get clear errors, and lose nothing", async () => {
  const { runtime, ask } = await startDesk();
  const { approval } = await ask();
  await expect(runtime.decide("nope", { approved: true })).rejects.toMatchObject({ code: "unknown_approval" });
  for (const decision of [undefined, {}, { approved: "yes" }, { approved: false, reason: 1 }] as any[]) {
    await expect(runtime.decide(approval.id, decision)).rejects.toMatchObject({ code: "invalid_argument" });
  }
  expect(await runtime.approvals()).toEqual([approval]);
});

test("waiting approvals hold no actor, timer or lease each", async () => {
  const actors = new Set<any>();
  const inspect = ({ actorRef }: any) => actors.add(actorRef);
  const { runtime, stateDir } = await startDesk({ inspect, record: false, config: { session: { maxWarm: 10 } } });
  const timers = vi.spyOn(globalThis, "setTimeout");
  const runs = Array.from({ length: 100 }, (_, index) => runtime.session(`chat-${index}`).send("Refund"));
  const asked = await Promise.all(runs.map((run) => firstValueFrom(run.approvals$)));
  await vi.waitFor(() => {
    expect([...actors].filter((actor) => actor.getSnapshot().status === "active")).toEqual([]);
    expect(leasesIn(stateDir)).toEqual([]);
  }, 10_000);
  const long = timers.mock.calls.filter(([, ms], at) => ms! >= 60_000 && !timers.mock.results[at].value._destroyed);
  timers.mockRestore();
  expect(long.length).toBeLessThan(5);
  expect(await runtime.decide(asked[0].id, { approved: true })).toBe(runs[0]);
  expect((await runs[0].result).status).toBe("answered");
});

test("a tool with endsRun ends the run with no further model call, unless it fails", async () => {
  const handOver = (execute: () => string) =>
    defineTool({ name: "hand_over", description: "Calls a person.", input: z.object({}), endsRun: true, execute });
  const steps = () => [{ text: "Fetching someone.", toolCalls: [{ name: "hand_over" }] }, "Nobody is there."];
  const good = await startBot({ tools: [handOver(() => "Called.")], steps: steps() });
  expect([await textsOf(good.session.send("Help")), good.provider.requestCount]).toEqual([["Fetching someone."], 1]);
  const fails = handOver(() => {
    throw new Error("Closed");
  });
  const bad = await startBot({ tools: [fails], steps: steps() });
  expect((await textsOf(bad.session.send("Help"))).at(-1)).toBe("Nobody is there.");
});
