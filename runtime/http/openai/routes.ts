// OpenAI's chat completions. A model is an agent, and the header `x-session-key` names a chat that is kept.
import { hash } from "node:crypto";
import type { SendOptions } from "../../api.ts";
import { isRecord } from "../../config/values.ts";
import { type Answer, answerOf } from "../answer-stream.ts";
import { checked } from "../body.ts";
import { type Chat, chatOf } from "../chat.ts";
import type { Exchange, Protocol } from "../exchange.ts";
import { idSchema, newVersionOf } from "../message-ids.ts";
import { Refusal } from "../refusal.ts";
import { completion, completionChunks, errorResponse } from "./encoder.ts";
import { type ChatMessage, type CompletionRequest, checkedMessages, checkedRequest } from "./request.ts";
import { outputOf } from "./response-format.ts";
import { TemporaryChats } from "./temporary-chats.ts";

const isSystem = (message: unknown) => isRecord(message) && (message.role === "system" || message.role === "developer");

export function openAi(): Protocol {
  const temporary = new TemporaryChats();
  const created = Math.floor(Date.now() / 1000);

  async function answer(exchange: Exchange, request: CompletionRequest): Promise<Answer> {
    const { headers } = exchange.request;
    const chatId = headers.get("x-session-key");
    const key = checked(idSchema.nullable(), headers.get("idempotency-key"), "an Idempotency-Key");
    // Only an owner adds to the agent's instructions. Another's system messages count as that user's own words.
    const instructions = exchange.sender.senderIsOwner ? request.messages.filter(isSystem) : [];
    const options = {
      output: outputOf(request, exchange.sender),
      extraSystemPrompt:
        checkedMessages(instructions)
          .map(({ text }) => text)
          .join("\n\n") || undefined,
    };
    // Some chat programs put a system message last.
    const [before, after] = splitAt(
      request.messages,
      request.messages.findLastIndex((message) => !isSystem(message)),
    );
    const [last] = checkedMessages(after.slice(0, 1));
    if (last?.role !== "user")
      throw new Refusal("bad_request", "The last message must be a user's.", { param: "messages" });
    if (chatId !== null) return kept(chatOf(exchange, chatId, request.model), request, last, key, options);
    const earlier = [...before, ...after.slice(1)].filter((message) => !(instructions.length > 0 && isSystem(message)));
    const idempotency = key === null ? undefined : { key, digest: digestOf(request) };
    return temporary.answer(exchange, {
      agentId: request.model,
      messages: [...checkedMessages(earlier), last],
      options,
      idempotency,
    });
  }

  return {
    routes: {
      async "POST /v1/chat/completions"(exchange) {
        const request = checkedRequest(await exchange.json());
        return (request.stream ? completionChunks : completion)(request, await answer(exchange, request));
      },

      async "GET /v1/models"({ sender }) {
        const data = sender.agents.map((id) => ({ id, object: "model", created, owned_by: "pi-reactor" }));
        return Response.json({ object: "list", data });
      },
    },
    refuse: errorResponse,
  };
}

async function kept(
  chat: Chat,
  request: CompletionRequest,
  message: ChatMessage,
  key: string | null,
  options: SendOptions,
): Promise<Answer> {
  const id = key ?? (await unkeyedId(chat, digestOf(request)));
  return answerOf(chat, await chat.send({ ...message, id }, options));
}

/** OpenAI's clients retry with no key, but say so in a header. While its first try is being answered, a retry joins it. */
async function unkeyedId(chat: Chat, digest: string): Promise<string> {
  if (Number(chat.exchange.request.headers.get("x-stainless-retry-count")) > 0) {
    const first = await chat.findMessage(digest);
    if (first?.messageId && (await chat.session.openRuns()).some(({ id }) => id === first.runId))
      return first.messageId;
  }
  return newVersionOf(digest);
}

/** Of words before any masking, so it is kept short: many requests share each. */
function digestOf({ messages, response_format }: CompletionRequest): string {
  return hash("sha256", JSON.stringify([messages, response_format])).slice(0, 6);
}

function splitAt<T>(items: readonly T[], place: number): [T[], T[]] {
  return [items.slice(0, place), items.slice(place)];
}
