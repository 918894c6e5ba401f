import { Agent } from "@earendil-works/pi-agent-core";
import { expect, test, vi } from "vitest";
import { runAttempt } from "../../../runtime/pi/attempt.ts";
import { fileTools } from "../../../runtime/pi/file-tools.ts";
import { SentHistory } from "../../../runtime/pi/wire/sent-history.ts";
import { toolNamed } from "../../support/bot.ts";
import { KEY, modelAt, scripted, user } from "./wire/calls.ts";

test.each([
  ["after a call", { goesOn: false, calls: 9 }, 0],
  ["before the next", { goesOn: true, calls: 1 }, 1],
])("an attempt that is stopped %s reports that call once, and leaves the agent empty", async (_when, plan, runs) => {
  const provider = await scripted({ respond: { toolCalls: [{ name: "look" }] } });
  const model = modelAt(provider.url, "anthropic-messages");
  const target = { model, credential: { apiKey: KEY }, thinkLevel: "off", idleTimeoutMs: 0, sessionId: "s" };
  const agent = new Agent({ convertToLlm: () => [], streamFn: vi.fn() });
  const look = toolNamed("look");
  const events: string[] = [];
  const port: any = {
    model,
    systemPrompt: "Be brief.",
    tools: [look],
    nextCall: async () => (plan.calls-- > 0 ? { target, messages: [user("Go")] } : undefined),
    callEnded: vi.fn(async () => plan.goesOn),
    runTool: (_id: string, signal: AbortSignal, execute: any) => execute(signal),
    toolEnded: async () => {},
    emit: ({ type }: any) => events.push(type),
    slack: () => 0,
  };
  await runAttempt({ agent, hooks: undefined, history: new SentHistory() }, port, new AbortController().signal);

  const count = (type: string) => events.filter((each) => each === type).length;
  expect([port.callEnded.mock.calls.length, look.calls.length]).toEqual([1, runs]);
  expect(["message_start", "turn_end", "agent_end"].map(count)).toEqual([1, 1, 1]);
  expect([agent.state.messages, agent.state.tools]).toEqual([[], []]);
});

test("arguments that are checked here must fit as they are", () => {
  const schema = { type: "object", properties: { count: { type: "integer" } } };
  expect(() => fileTools.checkArguments("take", schema, { count: 3 })).not.toThrow();
  expect(() => fileTools.checkArguments("take", schema, { count: "3" })).toThrow(/"take".*count: expected integer/s);
});
