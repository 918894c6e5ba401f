import type { AgentEvent as PiEvent } from "@earendil-works/pi-agent-core";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { AgentEvent, MessageEnding } from "../../streams/agent-event.ts";

const ENDINGS: Record<string, MessageEnding> = {
  toolUse: "toolUse",
  length: "length",
  error: "interrupted",
  aborted: "interrupted",
};

/** One of pi's events as plain data, or nothing for one that hosts have no use for. */
export function toAgentEvent(event: AgentSessionEvent | PiEvent): AgentEvent | undefined {
  switch (event.type) {
    case "message_update": {
      // Only the delta is safe to read: the message beside it is shared, and runs ahead.
      const update = event.assistantMessageEvent;
      if (update.type === "text_delta") return { type: "message_update", kind: "text", delta: update.delta };
      if (update.type === "thinking_delta") return { type: "message_update", kind: "thinking", delta: update.delta };
      return update.type === "text_end" ? { type: "text_end" } : undefined;
    }
    case "message_start":
      return event.message.role === "assistant" ? { type: "message_start" } : undefined;
    case "message_end":
      if (event.message.role !== "assistant") return undefined;
      return { type: "message_end", ending: endingOf(event.message) };
    case "tool_execution_start":
      return { type: event.type, ...callOf(event), args: event.args };
    case "tool_execution_update":
      return { type: event.type, ...callOf(event), text: textOf(event.partialResult) };
    case "tool_execution_end":
      return { type: event.type, ...callOf(event), text: textOf(event.result), isError: event.isError };
    case "compaction_start":
      return { type: event.type, reason: event.reason };
    case "compaction_end":
      return { type: event.type, reason: event.reason, compacted: event.result !== undefined };
    case "agent_start":
    case "agent_end":
    case "turn_start":
    case "turn_end":
      return { type: event.type };
    default:
      return undefined;
  }
}

/**
 * Some servers, and stream functions that do not stream, give a message's text only as it ends. Shown every event of
 * a session, this gives the delta that should have come before such an end.
 */
export function watchForUnstreamedText(): (event: AgentSessionEvent | PiEvent) => AgentEvent | undefined {
  let streamed = false;
  return (event) => {
    if (event.type === "message_update") streamed ||= event.assistantMessageEvent.type === "text_delta";
    if (event.type !== "message_end" || event.message.role !== "assistant") return undefined;
    const delta = streamed || endingOf(event.message) === "interrupted" ? "" : textOf(event.message);
    streamed = false;
    return delta ? { type: "message_update", kind: "text", delta } : undefined;
  };
}

function endingOf({ stopReason }: { stopReason: string }): MessageEnding {
  return ENDINGS[stopReason] ?? "stop";
}

function callOf({ toolCallId, toolName }: { toolCallId: string; toolName: string }) {
  return { toolCallId, toolName };
}

/** The text parts of a message or a tool's result. */
export function textOf(holder: { content?: readonly { type: string; text?: string }[] } | undefined): string {
  return (holder?.content ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
