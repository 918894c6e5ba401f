import type { ScriptedRequest } from "./script.ts";

/** Why a strict provider would refuse this conversation, if it would. */
export function findBrokenRule({ api, messages, body }: ScriptedRequest): string | undefined {
  if (Array.isArray(body.tools) && body.tools.length === 0) return "tools: must not be an empty array.";
  if (messages[0]?.role !== "user") return 'messages: the first message must use the "user" role.';
  if (messages.at(-1)?.role === "assistant") return "messages: the conversation must end with a user message.";

  const unanswered = new Set<string | undefined>();
  const missingResults = () =>
    `tool calls were found without results immediately after: ${[...unanswered].join(", ")}.`;
  for (const [index, { role, text, images, toolCalls = [], toolCallId }] of messages.entries()) {
    const at = `messages.${index}`;
    if (role === "tool") {
      if (!unanswered.delete(toolCallId)) return `${at}: the result for ${toolCallId} follows no such tool call.`;
      continue;
    }
    if (unanswered.size > 0) return `${at}: ${missingResults()}`;
    if (!text.trim() && images === 0 && toolCalls.length === 0) return `${at}: content must not be empty.`;
    if (api === "anthropic-messages" && role === messages[index - 1]?.role) {
      return `${at}: roles must alternate between "user" and "assistant".`;
    }
    for (const { id } of toolCalls) unanswered.add(id);
  }
  return unanswered.size > 0 ? `messages: ${missingResults()}` : undefined;
}
