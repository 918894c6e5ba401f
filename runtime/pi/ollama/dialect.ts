import type { Dialect } from "../wire/dialects.ts";

interface Chunk {
  error?: unknown;
  done?: unknown;
  done_reason?: unknown;
  message?: Record<string, unknown> | null;
}

/** The lines of an answer from `/api/chat`. A tool call comes whole, in one of them. */
export const ollama: Dialect = {
  read({ error, done, done_reason, message }: Chunk) {
    if (error) return { kind: "error", error: typeof error === "string" ? { message: error } : error };
    if (done) return { kind: "other", last: true, finish: done_reason === "length" ? "length" : "complete" };
    const [field, ...others] = ["content", "thinking", "tool_calls"].filter((name) => message?.[name]);
    if (!message || !field) return { kind: "ping" };
    const isText = others.length === 0 && typeof message[field] === "string";
    return isText ? { kind: "text", lane: field, holder: message, field } : { kind: "other" };
  },
};
