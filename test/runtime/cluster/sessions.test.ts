import { expect, test } from "vitest";
import { collect, gate, textsOf, toolNamed } from "../../support/bot.ts";
import { usePostgres } from "../../support/postgres.ts";
import { calls, eventually, said, startCluster } from "./rig.ts";

const postgres = usePostgres();
const echo = ({ prompt }: any) => `Re ${prompt}`;

test("a run looks to a caller as it does in one process", async (context) => {
  const results: any[] = [];
  const { runtime, session, rows } = await startCluster(await postgres(context), {
    tools: [toolNamed("look")],
    steps: [
      { reasoning: "Hmm.", text: "Looking.", ...calls("look") },
      { text: "Found 🙂\0 it.", delayMs: 60, deltaSize: 4 },
    ],
    onResult: (result) => results.push(result),
  });
  const [states, events] = [collect(session.state$), collect(runtime.events$)];
  const run = session.send("Where?", { context: { ticket: 7 }, reasoningLevel: "stream" });
  const [partials, reasoning, tools] = [collect(run.partials$), collect(run.reasoning$), collect(run.tools$)];
  expect(session.activeRuns()).toEqual([run]);

  expect(await run.result).toMatchObject({ status: "answered", context: { ticket: 7 }, runId: run.id });
  expect(collect(run.replies$).map(({ text }) => text)).toEqual(["Looking.", "Found 🙂\0 it."]);
  expect(partials.some((text) => text.startsWith("Foun"))).toBe(true);
  expect(reasoning.join("")).toContain("Hmm.");
  expect(tools).not.toEqual([]);
  expect(states).toEqual(expect.arrayContaining(["idle", "attempting"]));
  expect(states.at(-1)).toBe("idle");
  const landmarks = events.map(({ type }) => type).filter((type) => /^(run_|reply|tool_execution_end)/.test(type));
  expect(landmarks).toEqual(["run_queued", "run_start", "reply", "tool_execution_end", "reply", "run_end"]);
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  expect(results).toEqual([await run.result]);
  expect(await session.run(run.id)?.result).toEqual(await run.result);
  expect(await runtime.sessions()).toMatchObject([{ key: "chat" }]);
});

test("a long reply arrives whole", async (context) => {
  const text = Array.from({ length: 300 }, (_, index) => `${index} ${"é🙂 ".repeat(100)}end.`).join("\n\n");
  const { session } = await startCluster(await postgres(context), { respond: { text, deltaSize: 2000 } });
  const run = session.send("Go");
  await run.result;
  expect(
    collect(run.replies$)
      .map((reply) => reply.text)
      .join("\n\n"),
  ).toBe(text);
});

test("messages are answered in order by whichever worker, and one sent twice is one run", async (context) => {
  const { session, provider, restart } = await startCluster(await postgres(context), { workers: 2, respond: echo });
  const prompts = Array.from({ length: 12 }, (_, index) => `m${index}`);
  for (const prompt of prompts.slice(0, 6)) await session.send(prompt, { messageId: prompt }).result;
  await Promise.all(prompts.slice(6).map((prompt) => session.send(prompt).result));
  expect(await said(session)).toEqual(prompts.flatMap((prompt) => [`user: ${prompt}`, `assistant: Re ${prompt}`]));
  expect(provider.requests.at(-1)!.messages).toHaveLength(23);

  const heard: unknown[] = [];
  const other = await restart({ onBlockReply: (reply) => heard.push(reply) });
  expect(await textsOf(other.session("chat").send("m0", { messageId: "m0" }))).toEqual(["Re m0"]);
  expect([provider.requestCount, heard]).toEqual([12, []]);
});

test("the worker waits for the caller's callback before a tool runs", async (context) => {
  const steps: string[] = [];
  const { session } = await startCluster(await postgres(context), {
    tools: [toolNamed("act", () => steps.push("tool"))],
    steps: [{ text: "Acting.", ...calls("act") }, "Done."],
  });
  const onBlockReply = async ({ text }: any) => {
    await new Promise((resolve) => setTimeout(resolve, 300));
    steps.push(text);
  };
  await session.send("Go", { onBlockReply }).result;
  expect(steps).toEqual(["Acting.", "tool", "Done."]);
});

test("a callback that throws fails the run, and the runtime's is offered the reply again", async (context) => {
  const offered: string[] = [];
  const { session, provider, rows } = await startCluster(await postgres(context), {
    respond: echo,
    onBlockReply({ id }) {
      if (offered.push(id) < 3) throw new Error("The chat is down");
    },
  });
  const run = session.send("Hi");
  expect((await run.result).error).toMatchObject({
    code: "delivery",
    message: expect.stringContaining("The chat is down"),
    undelivered: [`${run.id}:0`],
  });
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  expect([offered, provider.requestCount]).toEqual([Array(3).fill(`${run.id}:0`), 1]);
});

test("abort reaches the worker, from the run, a signal or another caller", async (context) => {
  const { session, provider, restart } = await startCluster(await postgres(context), { respond: { end: "stall" } });
  const other = (await restart()).session("chat");
  const controller = new AbortController();
  const ways = [(run: any) => run.abort(), () => session.abort(), () => other.abort(), () => controller.abort()];
  for (const [index, abort] of ways.entries()) {
    const run = session.send("Wait", { signal: controller.signal });
    await provider.received(index + 1);
    await abort(run);
    expect((await run.result).status).toBe("aborted");
  }
  await eventually(() => expect(provider.openConnections).toBe(0));
});

