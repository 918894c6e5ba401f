// The AI SDK's UI messages: those that `useChat` sends, and a stored chat in the same form.
import { z } from "zod";
import type { Decision } from "../../api.ts";
import { type AnswerEvent, CALL_ENDINGS } from "../answer-event.ts";
import type { Shown } from "../answer-view.ts";
import { checked } from "../body.ts";
import type { Message } from "../chat.ts";
import { fileAt } from "../files.ts";
import { idSchema } from "../message-ids.ts";
import { unsupported } from "../refusal.ts";
import type { StoredMessage } from "../stored-chat.ts";
import { plainPart } from "./encoder.ts";

const partSchema = z.object({
  type: z.string(),
  text: z.string().default(""),
  url: z.string().default(""),
  filename: z.string().nullish(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  approval: z
    .object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().max(2000).optional() })
    .optional(),
});

const messageSchema = z.object({ id: idSchema, role: z.enum(["user", "assistant"]), parts: z.array(partSchema) });

type UiMessage = z.output<typeof messageSchema>;

/** It stands for a file of a stored message, whose content is not sent back. */
const FILE_NAME = "data-attachment";

export function checkedMessage(message: unknown): UiMessage {
  return checked(messageSchema, message, "the last message to be a user's, with an id and parts");
}

export function messageOf({ id, parts }: UiMessage): Message & { id: string } {
  const other = parts.find(({ type }) => !["text", "file", FILE_NAME].includes(type));
  if (other) throw unsupported(other.type.slice(0, 100), "a user's message can have only text and file parts");
  return {
    id,
    text: parts.flatMap(({ type, text }) => (type === "text" ? text : [])).join("\n"),
    files: parts.flatMap(({ type, url, filename }) => (type === "file" ? fileAt(url, filename) : [])),
  };
}

export function decisionsIn({ parts }: UiMessage): Map<string, Decision> {
  const responses = parts.flatMap(({ state, approval }) => (state === "approval-responded" && approval) || []);
  return new Map(responses.map(({ id, approved = false, reason }) => [id, { approved, reason }]));
}

export function shownIn({ parts }: UiMessage): Shown {
  const calls = (ended: boolean) =>
    parts.flatMap(({ toolCallId, state = "" }) => (state.startsWith("output-") === ended && toolCallId) || []);
  return {
    text: parts.flatMap(({ type, text }) => (type === "text" ? text : [])).join(""),
    open: calls(false),
    ended: calls(true),
  };
}

export function uiMessageOf(message: StoredMessage): object {
  const { id, role } = message;
  if (role === "assistant") return { id, role, parts: partsOf(message.events) };
  const files = message.files.map((name) => ({ type: FILE_NAME, data: { name } }));
  return { id, role, parts: [...files, { type: "text", text: message.text }] };
}

function partsOf(events: readonly AnswerEvent[]): object[] {
  const parts: Record<string, unknown>[] = [];
  const open = new Map<string, object>();
  const update = (id: string, change: object) => Object.assign(open.get(id) ?? {}, change);
  for (const event of events) {
    const last = parts.at(-1);
    if (event.type === "text") {
      if (last?.type === "text") last.text += event.text;
      else parts.push({ type: "text", text: event.text, state: "done" });
    } else if (event.type === "call") {
      const part = {
        type: `tool-${event.name}`,
        toolCallId: event.id,
        state: "input-available",
        providerExecuted: true,
      };
      if (!open.has(event.id)) parts.push(part);
      open.getOrInsert(event.id, part);
      update(event.id, { input: event.args });
    } else if (event.type === "result") {
      const done = { state: "output-available", output: event.text ?? null };
      update(event.id, event.outcome === "done" ? done : { state: "output-error", errorText: CALL_ENDINGS.failed });
      open.delete(event.id);
    } else if (event.type === "waiting") {
      for (const { id, callId } of event.approvals) update(callId, { state: "approval-requested", approval: { id } });
    } else if (event.type === "file" || event.type === "notice") parts.push({ ...plainPart(event) });
  }
  return parts;
}
