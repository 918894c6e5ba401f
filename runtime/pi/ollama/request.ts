// The body of a request to Ollama's /api/chat: https://docs.ollama.com/api/chat
import {
  type Api,
  collapseSystemMessages,
  getCurrentTools,
  getSystemMessageText,
  type Message,
  type Model,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { transformMessages } from "@earendil-works/pi-ai/api/transform-messages";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { withoutTools } from "../wire/optional-fields.ts";

export interface ChatRequest {
  /** `num_ctx` is the tokens that the prompt and its answer need. */
  readonly options: { readonly num_ctx: number } & Record<string, unknown>;
  readonly [field: string]: unknown;
}

export function chatRequest(model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions): ChatRequest {
  const { reasoning: level, temperature, maxTokens = model.maxTokens } = options;
  const tools = getCurrentTools(context.messages).map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  const messages = transformMessages(collapseSystemMessages(context).messages, model);
  return {
    model: model.id,
    // The template of a model without tools would skip earlier calls and results.
    messages: (tools.length > 0 ? messages : withoutTools({ messages }).messages).map(chatMessage),
    ...(tools.length > 0 && { tools }),
    think: level ? (model.thinkingLevelMap?.[level] ?? true) : false,
    // Without these two, Ollama drops the start of a conversation that outgrows the window, and says nothing.
    truncate: false,
    shift: false,
    options: { temperature, num_predict: maxTokens, num_ctx: estimateContextTokens(context).tokens + maxTokens },
  };
}

function chatMessage(message: Message): object {
  if (message.role === "system") return { role: "system", content: getSystemMessageText(message) };
  const parts =
    typeof message.content === "string" ? [{ type: "text", text: message.content } as const] : message.content;
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));

  if (message.role === "assistant") {
    const thinking = parts.flatMap((part) => (part.type === "thinking" ? [part.thinking] : [])).join("\n") || undefined;
    const tool_calls = parts
      .filter((part) => part.type === "toolCall")
      .map(({ id, name, arguments: args }) => ({ id, function: { name, arguments: args } }));
    return { role: "assistant", content: texts.join("\n"), thinking, ...(tool_calls.length > 0 && { tool_calls }) };
  }

  const pictures = parts.flatMap((part) => (part.type === "image" ? [part.data] : []));
  const [content, images] = [texts.join("\n"), pictures.length > 0 ? pictures : undefined];
  if (message.role === "user") return { role: "user", content, images };
  return { role: "tool", content, images, tool_name: message.toolName, tool_call_id: message.toolCallId };
}

/** Stream parameters are laid on the top of a request, under OpenAI's names or Ollama's. This puts each in its place. */
export function withParamsInPlace(request: ChatRequest): ChatRequest {
  const { model, messages, tools, think, truncate, shift, keep_alive, format, options, ...params } = request;
  const { max_tokens, stop, reasoning_effort: effort, response_format, ...sampling } = params;
  const wanted = response_format as { type?: string; json_schema?: { schema?: object } } | undefined;
  return {
    ...{ model, messages, tools, truncate, shift, keep_alive },
    think: effort === "none" ? false : (effort ?? think),
    format: format ?? wanted?.json_schema?.schema ?? (wanted?.type === "json_object" ? "json" : undefined),
    options: {
      ...options,
      ...sampling,
      ...(max_tokens !== undefined && { num_predict: max_tokens }),
      ...(stop !== undefined && { stop: [stop].flat() }),
    },
  };
}
