import { expect, test, vi } from "vitest";
import { deliveryMachine } from "../../../machines/index.ts";
import { gate, startBot, storedMessages, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";

const never = () => new Promise(() => {});

test.each(["user", "cron"] as const)("delete in the same tick as a %s message ends both", async (trigger) => {
  const { session, runtime } = await startBot();
  const first = session.delete();
  const run = session.send("Secret", { trigger });
  await Promise.all([first, session.delete()]);
  expect((await run.result).status).toBe("aborted");
  expect(await runtime.sessions()).toEqual([]);
  expect((await session.send("Hello").result).status).toBe("answered");
});

test("reset waits for a scheduled run that was sent before it", async () => {
  const { session } = await startBot();
  const runs = [session.send("one"), session.send("two", { trigger: "cron" })];
  await session.reset();
  await runs[1].result;
  expect(await session.history()).toEqual([]);
});

test.each(["steer", "collect"])("in the mode %s a waiting compaction is not taken for a message", async (mode) => {
  const { session, stateDir } = await startBot({ config: { messages: { queue: { mode, debounceMs: 0 } } } });
  const run = session.send("one");
  expect((await session.compact()).ok).toBe(true);
  expect((await run.result).status).toBe("answered");
  expect(storedMessages(transcriptFiles(stateDir)[0])).toHaveLength(2);
});

test("the host's plain steer joins a run that came from a chat", async () => {
  const { opened, open } = gate();
  const { session, provider } = await startBot({ steps: [{ text: "One.", gate: opened }] });
  const run = session.send("one", { senderId: "7", chat: { channel: "telegram", to: "7" } });
  await provider.received(1);
  const steering = session.steer("two");
  await steering.accepted;
  open();
  expect((await steering.result).mergedInto).toBe(run.id);
});

test("the model still sees the messages that were interrupted before their turn", async () => {
  const { session, stateDir } = await startBot({ config: { messages: { queue: { mode: "interrupt" } } } });
  const runs = ["one", "two", "three"].map((text) => session.send(text));
  expect((await runs[2].result).status).toBe("answered");
  const asked = storedMessages(transcriptFiles(stateDir)[0]).filter((line) => line.startsWith("user"));
  expect(asked).toEqual(["user: one", "user: two", "user: three"]);
});

test("interrupt spares the waiting runs that no user sent", async () => {
  const { session, provider } = await startBot({ steps: [{ end: "stall" }] });
  const runs = [session.send("one"), session.send("report", { trigger: "session" }), session.send("two")];
  await provider.received(1);
  runs.push(session.send("three", { queueMode: "interrupt" }));
  const results = await Promise.all(runs.map(({ result }) => result));
  expect(results.map(({ status }) => status)).toEqual(["aborted", "answered", "aborted", "answered"]);
});

test("a tool that close cut short is recorded as having an unknown outcome", async () => {
  const pay = toolNamed("pay", never);
  const { session, runtime, restart, provider } = await startBot({
    tools: [pay],
    steps: [{ toolCalls: [{ name: "pay" }] }],
  });
  session.send("Pay");
  await vi.waitFor(() => expect(pay.calls).toHaveLength(1), 10_000);
  await runtime.close({ timeoutMs: 0 });
  await (await (await restart()).resume())[0].result;
  expect(provider.requests[1].toolResults).toMatchObject([{ text: expect.stringContaining("unknown") }]);
});

test("a suspended scheduled run is finished before the messages that waited behind it", async () => {
  const { session, runtime, restart, provider, stateDir } = await startBot({
    steps: [{ end: "stall" }],
    respond: ({ prompt }) => (prompt.includes("job") ? "Job done." : "Hello."),
  });
  session.send("job", { trigger: "cron" });
  await provider.received(1);
  await session.send("hi").accepted;
  await runtime.close({ timeoutMs: 0 });
  expect(await Promise.all((await (await restart()).resume()).map(textsOf))).toEqual([["Job done."], ["Hello."]]);
  expect(storedMessages(transcriptFiles(stateDir)[0])).toHaveLength(4);
});

test("a merged message ends when a chart of the host's throws in the run that took it in", async () => {
  const { opened, open } = gate();
  const hasReplyToOffer = ({ context }: any) => context.stored > 0 && expect.unreachable("The guard is broken.");
  const { session, provider } = await startBot({
    tools: [toolNamed("look")],
    steps: [{ toolCalls: [{ name: "look" }], gate: opened }, "Both."],
    charts: { delivery: deliveryMachine.provide({ guards: { hasReplyToOffer } }) },
  });
  const run = session.send("Look");
  await provider.received(1);
  const steering = session.steer("And this");
  await steering.accepted;
  open();
  expect([(await run.result).error?.code, (await steering.result).error?.code]).toEqual(["internal", "internal"]);
});

test("a send does not overtake a scheduled run in the backlog", async () => {
  const { session, runtime, restart, provider } = await startBot({ steps: [{ end: "stall" }] });
  session.send("one");
  await session.send("job", { trigger: "cron" }).accepted;
  await provider.received(1);
  await runtime.close({ timeoutMs: 0 });
  await (await restart()).session("chat").send("two").result;
  expect(provider.requests.map(({ prompt }) => /one|job|two/.exec(prompt)?.[0])).toEqual(["one", "one", "job", "two"]);
});

test("a tenant's backlog is not run with the default keys because its session is used", async () => {
  const { runtime, provider, restart } = await startBot({ steps: [{ end: "stall" }] });
  const options = { auth: { scripted: "tenant-key" } };
  runtime.agent("tenant", options).session("chat").send("Hi");
  await provider.received(1);
  await runtime.close({ timeoutMs: 0 });

  const next = await restart();
  const session = next.agent("tenant").session("chat");
  await expect(session.send("More").accepted).rejects.toThrow(/runtime.agent\("tenant", options\)/);
  await expect(session.prewarm()).rejects.toThrow(/options/);
  await session.delete();
  expect([provider.requestCount, await next.sessions()]).toEqual([1, []]);
});

test.each([{ signal: {} }, { onBlockReply: "yes" }, { timeoutMs: "500" }, { trigger: "boss" }])(
  "the option %o is refused, and the session goes on",
  async (options: any) => {
    const { session } = await startBot();
    const { error } = await session.send("one", options).result;
    expect(error).toMatchObject({ code: "invalid_option", message: expect.stringContaining(Object.keys(options)[0]) });
    expect((await session.send("two").result).status).toBe("answered");
  },
);
