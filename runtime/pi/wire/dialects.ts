import { anthropicMender, type Mender } from "./anthropic-mender.ts";

/** How the provider said that its answer ended. */
export type Finish = "complete" | "length" | "refusal";

/** A piece of text that can be joined to the pieces around it in the same lane. */
export interface Delta {
  readonly kind: "text" | "arguments";
  readonly lane: string | number;
  /** The tool call that it names. It is joined only to a run that began with the same. */
  readonly call?: string;
  /** The text is `holder[field]`, inside the event. */
  readonly holder: Record<string, unknown>;
  readonly field: string;
}

type Reading =
  | Delta
  | { readonly kind: "ping" }
  /** It says nothing of the answer, so it is no progress and may overtake held arguments. */
  | { readonly kind: "aside" }
  | { readonly kind: "error"; readonly error: unknown }
  /** `last`: nothing follows it. `edited`: the event was changed into one that pi understands. */
  | { readonly kind: "other"; readonly finish?: Finish; readonly last?: boolean; readonly edited?: boolean };

/** What the events of one wire format mean. An event is whatever JSON object the provider sent. */
export interface Dialect {
  read(event: object): Reading;
  /** A frame that pi insists on, supplied when the answer finished without it. */
  readonly lastFrame?: string;
  mender?(): Mender;
}

const PING: Reading = { kind: "ping" };
const ASIDE: Reading = { kind: "aside" };
const OTHER: Reading = { kind: "other" };

function delta(kind: Delta["kind"], lane: Delta["lane"], holder: Delta["holder"], field: string, call?: string) {
  return typeof holder[field] === "string" ? { kind, lane, call, holder, field } : OTHER;
}

/** Compatible servers use each other's words for the usual endings, and their own. pi takes those for errors. */
function finishOf(reason: string): Finish | undefined {
  if (/^(stop(_sequence)?|end(_turn)?|eos(_token)?|pause_turn|tool_(use|calls)|function_call)$/i.test(reason)) {
    return "complete";
  }
  if (/^(length|model_length|max_tokens|model_context_window_exceeded)$/i.test(reason)) return "length";
  return /^(content_filter|refusal|sensitive|safety)/i.test(reason) ? "refusal" : undefined;
}

function unknownFinish(reason: string): Reading {
  return { kind: "error", error: { message: `The model stopped with the finish reason ${reason}.` } };
}

interface AnthropicEvent {
  type?: string;
  index?: number;
  delta?: { type?: string; stop_reason?: string | null };
  error?: unknown;
}

export const anthropic: Dialect = {
  lastFrame: 'event: message_stop\ndata: {"type":"message_stop"}',
  mender: anthropicMender,
  read({ type, index = 0, delta: body, error }: AnthropicEvent) {
    if (type === "content_block_delta") {
      if (body?.type === "text_delta") return delta("text", index, body, "text");
      if (body?.type === "thinking_delta") return delta("text", index, body, "thinking");
      if (body?.type === "input_json_delta") return delta("arguments", index, body, "partial_json");
    }
    if (type === "ping") return PING;
    if (error) return { kind: "error", error };
    if (type === "message_stop") return { kind: "other", last: true };
    if (type !== "message_delta" || !body?.stop_reason) return OTHER;
    const said = body.stop_reason;
    const finish = finishOf(said);
    if (!finish) return unknownFinish(said);
    // pi throws on a word that is not Anthropic's. Whether tools are called is told from the content.
    body.stop_reason = { complete: "end_turn", length: "max_tokens", refusal: "refusal" }[finish];
    return { kind: "other", finish, edited: body.stop_reason !== said };
  },
};

interface CompletionsChunk {
  object?: string;
  error?: unknown;
  usage?: unknown;
  choices?: { finish_reason?: string | null; usage?: unknown; error?: unknown; delta?: CompletionsDelta }[];
}

type CompletionsDelta = Record<string, unknown> & {
  tool_calls?: { index?: number; id?: string; function?: { name?: string; arguments?: string } }[];
};

/** Where a chunk's text can be. Some servers send the same reasoning under two of these names. */
const TEXT_FIELDS = ["content", "reasoning_content", "reasoning", "reasoning_text"];

