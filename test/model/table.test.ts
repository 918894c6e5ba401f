// Each reason's answer, end to end, with expectations that were not derived from the chart.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { oauth } from "../../runtime/pi/oauth.ts";
import { startProvider, textsOf, toolNamed, WIRE_FORMATS } from "../support/bot.ts";
import { ask, BLOCKS, coolingOf, startTwoByTwo } from "./two-by-two.ts";

const HOUR = 3600;
const PASSING = ["overloaded", "timeout", "empty_reply", "unknown"] as const;

describe.each(WIRE_FORMATS)("on %s", (api) => {
  test.each([
    [undefined, 30],
    [20, 20],
    [HOUR, HOUR],
  ])(
    "rate_limit with Retry-After %s costs one request, and cools the key for %s s",
    async (retryAfterSeconds, lasts) => {
      const { provider, runtime, session } = await startTwoByTwo({ api });
      provider.when({ key: "sk-a" }, { fail: "rate_limit", retryAfterSeconds });
      const { calls, notices, states, result } = await ask(session);
      expect(calls).toEqual(["main a rate_limit", "main b ok"]);
      expect(states).not.toContain("backingOff");
      expect(notices).toMatchObject([{ kind: "rotated", reason: "rate_limit", from: "scripted:a", to: "scripted:b" }]);
      expect(await coolingOf(runtime, result)).toEqual([["a", "scripted/main", "rate_limit", lasts]]);
      expect((await ask(runtime.session("other"))).calls).toEqual(["main b ok"]);
      expect(provider.requestCount).toBe(3);
    },
  );

  test("rate_limit on every key takes the next model, with the first key again", async () => {
    const { provider, session } = await startTwoByTwo({ api });
    provider.when({ model: "main" }, { fail: "rate_limit" });
    const { calls, notices } = await ask(session);
    expect(calls).toEqual(["main a rate_limit", "main b rate_limit", "spare a ok"]);
    expect(notices.at(-1)).toMatchObject({ kind: "fell_back", from: "scripted/main", to: "scripted/spare" });
  });

  test("rate_limit with nothing left waits for a reset that is near and inside the deadline", async () => {
    const limitedFor = async (retryAfterSeconds: number, timeoutMs?: number) => {
      const steps = [{ fail: "rate_limit", retryAfterSeconds } as const];
      return ask((await startTwoByTwo({ api, keys: ["a"], models: ["main"], steps })).session, { timeoutMs });
    };
    const near = await limitedFor(1);
    expect(near.calls).toEqual(["main a rate_limit", "main a ok"]);
    const [first, second] = near.result.meta.calls;
    expect(second.startedAt - first.startedAt).toBeGreaterThanOrEqual(1000);
    for (const { result } of [await limitedFor(60), await limitedFor(50, 40_000)]) {
      expect(result).toMatchObject({
        error: { code: "rate_limit", retryable: true },
        meta: { calls: [{ status: 429 }] },
      });
    }
  });

  test("rate_limit on every model waits for the one that is due first", async () => {
    const steps = [600, 1].map((retryAfterSeconds) => ({ fail: "rate_limit", retryAfterSeconds }) as const);
    const { session } = await startTwoByTwo({ api, keys: ["a"], steps });
    expect((await ask(session)).calls).toEqual(["main a rate_limit", "spare a rate_limit", "spare a ok"]);
  });

  test("quota disables each key for that model, across a restart too", async () => {
    const { provider, runtime, session, restart } = await startTwoByTwo({ api });
    provider.when({ model: "main" }, { fail: "quota" });
    const { calls, result } = await ask(session);
    expect(calls).toEqual(["main a quota", "main b quota", "spare a ok"]);
    expect(await coolingOf(runtime, result)).toEqual(
      ["a", "b"].map((key) => [key, "scripted/main", "quota", 5 * HOUR]),
    );
    await runtime.close();
    const again = await ask((await restart()).session("chat"));
    expect(again.calls).toEqual(["spare a ok"]);
    expect(again.notices).toMatchObject([{ kind: "fell_back", reason: "quota" }]);
  });

  test("auth disables each key for every model, and another provider answers with its own", async () => {
    const otherApi = WIRE_FORMATS.find((other) => other !== api);
    const other = await startProvider();
    const { provider, config, restart } = await startTwoByTwo({ api, respond: { fail: "auth" } });
    Object.assign(config.models.providers, other.config({ api: otherApi, name: "other" }).models.providers);
    config.agents.defaults.model.fallbacks.push("other/model");
    const { calls, result } = await ask((await restart()).session("fresh"));
    expect(calls).toEqual(["main a auth", "main b auth", "model config ok"]);
    expect(result.meta.agentMeta).toMatchObject({ provider: "other", model: "model" });
    expect([...provider.requests, ...other.requests].map(({ key }) => key)).toEqual(["sk-a", "sk-b", "scripted-key"]);
    expect(JSON.stringify(result)).not.toMatch(/sk-[ab]/);
  });

  test("auth refreshes a login once, and disables it if it is refused again", async () => {
    const expires = Date.now() + 1000 * HOUR;
    let issued = 0;
    const refresh = vi.spyOn(oauth, "refresh");
    refresh.mockImplementation(async (profile) => ({ ...profile, access: `access-${++issued}` }));
    onTestFinished(() => refresh.mockRestore());
    const profiles = {
      "scripted:login": { type: "oauth", provider: "scripted", access: "access-0", refresh: "refresh-1", expires },
      "scripted:b": { type: "api_key", provider: "scripted", key: "sk-b" },
    };
    const refused = { fail: "auth" } as const;
    const steps = [refused, "Hello.", refused, refused];
    const { provider, session } = await startTwoByTwo({ api, config: { auth: { profiles } }, steps });
    expect((await ask(session)).notices).toMatchObject([{ kind: "refreshed", reason: "auth" }]);
    expect((await ask(session)).notices).toMatchObject([{ kind: "refreshed" }, { kind: "rotated", to: "scripted:b" }]);
    expect(provider.requests.map(({ key }) => key)).toEqual(["access-0", "access-1", "access-1", "access-2", "sk-b"]);
  });

  test.each(PASSING)("%s gets one retry, then the next model, and blames no key", async (fail) => {
    const { provider, runtime, session } = await startTwoByTwo({ api });
    const mend = provider.when({ model: "main" }, { fail });
    const { calls, notices, result } = await ask(session);
    expect(calls).toEqual([`main a ${fail}`, `main a ${fail}`, "spare a ok"]);
    expect(notices).toMatchObject(["retrying", "fell_back"].map((kind) => ({ kind, reason: fail })));
    expect(await coolingOf(runtime, result)).toEqual([]);
    mend();
    expect((await ask(session)).calls).toEqual(["main a ok"]);
  });

  test("the last model gets three retries, and a success gives them back", async () => {
    const down = { fail: "overloaded" } as const;
    const steps = [down, { toolCalls: [{ name: "look" }] }];
    const bot = await startTwoByTwo({ api, models: ["main"], tools: [toolNamed("look")], steps, respond: down });
    const { calls, result } = await ask(bot.session);
    expect(calls).toEqual(["main a overloaded", "main a ok", ...Array(4).fill("main a overloaded")]);
    expect(result.error).toMatchObject({ code: "overloaded", retryable: true });
    expect(result.error!.userMessage).not.toMatch(/overloaded|\d{3}|[{}]/i);
  });

  test("context_overflow compacts, then shortens tool results, then takes only a larger window", async () => {
    const windows = { main: 100_000, smaller: 50_000, larger: 200_000 };
    const { provider, session } = await startTwoByTwo({
      api,
      models: Object.entries(windows).map(([id, contextWindow]) => ({ id, contextWindow })),
      tools: [toolNamed("look", () => "Found. ".repeat(2000))],
    });
    for (const part of [1, 2, 3]) await session.send(`Part ${part}. ${"Some background. ".repeat(200)}`).result;
    provider.queue({ toolCalls: [{ name: "look" }] });
    provider.respond(({ tools, model }) =>
      tools.length === 0 ? "They talked." : model === "main" ? { fail: "context_overflow" } : "It fits.",
    );
    const { notices, result } = await ask(session);
    expect([...new Set(notices.map(({ kind }) => kind))]).toEqual(["compacted", "shortened", "fell_back"]);
    expect(result).toMatchObject({ payloads: [{ text: "It fits." }], meta: { agentMeta: { model: "larger" } } });
    expect(result.meta.agentMeta.compactionCount).toBeLessThanOrEqual(3);
    expect(provider.requests.map(({ model }) => model)).not.toContain("smaller");
  });

  test.each([
    ["Unsupported value: 'high' is not supported with this model. Supported values are: 'low'.", "low"],
    ["The reasoning effort 'high' is not supported.", "medium"],
    ["This model does not support thinking.", "off"],
  ])("thinking_unsupported (%s) goes to %s, which is remembered", async (message, used) => {
    const { runtime, session } = await startTwoByTwo({ api, steps: [{ error: { status: 400, message } }] });
    const { calls, notices, result } = await ask(session, { thinkLevel: "high" });
    expect(calls).toEqual(["main a thinking_unsupported", "main a ok"]);
    expect(notices).toMatchObject([{ kind: "lowered_thinking", from: "high", to: used }]);
    expect(result.meta.agentMeta.thinkLevel).toEqual({ asked: "high", used });
    const next = await ask(runtime.session("other"), { thinkLevel: "high" });
    expect(next.result.meta.calls).toMatchObject([{ thinkLevel: used, outcome: "ok" }]);
  });

  test.each(["model_not_found", "invalid_request"] as const)("%s takes the next model", async (fail) => {
    const { session } = await startTwoByTwo({ api, steps: [{ fail }] });
    expect((await ask(session)).calls).toEqual([`main a ${fail}`, "spare a ok"]);
  });

  test("invalid_request is tried once more without old reasoning", async () => {
    const steps = [{ reasoning: "A private thought.", text: "Hello." }, { fail: "invalid_request" } as const];
    const { provider, session } = await startTwoByTwo({ api, steps, defaults: { thinkingDefault: "low" } });
    await ask(session);
    expect((await ask(session)).calls).toEqual(["main a invalid_request", "main a ok"]);
    const sent = provider.requests.map(({ body }) => JSON.stringify(body).includes("A private thought."));
    expect(sent).toEqual([false, true, false]);
  });

  test("length runs no tool of that message, and carries on without repeating", async () => {
    const look = toolNamed("look");
    const steps = [{ text: "One.\n\nTwo, cut", toolCalls: [{ name: "look" }], finish: "length" } as const, " no more."];
    const { session } = await startTwoByTwo({ api, tools: [look], steps });
    const texts = await textsOf(session.send("Go", BLOCKS));
    expect(texts.join(" ")).toBe("One. Two, cut no more.");
    expect(look.calls).toEqual([]);
  });

  test("length a third time fails as truncated, with what was said", async () => {
    const { session } = await startTwoByTwo({
      api,
      respond: ({ index }) => ({ text: `Part ${index}. `, finish: "length" }),
    });
    const { calls, result } = await ask(session);
    expect(calls).toEqual(Array(3).fill("main a length"));
    expect(result).toMatchObject({ error: { code: "truncated" }, payloads: [{ text: "Part 0. Part 1. Part 2." }] });
  });

  test("content_filter fails and says so, unless the host opted in to other models", async () => {
    const steps = [{ fail: "content_filter" } as const];
    const { calls, result } = await ask((await startTwoByTwo({ api, steps })).session);
    expect(calls).toEqual(["main a content_filter"]);
    expect(result.error).toMatchObject({ code: "content_filter", userMessage: expect.stringMatching(/filter/) });
    const optedIn = await startTwoByTwo({ api, steps, defaults: { failoverOnContentFilter: true } });
    expect((await ask(optedIn.session)).calls).toEqual(["main a content_filter", "spare a ok"]);
  });

  test("an answer that talks of errors is an answer", async () => {
    const text = "Error 429: rate limit exceeded. The prompt is too long, and your credit balance is too low.";
    const { session } = await startTwoByTwo({ api, steps: [text] });
    expect(await textsOf(session.send("What does it say?"))).toEqual([text]);
  });
});
