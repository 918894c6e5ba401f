// An answer as the chunks of the AI SDK's UI message stream.
import { concat, map, type Observable, of } from "rxjs";
import { type AnswerEvent, CALL_ENDINGS } from "../answer-event.ts";
import type { Answer } from "../answer-stream.ts";
import { eventOf } from "../event-stream.ts";

/** `openCalls` are those of the client's message that the answer carries on from. */
export function uiMessageStream({ runId, events$ }: Answer, openCalls: readonly string[] = []): Observable<string> {
  const open = new Set(openCalls);
  let part: { readonly type: "text" | "reasoning"; readonly id: string } | undefined;
  let parts = 0;
  let isStepOver = open.size === 0;

  function encode(event: AnswerEvent): string {
    if (part?.type === event.type) return eventOf({ type: `${part.type}-delta`, id: part.id, delta: event.text });
    const chunks: object[] = part ? [{ type: `${part.type}-end`, id: part.id }] : [];
    part = undefined;
    if (isStepOver && ["text", "reasoning", "call"].includes(event.type)) {
      isStepOver = false;
      chunks.push({ type: "start-step" });
    }
    if (event.type === "call") open.add(event.id);
    // `useChat` looks for approvals in the last step only, so a step lasts until all its calls have ended.
    if (event.type === "result") isStepOver = open.delete(event.id) && open.size === 0;
    if (event.type === "text" || event.type === "reasoning") {
      part = { type: event.type, id: String(parts++) };
      chunks.push(
        { type: `${part.type}-start`, id: part.id },
        { type: `${part.type}-delta`, id: part.id, delta: event.text },
      );
    }
    return [...chunks, ...chunksOf(event)].map((chunk) => eventOf(chunk)).join("");
  }

  return concat(of(eventOf({ type: "start", messageId: runId })), events$.pipe(map(encode)), of("data: [DONE]\n\n"));
}

function chunksOf(event: AnswerEvent): object[] {
  switch (event.type) {
    case "call":
      // Without `providerExecuted` the page's `onToolCall` would be asked to run it.
      return [
        {
          type: "tool-input-available",
          toolCallId: event.id,
          toolName: event.name,
          input: event.args,
          providerExecuted: true,
        },
      ];
    case "result": {
      const { id: toolCallId, outcome, text = null } = event;
      if (outcome === "done") return [{ type: "tool-output-available", toolCallId, output: text }];
      if (outcome === "refused") return [{ type: "tool-output-denied", toolCallId }];
      return [{ type: "tool-output-error", toolCallId, errorText: CALL_ENDINGS.failed }];
    }
    case "file":
    case "notice":
      return [plainPart(event)];
    case "waiting": {
      const requests = event.approvals.map(({ id, callId }) => ({
        type: "tool-approval-request",
        approvalId: id,
        toolCallId: callId,
      }));
      // After "interrupted" the client does not send by itself, which it might do for ever while others decide.
      return [...requests, { type: "finish", finishReason: requests.length > 0 ? "tool-calls" : "interrupted" }];
    }
    case "answered":
      return [{ type: "finish", finishReason: "stop" }];
    case "aborted":
      return [{ type: "abort" }];
    case "failed":
      return [{ type: "error", errorText: event.message }];
    default:
      return [];
  }
}

/** These are the same as a chunk and as a part of a message. */
export function plainPart(event: Extract<AnswerEvent, { type: "file" | "notice" }>): object {
  if (event.type === "file") return { type: "file", url: event.url, mediaType: event.mimeType, filename: event.name };
  return { type: "data-notice", id: `${event.code}:${event.text}`, data: { code: event.code, text: event.text } };
}
