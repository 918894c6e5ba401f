// What `useChat` asks for with its default transport, and two routes that a page calls itself: load and stop.
import { z } from "zod";
import { isRecord } from "../../config/values.ts";
import { answerOf } from "../answer-stream.ts";
import { checked } from "../body.ts";
import { chatOf } from "../chat.ts";
import type { Exchange, Protocol } from "../exchange.ts";
import { idSchema } from "../message-ids.ts";
import { Refusal, statusOf } from "../refusal.ts";
import { storedChat } from "../stored-chat.ts";
import { uiMessageStream } from "./encoder.ts";
import { checkedMessage, decisionsIn, messageOf, shownIn, uiMessageOf } from "./messages.ts";

const requestSchema = z.object({
  id: idSchema,
  messages: z.array(z.unknown()).default([]),
  /** In place of `messages`, from a transport that sends only what is new. */
  message: z.unknown().optional(),
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  /** The message that is edited, or whose calls have been decided on. */
  messageId: z.string().nullish(),
});

async function submit(exchange: Exchange) {
  const { id, messages, trigger, messageId, ...body } = checked(
    requestSchema,
    await exchange.json(),
    "what useChat sends",
  );
  const chat = chatOf(exchange, id);
  const isRegenerating = trigger === "regenerate-message";
  const named = messages.find((other) => !isRegenerating && isRecord(other) && other.id === messageId);
  const message = checkedMessage(body.message ?? named ?? messages.at(-1));
  if (message.role === "user") {
    const kind = isRegenerating ? "regenerate" : messageId === message.id && "edit";
    const run = await (kind ? chat.redo(kind, messageOf(message)) : chat.send(messageOf(message)));
    return uiMessageStream(answerOf(chat, run));
  }
  const decisions = decisionsIn(message);
  if (decisions.size === 0) throw new Refusal("bad_request", "The last message is no user's, and answers no approval.");
  const shown = shownIn(message);
  return uiMessageStream(await chat.decide(decisions, message.id, () => shown), shown.open);
}

export const aiSdk: Protocol = {
  routes: {
    "POST /api/chat": submit,

    async "GET /api/chat/:id"(exchange) {
      return Response.json((await storedChat(chatOf(exchange, exchange.id))).map(uiMessageOf));
    },

    /** The client takes a resumed stream for a replay, which replaces the message that has its id. */
    async "GET /api/chat/:id/stream"(exchange) {
      const answer = await chatOf(exchange, exchange.id).latestAnswer();
      return answer ? uiMessageStream(answer) : new Response(null, { status: 204 });
    },

    /** The client's own `stop()` only hangs up, as a reload does. */
    async "POST /api/chat/:id/stop"(exchange) {
      await chatOf(exchange, exchange.id).stop();
      return new Response(null, { status: 204 });
    },
  },
  streamHeaders: { "x-vercel-ai-ui-message-stream": "v1" },
  // The client makes the whole body its error's message.
  refuse: ({ code, message, headers }) =>
    new Response(message, { status: statusOf(code), headers: { ...headers, "x-error-code": code } }),
};
