import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { compactEmbeddedPiSessionDirect, FailoverError, runEmbeddedPiAgent } from "../../../runtime/index.ts";
import { storedMessages } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { data, rawServer } from "../pi/wire/calls.ts";
import { embed } from "./embed.ts";

test("two calls with one run id are two turns of one conversation", async () => {
  const { provider, params } = await embed({ steps: ["Hi.\nMEDIA:https://example.com/a.png", "再见"] });
  const sent: unknown[] = [];
  const onBlockReply = async ({ text, mediaUrls }: any) => sent.push([text, mediaUrls]);
  const result = await runEmbeddedPiAgent({ ...params, onBlockReply });
  await runEmbeddedPiAgent({ ...params, prompt: "帮我", onBlockReply });

  expect(sent).toEqual([
    ["Hi.", ["https://example.com/a.png"]],
    ["再见", undefined],
  ]);
  expect(result).toMatchObject({
    runId: "run-abc",
    meta: { agentMeta: { sessionId: "user-123", provider: "anthropic", model: "claude-sonnet-4-6" } },
  });
  expect(storedMessages(params.sessionFile)).toHaveLength(4);
  expect(provider.requests[1]).toMatchObject({ key: "sk-test", model: "claude-sonnet-4-6", messages: { length: 3 } });
});

test("a key and an address in the environment are enough", async () => {
  const { provider, params } = await embed();
  vi.stubEnv("ANTHROPIC_API_KEY", "sk-env");
  vi.stubEnv("ANTHROPIC_BASE_URL", provider.url);
  onTestFinished(() => void vi.unstubAllEnvs());
  await runEmbeddedPiAgent({ sessionFile: params.sessionFile, prompt: "Hello" });
  expect(provider.requests[0].key).toBe("sk-env");
});

test("each callback gets its part of the run", async () => {
  const { params } = await embed({
    steps: [
      {
        reasoning: "Hmm.",
        text: "Writing.",
        toolCalls: [{ name: "write", arguments: { path: "a.txt", content: "x" } }],
      },
      "Done.",
    ],
  });
  const names = [
    "onPartialReply",
    "onReasoningStream",
    "onToolResult",
    "onAgentEvent",
    "onBlockReplyFlush",
    "onAssistantMessageStart",
  ];
  const on = Object.fromEntries(names.map((name) => [name, vi.fn()]));
  await runEmbeddedPiAgent({ ...params, ...on, reasoningLevel: "stream", verboseLevel: "on" });

  expect(readFileSync(join(params.workspaceDir, "a.txt"), "utf8")).toBe("x");
  expect(on.onPartialReply).toHaveBeenCalledWith({ text: "Writing." });
  expect(on.onReasoningStream).toHaveBeenCalledWith({ text: "Hmm." });
  expect(on.onToolResult).toHaveBeenCalledWith({ text: expect.stringContaining("a.txt") });
  expect(on.onAgentEvent).toHaveBeenCalledWith({
    stream: "tool",
    data: expect.objectContaining({ phase: "result", name: "write", runId: "run-abc" }),
  });
  expect(on.onBlockReplyFlush).toHaveBeenCalledTimes(2);
  expect(on.onAssistantMessageStart).toHaveBeenCalledTimes(2);
});

