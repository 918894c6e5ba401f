// An answer as AG-UI's events, and a stored chat as its messages.
import { randomUUID } from "node:crypto";
import { concat, map, type Observable, of } from "rxjs";
import type { Approval } from "../../stores/run.ts";
import { type AnswerEnd, type AnswerEvent, CALL_ENDINGS, isEnd } from "../answer-event.ts";
import type { Answer } from "../answer-stream.ts";
import { eventOf } from "../event-stream.ts";
import type { StoredMessage } from "../stored-chat.ts";

const DECISION_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"],
};

interface Opening {
  readonly threadId: string;
  /** The client's, for this one response. */
  readonly runId: string;
  /** Takes the place of the client's messages. */
  readonly snapshot?: readonly unknown[];
  /** How many of the answer's messages the client has. */
  readonly known?: number;
}

/** An answer is one message for each round of tool calls. */
const messageIdOf = (runId: string, place: number) => `${runId}:${place}`;

export const runIdOf = (messageId: string) => messageId.replace(/:\d+$/, "");

export function agUiStream({ snapshot, known = 0, threadId, runId }: Opening, answer: Answer): Observable<string> {
  const ids = { threadId, runId };
  let place = known;
  let hasCalls = false;
  let open: { readonly type: "text" | "reasoning"; readonly messageId: string } | undefined;

  function close(): object[] {
    const { type, messageId } = open ?? {};
    open = undefined;
    const endings = { text: ["TEXT_MESSAGE_END"], reasoning: ["REASONING_MESSAGE_END", "REASONING_END"] };
    return type ? endings[type].map((type) => ({ type, messageId })) : [];
  }

  function begin(type: "text" | "reasoning"): object[] {
    if (hasCalls) place++;
    hasCalls = false;
    const messageId = type === "text" ? messageIdOf(answer.runId, place) : randomUUID();
    open = { type, messageId };
    if (type === "text") return [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }];
    return [
      { type: "REASONING_START", messageId },
      { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
    ];
  }

  function eventsOf(event: AnswerEvent): object[] {
    if (isEnd(event)) return [...close(), lastEvent(ids, event)];
    switch (event.type) {
      case "text":
      case "reasoning": {
        const before = open?.type === event.type ? [] : [...close(), ...begin(event.type)];
        const type = event.type === "text" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT";
        return [...before, { type, messageId: open?.messageId, delta: event.text }];
      }
      case "call": {
        const { id: toolCallId, name: toolCallName } = event;
        hasCalls = true;
        return [
          ...close(),
          { type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId: messageIdOf(answer.runId, place) },
          { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(event.args) },
          { type: "TOOL_CALL_END", toolCallId },
        ];
      }
      case "result": {
        const { id: messageId, ...rest } = toolMessage(answer.runId, event);
        return [{ type: "TOOL_CALL_RESULT", messageId, ...rest }];
      }
      default: {
        const { type: name, ...value } = event;
        return [{ type: "CUSTOM", name, value }];
      }
    }
  }

  const opening = [
    { type: "RUN_STARTED", ...ids },
    ...(snapshot ? [{ type: "MESSAGES_SNAPSHOT", messages: snapshot }] : []),
  ];
  return concat(of(opening), answer.events$.pipe(map(eventsOf))).pipe(
    map((events) => events.map((event) => eventOf(event)).join("")),
  );
}

function lastEvent(ids: object, end: AnswerEnd): object {
  if (end.type === "failed") return { type: "RUN_ERROR", code: end.code, message: end.message };
  const interrupts = end.type === "waiting" ? end.approvals.map(interruptOf) : [];
  const outcome =
    interrupts.length > 0
      ? { type: "interrupt", interrupts }
      : { type: end.type === "aborted" ? "cancelled" : "success" };
  return { type: "RUN_FINISHED", ...ids, outcome };
}

function interruptOf({ id, callId, tool, expiresAt }: Approval): object {
  return {
    id,
    reason: "tool_call",
    toolCallId: callId,
    message: `Allow ${tool}?`,
    responseSchema: DECISION_SCHEMA,
    expiresAt: new Date(expiresAt).toISOString(),
  };
}

function toolMessage(runId: string, { id, outcome, text = "" }: Extract<AnswerEvent, { type: "result" }>) {
  const content = outcome === "done" ? text : CALL_ENDINGS[outcome];
  return { id: `${runId}:result:${id}`, role: "tool", toolCallId: id, content };
}

export function agUiMessages(message: StoredMessage): object[] {
  const { id, role } = message;
  if (role === "user") return [{ id, role, content: message.text }];
  const messages: object[] = [];
  let place = 0;
  let last: { id: string; role: string; content: string; toolCalls?: object[] } | undefined;
  for (const event of message.events) {
    if (event.type === "result") messages.push(toolMessage(id, event));
    if (event.type !== "text" && event.type !== "call") continue;
    if (!last || (event.type === "text" && last.toolCalls)) {
      last = { id: messageIdOf(id, place++), role, content: "" };
      messages.push(last);
    }
    if (event.type === "call") {
      const call = {
        id: event.id,
        type: "function",
        function: { name: event.name, arguments: JSON.stringify(event.args) },
      };
      last.toolCalls = [...(last.toolCalls ?? []), call];
    } else last.content += event.text;
  }
  return messages;
}
