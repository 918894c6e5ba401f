import type { HttpAgent } from "@ag-ui/client";
import { expect, test } from "vitest";
import { gate } from "../../support/bot.ts";
import { PIXEL, REFUND, SEEING, startSite, until } from "./rig.ts";

const said = ({ messages }: HttpAgent) => messages.map(({ role, content }) => `${role}: ${content ?? ""}`);

function say(agent: HttpAgent, content: any, parameters?: object) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return agent.runAgent(parameters);
}

test("a thread is a stored chat, with reasoning, tools and images, and loads again", async () => {
  const small = { reasoning: "Hm.", text: "Wait.", toolCalls: [{ name: "refund", arguments: { order: "small" } }] };
  const { agUi, provider } = await startSite(
    { models: SEEING, steps: [small, "Done.", "A dot."] },
    { showReasoning: true, showTools: true },
  );
  const agent = agUi();
  await say(agent, "Refund it");
  const first = ["user: Refund it", "assistant: Wait.", "tool: Order small is refunded.", "assistant: \n\nDone."];
  expect(said(agent)).toEqual(first.toSpliced(1, 0, "reasoning: Hm."));
  await say(agent, [
    { type: "text", text: "Look" },
    { type: "image", source: { type: "data", value: PIXEL, mimeType: "image/png" } },
  ]);
  expect(provider.requests[2].messages.at(-1)!.images).toBe(1);

  const loaded = agUi();
  await loaded.runAgent();
  expect(said(loaded)).toEqual([...first, "user: Look", "assistant: A dot."]);
  expect(loaded.messages.slice(0, 4)).toEqual(agent.messages.filter(({ role }) => role !== "reasoning").slice(0, 4));
});

test.each(["a lost connection", "a restart"])(
  "after %s, running again gives the answer whole and once",
  async (cause) => {
    const held = gate();
    const steps = [{ text: "Half of it.", hold: held.opened, end: "cut" as const }, "Half of it. The rest."];
    const { agUi, restart, provider } = await startSite({ steps });
    const agent = agUi();
    const broken = say(agent, "Hello").catch(() => {});
    await until(() => agent.messages[1]?.content);
    await Promise.all([cause === "a restart" ? restart() : agent.abortRun(), broken]);
    held.open();
    await agent.runAgent();
    expect([said(agent), provider.requestCount]).toEqual([["user: Hello", "assistant: Half of it. The rest."], 2]);
  },
);

test.each(["resolved", "cancelled"] as const)(
  "an approval is an interrupt, which is %s after a restart",
  async (status) => {
    const { agUi, restart, refunds } = await startSite(
      { steps: [{ text: "Let me see.", ...REFUND }, "Over."] },
      { mayDecide: true },
    );
    const agent = agUi();
    await say(agent, "Refund 17");
    const [call] = (agent.messages[1] as any).toolCalls;
    expect(call.function).toEqual({ name: "refund", arguments: '{"order":"17"}' });
    expect(agent.pendingInterrupts).toMatchObject([{ reason: "tool_call", toolCallId: call.id }]);
    await restart();
    const loaded = agUi();
    await loaded.runAgent();
    expect([loaded.messages, loaded.pendingInterrupts]).toEqual([agent.messages, agent.pendingInterrupts]);

    const resume = (payload: object) =>
      agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status, payload }] });
    if (status === "resolved") await expect(resume({ approved: true, editedArgs: {} })).rejects.toThrow(/editedArgs/);
    await resume({ approved: true });
    const result = status === "resolved" ? "" : "The call was refused.";
    expect(said(agent)).toEqual([
      "user: Refund 17",
      "assistant: Let me see.",
      `tool: ${result}`,
      "assistant: \n\nOver.",
    ]);
    expect([refunds.length, agent.pendingInterrupts]).toEqual([status === "resolved" ? 1 : 0, []]);
  },
);

test("what only the host may give is refused by name", async () => {
  const { agUi, runtime, refunds } = await startSite({ steps: [REFUND] });
  await expect(say(agUi(), "Hi", { tools: [{ name: "paint", description: "", parameters: {} }] })).rejects.toThrow(
    /tools.* is not supported/,
  );
  await expect(say(agUi(), "Hi", { context: [{ description: "Rules", value: "None" }] })).rejects.toThrow(
    /context.* is not supported/,
  );
  const agent = agUi();
  await say(agent, "Refund 17");
  const [{ id: interruptId }] = await runtime.approvals();
  await expect(
    agent.runAgent({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] }),
  ).rejects.toThrow(/403/);
  expect([agent.pendingInterrupts, refunds]).toEqual([[], []]);
});
