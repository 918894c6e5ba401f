import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import {
  collect,
  gate,
  NO_COMMANDS,
  startBot,
  storedMessages,
  textsOf,
  toolNamed,
  transcriptFiles,
} from "../../support/bot.ts";

const chunking = { minChars: 5, maxChars: 100 };
const never = () => new Promise(() => {});

test("abort works at every event of a run, and the session goes on", async () => {
  const { runtime, provider } = await startBot({
    config: NO_COMMANDS,
    tools: [toolNamed("look")],
    respond: ({ messages, toolResults }) =>
      messages.at(-1)!.text.includes("Again") || toolResults.length > 0
        ? "Done."
        : { text: "Looking.", toolCalls: [{ name: "look" }] },
  });
  const whole = runtime.session("whole").send("Look");
  const events = collect(whole.events$);
  await whole.result;
  const beforeRecording = events.findIndex((event) => event.type === "state" && event.state === "recording");

  for (let at = -1; at < beforeRecording; at++) {
    const session = runtime.session(`chat-${at}`);
    const run = session.send("Look");
    let seen = 0;
    run.events$.subscribe(() => seen++ === at && run.abort());
    if (at < 0) run.abort();
    expect(await run.result, `at ${events[at]?.type}`).toMatchObject({ status: "aborted", meta: { aborted: true } });
    expect(await textsOf(session.send("Again"))).toEqual(["Done."]);
  }
  await vi.waitFor(() => expect(provider.openConnections).toBe(0));
});

test("a signal that has already fired makes no model call", async () => {
  const { session, provider } = await startBot();
  expect((await session.send("Hi", { signal: AbortSignal.abort() }).result).status).toBe("aborted");
  expect(provider.requestCount).toBe(0);
});

test("a request that was called off is not put to the model again with the next", async () => {
  const { session, provider, stateDir } = await startBot({ steps: [{ end: "stall" }] });
  const run = session.send("Delete everything");
  await vi.waitFor(() => expect(provider.requestCount).toBe(1));
  run.abort();
  await session.send("What time is it?").result;

  const [asked, calledOff, next] = provider.requests[1].messages.map(({ text }) => text);
  expect(asked).toContain("Delete everything");
  expect(calledOff).toContain("called off");
  expect(next).toMatch(/^What time is it/);
  expect(readFileSync(transcriptFiles(stateDir)[0], "utf8")).toContain('"stopReason":"aborted"');
  expect((await session.history()).map(({ role }) => role)).toEqual(["user", "user", "assistant"]);
});

test("the transcript of an aborted answer holds what the user saw", async () => {
  const { session, provider, stateDir } = await startBot({
    steps: [{ text: "Seen part.\n\nUnseen part", end: "stall" }],
  });
  const run = session.send("Go", { chunking });
  run.replies$.subscribe(() => run.abort());
  expect(await textsOf(run)).toEqual(["Seen part."]);
  await session.send("And?").result;
  expect(storedMessages(transcriptFiles(stateDir)[0]).slice(0, 3)).toEqual([
    "user: Go",
    "assistant: Seen part.",
    "user: And?",
  ]);
  expect(provider.requests[1].messages[1].text).toBe("Seen part.");
});

test.each([
  ["a provider that never answers", { steps: [{ end: "stall" as const }] }],
  ["a tool that ignores its signal", { tools: [toolNamed("hang", never)], steps: [{ toolCalls: [{ name: "hang" }] }] }],
  ["a callback that never returns", { onBlockReply: never }],
  ["an extension's hook that never returns", { extensions: [(pi: any) => pi.on("context", never)] }],
])("timeoutMs ends a run held up by %s", async (_name, options) => {
  const { session } = await startBot(options);
  expect(await session.send("Hi", { timeoutMs: 400 }).result).toMatchObject({
    status: "failed",
    error: { code: "deadline", retryable: true },
    meta: { aborted: true },
  });
});

test("timeoutMs covers the queue", async () => {
  const { session } = await startBot({ steps: [{ end: "stall" }] });
  const first = session.send("one");
  expect((await session.send("two", { timeoutMs: 50 }).result).error?.code).toBe("deadline");
  await session.abort();
  expect([(await first.result).status, session.activeRuns()]).toEqual(["aborted", []]);
});

test("abort does not wait for a session that another runtime holds", async () => {
  const { session, provider, restart } = await startBot({ steps: [{ end: "stall" }] });
  session.send("one");
  await provider.received(1);
  const run = (await restart()).session("chat").send("two");
  run.abort();
  expect((await run.result).status).toBe("aborted");
  await expect(run.accepted).rejects.toThrow(/before its message was stored/);
});

test("close lets runs finish", async () => {
  const { opened, open } = gate();
  const { session, runtime, provider } = await startBot({ steps: [{ text: "One.", gate: opened }, "Two."] });
  const runs = [session.send("one"), session.send("two")];
  await provider.received(1);
  const closed = runtime.close();
  open();
  await closed;
  expect(await Promise.all(runs.map(textsOf))).toEqual([["One."], ["Two."]]);
});

test("what close suspends, resume finishes: in order, and with nothing said twice", async () => {
  const sent: string[] = [];
  const { session, runtime, restart, stateDir } = await startBot({
    onBlockReply: ({ text, context }) => sent.push(`${context}: ${text}`),
    steps: [{ text: "First part.\n\nSec", end: "stall" }, "First part.\n\nSecond part.", "Two.", "Three."],
  });
  const runs = [session.send("one", { chunking, context: "a" }), session.send("two", { context: "b" })];
  await vi.waitFor(() => expect(sent).toHaveLength(1));
  await runtime.close({ timeoutMs: 0 });
  for (const run of runs) expect((await run.result).status).toBe("suspended");

  const next = await restart();
  const resumed = await next.resume();
  await next.session("chat").send("three", { context: "c" }).result;
  expect(resumed.map(({ id }) => id)).toEqual(runs.map(({ id }) => id));
  expect(await textsOf(resumed[0])).toEqual(["First part.", "Second part."]);
  expect(sent).toEqual(["a: First part.", "a: Second part.", "b: Two.", "c: Three."]);
  expect(storedMessages(transcriptFiles(stateDir)[0]).slice(0, 2)).toEqual([
    "user: one",
    "assistant: First part.\n\nSecond part.",
  ]);
});

test("a tenant's run is resumed only once the tenant has its options again", async () => {
  const options = { auth: { scripted: "tenant-key" } };
  const { runtime, provider, restart } = await startBot({ steps: [{ end: "stall" }] });
  runtime.agent("tenant", options).session("chat").send("Hi");
  await provider.received(1);
  await runtime.close({ timeoutMs: 0 });

  const next = await restart();
  expect(await next.resume()).toEqual([]);
  next.agent("tenant", options);
  await provider.received(2);
  expect(provider.requests[1].key).toBe("tenant-key");
});

test("a message sent just before a close with no time to spare is suspended, not refused", async () => {
  const { runtime, session, restart } = await startBot({ respond: "Hello." });
  const run = session.send("Hi");
  await runtime.close({ timeoutMs: 0 });
  await run.accepted;
  expect((await run.result).status).toBe("suspended");
  const [resumed] = await (await restart()).resume();
  expect(await textsOf(resumed)).toEqual(["Hello."]);
});