test.for(["replies$", "onBlockReply"])("an aborted run's history keeps what came by %s", async (way, context) => {
  const parts = ["The first part.", "The second part.", "The third part."];
  const { session } = await startCluster(await postgres(context), {
    respond: { text: `${parts.join("\n\n")}\n\nAnd`, end: "stall" },
  });
  const seen = gate();
  const hear = ({ seq }: any) => void (seq === 2 && seen.open());
  const chunking = { minChars: 10, maxChars: 100 };
  const run = session.send("Go", { chunking, ...(way === "onBlockReply" && { onBlockReply: hear }) });
  if (way === "replies$") run.replies$.subscribe(hear);
  await seen.opened;
  await session.abort();
  expect(await said(session)).toEqual(["user: Go", `assistant: ${parts.join("\n\n")}`]);
});

test("steering and interrupting reach the run under way", async (context) => {
  const [entered, held] = [gate(), gate()];
  const slow = toolNamed("slow", () => {
    entered.open();
    return held.opened;
  });
  const { session, provider } = await startCluster(await postgres(context), {
    workers: 2,
    tools: [slow],
    steps: [calls("slow"), echo, { end: "stall" }, echo],
  });
  const first = session.send("Go");
  await entered.opened;
  const steer = session.steer("Left");
  await new Promise((queued) => steer.events$.subscribe(queued));
  held.open();
  expect(await textsOf(first)).toEqual([expect.stringContaining("Left")]);
  expect((await steer.result).mergedInto).toBe(first.id);

  const stalled = session.send("Wait");
  await provider.received(3);
  expect((await session.send("Stop", { queueMode: "interrupt" }).result).status).toBe("answered");
  expect((await stalled.result).status).toBe("aborted");
});

test("branch, compact, reset and delete keep their place among the messages", async (context) => {
  const { session, runtime, provider, rows } = await startCluster(await postgres(context), {
    workers: 2,
    respond: ({ prompt }: any) => (prompt.length > 9 ? "A summary." : `Re ${prompt} ${"word ".repeat(150)}`),
    defaults: { compaction: { keepRecentTokens: 1 } },
  });
  const prompts = async () => (await said(session)).filter((line) => line.startsWith("user"));
  await Promise.all([session.send("one").result, session.send("two").result]);
  await expect(session.branch("nowhere")).rejects.toMatchObject({ code: "unknown_entry" });
  await Promise.all([session.branch((await session.history())[1]!.id), session.send("three").result]);
  expect(await prompts()).toEqual(["user: one", "user: three"]);

  for (const prompt of "abcdef") await session.send(prompt).result;
  const states = collect(session.state$);
  expect(await session.compact()).toMatchObject({ ok: true, compacted: true });
  expect(states).toContain("compacting");

  await Promise.all([session.send("four").result, session.reset(), session.send("five", { messageId: "5" }).result]);
  expect(await prompts()).toEqual(["user: five"]);

  provider.queue({ end: "stall" });
  const doomed = session.send("six");
  await provider.received(provider.requestCount + 1);
  await Promise.all([session.delete(), session.send("again", { messageId: "5" }).result]);
  expect([(await doomed.result).status, await prompts()]).toEqual(["aborted", ["user: again"]]);

  await session.delete();
  expect(await runtime.sessions()).toEqual([]);
  await eventually(async () => {
    for (const table of ["sessions", "runs", "errands", "transcript_lines"]) expect(await rows(table)).toEqual([]);
    expect(await rows("job", "WHERE name = 'sessions'")).toEqual([]);
  });
});

test("with no worker, messages wait up to the cap, and can be aborted or time out", async (context) => {
  const { session, addWorker, provider } = await startCluster(await postgres(context), {
    workers: 0,
    respond: echo,
    config: { messages: { queue: { cap: 2 } } },
  });
  const [kept, aborted, late] = [session.send("a"), session.send("b"), session.send("c", { timeoutMs: 1500 })];
  await expect(session.send("d").accepted).rejects.toMatchObject({ code: "queue_full" });
  aborted.abort();
  expect((await aborted.result).status).toBe("aborted");
  expect((await late.result).error?.code).toBe("deadline");
  await addWorker();
  expect([await textsOf(kept), provider.requestCount]).toEqual([["Re a"], 1]);
});

test("any string serves as a key, an agent, a message or a reason", async (context) => {
  const odd = `'"\\ \0 \ud800 ${"x".repeat(9000)}`;
  const { runtime } = await startCluster(await postgres(context), { respond: "Fine." });
  const session = runtime.agent("a/b \0", { systemPrompt: odd }).session(odd);
  const onBlockReply = () => Promise.reject(new Error(odd));
  const result = await session.send(odd, { messageId: odd, context: odd, onBlockReply }).result;
  expect(result).toMatchObject({ sessionKey: odd, context: odd, error: { code: "delivery" } });
  await session.reset();
  expect(await session.history()).toEqual([]);
});

test("a callback may send to its own session, or abort it", async (context) => {
  const { session } = await startCluster(await postgres(context), { respond: echo });
  const later: any[] = [];
  await session.send("a", { onBlockReply: () => later[later.push(session.send("b")) - 1].accepted }).result;
  expect(await textsOf(later[0])).toEqual(["Re b"]);
  expect((await session.send("c", { onBlockReply: () => session.abort() }).result).status).toBe("aborted");
});
