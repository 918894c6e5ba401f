import { expect, onTestFinished, type TestContext, test } from "vitest";
import { startWorker } from "../../../runtime/cluster/index.ts";
import type { ScriptedStep } from "../../../runtime/testing/index.ts";
import { gate, startProvider, startRuntime } from "../../support/bot.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { clientsOf, handlerFor, linesOf, listen, REFUND, refundTool, textOf, toolParts, until } from "./rig.ts";

const postgres = usePostgres();

/** One worker, and the clients of each of two callers. */
async function startCluster(context: TestContext, steps: ScriptedStep[]) {
  const cluster = { databaseUrl: (await postgres(context)).url, schema: newSchema() };
  const provider = await startProvider({ steps });
  const base = provider.config();
  const defaults = { ...base.agents.defaults, blockStreamingChunk: { minChars: 10, maxChars: 100 } };
  const config = { ...base, agents: { defaults }, cluster };
  const { tool, calls: refunds } = refundTool();
  const worker = await startWorker({ config, stateDir: scratch(), tools: [tool] });
  onTestFinished(() => worker.close({ timeoutMs: 0 }));
  const [first, second] = await Array.fromAsync([1, 2], async () => {
    const runtime = await startRuntime({ config });
    return { runtime, ...clientsOf((await listen(handlerFor(runtime, { mayDecide: true, showTools: true }))).url) };
  });
  return { provider, refunds, first, second };
}

test.for([false, true])("a reload lands on another caller (the first has stopped: %s)", async (stops, context) => {
  const held = gate();
  const whole = "The first paragraph.\n\nThe second one follows it.";
  const { first, second, provider } = await startCluster(context, [
    { text: whole.slice(0, 33), hold: held.opened, end: "cut" },
    whole,
  ]);
  const left = first.uiChat();
  void left.sendMessage({ text: "Hello" });
  await until(() => textOf(left.messages[1]).includes("The second"));
  await left.stop();
  if (stops) await first.runtime.close({ timeoutMs: 0 });

  const chat = await second.reload();
  const resumed = chat.resumeStream();
  await until(() => chat.status === "streaming");
  held.open();
  await resumed;
  expect([linesOf(chat.messages), provider.requestCount]).toEqual([["user: Hello", `assistant: ${whole}`], 2]);
});

test("an approval that one caller asked for is decided on another", async (context) => {
  const { first, second, refunds } = await startCluster(context, [{ text: "Let me see.", ...REFUND }, "Refunded."]);
  await first.uiChat().sendMessage({ text: "Refund 17" });
  const chat = await second.reload();
  await chat.resumeStream();
  await chat.addToolApprovalResponse({ id: toolParts(chat.lastMessage)[0].approval.id, approved: true });
  await until(() => textOf(chat.lastMessage).includes("Refunded") && chat.status === "ready");
  expect([linesOf(chat.messages), refunds.length]).toEqual([
    ["user: Refund 17", "assistant: Let me see.\n\nRefunded."],
    1,
  ]);
  expect(toolParts(chat.lastMessage)).toMatchObject([{ output: "Order 17 is refunded." }]);
});

test("another caller stops an answer and edits its message, and keeps no conversation that it need not", async (context) => {
  const { first, second, provider } = await startCluster(context, [
    { text: "Half of it.", end: "stall" },
    "Edited.",
    "Once.",
  ]);
  const stopped = first.uiChat().sendMessage({ text: "Hello" });
  await provider.received(1);
  await Promise.all([second.call("/api/chat/c1/stop", {}), stopped]);
  const chat = await second.reload();
  await chat.sendMessage({ text: "Other", messageId: chat.messages[0].id });
  expect(linesOf(await first.stored())).toEqual(["user: Other", "assistant: Edited."]);

  const messages = (["user", "assistant", "user"] as const).map((role) => ({ role, content: "Hi" }));
  const { choices } = await second.openai.chat.completions.create({ model: "main", messages });
  expect([choices[0].message.content, provider.requests[2].messages.length]).toEqual(["Once.", 3]);
  expect(await first.runtime.sessions()).toHaveLength(1);
});
