import { describe, expect, test } from "vitest";
import { APIS, callDirect, modelAt, rawServer, scripted, user } from "./calls.ts";
import { ANSWERS, sse } from "./streams.ts";

const tools = [{ name: "look", description: "Look.", parameters: { type: "object", properties: {} } }] as any;

test.each(["store", "stream_options", "max_completion_tokens", "temperature", "strict", "tools"])(
  "%s is reported when the server refuses it, and can be left out",
  async (field) => {
    const { url, requests } = await rawServer((response) =>
      JSON.stringify(requests.at(-1)!.body).includes(`"${field}":`)
        ? response.writeHead(400).end(JSON.stringify({ error: { message: `Unknown field: ${field}` } }))
        : response.end(sse(ANSWERS["openai-completions"]!)),
    );
    const model = modelAt(url, "openai-completions", {
      compat: { supportsStore: true, supportsStrictMode: true, maxTokensField: "max_completion_tokens" },
    });
    const request = {
      context: { messages: [user("Hi")], tools },
      params: { temperature: 1, maxTokens: 99, tool_choice: "auto" },
    };
    expect((await callDirect(model, request)).failure).toMatchObject({ reason: "unsupported_field", field });
    expect((await callDirect(model, { ...request, without: [field] })).failure).toBeUndefined();

    const { body } = requests[1]!;
    expect(field === "max_completion_tokens" ? body.max_tokens : body.max_completion_tokens).toBe(99);
    expect("tool_choice" in body).toBe(field !== "tools");
  },
);

describe.each(APIS)("%s", (api) => {
  test("with no tools, earlier calls and their results are told in words", async () => {
    const provider = await scripted({
      strict: true,
      steps: [{ toolCalls: [{ name: "look", arguments: { q: "Oslo" } }] }, "Fine."],
    });
    const model = modelAt(provider.url, api);
    const { message, calls } = await callDirect(model, { context: { messages: [user("Look")], tools } });
    const content = [{ type: "text", text: "It rains." }];
    const result = { role: "toolResult", toolCallId: calls[0]!.id, toolName: "look", content, timestamp: 1 };
    const messages = [user("Look"), message, result, user("And?")] as any;

    expect((await callDirect(model, { context: { messages, tools }, without: ["tools"] })).said).toBe("Fine.");
    const { body } = provider.requests[1] as any;
    expect(JSON.stringify(body)).not.toMatch(/"tools"|tool_call|tool_use|tool_result|function_call/);
    expect(JSON.stringify(body)).toMatch(/look.*Oslo.*It rains\..*And\?/);
    expect((body.messages ?? body.input).map(({ role }: any) => role)).toEqual(["user", "assistant", "user"]);
  });
});
