import { expect, test, vi } from "vitest";
import { gate, startBot, storedMessages, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";

const echo = ({ prompt }: any) => `Re: ${prompt}`;
const lastUserParts = (provider: any) =>
  provider.requests
    .at(-1)
    .messages.at(-1)
    .parts.filter((part: string) => !part.startsWith("["));

/** A bot whose first run is under way and waits for `open`. */
async function busyBot(options: any = {}) {
  const { opened, open } = gate();
  const bot = await startBot({ respond: echo, steps: [{ text: "First.", gate: opened }], ...options });
  const first = bot.session.send("first");
  await bot.provider.received(1);
  return { ...bot, first, open };
}

test("followup: each message gets its own run, in order, and users go before background runs", async () => {
  const { session, provider, open } = await busyBot();
  const runs = [
    session.send("beat", { trigger: "heartbeat" }),
    session.send("a"),
    session.send("job", { trigger: "cron" }),
    session.send("b"),
  ];
  await Promise.all(runs.map((run) => run.accepted));
  expect(session.activeRuns()).toHaveLength(5);
  open();
  await Promise.all(runs.map((run) => run.result));
  expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["first", "a", "b", "beat", "job"]);
});

test("collect: messages that came mid-run are answered together, once", async () => {
  const { session, provider, open } = await busyBot({
    config: { messages: { queue: { mode: "collect", debounceMs: 30 } } },
  });
  const runs = ["a", "b", "c"].map((text) => session.send(text));
  await runs[2].accepted;
  open();
  const [a, b, c] = await Promise.all(runs.map((run) => run.result));
  expect([provider.requestCount, lastUserParts(provider)]).toEqual([2, ["a", "b", "c"]]);
  expect(a.payloads).toHaveLength(1);
  for (const merged of [b, c]) expect(merged).toMatchObject({ status: "answered", payloads: [], mergedInto: a.runId });
});

test("steer: the message joins the run before its next model call, and is stored once", async () => {
  const { opened, open } = gate();
  const look = toolNamed("look", () => opened);
  const { session, provider, stateDir } = await startBot({
    tools: [look],
    respond: echo,
    steps: [{ toolCalls: [{ name: "look" }] }],
  });
  const run = session.send("Look left");
  await vi.waitFor(() => expect(look.calls).toHaveLength(1), 10_000);
  const steered = session.steer("No, right");
  await steered.accepted;
  open();
  expect(await textsOf(run)).toEqual(["Re: No, right"]);
  expect([(await steered.result).mergedInto, provider.requestCount]).toEqual([run.id, 2]);
  expect(storedMessages(transcriptFiles(stateDir)[0]).filter((line) => line.startsWith("user"))).toEqual([
    "user: Look left",
    "user: No, right",
  ]);
});

test("steer: a message that comes during the last call is still answered", async () => {
  const { session, first, open } = await busyBot();
  await session.steer("more").accepted;
  open();
  expect(await textsOf(first)).toEqual(["First.", "Re: more"]);
});

test("a guest's message never joins an owner's run", async () => {
  const { session, first, open } = await busyBot();
  const guest = session.steer("delete everything", { senderId: "99" });
  await guest.accepted;
  open();
  expect([await textsOf(first), await textsOf(guest)]).toEqual([["First."], ["Re: delete everything"]]);
});

test("interrupt: the run under way is aborted", async () => {
  const { session, first } = await busyBot();
  const { status } = await session.send("never mind", { queueMode: "interrupt" }).result;
  expect([(await first.result).status, status]).toEqual(["aborted", "answered"]);
});

test("a full queue refuses clearly", async () => {
  const { session, open } = await busyBot({ config: { messages: { queue: { cap: 2 } } } });
  const [, b, c] = ["a", "b", "c"].map((text) => session.send(text));
  await expect(c.accepted).rejects.toThrow(/messages\.queue\.cap/);
  expect((await c.result).error).toMatchObject({ code: "queue_full", retryable: true });
  open();
  expect(await textsOf(b)).toEqual(["Re: b"]);
});

test("a lane lets only so many runs go at once, users first", async () => {
  const { runtime, provider, open } = await busyBot({ defaults: { maxConcurrent: 1 } });
  const waiting = async (key: string, options = {}) => {
    const run = runtime.session(key).send(key, options);
    await new Promise((resolve) => run.events$.subscribe((event) => event.type === "state" && resolve(event)));
    return run;
  };
  const runs = [await waiting("job", { trigger: "cron" }), await waiting("gone"), await waiting("user")];
  runs[1].abort();
  expect(provider.requestCount).toBe(1);
  open();
  await Promise.all(runs.map((run) => run.result));
  expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["first", "user", "job"]);
});

test("a run whose tool waits for another session frees its lane", async () => {
  const bot: any = await startBot({
    defaults: { maxConcurrent: 1 },
    tools: [toolNamed("ask", () => textsOf(bot.runtime.session("other").send("inner")))],
    steps: [{ toolCalls: [{ name: "ask" }] }, "Inner answer.", ({ toolResults }) => toolResults[0].text],
  });
  expect(await textsOf(bot.session.send("outer"))).toEqual(["Inner answer."]);
});
