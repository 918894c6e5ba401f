// Each of these settings is followed from the configuration to what the provider or the host sees.
import { expect, test } from "vitest";
import { collect, gate, startBot, textsOf, toolNamed } from "../../support/bot.ts";
import { botWith } from "../context/chat.ts";
import { assistant, call, result, user, words } from "../context/samples.ts";
import { briefed, skill } from "../prompt/briefed.ts";

const blockStreamingChunk = { minChars: 1 };

test.each([
  [{}, ["A", "B", "Anew."]],
  [{ blockStreamingBreak: "message_end" }, ["Anew."]],
])("with %j, a message that breaks off and its retry give %j", async (settings, texts) => {
  const steps = [{ text: "A\n\nB\n\nCut sho", fail: "overloaded" }, "Anew."] as const;
  const { session } = await startBot({ steps, defaults: { blockStreamingChunk, ...settings } });
  expect(await textsOf(session.send("Go"))).toEqual(texts);
});

test("blockStreamingCoalesce joins blocks that follow each other closely", async () => {
  const defaults = { blockStreamingChunk, blockStreamingCoalesce: { idleMs: 60_000 } };
  const { session } = await startBot({ respond: "A\n\nB", defaults });
  expect(await textsOf(session.send("Go"))).toEqual(["A\n\nB"]);
  expect(await textsOf(session.send("Go", { coalesceDelayMs: 0 }))).toEqual(["A", "B"]);
});

test("verboseDefault and thinkingDefault hold for a run that sets neither", async () => {
  const { session } = await startBot({
    tools: [toolNamed("look")],
    steps: [{ toolCalls: [{ name: "look" }] }],
    models: [{ id: "model", reasoning: true }],
    defaults: { verboseDefault: "on", thinkingDefault: "low" },
  });
  const run = session.send("Look");
  const tools = collect(run.tools$);
  expect((await run.result).meta.calls[0].thinkLevel).toBe("low");
  expect(tools[0].text).toBe("look");
});

test("timeoutSeconds ends a run that has no limit of its own", async () => {
  const { session } = await startBot({ respond: { end: "stall" }, defaults: { timeoutSeconds: 0.2 } });
  expect((await session.send("Go").result).error?.code).toBe("deadline");
});

test("subagents.maxConcurrent limits the lane of subagents, and no other", async () => {
  const { opened, open } = gate();
  const { runtime, provider } = await startBot({
    steps: [{ text: "At last.", gate: opened }],
    defaults: { subagents: { maxConcurrent: 1 } },
  });
  const send = (key: string, options = {}) => runtime.session(key).send(key, options).result;
  const first = send("first", { trigger: "subagent" });
  await provider.received(1);
  const second = send("second", { trigger: "subagent" });
  await send("user");
  expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["first", "user"]);
  open();
  expect(await Promise.all([first, second])).toMatchObject([{ status: "answered" }, { status: "answered" }]);
});

test("the profile messaging has the session tools, but for spawning", async () => {
  const { session, provider } = await startBot({ config: { tools: { profile: "messaging" } } });
  await session.send("Hi").result;
  expect(provider.requests[0].tools.sort()).toEqual([
    "session_status",
    "sessions_history",
    "sessions_list",
    "sessions_send",
  ]);
});

test.each([
  ["group:web", "web_fetch"],
  ["group:sessions", "session_status sessions_history sessions_list sessions_send sessions_spawn"],
  ["group:automation", "cron"],
  ["group:media", "image"],
])("%s allows %s", async (group, names) => {
  const { session, provider } = await startBot({
    models: [{ id: "model", input: ["text", "image"] }],
    config: { tools: { profile: "full", allow: [group] } },
  });
  await session.send("Hi").result;
  expect(provider.requests[0].tools.sort().join(" ")).toBe(names);
});

test("the full prompt has its sections in order", async () => {
  const { prompt } = await briefed(
    { "AGENTS.md": "Be kind.", "skills/tea/SKILL.md": skill("tea") },
    { defaults: { sandbox: { mode: "off" }, heartbeat: { every: "30m" } } },
  );
  expect((await prompt({ chat: { channel: "irc" } })).match(/(?<=^## ).*/gm)).toEqual([
    ...["Tools", "Calling tools", "Safety", "Command line", "Documentation", "Skills", "Memory", "Messaging"],
    ...["Reply tags", "Saying nothing", "Heartbeats", "Workspace", "Workspace files", "Runtime"],
  ]);
});

const WHOLE = words(5000).length;
const trimmed = expect.closeTo(3000, -3);

test.each([
  [{}, [trimmed, trimmed, WHOLE]],
  [{ ttl: "99999d" }, [WHOLE, WHOLE, WHOLE]],
  [{ keepLastAssistants: 5 }, [trimmed, WHOLE, WHOLE]],
  [{ softTrimRatio: 0.9 }, [WHOLE, WHOLE, WHOLE]],
  [{ softTrim: { maxChars: WHOLE } }, [WHOLE, WHOLE, WHOLE]],
  [{ softTrim: { headChars: 4000, tailChars: 2000 } }, [expect.closeTo(6000, -3), expect.closeTo(6000, -3), WHOLE]],
  [{ hardClearRatio: 0.01, minPrunableToolChars: 0, hardClear: { placeholder: "Gone." } }, [5, 5, WHOLE]],
])("contextPruning with %j leaves old results their lengths", async (settings, lengths) => {
  const turn = (id: string) => [
    user("ask"),
    assistant(call(id)),
    result(id, words(5000)),
    assistant("done", { timestamp: 0 }),
  ];
  const { session, requests } = await botWith(["a", "b", "c"].flatMap(turn), {
    models: [{ id: "model", contextWindow: 40_000 }],
    defaults: { contextPruning: { mode: "cache-ttl", ...settings } },
  });
  await session.send("Back again").result;
  expect(requests()[0].messages.flatMap(({ role, text }) => (role === "tool" ? text.length : []))).toEqual(lengths);
});
