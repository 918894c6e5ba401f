import type { ScriptedError, ScriptedMessage } from "../script.ts";
import { type Block, type Completion, type Content, type Format, messageOf, namedEvent, textOf } from "./format.ts";

type Part =
  | { type: "text" | "image" | "redacted_thinking" }
  | { type: "thinking"; thinking: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content: Content; is_error?: boolean };

interface Body {
  system?: Content;
  messages: { role: "user" | "assistant"; content: string | Part[] }[];
  tools?: { name: string }[];
}

const STOP_REASONS = { stop: "end_turn", tools: "tool_use", length: "max_tokens", refusal: "refusal" };
const SIGNATURE = "c2NyaXB0ZWQ=";

export const anthropic: Format = {
  read(body) {
    const { system, messages, tools = [] } = body as Body;
    return {
      system: messageOf("user", system).text,
      messages: messages.flatMap(readMessage),
      tools: tools.map((tool) => tool.name),
    };
  },

  events: (completion) => ({
    start: () => namedEvent("message_start", { message: message(completion, [], null, 1) }) + anthropic.ping,
    open: (block, index) => namedEvent("content_block_start", { index, content_block: content(block, "") }),
    delta: (block, index, text) => namedEvent("content_block_delta", { index, delta: delta(block, text) }),
    close: (block, index) =>
      (block.type === "reasoning"
        ? namedEvent("content_block_delta", { index, delta: { type: "signature_delta", signature: SIGNATURE } })
        : "") + namedEvent("content_block_stop", { index }),
    finish: () =>
      namedEvent("message_delta", {
        delta: { stop_reason: STOP_REASONS[completion.finish], stop_sequence: null },
        usage: { output_tokens: completion.usage.output },
      }) + namedEvent("message_stop"),
    error: (error) => namedEvent("error", errorBody(error)),
  }),

  whole(completion) {
    const blocks = completion.blocks.map((block) => content(block, textOf(block)));
    return message(completion, blocks, STOP_REASONS[completion.finish], completion.usage.output);
  },

  errorBody,
  ping: namedEvent("ping"),
};

/** Tool results travel inside a user message here. They come out as messages of their own. */
function readMessage({ role, content }: Body["messages"][number]): ScriptedMessage[] {
  const own = messageOf(role, content);
  if (typeof content === "string") return [own];
  if (role === "assistant") {
    const reasoning = content.flatMap((part) => (part.type === "thinking" ? part.thinking : [])).join("\n");
    const toolCalls = content.flatMap((part) =>
      part.type === "tool_use" ? { id: part.id, name: part.name, arguments: part.input } : [],
    );
    return [{ ...own, ...(reasoning && { reasoning }), ...(toolCalls.length > 0 && { toolCalls }) }];
  }
  const results = content.flatMap((part) =>
    part.type === "tool_result"
      ? { ...messageOf("tool", part.content), toolCallId: part.tool_use_id, isError: part.is_error === true }
      : [],
  );
  if (results.length === 0) return [own];
  if (results.length === content.length) return results;
  return content[0]?.type === "tool_result" ? [...results, own] : [own, ...results];
}

function message({ id, model, usage }: Completion, content: unknown[], stopReason: string | null, output: number) {
  return {
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason: stopReason,
    stop_sequence: null,
    usage: {
      input_tokens: usage.input,
      cache_creation_input_tokens: usage.cacheWrite,
      cache_read_input_tokens: usage.cacheRead,
      output_tokens: output,
    },
  };
}

function content(block: Block, text: string) {
  if (block.type === "tool")
    return { type: "tool_use", id: block.id, name: block.name, input: JSON.parse(text || "{}") };
  if (block.type === "text") return { type: "text", text };
  return { type: "thinking", thinking: text, signature: text && SIGNATURE };
}

function delta(block: Block, text: string) {
  if (block.type === "tool") return { type: "input_json_delta", partial_json: text };
  return block.type === "text" ? { type: "text_delta", text } : { type: "thinking_delta", thinking: text };
}

function errorBody({ code = "api_error", message }: ScriptedError) {
  return { type: "error", error: { type: code, message }, request_id: "req_scripted" };
}
