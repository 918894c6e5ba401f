import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collect, startBot, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { botWith, outcomes } from "./chat.ts";
import { turns, words } from "./samples.ts";

const OVERSTATED = [{ id: "local", contextWindow: 200_000 }];

test("a model of 4,096 tokens works with the default tools", async () => {
  const { session } = await startBot({ models: [{ id: "local", contextWindow: 4096 }], contextWindow: 4096 });
  for (let turn = 0; turn < 25; turn++) expect((await session.send(words(100)).result).error).toBeUndefined();
});

test("a message that no window holds is refused without a call, and the chat goes on", async () => {
  const { session, provider } = await startBot({ models: [{ id: "local", contextWindow: 8000 }] });
  expect((await session.send(words(9000)).result).error).toMatchObject({ code: "context_overflow" });
  expect(provider.requestCount).toBe(0);
  await session.send("Hi").result;
  expect(provider.requests[0].messages).toHaveLength(1);
});

test("a message that only the provider finds too long fails alone", async () => {
  const { session } = await botWith(turns(3), { models: OVERSTATED, contextWindow: 8000 });
  expect((await session.send(words(20_000)).result).error).toMatchObject({ code: "context_overflow" });
  expect((await session.send("Never mind").result).error).toBeUndefined();
});

test("the window that a provider states is believed, by the agent's other sessions too, and the host is told", async () => {
  const { session, runtime } = await botWith(turns(100, 500), { models: OVERSTATED, contextWindow: 8000 });
  const run = session.send("Hi");
  const notices = collect(run.notices$);
  expect(outcomes(await run.result).filter((outcome: string) => !outcome.endsWith("ok"))).toHaveLength(1);
  expect(notices[0].text).toContain("takes 8000 tokens, not 200000");
  for (let turn = 0; turn < 12; turn++) {
    expect(outcomes(await runtime.session("other").send(words(1000)).result)).not.toContain("answer context_overflow");
  }
});

test("a long history recovers under a window that was overstated forty times, though the provider names none", async () => {
  const { session, provider } = await botWith(turns(300, 500), { models: OVERSTATED });
  const tooLong = { error: { status: 400, message: "input is too long for the model" } };
  provider.respond(({ tokens }) => (tokens > 5000 ? tooLong : "Fine."));
  expect((await session.send("Hi").result).error).toBeUndefined();
});

test("a result that overflows by itself is shortened, and its tool is not run again", async () => {
  const dig = toolNamed("dig", () => words(20_000));
  const { session, provider } = await botWith([], { models: OVERSTATED, contextWindow: 8000, tools: [dig] });
  provider.queue({ toolCalls: [{ name: "dig", arguments: {} }] });
  expect(outcomes(await session.send("Dig").result)).toEqual(["answer ok", "answer context_overflow", "answer ok"]);
  expect(dig.calls).toHaveLength(1);
});

test("a fallback with a smaller window gets the history fitted to it", async () => {
  const { session, provider } = await botWith(turns(40, 500), {
    models: ["main", { id: "small", contextWindow: 8000 }],
    contextWindow: (model: string) => (model === "small" ? 8000 : 100_000),
  });
  provider.when({ model: "main" }, { fail: "model_not_found" });
  const result = await session.send("Hi").result;
  expect(result.meta.agentMeta).toMatchObject({ model: "small", compactionCount: 1 });
  expect(outcomes(result).join()).not.toContain("context_overflow");
});

test("a small fallback gets a prompt fitted to it", async () => {
  const workspace = scratch();
  for (const name of ["AGENTS.md", "SOUL.md", "USER.md"]) writeFileSync(join(workspace, name), words(3000));
  const { session } = await startBot({
    models: ["main", { id: "small", contextWindow: 8000 }],
    steps: [{ fail: "model_not_found" }],
    defaults: { workspace },
  });
  expect(await session.send("Hi").result).toMatchObject({
    status: "answered",
    meta: { agentMeta: { model: "small" } },
  });
});

test("groups and direct chats have their own history limits", async () => {
  const channels = { telegram: { botToken: "1:x", historyLimit: 1, dmHistoryLimit: 2 } };
  const { runtime, provider } = await startBot({ config: { channels } });
  const seenBy = async (key: string, chat?: any) => {
    for (const text of ["a", "b", "c", "d"]) await runtime.session(key).send(text, { chat }).result;
    return provider.requests.at(-1)?.messages.length;
  };
  expect(await seenBy("one", { channel: "telegram", groupId: "7" })).toBe(3);
  expect(await seenBy("main:telegram:group:7")).toBe(3);
  expect(await seenBy("main:telegram:42")).toBe(5);
  expect(await seenBy("main:slack:42")).toBe(7);
});