export const completions: Dialect = {
  read(chunk: CompletionsChunk) {
    const choice = chunk.choices?.[0];
    const error = chunk.error || choice?.error || (chunk.object === "error" && chunk);
    if (error) return { kind: "error", error };
    if (choice?.finish_reason) return readFinishReason(choice, choice.finish_reason);
    const body = choice?.delta;
    if (!body) return ASIDE;
    if (choice.usage || chunk.choices?.length !== 1) return OTHER;
    if (body.refusal) return { kind: "other", finish: "refusal" };

    let only: string | undefined;
    for (const field in body) {
      const value = body[field];
      if (!value || field === "role" || (Array.isArray(value) && value.length === 0)) continue;
      if (only) return OTHER;
      only = field;
    }
    if (!only) return chunk.usage ? ASIDE : PING;
    if (TEXT_FIELDS.includes(only)) return delta("text", only, body, only);

    const call = body.tool_calls?.length === 1 ? body.tool_calls[0] : undefined;
    const lane = call?.index ?? call?.id;
    if (!call?.function || lane === undefined) return OTHER;
    const named = call.id || call.function.name ? `${call.id} ${call.function.name}` : undefined;
    // The chunk that only opens a call goes out at once.
    return named && !call.function.arguments ? OTHER : delta("arguments", lane, call.function, "arguments", named);
  },
};

function readFinishReason(choice: { finish_reason?: string | null }, said: string): Reading {
  const finish = finishOf(said);
  if (!finish) return unknownFinish(said);
  if (finish === "refusal" || said === "tool_calls") return { kind: "other", finish };
  choice.finish_reason = finish === "length" ? "length" : "stop";
  return { kind: "other", finish, edited: choice.finish_reason !== said };
}

type ResponsesEvent = {
  type?: string;
  output_index?: number;
  error?: unknown;
  response?: { status?: string; error?: unknown; incomplete_details?: { reason?: string } | null };
};

export const responses: Dialect = {
  read(event: ResponsesEvent) {
    const { type, response } = event;
    switch (type) {
      case "response.output_text.delta":
      case "response.reasoning_text.delta":
      case "response.reasoning_summary_text.delta":
        return delta("text", type + event.output_index, event, "delta");
      case "response.function_call_arguments.delta":
        return delta("arguments", event.output_index ?? 0, event, "delta");
      case "keepalive":
      case "ping":
        return PING;
      case "error":
        return { kind: "error", error: event.error ?? event };
      case "response.failed":
        return { kind: "error", error: response?.error ?? { message: "The response failed." } };
      case "response.completed":
      case "response.done":
      case "response.incomplete": {
        const filtered = response?.incomplete_details?.reason === "content_filter";
        const incomplete = type === "response.incomplete" || response?.status === "incomplete";
        // pi reads the usage from no other event.
        event.type = "response.completed";
        const finish = filtered ? "refusal" : incomplete ? "length" : "complete";
        return { kind: "other", finish, last: true, edited: type !== event.type };
      }
      default:
        return event.error ? { kind: "error", error: event.error } : OTHER;
    }
  },
};

interface GeminiChunk {
  error?: unknown;
  promptFeedback?: { blockReason?: string };
  candidates?: { finishReason?: string }[];
}

/** Gemini sends text by the sentence and tool calls whole, so there is nothing to merge. */
export const gemini: Dialect = {
  read({ error, promptFeedback, candidates }: GeminiChunk) {
    if (error) return { kind: "error", error };
    if (promptFeedback?.blockReason) return { kind: "other", finish: "refusal" };
    const candidate = candidates?.[0];
    const reason = candidate?.finishReason;
    if (!reason) return OTHER;
    if (reason === "STOP" || reason === "FUNCTION_CALL") {
      // Only imitations of the API say the latter, and pi throws on it.
      candidate.finishReason = "STOP";
      return { kind: "other", finish: "complete", edited: reason !== "STOP" };
    }
    if (reason === "MAX_TOKENS") return { kind: "other", finish: "length" };
    if (/SAFETY|PROHIBITED|BLOCKLIST|SPII|RECITATION/.test(reason)) return { kind: "other", finish: "refusal" };
    return unknownFinish(reason);
  },
};
