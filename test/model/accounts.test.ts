// What a run may spend, what it did spend, and what it says when nothing helped.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FailoverError, runEmbeddedPiAgent } from "../../runtime/index.ts";
import { writeProfiles } from "../runtime/auth/open-pool.ts";
import { startBot, toolNamed, WIRE_FORMATS } from "../support/bot.ts";
import { scratch } from "../support/scratch.ts";
import { ask, startTwoByTwo } from "./two-by-two.ts";

const DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const usage = { input: 1000, output: 100 };
/** Two cents for a call of that size. */
const priced = (id: string) => ({ id, cost: { input: 10, output: 100, cacheRead: 0, cacheWrite: 0 } });

describe.each(WIRE_FORMATS)("on %s", (api) => {
  test.each([{ toolRounds: 3 }, { tokens: 3000 }, { cost: 0.05 }])(
    "the budget %j stops a run before its next call, and the next run has its own",
    async (budget) => {
      const look = toolNamed("look");
      const respond = { toolCalls: [{ name: "look" }], usage };
      const bot = await startBot({ api, models: [priced("main")], tools: [look], respond, defaults: { budget } });
      for (const made of [3, 6]) {
        const { error } = await bot.session.send("Go on").result;
        expect(error).toMatchObject({ code: "budget", message: expect.stringContaining(Object.keys(budget)[0]) });
        expect([bot.provider.requestCount, look.calls.length]).toEqual([made, made]);
      }
    },
  );

  test("a tool's own model call is billed, and comes out of the budget", async () => {
    const workspace = scratch();
    writeFileSync(join(workspace, "dot.png"), Buffer.from(DOT, "base64"));
    const steps = [
      { toolCalls: [{ name: "image", arguments: { image: "dot.png" } }], usage },
      { text: "A dot.", usage },
    ];
    const defaults = { workspace, imageModel: "scripted/model", budget: { tokens: 2000 } };
    const { result } = await ask((await startBot({ api, steps, defaults })).session);
    expect(result.meta.calls.map(({ purpose }) => purpose)).toEqual(["answer", "image"]);
    expect(result.error?.code).toBe("budget");
  });

  test("the bill lists failed calls and summaries, and adds up", async () => {
    const { provider, session } = await startTwoByTwo({ api, models: [priced("main")] });
    for (const part of [1, 2, 3, 4]) await session.send(`Part ${part}. ${"Some background. ".repeat(200)}`).result;
    provider.queue(
      { fail: "rate_limit" },
      { fail: "context_overflow" },
      { text: "They talked.", usage },
      { text: "One,", finish: "length", usage },
      { text: " two.", usage },
    );
    const { meta } = await session.send("And?").result;
    const paid = { usage: { ...usage, total: 1100 }, cost: expect.closeTo(0.02) };
    expect(meta.calls).toMatchObject([
      { profileId: "scripted:a", purpose: "answer", outcome: "rate_limit", status: 429, cost: 0 },
      { profileId: "scripted:b", purpose: "answer", outcome: "context_overflow", status: 400, cost: 0 },
      { profileId: "scripted:b", purpose: "summary", outcome: "ok", ...paid },
      { profileId: "scripted:b", purpose: "answer", outcome: "length", ...paid },
      { profileId: "scripted:b", purpose: "answer", outcome: "ok", ...paid },
    ]);
    expect(meta.agentMeta).toMatchObject({ usage: { total: 3300 }, cost: expect.closeTo(0.06), compactionCount: 1 });
  });

  test("FailoverError holds every attempt, and a sentence for the user with none of the provider's words", async () => {
    const { provider, config } = await startTwoByTwo({ api, steps: [{ fail: "auth" }, { fail: "quota" }] });
    provider.when({ model: "spare" }, { error: { status: 404, message: "No such model in org-1234." } });
    const params = { config, agentDir: scratch(), sessionFile: join(scratch(), "chat.jsonl"), prompt: "Hello" };
    const error = await runEmbeddedPiAgent(params).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FailoverError);
    expect(error).toMatchObject({
      reason: "model_not_found",
      provider: "scripted",
      model: "spare",
      profileId: "scripted:b",
      status: 404,
      message: expect.stringContaining("org-1234"),
      attempts: [
        { model: "main", profileId: "scripted:a", reason: "auth", status: 401 },
        { model: "main", profileId: "scripted:b", reason: "quota" },
        { model: "spare", profileId: "scripted:b", reason: "model_not_found", status: 404 },
      ],
    });
    expect(error.userMessage).not.toMatch(/org-1234|404/);
    expect(`${error.stack} ${JSON.stringify(error)}`).not.toMatch(/sk-[ab]/);
  });
});

test("with every key cooling, a run fails at once and makes no request", async () => {
  const { provider, session } = await startTwoByTwo({ respond: { fail: "rate_limit", retryAfterSeconds: 600 } });
  await ask(session);
  const { result } = await ask(session);
  expect(result).toMatchObject({ error: { code: "rate_limit", retryable: true }, meta: { calls: [] } });
  expect(provider.requestCount).toBe(4);
});

test("a damaged profile file fails the run by name, stays as it is, and counts once mended", async () => {
  const { provider, session, stateDir } = await startBot();
  const damaged = '{ "version": 1, "profiles": { "scripted:mine": { "key": "sk-mine';
  const file = writeProfiles(stateDir, damaged);
  const { error } = await session.send("Hello").result;
  expect(error!.message).toContain(file);
  expect(JSON.stringify(error)).not.toContain("sk-mine");
  expect(readFileSync(file, "utf8")).toBe(damaged);

  writeProfiles(stateDir, `${damaged}", "type": "api_key", "provider": "scripted" } } }`);
  expect((await session.send("Hello").result).status).toBe("answered");
  expect(provider.requests.map(({ key }) => key)).toEqual(["sk-mine"]);
});
