import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { expect, onTestFinished, test } from "vitest";
import { startRuntime, textsOf } from "../support/bot.ts";
import { scratch } from "../support/scratch.ts";

test.each([
  ["anthropic-messages", ""],
  ["openai-completions", "/v1"],
  ["openai-responses", "/v1"],
  ["google-generative-ai", "/v1beta"],
] as const)(
  "a conversation with a tool call runs over %s, against a provider that we did not write",
  async (api, path) => {
    const mock = new LLMock({ port: 0, host: "127.0.0.1" });
    const says = (text: string) => ({
      predicate: (request: any) => JSON.stringify(request.messages.at(-1)).includes(text),
    });
    const finishReason = api === "google-generative-ai" ? "stop" : undefined;
    mock.on(says("What does"), { toolCalls: [{ name: "read", arguments: '{"path":"note.txt"}' }], finishReason });
    mock.on(says("buy oat milk"), { content: "It says to buy oat milk." });
    mock.on(says("Thanks"), { content: "You are welcome." });
    await mock.start();
    onTestFinished(() => mock.stop());
    const workspace = scratch();
    writeFileSync(join(workspace, "note.txt"), "buy oat milk");
    const providers = { mock: { api, baseUrl: mock.url + path, apiKey: "key", models: [{ id: "model" }] } };
    const session = (
      await startRuntime({ config: { agents: { defaults: { workspace } }, models: { providers } } })
    ).session("chat");

    expect(await textsOf(session.send("What does note.txt say?"))).toEqual(["It says to buy oat milk."]);
    expect(await textsOf(session.send("Thanks"))).toEqual(["You are welcome."]);
    const roles = (mock.getRequests().at(-1)!.body as any).messages.map(({ role }: any) => role);
    expect(roles.filter((role: string) => role !== "system")).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);
  },
);
