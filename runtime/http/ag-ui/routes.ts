// AG-UI has one route. A thread is a chat, and what a request asks for shows in its messages.
import { of } from "rxjs";
import { z } from "zod";
import type { Decision } from "../../api.ts";
import { type Answer, answerOf } from "../answer-stream.ts";
import type { Shown } from "../answer-view.ts";
import { checked } from "../body.ts";
import { type Chat, chatOf, type Message } from "../chat.ts";
import type { Exchange, Protocol } from "../exchange.ts";
import { fileAt, fileOf } from "../files.ts";
import { idSchema } from "../message-ids.ts";
import { jsonRefusal, unsupported } from "../refusal.ts";
import { storedChat } from "../stored-chat.ts";
import { agUiMessages, agUiStream, runIdOf } from "./encoder.ts";

const resumeSchema = z.discriminatedUnion("status", [
  z.object({ interruptId: z.string(), status: z.literal("cancelled") }),
  z.object({
    interruptId: z.string(),
    status: z.literal("resolved"),
    // Strict, so that arguments which the user has edited are not taken for approved as they were.
    payload: z.strictObject({ approved: z.boolean(), reason: z.string().max(2000).optional() }),
  }),
]);

const inputSchema = z.object({
  threadId: idSchema,
  runId: idSchema,
  messages: z.array(
    z.looseObject({
      id: z.string(),
      role: z.string(),
      content: z.unknown().optional(),
      toolCalls: z.array(z.looseObject({ id: z.string() })).nullish(),
      toolCallId: z.string().nullish(),
    }),
  ),
  tools: z.array(z.unknown()).nullish(),
  context: z.array(z.object({ description: z.string(), value: z.string() })).nullish(),
  resume: z.array(resumeSchema).nullish(),
});

type Input = z.output<typeof inputSchema>;

const partSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.enum(["image", "audio", "video", "document"]),
    source: z.object({ type: z.enum(["data", "url"]), value: z.string(), mimeType: z.string().optional() }),
    metadata: z.object({ filename: z.string() }).optional().catch(undefined),
  }),
]);

const userSchema = z.object({ id: idSchema, content: z.union([z.string(), z.array(partSchema)]) });

async function run(exchange: Exchange) {
  const input = checked(inputSchema, await exchange.json(), "AG-UI's RunAgentInput");
  const { threadId, messages, resume } = input;
  if (input.tools?.length) throw unsupported("tools", "the agent has its own, and cannot call a client's");
  const chat = chatOf(exchange, threadId);

  if (resume?.length) {
    const last = messages.findLast(({ role }) => role === "assistant");
    const decisions = new Map(resume.map((entry) => [entry.interruptId, decisionOf(entry)]));
    const answer = await chat.decide(decisions, last && runIdOf(last.id), (runId) => shownIn(messages, runId));
    return agUiStream({ ...input, known: messagesOfRun(messages, answer.runId).length }, answer);
  }

  const place = messages.findLastIndex(({ role }) => role === "user");
  if (place < 0) return load(chat, input);
  // A client that has some of the answer has lost its connection. It gets the whole in place of that.
  const begun = messages.slice(place + 1).find(({ role }) => role === "assistant");
  const snapshot = begun && messages.slice(0, place + 1);
  const runId = begun && (await chat.findMessage(messages[place]?.id ?? ""))?.runId;
  if (runId) return agUiStream({ ...input, snapshot }, await chat.answer(runId));
  const sent = await chat.send(messageOf(messages[place]), { extraSystemPrompt: contextOf(input, exchange) });
  return agUiStream({ ...input, snapshot }, answerOf(chat, sent));
}

/** With no user's message, the client is given the stored thread, whose last answer may be under way. */
async function load(chat: Chat, input: Input) {
  const stored = await storedChat(chat);
  const answer: Answer = (await chat.latestAnswer()) ?? { runId: "", events$: of({ type: "answered" }) };
  const snapshot = stored.filter(({ id }) => id !== answer.runId).flatMap(agUiMessages);
  return agUiStream({ ...input, snapshot }, answer);
}

function decisionOf(entry: z.output<typeof resumeSchema>): Decision {
  return entry.status === "resolved" ? entry.payload : { approved: false };
}

function messagesOfRun(messages: Input["messages"], runId: string): Input["messages"] {
  return messages.filter(({ id, role }) => role === "assistant" && runIdOf(id) === runId);
}

function shownIn(messages: Input["messages"], runId: string): Shown {
  const own = messagesOfRun(messages, runId);
  const calls = own.flatMap(({ toolCalls }) => toolCalls ?? []).map(({ id }) => id);
  const answered = new Set(messages.filter(({ id }) => id.startsWith(runId)).map(({ toolCallId }) => toolCallId));
  return {
    text: own.map(({ content }) => (typeof content === "string" ? content : "")).join(""),
    open: calls.filter((id) => !answered.has(id)),
    ended: calls.filter((id) => answered.has(id)),
  };
}

function messageOf(given: unknown): Message {
  const { id, content } = checked(userSchema, given, "a user's message of text and files");
  if (typeof content === "string") return { id, text: content, files: [] };
  const files = content.flatMap((part) => {
    if (part.type === "text") return [];
    const { source, metadata } = part;
    return source.type === "url"
      ? fileAt(source.value, metadata?.filename)
      : fileOf(source.value, source.mimeType, metadata?.filename);
  });
  return { id, text: content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"), files };
}

function contextOf({ context }: Input, { sender }: Exchange): string | undefined {
  if (!context?.length) return undefined;
  if (!sender.senderIsOwner) throw unsupported("context", "only an owner may add to the agent's instructions");
  return context.map(({ description, value }) => `${description}:\n${value}`).join("\n\n");
}

export const agUi: Protocol = { routes: { "POST /ag-ui": run }, refuse: jsonRefusal };
