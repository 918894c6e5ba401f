import { expect, test, vi } from "vitest";
import type { RunReply, RunResult } from "../../../../runtime/stores/run.ts";
import { startBot } from "../../../support/bot.ts";

const patiently = { timeout: 40_000 };

test("a reminder that the model sets is answered in the chat that asked, after a restart", async () => {
  const replies: RunReply[] = [];
  const { runtime, session, provider, restart } = await startBot({
    steps: [{ toolCalls: [{ name: "cron", arguments: { action: "add", in: "2s", prompt: "Say tea." } }] }, "Will do."],
    respond: "Tea!",
    onBlockReply: (reply) => replies.push(reply),
  });
  const chat = { channel: "telegram", to: "7" };
  await session.send("Remind me", { chat, context: { ticket: 1 }, senderId: "7", messageId: "881" }).result;
  await runtime.close();
  await (await restart()).resume();

  await vi.waitFor(() => expect(replies).toHaveLength(2), patiently);
  expect(replies[1]).toMatchObject({ text: "Tea!", trigger: "cron", sessionKey: "chat", chat, context: { ticket: 1 } });
  expect(provider.requests.at(-1)!.prompt).toMatch(/^\[Scheduled job .*\]\nSay tea\.$/);
});

test("a heartbeat with nothing to say is silent", async () => {
  const results: RunResult[] = [];
  const { runtime } = await startBot({
    respond: "HEARTBEAT_OK",
    defaults: { heartbeat: { every: "300ms" } },
    onResult: (result) => results.push(result),
  });
  await runtime.resume();
  await vi.waitFor(() => expect(results).not.toEqual([]), patiently);
  expect(results[0]).toMatchObject({ status: "silent", trigger: "heartbeat", sessionKey: "main", payloads: [] });
});
