// Ollama loads a model with the window that a request names, and loads it again whenever that changes.
import { describeFailure } from "../../models/classify.ts";
import type { ModelSpec } from "../../models/model.ts";
import { LEAST_WINDOW, loadedWindow } from "../../models/ollama.ts";
import type { post, Receiver } from "../wire/transport.ts";
import type { ChatRequest } from "./request.ts";

export const CHAT_PATH = "/api/chat";

/** Ollama's refusal of a prompt is one short sentence. */
const MAX_REFUSAL_BYTES = 4096;

/** Windows go in powers of two, so that a growing conversation seldom reloads the model. */
const stepAbove = (tokens: number) => Math.max(LEAST_WINDOW, 2 ** Math.ceil(Math.log2(tokens)));

/**
 * Posts with a window of at least the request's `num_ctx`, within the model's limit. That number is an estimate, so a
 * prompt that Ollama refuses below the limit is sent again with the next step.
 */
export function ollamaTransport(
  { id, contextWindow, contextTokens = contextWindow }: ModelSpec,
  sendOnce: typeof post,
): typeof post {
  const limit = Math.min(contextWindow, contextTokens);
  return ({ url, headers, body }, receiver) => {
    const chat: ChatRequest = JSON.parse([body].flat().join(""));
    let hangUp: (() => void) | undefined;
    let hungUp = false;

    function send(window: number): void {
      if (hungUp) return;
      const sized = { ...chat, options: { ...chat.options, num_ctx: Math.min(window, limit) } };
      const frames = asEventStream(receiver);
      const answer = window < limit ? onOverflow(() => send(stepAbove(window + 1)), frames) : frames;
      hangUp = sendOnce({ url, headers, body: JSON.stringify(sized) }, answer);
    }

    const needed = Math.min(chat.options.num_ctx, limit);
    // If the server is down, the request itself will say so.
    loadedWindow({ baseUrl: url.slice(0, -CHAT_PATH.length), headers }, id)
      .catch(() => 0)
      .then((loaded) => send(loaded >= needed ? loaded : stepAbove(needed)))
      .catch((error) => receiver.end(error));
    return () => {
      hungUp = true;
      hangUp?.();
    };
  };
}

/** Calls `again` in place of passing on an error that says the prompt is too long. */
function onOverflow(again: () => void, receiver: Receiver): Receiver {
  let held: { status: number; headers: Record<string, string>; body: Buffer } | undefined;
  function release() {
    if (!held) return;
    const { status, headers, body } = held;
    held = undefined;
    receiver.head(status, headers);
    receiver.data(body);
  }
  return {
    head(status, headers) {
      if (status < 400) receiver.head(status, headers);
      else held = { status, headers, body: Buffer.alloc(0) };
    },
    data(bytes) {
      if (!held) return receiver.data(bytes);
      held.body = Buffer.concat([held.body, bytes]);
      if (held.body.length > MAX_REFUSAL_BYTES) release();
    },
    end(error) {
      const failure = held && describeFailure({ text: held.body.toString(), status: held.status, now: Date.now() });
      if (failure?.reason === "context_overflow") return again();
      release();
      receiver.end(error);
    },
  };
}

/** Makes each line of a successful answer a server-sent event, for the wire to read. Nothing is held back. */
function asEventStream(receiver: Receiver): Receiver {
  let succeeded = false;
  let atLineStart = true;
  return {
    head(status, headers) {
      succeeded = status < 300;
      receiver.head(status, headers);
    },
    data(bytes) {
      if (!succeeded || bytes.length === 0) return receiver.data(bytes);
      // Latin-1 keeps each byte as it is, even where a read ends inside a character.
      const text = Buffer.from(bytes).toString("latin1");
      const framed = (atLineStart ? "data: " : "") + text.replace(/\n(?!$)/g, "\ndata: ").replaceAll("\n", "\n\n");
      atLineStart = text.endsWith("\n");
      receiver.data(Buffer.from(framed, "latin1"));
    },
    end: (error) => receiver.end(error),
  };
}