test("it rejects with FailoverError when no model can answer, and resolves when aborted", async () => {
  const { params } = await embed({ respond: { fail: "quota" } });
  const agentDir = scratch();
  const error = await runEmbeddedPiAgent({ ...params, agentDir }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(FailoverError);
  expect(error).toMatchObject({
    reason: "quota",
    provider: "anthropic",
    model: "claude-sonnet-4-6",
    status: 400,
    attempts: [{ reason: "quota" }],
  });
  await expect(runEmbeddedPiAgent({ ...params, agentDir })).rejects.toMatchObject({ status: 402, attempts: [] });
  expect((await runEmbeddedPiAgent({ ...params, abortSignal: AbortSignal.abort() })).meta.aborted).toBe(true);
  await expect(runEmbeddedPiAgent({ ...params, prompt: "" })).rejects.toThrow(/prompt is empty/);
});

test("a session is compacted by hand", async () => {
  const { provider, params } = await embed({ respond: "A long answer. ".repeat(200) });
  expect(await compactEmbeddedPiSessionDirect(params)).toMatchObject({ ok: true, compacted: false });
  for (const prompt of ["one", "two", "three", "four", "five"]) await runEmbeddedPiAgent({ ...params, prompt });
  provider.queue("They counted to five.");
  const compacted = await compactEmbeddedPiSessionDirect({ ...params, customInstructions: "Keep the numbers." });

  expect(compacted).toMatchObject({ ok: true, compacted: true, meta: { calls: [{ purpose: "summary" }] } });
  expect(compacted.result!.tokensAfter).toBeLessThan(compacted.result!.tokensBefore);
  expect(JSON.stringify(provider.requests.at(-1)!.body)).toContain("Keep the numbers.");
  await runEmbeddedPiAgent(params);
  expect(provider.requests.at(-1)!.messages[0].text).toContain("They counted to five.");
});

test("a run has its own key, whichever call woke the session", async () => {
  const { params } = await embed();
  await compactEmbeddedPiSessionDirect({ ...params, sessionKey: undefined });
  expect((await runEmbeddedPiAgent(params)).sessionKey).toBe(params.sessionKey);
});

test("an answer that comes whole, with no deltas, is delivered", async () => {
  const { params } = await embed();
  const item = { type: "message", id: "m", content: [{ type: "output_text", text: "<think>Hm.</think>All at once." }] };
  const server = await rawServer(
    data({ type: "response.output_item.added", item: { ...item, content: [] } }) +
      data({ type: "response.output_item.done", item }) +
      data({ type: "response.completed", response: { status: "completed" } }),
  );
  const config: any = { models: { providers: { local: { baseUrl: server.url, api: "openai-responses" } } } };
  const { payloads } = await runEmbeddedPiAgent({ ...params, config, provider: "local", model: "any" });
  expect(payloads).toMatchObject([{ text: "All at once." }]);
});

test("a caller that names its own folders needs no state folder", async () => {
  const { params } = await embed({ steps: [{ fail: "overloaded" }, "Hello."] });
  const stateDir = join(scratch(), "state");
  vi.stubEnv("PI_REACTOR_STATE_DIR", stateDir);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await runEmbeddedPiAgent({ ...params, agentDir: scratch() })).status).toBe("answered");
  expect(existsSync(stateDir)).toBe(false);
});

test("a host can throw a FailoverError of its own", () => {
  const details = { reason: "rate_limit", provider: "a", model: "b", profileId: "a:work", status: 429 } as const;
  expect(new FailoverError("Slow down.", details)).toMatchObject({
    ...details,
    message: "Slow down.",
    code: "rate_limit",
    retryable: true,
    attempts: [],
    result: { status: "failed" },
  });
});

test.each([
  ["is answered", "Hello.", ["start", "reply", "end"]],
  ["fails", { fail: "quota" }, ["start", "error"]],
])("a run that is retried and %s has one lifecycle", async (_name, last, expected) => {
  const { ask } = await embed({ steps: [{ fail: "overloaded" }, last] });
  const events: any[] = [];
  const onAgentEvent = ({ stream, data }: any) => /lifecycle|assistant/.test(stream) && events.push(data);
  await ask({ onAgentEvent, agentDir: scratch() }).catch(() => {});
  expect(events.map(({ phase }) => phase)).toEqual(expected);
  expect(events.at(-1).error).toEqual(expected.includes("error") ? expect.stringContaining("credit") : undefined);
});

test("onAgentEvent hears of turns, a tool's progress and the compaction after an overflow", async () => {
  const { ask, provider } = await embed({
    respond: "A long answer. ".repeat(200),
    config: { agents: { defaults: { sandbox: { mode: "off" }, compaction: { keepRecentTokens: 0 } } } },
  });
  for (const prompt of ["one", "two", "three", "four", "five"]) await ask({ prompt });
  provider.queue({ fail: "context_overflow" }, "GIST", {
    toolCalls: [{ name: "exec", arguments: { command: "echo hi" } }],
  });
  const heard: string[] = [];
  await ask({
    onAgentEvent: ({ stream, data }: any) =>
      /turn|tool|compaction/.test(stream) && heard.push(`${stream} ${data.phase}`),
  });
  expect(heard.slice(heard.indexOf("compaction start"))).toEqual([
    ...["compaction start", "compaction end", "turn start", "tool start", "tool update", "tool result", "turn end"],
    ...["turn start", "turn end"],
  ]);
});
