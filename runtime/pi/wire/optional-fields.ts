// The fields that a request can do without, for a server that does not support them.
import type { Context, Message } from "@earendil-works/pi-ai";
import { objects } from "./json.ts";

type Payload = Record<string, unknown>;

const OPTIONAL = [
  ...["store", "stream_options", "metadata", "user", "safety_identifier", "service_tier", "include"],
  ...["max_completion_tokens", "max_output_tokens", "prompt_cache_key", "prompt_cache_retention"],
  ...["temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty"],
  ...["response_format", "parallel_tool_calls", "tool_choice", "tool_stream"],
];

/** These mean nothing without tools, and servers refuse them then. */
const OF_TOOLS = ["tools", "tool_choice", "parallel_tool_calls", "tool_stream"];

/** The holders of `strict`: on chat completions each tool's `function`, and elsewhere the tool. */
const toolsIn = (payload: Payload) => objects(payload.tools).map((tool) => (tool.function ?? tool) as Payload);

/** Those that a request has. */
export function optionalFields(payload: Payload, { tools = [] }: Context): string[] {
  return [
    ...OPTIONAL.filter((name) => payload[name] !== undefined),
    ...(toolsIn(payload).some((tool) => "strict" in tool) ? ["strict"] : []),
    ...(tools.length > 0 ? ["tools"] : []),
  ];
}

export function leaveOut(payload: Payload, without: readonly string[]): void {
  if (without.includes("max_completion_tokens")) payload.max_tokens ??= payload.max_completion_tokens;
  if (without.includes("strict")) for (const tool of toolsIn(payload)) delete tool.strict;
  for (const name of without.includes("tools") ? [...without, ...OF_TOOLS] : without) delete payload[name];
}

/** A server that takes no tools takes no calls or results in the history either, so they are told in words. */
export function withoutTools({ systemPrompt, messages }: Context): Context {
  const told: Message[] = [];
  for (const message of messages.map(inWords)) {
    const last = told.at(-1);
    // Such a model's template may insist that the roles take turns.
    if (last?.role === "user" && message.role === "user")
      told[told.length - 1] = { ...last, content: [...partsOf(last), ...partsOf(message)] };
    else told.push(message);
  }
  return { systemPrompt, messages: told };
}

const text = (words: string) => ({ type: "text", text: words }) as const;

const partsOf = ({ content }: Extract<Message, { role: "user" }>) =>
  typeof content === "string" ? [text(content)] : content;

function inWords(message: Message): Message {
  if (message.role === "toolResult") {
    const { toolName, isError, content, timestamp } = message;
    return {
      role: "user",
      content: [text(`[The tool ${toolName} ${isError ? "failed" : "answered"}:]\n`), ...content],
      timestamp,
    };
  }
  if (message.role !== "assistant") return message;
  const content = message.content.map((part) =>
    part.type === "toolCall" ? text(`\n[Used the tool ${part.name} with ${JSON.stringify(part.arguments)}]`) : part,
  );
  return { ...message, content };
}
