import { setTimeout as sleep } from "node:timers/promises";
import {
  createAssistantMessageEventStream,
  fauxAssistantMessage,
  InMemoryCredentialStore,
} from "@earendil-works/pi-ai";
import { getBuiltinModel } from "@earendil-works/pi-ai/providers/all";
import { createAgentSession, ModelRuntime, SessionManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { expect, onTestFinished, test, vi } from "vitest";
import { subscribeEmbeddedPiSession } from "../../../runtime/index.ts";
import { startProvider, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

const blockReplyChunking = { minChars: 3, maxChars: 100 };

async function hostSession(steps: any[], tool: any = toolNamed("look")) {
  const provider = await startProvider({ steps });
  const credentials = new InMemoryCredentialStore();
  const modelRuntime = await ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  await modelRuntime.setRuntimeApiKey("anthropic", "sk-test");
  const { session } = await createAgentSession({
    cwd: scratch(),
    agentDir: scratch(),
    model: { ...getBuiltinModel("anthropic", "claude-sonnet-4-6"), baseUrl: provider.url },
    modelRuntime,
    sessionManager: SessionManager.inMemory(),
    settingsManager: SettingsManager.inMemory({ retry: { baseDelayMs: 1 }, cacheWarming: "off" }),
    tools: [tool.name],
    customTools: [{ ...tool, label: tool.name }],
  });
  return session;
}

test("replies are delivered before a tool runs and before the prompt resolves", async () => {
  const log: string[] = [];
  const session = await hostSession(
    [{ text: "<think>Hm.</think>Looking.", toolCalls: [{ name: "look" }] }, "[[reply:5]]Found."],
    toolNamed("look", () => log.push("tool")),
  );
  const onReasoningStream = vi.fn();
  const subscription = subscribeEmbeddedPiSession({
    session,
    reasoningMode: "on",
    onReasoningStream,
    onBlockReply: ({ text }) => sleep(20).then(() => log.push(text)),
  });
  await session.prompt("Look");
  subscription.unsubscribe();
  await session.prompt("Unheard");
  expect(log).toEqual(["Looking.", "tool", "Found."]);
  expect(onReasoningStream.mock.calls).toEqual([[{ text: "Hm." }]]);
});

test("what pi's own retry repeats is held back, but not what a later answer repeats", async () => {
  const text = "The first paragraph.\n\nThe second.";
  const session = await hostSession([{ text: "The first paragraph.\n\nThe sec", fail: "overloaded" }, text, text]);
  const { assistantTexts } = subscribeEmbeddedPiSession({ session, blockReplyChunking });
  await session.prompt("one");
  await vi.waitFor(() => expect(session.isStreaming).toBe(false));
  await session.prompt("two");
  expect(assistantTexts).toEqual([...text.split("\n\n"), ...text.split("\n\n")]);
});

test("a callback's failure is reported, and pi keeps the message", async () => {
  const session = await hostSession(["Hello."]);
  const onError = vi.fn();
  const subscription = subscribeEmbeddedPiSession({
    session,
    onError,
    onBlockReply: () => Promise.reject(new Error("down")),
  });
  await session.prompt("Hi");
  await expect(subscription.flush()).rejects.toThrow("down");
  expect([onError.mock.calls.length, session.messages.at(-1)?.role]).toEqual([1, "assistant"]);
});

test("with no onError, a reply that is lost is a process warning", async () => {
  const session = await hostSession(["Hello."]);
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  subscribeEmbeddedPiSession({ session, onBlockReply: () => Promise.reject(new Error("down")) });
  await session.prompt("Hi");
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("down"));
});

test("the answer of a stream function that does not stream is delivered", async () => {
  const session = await hostSession([]);
  session.agent.streamFunction = () => {
    const stream = createAssistantMessageEventStream();
    stream.push({ type: "done", reason: "stop", message: fauxAssistantMessage("All at once.") });
    return stream;
  };
  const { assistantTexts } = subscribeEmbeddedPiSession({ session });
  await session.prompt("Hi");
  expect(assistantTexts).toEqual(["All at once."]);
});

test("an older pi's names for compaction are understood", () => {
  const subscribe = vi.fn((_listener: any) => () => {});
  const onAgentEvent = vi.fn();
  subscribeEmbeddedPiSession({ session: { subscribe }, onAgentEvent });
  subscribe.mock.calls[0][0]({ type: "auto_compaction_start", reason: "overflow" });
  expect(onAgentEvent.mock.calls).toMatchObject([[{ stream: "compaction", data: { phase: "start" } }]]);
});

test("the settings reach the pipeline, and null stands for one that is not given", async () => {
  const session = await hostSession([{ toolCalls: [{ name: "look" }] }, "One two three four."]);
  const [onToolResult, onPartialReply] = [vi.fn(), vi.fn()];
  const { assistantTexts } = subscribeEmbeddedPiSession({
    ...{ session, onToolResult, onPartialReply, verboseLevel: "full", toolResultFormat: "plain" },
    ...({ blockReplyChunking: { maxBlockSize: 12 }, blockReplyBreak: null, onBlockReply: null } as any),
  });
  await session.prompt("Look");
  expect(assistantTexts).toEqual(["One two", "three four."]);
  expect(onToolResult).toHaveBeenLastCalledWith({ text: "look\ndone" });
  expect(onPartialReply).toHaveBeenCalled();
});
