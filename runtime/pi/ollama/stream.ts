// A pi stream function for Ollama's own API. Its OpenAI-compatible one cannot be told a window, and cuts long prompts.
import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  calculateCost,
  createAssistantMessageEventStream,
  type TextContent,
  type ThinkingContent,
  type ToolCall,
} from "@earendil-works/pi-ai";
import { messageOf } from "../../config/error.ts";
import { noUsage } from "../../context/entry-message.ts";
import { ollamaRoot } from "../../models/ollama.ts";
import type { StreamFunction } from "../wire/apis.ts";
import { dataOf, FrameReader } from "../wire/sse.ts";
import { type ChatRequest, chatRequest, withParamsInPlace } from "./request.ts";
import { CHAT_PATH } from "./transport.ts";

/** A line of the answer, as the wire has checked and rebuilt it. */
interface Line {
  readonly message?: {
    readonly content?: string;
    readonly thinking?: string;
    readonly tool_calls?: readonly { readonly id: string; readonly function: Pick<ToolCall, "name" | "arguments"> }[];
  };
  readonly prompt_eval_count?: number;
  readonly eval_count?: number;
}

/** `options.fetch` is the wire's. It gives the answer's lines as server-sent events, and judges how they ended. */
export const streamOllama: StreamFunction = (model, context, options) => {
  const { api, provider, id } = model;
  const events = createAssistantMessageEventStream();
  const message: AssistantMessage = {
    ...{ role: "assistant", content: [], api, provider, model: id },
    ...{ usage: noUsage(), stopReason: "stop", timestamp: Date.now() },
  };

  async function run() {
    const built = chatRequest(model, context, options);
    const request = ((await options.onPayload?.(built, model)) as ChatRequest | undefined) ?? built;
    const headers = new Headers({ "content-type": "application/json", authorization: `Bearer ${options.apiKey}` });
    for (const [name, value] of Object.entries({ ...model.headers, ...options.headers })) {
      if (value === null) headers.delete(name);
      else headers.set(name, value);
    }
    const body = JSON.stringify(withParamsInPlace(request));
    const response = await options.fetch?.(ollamaRoot(model.baseUrl) + CHAT_PATH, { method: "POST", headers, body });

    const blocks = new BlockWriter(message, events);
    const frames = new FrameReader();
    events.push({ type: "start", partial: message });
    for await (const bytes of response?.body ?? []) {
      for (const frame of frames.read(bytes)) {
        const line: Line = JSON.parse(dataOf(frame) ?? "{}");
        blocks.add("thinking", line.message?.thinking);
        blocks.add("text", line.message?.content);
        for (const { id, function: called } of line.message?.tool_calls ?? []) {
          blocks.call({ type: "toolCall", id, ...called });
        }
        const { prompt_eval_count: input = 0, eval_count: output = 0 } = line;
        if (input + output > 0) Object.assign(message.usage, { input, output, totalTokens: input + output });
      }
    }
    blocks.close();
    calculateCost(model, message.usage);
  }

  run().then(
    () => events.push({ type: "done", reason: "stop", message }),
    (error) => {
      events.push({
        type: "error",
        reason: "error",
        error: { ...message, stopReason: "error", errorMessage: messageOf(error) },
      });
    },
  );
  return events;
};

/** Adds blocks to a message, with the events that pi expects of each. */
class BlockWriter {
  readonly #partial: AssistantMessage;
  readonly #events: AssistantMessageEventStream;
  #open: TextContent | ThinkingContent | undefined;

  constructor(message: AssistantMessage, events: AssistantMessageEventStream) {
    this.#partial = message;
    this.#events = events;
  }

  get #last() {
    return { contentIndex: this.#partial.content.length - 1, partial: this.#partial };
  }

  add(type: "text" | "thinking", delta: string | undefined): void {
    if (!delta) return;
    if (this.#open?.type !== type) {
      this.close();
      this.#open = type === "text" ? { type, text: "" } : { type, thinking: "" };
      this.#partial.content.push(this.#open);
      this.#events.push({ type: `${type}_start`, ...this.#last });
    }
    if (this.#open.type === "text") this.#open.text += delta;
    else this.#open.thinking += delta;
    this.#events.push({ type: `${type}_delta`, delta, ...this.#last });
  }

  call(call: ToolCall): void {
    this.close();
    this.#partial.content.push(call);
    this.#events.push({ type: "toolcall_start", ...this.#last });
    this.#events.push({ type: "toolcall_delta", delta: JSON.stringify(call.arguments), ...this.#last });
    this.#events.push({ type: "toolcall_end", toolCall: call, ...this.#last });
  }

  close(): void {
    const block = this.#open;
    this.#open = undefined;
    if (!block) return;
    const content = block.type === "text" ? block.text : block.thinking;
    this.#events.push({ type: `${block.type}_end`, content, ...this.#last });
  }
}
