// A host may give an agent new options with every message.
import { expect, test } from "vitest";
import { startBot, textsOf, toolNamed } from "../../support/bot.ts";

test("new options hold from the next message, and a background command carries over", async () => {
  const { runtime, provider } = await startBot({
    defaults: { sandbox: { mode: "off" } },
    respond({ prompt, toolResults: [result] }) {
      if (result) return result.text;
      const start = { name: "exec", arguments: { command: "sleep 60", background: true } };
      return { toolCalls: [prompt === "Start" ? start : { name: "process", arguments: { action: "list" } }] };
    },
  });
  const ask = (prompt: string, systemPrompt: string, tool: string) => {
    const agent = runtime.agent("shop", { systemPrompt, tools: [toolNamed(tool)], toolPolicy: { profile: "coding" } });
    return textsOf(agent.session("chat").send(prompt));
  };
  await ask("Start", "It is Monday.", "old_tool");
  expect((await ask("List", "It is Tuesday.", "new_tool")).join()).toMatch(/running.*sleep 60|sleep 60.*running/);
  const { system, tools } = provider.requests.at(-1)!;
  expect(system).toContain("It is Tuesday.");
  expect(tools.filter((name) => name.endsWith("_tool"))).toEqual(["new_tool"]);
});

test("a replaced key is no longer used, and is still redacted", async () => {
  const { runtime, provider } = await startBot();
  for (const key of ["sk-first-0123456789", "sk-second-0123456789"]) {
    await runtime
      .agent("shop", { auth: { scripted: key } })
      .session("chat")
      .send("Hello").result;
  }
  expect(provider.requests.map(({ key }) => key)).toEqual(["sk-first-0123456789", "sk-second-0123456789"]);
  expect(runtime.redact("sk-first-0123456789 sk-second-0123456789")).toBe("[redacted] [redacted]");
});
