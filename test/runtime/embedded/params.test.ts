import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { compactEmbeddedPiSessionDirect } from "../../../runtime/index.ts";
import { gate } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { apiKey } from "../auth/open-pool.ts";
import { png } from "../sandbox/png.ts";
import { agentDirWith, embed } from "./embed.ts";

const write = (path: string) => ({ toolCalls: [{ name: "write", arguments: { path, content: "x" } }] });

describe("the request", () => {
  const thinks = (effort: string) => ({ body: { output_config: { effort } } });

  test.each<[object, object]>([
    [{ thinkLevel: "low" }, thinks("low")],
    [{ thinkLevel: "adaptive" }, thinks("medium")],
    [{ thinkLevel: "max" }, thinks("max")],
    [{ streamParams: { temperature: 0, maxTokens: 99, fastMode: true } }, { body: { temperature: 0, max_tokens: 99 } }],
    [{ extraSystemPrompt: "Be brief." }, { system: expect.stringMatching(/\n\nBe brief\.$/) }],
    [{ promptMode: "none" }, { system: expect.not.stringContaining("##"), tools: expect.arrayContaining(["read"]) }],
    [{ modelRun: true }, { system: expect.not.stringContaining("##"), tools: [] }],
    [{ spawnedBy: "agent:main:main" }, { system: expect.not.stringContaining("NO_REPLY") }],
    [{ disableTools: true }, { tools: [] }],
    [{ toolsAllow: ["read", "cron"] }, { tools: ["read"] }],
    [{ messageChannel: "feishu" }, { system: expect.stringContaining("Channel: feishu.") }],
    [{ senderId: "42", senderName: "Ada" }, { messages: [{ text: expect.stringMatching(/\[Sent .*Ada/) }] }],
    [{ model: "anthropic/claude-haiku-4-5" }, { model: "claude-haiku-4-5" }],
    [{ model: "fast" }, { model: "claude-haiku-4-5" }],
    [{ model: "anthropic/own-tuning" }, { model: "anthropic/own-tuning" }],
  ])("follows %j", async (params, expected) => {
    const models = { "anthropic/claude-haiku-4-5": { alias: "fast" } };
    const { ask } = await embed({ config: { agents: { defaults: { models } } } });
    expect((await ask(params)).request).toMatchObject(expected);
  });

  test("has the images that are given or named, for that turn only", async () => {
    const { ask, params } = await embed();
    writeFileSync(join(params.workspaceDir, "chart.png"), png(4, 4));
    const images = [{ type: "image", data: png(2, 2).toString("base64"), mimeType: "image/png" }];
    const counts = async (more: object) => (await ask(more)).request.messages.map(({ images }) => images);
    expect(await counts({ prompt: "Compare this with chart.png", images })).toEqual([2]);
    expect(await counts({ prompt: "Thanks" })).toEqual([0, 0, 0]);
  });

  test("is signed by authProfileId while that works, for a summary too", async () => {
    const { ask, params, provider } = await embed({ respond: "A long answer. ".repeat(200) });
    const agentDir = agentDirWith({ a: apiKey("sk-a"), b: apiKey("sk-b"), c: apiKey("sk-c") });
    for (let turn = 0; turn < 5; turn++) expect((await ask({ agentDir, authProfileId: "b" })).request.key).toBe("sk-b");
    provider.queue("GIST");
    const { meta } = await compactEmbeddedPiSessionDirect({ ...params, agentDir, authProfileId: "c" });
    expect(meta.calls).toMatchObject([{ profileId: "c" }]);
    provider.when({ key: "sk-b" }, { fail: "rate_limit" });
    expect((await ask({ agentDir, authProfileId: "b" })).request.key).toBe("sk-a");
  });
});

describe("the replies", () => {
  const WORDS = "word ".repeat(10);

  test.each<[object, unknown, object[]]>([
    [{ blockReplyChunking: { minChars: 1, breakPreference: "newline" } }, "A\nB", [{ text: "A" }, { text: "B" }]],
    [{ blockReplyChunking: { maxBlockSize: 25 } }, WORDS, Array(2).fill({ text: WORDS.slice(0, 24) })],
    [{ blockReplyChunking: { minChars: 1, coalesceDelayMs: 60_000 } }, "A\n\nB", [{ text: "A\n\nB" }]],
    [{ enforceFinalTag: true }, "So: <final>Yes.</final> Done.", [{ text: "Yes." }]],
    [{ currentMessageId: 881 }, "[[reply_to_current]]Yes.", [{ text: "Yes.", replyToId: "881" }]],
    [
      {},
      "[[voice]][[media:https://example.com/a.ogg]]",
      [{ audioAsVoice: true, mediaUrls: ["https://example.com/a.ogg"] }],
    ],
    [{ trigger: "heartbeat" }, "All well. HEARTBEAT_OK", []],
    [{ trigger: "cron" }, "Hi.", [{ trigger: "cron" }]],
    [{ trigger: "manual" }, "Hi.", [{ trigger: "user" }]],
    [{ trigger: "memory" }, "Hi.", [{ trigger: "user" }]],
    [{ trigger: "overflow" }, "Hi.", [{ trigger: "user" }]],
    [
      { messageChannel: "telegram", messageTo: -100, messageThreadId: 7, groupId: -100 },
      "Hi.",
      [{ chat: { channel: "telegram", to: "-100", threadId: "7", groupId: "-100" } }],
    ],
  ])("follow %j", async (params, respond, expected) => {
    const { ask } = await embed({ respond });
    expect((await ask(params)).result.payloads).toMatchObject(expected);
  });

  test("of a message that breaks off are void with a blockReplyBreak of message_end", async () => {
    const { ask } = await embed({ steps: [{ text: "A\n\nB\n\nC", end: "cut" }, "Anew."] });
    expect((await ask({ blockReplyBreak: "message_end", blockReplyChunking: { minChars: 1 } })).texts).toEqual([
      "Anew.",
    ]);
  });

  test("tell of a tool in the toolResultFormat", async () => {
    const { ask } = await embed({ steps: [write("a.txt")] });
    const onToolResult = vi.fn();
    await ask({ verboseLevel: "on", toolResultFormat: "plain", onToolResult });
    expect(onToolResult.mock.calls).toEqual([[{ text: "write: a.txt" }]]);
  });
});

describe("the rights", () => {
  const only = (name: string) => ({ tools: { allow: [name] } });
  const config = {
    agents: { list: [{ id: "family", ...only("read") }] },
    channels: { slack: { groups: { C7: only("edit"), "*": only("write") } } },
  };

  test.each([
    [{ agentId: "family" }, "read"],
    [{ sessionKey: "agent:family:whatsapp:direct:1" }, "read"],
    [{ messageChannel: "slack", groupId: "C7" }, "edit"],
    [{ messageProvider: "slack", groupId: "C7" }, "edit"],
    [{ sessionKey: "agent:main:slack:channel:c7:thread:1.2" }, "edit"],
    [{ sessionKey: "agent:unlisted:slack:channel:c8" }, "write"],
  ])("of %j are to %s", async (params, tool) => {
    const { ask } = await embed({ config });
    expect((await ask(params)).request.tools).toEqual([tool]);
  });

  test.each([
    [{}, true],
    [{ senderId: "42", senderIsOwner: true }, true],
    [{ senderIsOwner: false }, false],
    [{ senderId: "42" }, false],
    [{ senderId: null }, false],
    [{ senderId: "" }, false],
    [{ senderE164: "+15550100" }, false],
    [{ senderUsername: "ada" }, false],
  ])("of %j are an owner's: %s", async (sender, isOwner) => {
    const { ask, params } = await embed({ steps: [write("AGENTS.md")] });
    await ask(sender);
    expect(existsSync(join(params.workspaceDir, "AGENTS.md"))).toBe(isOwner);
  });

  test("of the main session are not lent to a run with a sandboxSessionKey", async () => {
    const { ask, params } = await embed({ config: { agents: { defaults: { sandbox: { mode: "non-main" } } } } });
    const folder = async (more: object) =>
      /folder is "(.*?)"/.exec((await ask({ sessionKey: "agent:main:main", ...more })).request.system)?.[1];
    expect(await folder({ sandboxSessionKey: "agent:main:telegram:direct:42" })).toBe("/workspace");
    expect(await folder({})).toBe(params.workspaceDir);
  });
});

test.each([null, ""])("%j stands for a parameter that is not given", async (blank) => {
  const { ask } = await embed({ steps: [{ toolCalls: [{ name: "read", arguments: { path: "package.json" } }] }] });
  const names = "workspaceDir agentDir agentId sessionKey groupId spawnedBy lane authProfileId images onBlockReply";
  const { result, request } = await ask(Object.fromEntries(names.split(" ").map((name) => [name, blank])));
  expect(result).toMatchObject({ status: "answered", agentId: "main", sessionKey: "user-123" });
  expect(result.chat).toBeUndefined();
  expect(request.system).toContain("NO_REPLY");
  expect(request.toolResults).toMatchObject([{ isError: true }]);
});

test("a parameter that means nothing here is reported once", async () => {
  const { ask } = await embed();
  const notices: string[] = [];
  const onAgentEvent = ({ data }: any) => /parameters/.test(data.notice?.text) && notices.push(data.text);
  for (let turn = 0; turn < 2; turn++) await ask({ onAgentEvent, skillsSnapshot: {}, clientTools: undefined });
  expect(notices).toEqual(["These parameters are ignored: skillsSnapshot."]);
});

test("a run waits for its own lane only, and timeoutMs covers the wait", async () => {
  const { opened, open } = gate();
  const { ask, provider } = await embed({
    steps: [{ text: "At last.", gate: opened }],
    config: { agents: { defaults: { maxConcurrent: 1 } } },
  });
  const other = (more: object) => ask({ sessionFile: join(scratch(), "other.jsonl"), ...more });
  const first = ask();
  await provider.received(1);
  await expect(other({ timeoutMs: 50 })).rejects.toMatchObject({ code: "deadline" });
  expect((await other({ lane: "cron" })).result.status).toBe("answered");
  open();
  expect((await first).texts).toEqual(["At last."]);
  expect(provider.requestCount).toBe(2);
});

test("a session stays warm between calls, for as long as the configuration says", async () => {
  const folder = scratch();
  const [extension, log] = [join(folder, "count.mjs"), join(folder, "log")];
  writeFileSync(
    extension,
    `import { appendFileSync } from "node:fs";
    export default (pi) => ["start", "shutdown"].forEach((what) =>
      pi.on("session_" + what, () => appendFileSync(${JSON.stringify(log)}, what + " ")));`,
  );
  const config = { extensions: [extension] };
  const warm = await embed({ config });
  await warm.ask();
  await warm.ask();
  expect(readFileSync(log, "utf8")).toBe("start ");

  await (await embed({ config: { session: { maxWarm: 1 } } })).ask();
  await expect.poll(() => readFileSync(log, "utf8"), { timeout: 20_000 }).toBe("start shutdown ");
});
