// Each folder in released/ is a state folder as that version left it, and must never be edited or written again.
import { cpSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { startBot, textsOf } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

test("what 0.1.0 stored opens whole: the history, a run under way, a known message, a job and a cooldown", async () => {
  // Within the hours for which the first key was disabled, and too soon for a probe.
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2027-01-04T14:14:00Z") });
  onTestFinished(() => void vi.useRealTimers());
  const stateDir = scratch();
  cpSync(new URL("released/0.1.0", import.meta.url), stateDir, { recursive: true });
  const offered: unknown[] = [];
  const { runtime, provider } = await startBot({
    stateDir,
    keys: ["first", "second"],
    onBlockReply: ({ text, context }) => offered.push([text, context]),
    steps: ["The second part.", { toolCalls: [{ name: "cron", arguments: { action: "list" } }] }, "One job."],
  });

  const [resumed] = await runtime.resume();
  expect(await textsOf(resumed)).toEqual(["The first part.", "The second part."]);
  expect(offered).toEqual([["The second part.", { chat: 42 }]]);

  const session = runtime.session("telegram:42");
  expect(await textsOf(session.send("Remind me", { messageId: "1" }))).toEqual(["I will."]);
  expect((await session.history()).map(({ text }) => text)).toEqual([
    "Remind me",
    "I will.",
    "Tell me more",
    "The first part.\n\nThe second part.",
  ]);

  await session.send("What is planned?").result;
  expect(provider.requests.at(-1)!.toolResults[0].text).toContain("Water the plants");
  expect(provider.requests.map(({ key }) => key)).toEqual(["sk-second", "sk-second", "sk-second"]);
});
