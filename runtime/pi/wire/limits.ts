import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Failure } from "../../../machines/failure.ts";

const MIB = 2 ** 20;

/** The most that one response may hold. Each is well above what any model gives. */
export const LIMITS = {
  bytes: 256 * MIB,
  "bytes in one event": 16 * MIB,
  "characters of text, reasoning and arguments": 2_000_000,
  "characters of signatures and other data": 32_000_000,
  "tool calls": 256,
  "content blocks": 4096,
  "levels of nesting": 100,
} as const;

/** Ends the call that it is thrown in, with a failure that needs no classifying. */
export class CallFailed extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

export function checkLimit(what: keyof typeof LIMITS, amount: number): void {
  if (amount <= LIMITS[what]) return;
  const message = `The response has more than ${LIMITS[what].toLocaleString("en")} ${what}.`;
  throw new CallFailed({ reason: "response_too_large", message });
}

/** For a message that pi puts together by itself. */
export function checkContent(content: AssistantMessage["content"]): void {
  const sum = (size: (block: AssistantMessage["content"][number]) => number | undefined) =>
    content.reduce((total, block) => total + (size(block) ?? 0), 0);
  const calls = sum(({ type }) => Number(type === "toolCall"));
  const text = sum((block) => (block.type === "text" ? block.text?.length : 0));
  const thinking = sum((block) => (block.type === "thinking" ? block.thinking?.length : 0));
  const signatures = sum((block) => (block.type === "thinking" ? block.thinkingSignature?.length : 0));
  checkLimit("content blocks", content.length);
  checkLimit("tool calls", calls);
  checkLimit("characters of text, reasoning and arguments", text + thinking);
  checkLimit("characters of signatures and other data", signatures);
}

/** For an API whose stream pi reads by itself. Its events are lines. */
export function boundedFetch(onError: (error: unknown) => void): typeof fetch {
  let bytes = 0;
  let lineStart = 0;
  const count = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, output) {
      const lineEnd = piece.lastIndexOf(0x0a);
      if (lineEnd >= 0) lineStart = bytes + lineEnd;
      bytes += piece.length;
      try {
        checkLimit("bytes", bytes);
        checkLimit("bytes in one event", bytes - lineStart);
        output.enqueue(piece);
      } catch (error) {
        onError(error);
        output.error(error);
      }
    },
  });
  return async (input, init) => {
    const response = await fetch(input, init);
    return new Response(response.body?.pipeThrough(count), response);
  };
}
