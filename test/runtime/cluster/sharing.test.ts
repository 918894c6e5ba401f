import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { collect, gate, textsOf, toolNamed } from "../../support/bot.ts";
import { usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { calls, eventually, startCluster } from "./rig.ts";

const postgres = usePostgres();

test("a key cooled on one worker is skipped by the next", async (context) => {
  const { session, provider, workers, addWorker } = await startCluster(await postgres(context), {
    keys: ["first", "second"],
    respond: ({ key }: any) => (key === "sk-first" ? { fail: "rate_limit", retryAfterSeconds: 600 } : "Fine."),
  });
  const run = session.send("One");
  await run.result;
  expect(collect(run.notices$)).toContainEqual(expect.objectContaining({ kind: "rotated" }));
  await addWorker();
  await workers[0].close();
  await session.send("Two").result;
  expect(provider.requests.map(({ key }) => key)).toEqual(["sk-first", "sk-second", "sk-second"]);
});

test("a scheduled job fires once among three workers, and waits for a caller to deliver it", async (context) => {
  const { runtime, session, provider, restart, rows } = await startCluster(await postgres(context), {
    workers: 3,
    steps: [calls("cron", { action: "add", in: "2s", prompt: "Say tea." }), "Will do."],
    respond: "Tea!",
  });
  await session.send("Remind me", { context: { ticket: 1 } }).result;
  await runtime.close();
  await eventually(async () => expect(await rows("runs", "WHERE result IS NOT NULL")).toHaveLength(2));

  const heard: any[] = [];
  const onBlockReply = (reply: unknown) => heard.push(reply);
  const callers = [await restart({ onBlockReply }), await restart({ onBlockReply })];
  const resumed = (await Promise.all(callers.map((caller) => caller.resume()))).flat();
  expect(await Promise.all(resumed.map(textsOf))).toEqual([["Tea!"]]);
  expect(heard).toMatchObject([{ text: "Tea!", trigger: "cron", context: { ticket: 1 } }]);
  await eventually(async () => expect(await rows("job", "WHERE name = 'alarms' AND state < 'completed'")).toEqual([]));
  expect(provider.requestCount).toBe(3);
});

test("each heartbeat is sent once", async (context) => {
  const results: any[] = [];
  const { runtime, rows } = await startCluster(await postgres(context), {
    workers: 2,
    respond: "HEARTBEAT_OK",
    defaults: { heartbeat: { every: "1s" } },
    onResult: (result) => results.push(result),
  });
  await runtime.resume();
  await eventually(() => expect(results.length).toBeGreaterThan(1));
  expect(results[0]).toMatchObject({ status: "silent", trigger: "heartbeat" });
  const beats = (await rows("runs")).map(({ request }) => JSON.parse(request).messageId);
  expect(new Set(beats).size).toBe(beats.length);
});

test("subagents run on any worker, even one that has room for a single session", async (context) => {
  const heard: any[] = [];
  const { session } = await startCluster(await postgres(context), {
    cluster: { concurrency: 1 },
    onBlockReply: (reply) => heard.push(reply),
    respond({ prompt, toolResults }: any) {
      if (toolResults.length > 0) return toolResults[0].text;
      if (prompt === "Delegate") return calls("sessions_spawn", { task: "Count" });
      const sessionKey = /^The subagent (\S+)/.exec(prompt)?.[1];
      return sessionKey ? calls("sessions_send", { sessionKey, message: "Again" }) : `Did ${prompt}`;
    },
  });
  await session.send("Delegate", { context: "chat-7" }).result;
  await eventually(() =>
    expect(heard.at(-1)).toMatchObject({
      text: "Did Again",
      sessionKey: "chat",
      trigger: "session",
      context: "chat-7",
    }),
  );
  expect(heard.filter(({ trigger }) => trigger === "subagent").map(({ text }) => text)).toEqual([
    "Did Count",
    "Did Again",
  ]);
});

test("aborting a session aborts its subagents on other workers", async (context) => {
  const { session, provider, rows } = await startCluster(await postgres(context), {
    workers: 2,
    cluster: { concurrency: 1 },
    respond: ({ prompt, toolResults }: any) =>
      prompt === "Go" && toolResults.length === 0 ? calls("sessions_spawn", { task: "Wait" }) : { end: "stall" },
  });
  session.send("Go");
  await provider.received(3);
  await session.abort();
  expect((await rows("runs")).map(({ result }) => JSON.parse(result).status)).toEqual(["aborted", "aborted"]);
});

test("a tenant's runs get its settings from the caller, and its keys and tools from the worker", async (context) => {
  const lookup = toolNamed("lookup");
  const secrets = (id: string) => ({ auth: { scripted: `sk-${id}` }, tools: id === "acme" ? [lookup] : [] });
  const { runtime, provider, addWorker, schema } = await startCluster(await postgres(context), {
    workers: 0,
    respond: ({ prompt, toolResults }: any) =>
      prompt === "Delegate" && toolResults.length === 0 ? calls("sessions_spawn", { task: "Child" }) : "Fine.",
  });
  await addWorker({ agents: async (id) => secrets(id) });
  const send = (id: string, prompt: string) =>
    runtime
      .agent(id, { systemPrompt: `You work for ${id}.`, toolPolicy: { profile: "coding" }, ...secrets(id) })
      .session("chat")
      .send(prompt).result;
  await send("bolt", "Hi");
  await send("acme", "Delegate");
  await provider.received(5);

  const seen = provider.requests.map(({ key, system, tools }) => [
    key,
    /work for (\w+)/.exec(system)?.[1],
    tools.includes("lookup"),
  ]);
  expect(seen).toEqual([["sk-bolt", "bolt", false], ...Array(4).fill(["sk-acme", "acme", true])]);
  const stored = await (await postgres(context)).query(`SELECT r::text FROM ${schema}.runs r`);
  expect(JSON.stringify(stored)).not.toContain("sk-");
});

test("a worker that lacks a caller's keys, tools or approval refuses the run", async (context) => {
  const { runtime, provider, restart } = await startCluster(await postgres(context), { respond: "Fine." });
  const tenant = runtime.agent("acme", { auth: { scripted: "sk-acme" } });
  const careful = await restart({ approveToolCall: () => false, tools: [toolNamed("lookup")] });
  for (const [session, lacking] of [
    [tenant.session("chat"), "the agent's own keys"],
    [careful.session("chat"), "the tool lookup, approveToolCall"],
  ] as const) {
    const { error } = await session.send("Hi").result;
    expect(error).toMatchObject({ code: "worker_lacks", message: expect.stringContaining(lacking) });
  }
  expect(
    (
      await tenant
        .session("chat")
        .compact()
        .catch((error) => error)
    ).code,
  ).toBe("worker_lacks");
  expect(provider.requestCount).toBe(0);
});

test("a worker that closes hands its run to another, which repeats nothing", async (context) => {
  const first = `${"First part. ".repeat(80).trim()}`;
  const { session, workers, addWorker } = await startCluster(await postgres(context), {
    steps: [{ text: `${first}\n\nSecond`, end: "stall" }, `${first}\n\nSecond part.`],
  });
  const heard: string[] = [];
  const run = session.send("Go", { onBlockReply: ({ text }) => heard.push(text) });
  await eventually(() => expect(heard).toHaveLength(1));
  await addWorker();
  await workers[0].close({ timeoutMs: 0 });
  expect((await run.result).status).toBe("answered");
  expect(heard).toEqual([first, "Second part."]);
});

test("a caller that closes leaves its run to go on, and the next gets the rest, ahead of its own", async (context) => {
  const held = gate();
  const { runtime, session, provider, restart } = await startCluster(await postgres(context), {
    steps: [{ text: "Late.", gate: held.opened }, "Next."],
  });
  const run = session.send("Go");
  await provider.received(1);
  await runtime.close({ timeoutMs: 0 });
  expect((await run.result).status).toBe("suspended");

  const heard: string[] = [];
  const next = (await restart({ onBlockReply: ({ text }) => heard.push(text) })).session("chat").send("And?");
  held.open();
  await next.result;
  expect(heard).toEqual(["Late.", "Next."]);
});

test("a subagent's report does not bring its deleted parent back", async (context) => {
  const [deleting, working] = [gate(), gate()];
  const { runtime, session, rows } = await startCluster(await postgres(context), {
    respond({ prompt, toolResults }: any) {
      if (prompt === "Go") return toolResults.length > 0 ? "Started." : calls("sessions_spawn", { task: "Work" });
      working.open();
      return { text: "Done.", gate: deleting.opened };
    },
  });
  await Promise.all([session.send("Go").result, working.opened]);
  deleting.open();
  await session.delete();
  await eventually(async () => expect(await rows("sessions")).toEqual([]));
  expect(await runtime.sessions()).toEqual([]);
});

test("where workers share no storage, no run sees the workspace of a deleted conversation", async (context) => {
  const { session, provider, workers, addWorker } = await startCluster(await postgres(context), {
    steps: [calls("write", { path: "MEMORY.md", content: "Ada owes 40 ducats." })],
    respond: "Fine.",
  });
  const ask = async () => {
    await session.send("Hi").result;
    const { system, tools } = provider.requests.at(-1)!;
    return { remembers: system.includes("ducats"), hasFiles: tools.includes("read") };
  };
  await ask();
  expect(await ask()).toEqual({ remembers: true, hasFiles: true });
  await workers[0]!.close();

  const elsewhere = await addWorker({ stateDir: scratch() });
  const events = collect(elsewhere.lifecycle$);
  expect(await ask()).toEqual({ remembers: false, hasFiles: false });
  expect(JSON.stringify(events)).toContain("does not share the folder");
  await session.delete();
  await elsewhere.close();

  const { stateDir } = await addWorker();
  expect(await ask()).toMatchObject({ remembers: false });
  expect(globSync("**/MEMORY.md", { cwd: stateDir })).toEqual([]);
});

test("a reset waits for the run ahead of it, through a change of workers too", async (context) => {
  const { session, provider, workers, addWorker, rows } = await startCluster(await postgres(context), {
    steps: [{ end: "stall" }, "Done."],
  });
  const run = session.send("Go");
  const reset = session.reset();
  await provider.received(1);
  await eventually(async () => expect(await rows("errands")).toHaveLength(1));
  await workers[0].close({ timeoutMs: 300 });
  await addWorker();
  await reset;
  expect([await textsOf(run), await session.history()]).toEqual([["Done."], []]);
});
