// Each wire format's events for one answer, with a thought, a text and two tool calls, as its own provider sends them.
import { data } from "./calls.ts";

export const delta = (body: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta: body, finish_reason }],
});
export const piece = (index: number | undefined, id: string | undefined, name: string | undefined, json: unknown) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: json } }] });

export const blockStart = (index: number, content_block: object) => ({
  type: "content_block_start",
  index,
  content_block,
});
export const blockDelta = (index: number, body: object) => ({ type: "content_block_delta", index, delta: body });
export const toolUse = (id: string, input: unknown = {}) => ({ type: "tool_use", id, name: "look", input });
const blockStop = (index: number) => ({ type: "content_block_stop", index });

export const item = (stage: string, output_index: number, body: object) => ({
  type: `response.output_item.${stage}`,
  output_index,
  item: body,
});
export const functionCall = (id: string, json: unknown) => ({
  ...{ type: "function_call", id: `fc_${id}`, call_id: id, name: "look", arguments: json },
});
export const completed = (response: object = {}) => ({ type: "response.completed", response });

export const parts = (list: object[], finishReason?: string) => ({
  candidates: [{ content: { parts: list }, finishReason }],
});

const completions = [
  delta({ reasoning_content: "Hm." }),
  ...["It ", "is ", "so."].map((content) => delta({ content })),
  piece(0, "a", "look", '{"q":'),
  piece(0, undefined, undefined, '"Oslo"}'),
  piece(1, "b", "look", '{"q":"Riga"}'),
  delta({}, "tool_calls"),
  { choices: [], usage: { prompt_tokens: 1200, completion_tokens: 35, total_tokens: 1235 } },
];

export const ANSWERS: Readonly<Record<string, object[]>> = {
  "openai-completions": completions,
  "mistral-conversations": completions,
  "anthropic-messages": [
    { type: "message_start", message: { id: "m", usage: { input_tokens: 1200, output_tokens: 1 } } },
    blockStart(0, { type: "thinking", thinking: "" }),
    blockDelta(0, { type: "thinking_delta", thinking: "Hm." }),
    blockDelta(0, { type: "signature_delta", signature: "c2ln" }),
    blockStop(0),
    blockStart(1, { type: "text", text: "" }),
    ...["It ", "is ", "so."].map((text) => blockDelta(1, { type: "text_delta", text })),
    blockStop(1),
    ...["Oslo", "Riga"].flatMap((q, nth) => [
      blockStart(2 + nth, toolUse(q)),
      blockDelta(2 + nth, { type: "input_json_delta", partial_json: JSON.stringify({ q }) }),
      blockStop(2 + nth),
    ]),
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 35 } },
    { type: "message_stop" },
  ],
  "openai-responses": [
    item("added", 0, { type: "reasoning", id: "rs" }),
    { type: "response.reasoning_summary_text.delta", output_index: 0, item_id: "rs", delta: "Hm." },
    item("done", 0, { type: "reasoning", id: "rs", summary: [{ type: "summary_text", text: "Hm." }] }),
    item("added", 1, { type: "message", id: "msg" }),
    ...["It ", "is ", "so."].map((text) => ({ type: "response.output_text.delta", output_index: 1, delta: text })),
    item("done", 1, { type: "message", id: "msg", content: [{ type: "output_text", text: "It is so." }] }),
    ...["Oslo", "Riga"].flatMap((q, nth) => [
      item("added", 2 + nth, functionCall(q, "")),
      { type: "response.function_call_arguments.delta", output_index: 2 + nth, delta: JSON.stringify({ q }) },
      item("done", 2 + nth, functionCall(q, JSON.stringify({ q }))),
    ]),
    completed({ usage: { input_tokens: 1200, output_tokens: 35, total_tokens: 1235 } }),
  ],
  "google-generative-ai": [
    parts([{ text: "Hm.", thought: true }]),
    ...["It ", "is ", "so."].map((text) => parts([{ text }])),
    parts(["Oslo", "Riga"].map((q) => ({ functionCall: { name: "look", args: { q } } }))),
    {
      ...parts([], "STOP"),
      usageMetadata: { promptTokenCount: 1200, candidatesTokenCount: 35, totalTokenCount: 1235 },
    },
  ],
};

export const sse = (events: readonly unknown[]) => events.map(data).join("");
