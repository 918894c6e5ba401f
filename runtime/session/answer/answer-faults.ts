// The failures that only the text of an answer shows, and what is said about them afterwards.
import type { Failure } from "../../../machines/failure.ts";
import { textPart, userNote } from "../../context/entry-message.ts";
import type { Entry, Message } from "../../stores/transcript.ts";

export const TEXT_LOOP: Failure = { reason: "loop", message: "The model repeated the same text over and over." };
export const TOOL_LOOP: Failure = {
  reason: "loop",
  message: "The model made the same tool call over and over, with the same result.",
};
export const BROKEN_CALL: Failure = {
  reason: "unknown",
  message: "The model wrote a tool call as text, and it could not be read.",
};

const STOP_REPEATING =
  "[You have begun to repeat yourself. Do not say the same thing or make the same tool call again. " +
  "Try another way, or answer with what you have.]";

/** How a provider points at the messages of a request, as against its tools or its settings. */
const NAMES_MESSAGES =
  /\b(?:messages\b|(?:contents|input)[.[]\d|conversation|history|roles?\b|turn\b|tool_(?:use|result|call)|function (?:call|response)|signature|thinking|reasoning_content|surrogate|image)/i;

/** The request for the try after a loop. The same request again would only bring the same loop. */
export function withLoopWarning(messages: readonly Message[]): readonly Message[] {
  const last = messages.at(-1);
  if (last?.role !== "user" || typeof last.content === "string") return [...messages, userNote(STOP_REPEATING)];
  return messages.with(-1, { ...last, content: [...last.content, textPart(STOP_REPEATING)] });
}

/** Marks a failure that a new conversation could be free of. */
export function blamingHistory(failure: Failure, entries: readonly Entry[]): Failure {
  const { reason, message } = failure;
  const mayBeHistory = reason === "context_overflow" || (reason === "invalid_request" && NAMES_MESSAGES.test(message));
  const isAnswer = (entry: Entry) => entry.type === "message" && entry.message.role === "assistant";
  return mayBeHistory && entries.some(isAnswer) ? { ...failure, blamesHistory: true } : failure;
}
