import type { ScriptedMessage } from "../script.ts";
import { completions, openAiErrorBody } from "./completions.ts";
import { type Block, type Completion, type Content, type Format, messageOf, namedEvent, textOf } from "./format.ts";

type Item =
  | { type?: "message"; role: "system" | "developer" | "user" | "assistant"; content: Content }
  | { type: "reasoning"; summary: Content }
  | { type: "function_call"; call_id: string; name: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: Content };

interface Body {
  instructions?: string;
  input: string | Item[];
  tools?: { name: string }[];
}

/** The events of each kind of block, and the field that says which part of its item they belong to. */
const KINDS = {
  text: { delta: "output_text", part: "content_part", at: { content_index: 0 } },
  reasoning: { delta: "reasoning_summary_text", part: "reasoning_summary_part", at: { summary_index: 0 } },
  tool: { delta: "function_call_arguments", part: undefined, at: {} },
};

export const responses: Format = {
  read(body) {
    const { instructions, input, tools = [] } = body as Body;
    const system = instructions ? [instructions] : [];
    const messages: ScriptedMessage[] = [];
    // One assistant message arrives as several items in a row.
    const takeAssistant = () => (messages.at(-1)?.role === "assistant" && messages.pop()) || messageOf("assistant", []);
    const items: Item[] = typeof input === "string" ? [{ role: "user", content: input }] : input;
    for (const item of items) {
      if (item.type === "function_call_output") {
        messages.push({ ...messageOf("tool", item.output), toolCallId: item.call_id });
      } else if (item.type === "function_call") {
        const message = takeAssistant();
        const call = { id: item.call_id, name: item.name, arguments: JSON.parse(item.arguments) };
        messages.push({ ...message, toolCalls: [...(message.toolCalls ?? []), call] });
      } else if (item.type === "reasoning") {
        messages.push({ ...messageOf("assistant", []), reasoning: messageOf("assistant", item.summary).text });
      } else if (item.role === "assistant") {
        const earlier = messages.at(-1)?.parts.length === 0 ? takeAssistant() : undefined;
        messages.push({ ...earlier, ...messageOf("assistant", item.content) });
      } else if (item.role === "user") {
        messages.push(messageOf("user", item.content));
      } else {
        system.push(messageOf("user", item.content).text);
      }
    }
    return { system: system.join("\n"), messages, tools: tools.map((tool) => tool.name) };
  },

  events(completion) {
    let sequence = 0;
    const event = (type: string, fields: object) =>
      namedEvent(`response.${type}`, { sequence_number: sequence++, ...fields });
    const inItem = (type: string, block: Block, index: number, fields: object) =>
      event(type, {
        item_id: itemId(completion, block, index),
        output_index: index,
        ...KINDS[block.type].at,
        ...fields,
      });
    const partEvent = (stage: string, block: Block, index: number, text: string) =>
      block.type === "tool"
        ? ""
        : inItem(`${KINDS[block.type].part}.${stage}`, block, index, { part: part(block, text) });
    const unfinished = (status: string) => ({ ...whole(completion), status, output: [], usage: null });
    return {
      start: () => event("created", { response: unfinished("in_progress") }),
      open: (block, index) =>
        event("output_item.added", { output_index: index, item: item(completion, block, index) }) +
        partEvent("added", block, index, ""),
      delta: (block, index, delta) => inItem(`${KINDS[block.type].delta}.delta`, block, index, { delta }),
      close(block, index) {
        const text = textOf(block);
        return (
          inItem(
            `${KINDS[block.type].delta}.done`,
            block,
            index,
            block.type === "tool" ? { arguments: text } : { text },
          ) +
          partEvent("done", block, index, text) +
          event("output_item.done", { output_index: index, item: item(completion, block, index, text) })
        );
      },
      finish() {
        const response = whole(completion);
        return event(response.status, { response });
      },
      error: ({ code = "server_error", message }) =>
        event("failed", { response: { ...unfinished("failed"), error: { code, message } } }),
    };
  },

  whole,
  errorBody: openAiErrorBody,
  ping: completions.ping,
};

function whole(completion: Completion) {
  const { id, model, blocks, finish, usage } = completion;
  const reason = finish === "length" ? "max_output_tokens" : finish === "refusal" ? "content_filter" : undefined;
  return {
    id: `resp_${id}`,
    object: "response",
    model,
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason ? { reason } : null,
    output: blocks.map((block, index) => item(completion, block, index, textOf(block))),
    usage: {
      input_tokens: usage.input + usage.cacheRead,
      input_tokens_details: { cached_tokens: usage.cacheRead },
      output_tokens: usage.output,
      total_tokens: usage.input + usage.cacheRead + usage.output,
    },
  };
}

function itemId({ id }: Completion, block: Block, index: number): string {
  return `${{ text: "msg", reasoning: "rs", tool: "fc" }[block.type]}_${id}_${index}`;
}

/** Without `text`, the item as it is when it opens. */
function item(completion: Completion, block: Block, index: number, text?: string) {
  const id = itemId(completion, block, index);
  const status = text === undefined ? "in_progress" : "completed";
  if (block.type === "tool") {
    return { id, type: "function_call", status, call_id: block.id, name: block.name, arguments: text ?? "" };
  }
  const parts = text === undefined ? [] : [part(block, text)];
  if (block.type === "reasoning") return { id, type: "reasoning", summary: parts };
  return { id, type: "message", status, role: "assistant", content: parts };
}

function part(block: Block, text: string) {
  return block.type === "text" ? { type: "output_text", text, annotations: [] } : { type: "summary_text", text };
}
