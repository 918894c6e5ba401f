import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { collect, gate, NO_COMMANDS, startBot, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { png } from "../sandbox/png.ts";

const models = ["main", "spare", "cheap"];
const modelsOf = ({ requests }: any) => requests.map(({ model }: any) => model);

test("it is asked once before each call: retries, a tool's question and summaries too", async () => {
  const beforeModelCall = vi.fn((..._given: any[]) => true);
  const look = { name: "image", arguments: { image: "dot.png" } };
  const workspace = scratch();
  writeFileSync(join(workspace, "dot.png"), png(1, 1));
  const usage = { input: 100, output: 1 };
  const steps = [
    { fail: "overloaded" },
    { toolCalls: [look], usage },
    { text: "A dot.", usage },
    "It is a dot.",
  ] as const;
  const { session, provider } = await startBot({
    steps,
    beforeModelCall,
    defaults: { workspace, imageModel: "scripted/main" },
    models,
  });
  await session.send("Look. ".repeat(2000), { senderId: "u7" }).result;
  await session.send("Thanks").result;
  await session.compact();
  const calls = beforeModelCall.mock.calls.map(([call]) => call);
  expect(calls).toHaveLength(provider.requests.length);
  expect(calls.map(({ purpose }) => purpose)).toEqual(["answer", "answer", "image", "answer", "answer", "summary"]);
  expect(calls[3]).toMatchObject({ model: "scripted/main", spent: { tokens: 202, toolRounds: 1 } });
  expect(beforeModelCall.mock.calls[2][1]).toMatchObject({ agentId: "main", sessionKey: "chat", senderId: "u7" });
});

test.each([
  ["false", () => false, /refused a call to scripted\/main/],
  ["a throw", () => Promise.reject(new Error("The meter is down.")), /The meter is down/],
  ["no verdict", () => undefined, /must give true, false/],
  ["no answer", () => new Promise(() => {}), /beforeModelCall failed/],
  ["an unknown model", () => ({ model: "nowhere/nothing" }), /nowhere/],
])("%s refuses the call, and no fallback is tried", async (_name, beforeModelCall: any, message) => {
  const { session, provider } = await startBot({ models, beforeModelCall, defaults: { hookTimeoutSeconds: 0.05 } });
  const { error } = await session.send("Hello").result;
  expect(error).toMatchObject({ code: "call_refused", message: expect.stringMatching(message), retryable: false });
  expect(error!.userMessage).toBe("I am not allowed to answer right now.");
  expect(provider.requests).toEqual([]);
});

test("a refusal in mid-run has the host's words, and the session goes on", async () => {
  const steps = [{ toolCalls: [{ name: "look" }] }, "Again."];
  const beforeModelCall = ({ spent }: any) => spent.tokens === 0 || { refuse: "Your plan is used up." };
  const { session } = await startBot({ steps, beforeModelCall, tools: [toolNamed("look")] });
  expect((await session.send("Hello").result).error!.userMessage).toBe("Your plan is used up.");
  expect((await session.send("Hello").result).text).toBe("Again.");
});

test("a named model makes the call, and the run stays with it", async () => {
  const steps = [{ toolCalls: [{ name: "look" }] }, "Done."];
  const beforeModelCall = vi.fn(() => ({ model: "scripted/cheap" }));
  const bot = await startBot({ steps, models, beforeModelCall, tools: [toolNamed("look")], config: NO_COMMANDS });
  const run = bot.session.send("Hello");
  expect((await run.result).meta.agentMeta.model).toBe("cheap");
  expect(modelsOf(bot.provider)).toEqual(["cheap", "cheap"]);
  expect(beforeModelCall).toHaveBeenCalledTimes(2);
  expect(collect(run.notices$)).toMatchObject([{ kind: "redirected", from: "scripted/main", to: "scripted/cheap" }]);
});

test("a named model that fails is not got round, and its failure is the run's", async () => {
  const beforeModelCall = () => ({ model: "scripted/cheap" });
  const bot = await startBot({ respond: { fail: "model_not_found" }, models, beforeModelCall });
  expect((await bot.session.send("Hello").result).error!.code).toBe("model_not_found");
  expect(new Set(modelsOf(bot.provider))).toEqual(new Set(["cheap"]));
});

test("a host that always wants another model cannot keep a run going", async () => {
  const beforeModelCall = ({ model }: any) => ({
    model: model === "scripted/main" ? "scripted/spare" : "scripted/main",
  });
  const bot = await startBot({ respond: { fail: "overloaded" }, models: ["main", "spare"], beforeModelCall });
  expect((await bot.session.send("Hello").result).error!.code).toBe("overloaded");
  expect(modelsOf(bot.provider)).toEqual(["spare", "main", "spare"]);
});

test("the agent's and the runtime's both hold, and the runtime's judges the model that the agent's named", async () => {
  const { runtime, provider } = await startBot({ models, beforeModelCall: ({ model }) => model !== "scripted/spare" });
  const statusWith = async (verdict: any) =>
    (
      await runtime
        .agent("acme", { beforeModelCall: () => verdict })
        .session("a")
        .send("Hello").result
    ).status;
  for (const verdict of [false, { model: "scripted/spare" }]) expect(await statusWith(verdict)).toBe("failed");
  expect(await statusWith({ model: "scripted/cheap" })).toBe("answered");
  expect(modelsOf(provider)).toEqual(["cheap"]);
});

test("an abort does not wait for it", async () => {
  const asked = gate();
  const { session } = await startBot({ beforeModelCall: () => new Promise(asked.open) });
  const run = session.send("Hello");
  await asked.opened;
  run.abort();
  expect((await run.result).status).toBe("aborted");
});
