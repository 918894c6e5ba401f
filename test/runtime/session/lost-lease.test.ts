import { expect, test, vi } from "vitest";
import { collect, gate, startBot, storedMessages, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { removeLeases } from "../../support/state-database.ts";

const chunking = { minChars: 3, maxChars: 100 };

test("whichever event the lease is lost at, the answer is finished, said once and stored once", async () => {
  const heard = new Map<string, Map<string, string>>();
  const results = new Map<string, string>();
  const pay = toolNamed("pay");
  const { runtime, stateDir } = await startBot({
    tools: [pay],
    respond: ({ messages, prompt }) =>
      messages.some(({ role }) => role === "tool")
        ? { text: "One.\n\nTwo.\n\nThree.", delayMs: 0, deltaSize: 6 }
        : { toolCalls: [{ name: "pay", arguments: { note: prompt } }] },
    onBlockReply: ({ sessionKey, id, text }) =>
      heard.set(sessionKey, (heard.get(sessionKey) ?? new Map()).set(id, text)),
    onResult: ({ sessionKey, status, error }) => results.set(sessionKey, error?.code ?? status),
  });
  const whole = runtime.session("whole").send("whole", { chunking });
  const events = collect(whole.lifecycle$);
  await whole.result;

  // One after another up to the loss, since that takes every session's lease. The retries then go side by side.
  const keys = events.map((_, at) => `chat-${at}`);
  for (const [at, key] of keys.entries()) {
    const run = runtime.session(key).send(key, { chunking });
    let seen = 0;
    run.lifecycle$.subscribe(() => seen++ === at && removeLeases(stateDir));
    await run.result;
    await vi.waitFor(() => expect(results.get(key), events[at].type).toBe("answered"), {
      timeout: 10_000,
      interval: 10,
    });
    expect([...heard.get(key)!.values()], events[at].type).toEqual(["One.", "Two.", "Three."]);
    expect(pay.calls.filter(({ note }: any) => note === key)).toHaveLength(1);
  }
  for (const file of transcriptFiles(stateDir)) {
    const said = storedMessages(file).filter((line) => line.startsWith("assistant") && !line.includes("pay()"));
    expect(said).toEqual(["assistant: One.\n\nTwo.\n\nThree."]);
  }
}, 120_000);

test("a process that lost its lease while it waited in approveToolCall does not run the tool too", async () => {
  const { opened, open } = gate();
  const asked = gate();
  const pay = toolNamed("pay");
  const { session, restart, stateDir } = await startBot({
    tools: [pay],
    steps: [{ toolCalls: [{ name: "pay" }] }, "Paid."],
    approveToolCall: () => Promise.try(asked.open).then(() => opened.then(() => true)),
  });
  const stale = session.send("Pay");
  await asked.opened;
  removeLeases(stateDir);
  const [run] = await (await restart({ approveToolCall: () => true })).resume();
  expect((await run.result).status).toBe("answered");
  open();
  expect((await stale.result).error?.code).toBe("lease_lost");
  expect(pay.calls).toHaveLength(1);
});

test("a subagent that fails after its lease is lost leaves the report to the next holder", async () => {
  let searches = 0;
  const lost = gate();
  const { session, provider, stateDir } = await startBot({
    steps: [{ toolCalls: [{ name: "sessions_spawn", arguments: { task: "Search" } }] }],
    respond({ prompt }) {
      if (!prompt.startsWith("Search")) return "Noted.";
      return searches++ === 0 ? { error: { status: 400, message: "Bad request." }, gate: lost.opened } : "Found it.";
    },
  });
  await session.send("Delegate").result;
  await vi.waitFor(() => expect(searches).toBe(1), 10_000);
  removeLeases(stateDir);
  lost.open();
  const report = () => provider.requests.find(({ prompt }) => prompt.startsWith("The subagent"))?.prompt;
  expect(await vi.waitUntil(report, 10_000)).toContain("Found it.");
});

test("a result that could not be stored under a lost lease is not passed off as the run's", async () => {
  const { opened, open } = gate();
  const { session, provider, stateDir } = await startBot({
    steps: [{ error: { status: 400, message: "Bad request." }, gate: opened }],
  });
  const run = session.send("Hi");
  await provider.received(1);
  removeLeases(stateDir);
  open();
  expect((await run.result).error?.code).toBe("lease_lost");
});

test("a call that had not begun at a restart is asked about again and made, with no word of an unknown outcome", async () => {
  const asked = gate();
  const pay = toolNamed("pay");
  const { session, runtime, restart, provider } = await startBot({
    tools: [pay],
    steps: [{ toolCalls: [{ name: "pay" }] }],
    approveToolCall: () => new Promise(asked.open),
  });
  session.send("Pay");
  await asked.opened;
  await runtime.close({ timeoutMs: 0 });
  const approveToolCall = vi.fn(() => true);
  await (await (await restart({ approveToolCall })).resume())[0].result;
  expect([approveToolCall.mock.calls.length, pay.calls.length]).toEqual([1, 1]);
  expect(provider.requests[1].toolResults).toMatchObject([{ text: "done" }]);
});
