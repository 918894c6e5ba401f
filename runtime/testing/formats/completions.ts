import type { ScriptedError, ScriptedMessage } from "../script.ts";
import { type Block, type Completion, type Content, type Format, messageOf, textOf } from "./format.ts";

interface Body {
  messages: {
    role: "system" | "developer" | "user" | "assistant" | "tool";
    content?: Content;
    reasoning_content?: string;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
    tool_call_id?: string;
  }[];
  tools?: { function: { name: string } }[];
}

const FINISH_REASONS = { stop: "stop", tools: "tool_calls", length: "length", refusal: "content_filter" };

export const completions: Format = {
  read(body) {
    const system: string[] = [];
    const messages: ScriptedMessage[] = [];
    const { messages: given, tools = [] } = body as Body;
    for (const { role, content, reasoning_content: reasoning, tool_calls: calls, tool_call_id: toolCallId } of given) {
      if (role === "system" || role === "developer") {
        system.push(messageOf("user", content).text);
        continue;
      }
      const toolCalls = calls?.map(({ id, function: f }) => ({ id, name: f.name, arguments: JSON.parse(f.arguments) }));
      messages.push({
        ...messageOf(role, content),
        ...(reasoning && { reasoning }),
        ...(toolCalls && { toolCalls }),
        ...(toolCallId && { toolCallId }),
      });
    }
    return { system: system.join("\n"), messages, tools: tools.map((tool) => tool.function.name) };
  },

  events(completion) {
    const head = envelope(completion, "chat.completion.chunk");
    const data = (fields: object) => `data: ${JSON.stringify({ ...head, ...fields })}\n\n`;
    const chunk = (delta: object, finish: string | null = null) =>
      data({ choices: [{ index: 0, delta, logprobs: null, finish_reason: finish }], usage: null });
    const firstTool = completion.blocks.findIndex((block) => block.type === "tool");
    return {
      start: () => chunk({ role: "assistant", content: "", refusal: null }),
      open: (block, index) =>
        block.type === "tool" ? chunk({ tool_calls: [{ index: index - firstTool, ...toolCall(block, "") }] }) : "",
      delta: (block, index, text) =>
        block.type === "tool"
          ? chunk({ tool_calls: [{ index: index - firstTool, function: { arguments: text } }] })
          : chunk(block.type === "text" ? { content: text } : { reasoning_content: text }),
      close: () => "",
      finish: () =>
        `${chunk({}, FINISH_REASONS[completion.finish])}${data({ choices: [], usage: usage(completion) })}data: [DONE]\n\n`,
      error: (error) => `data: ${JSON.stringify(openAiErrorBody(error))}\n\n`,
    };
  },

  whole(completion) {
    const [content = null, reasoning] = ["text", "reasoning"].map(
      (type) => completion.blocks.filter((block) => block.type === type).map(textOf)[0],
    );
    const calls = completion.blocks.flatMap((block) => (block.type === "tool" ? toolCall(block, textOf(block)) : []));
    const message = { role: "assistant", content, reasoning_content: reasoning, tool_calls: calls[0] && calls };
    return {
      ...envelope(completion, "chat.completion"),
      choices: [{ index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[completion.finish] }],
      usage: usage(completion),
    };
  },

  errorBody: openAiErrorBody,
  ping: ": keep-alive\n\n",
};

export function openAiErrorBody({ status, code, message }: ScriptedError) {
  const type = status >= 500 ? "server_error" : status === 429 || status < 400 ? code : "invalid_request_error";
  return { error: { message, type, param: null, code: code ?? null } };
}

function envelope({ id, model }: Completion, object: string) {
  return { id: `chatcmpl-${id}`, object, created: Math.floor(Date.now() / 1000), model };
}

function toolCall({ id, name }: Block & { type: "tool" }, text: string) {
  return { id, type: "function", function: { name, arguments: text } };
}

function usage({ usage: { input, output, cacheRead } }: Completion) {
  return {
    prompt_tokens: input + cacheRead,
    completion_tokens: output,
    total_tokens: input + cacheRead + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}
