// What one transcript entry says to a model, by pi's rules. Files that others wrote may bend the types.
import type {
  AssistantMessage,
  Entry,
  ImagePart,
  Message,
  RunMark,
  TextPart,
  ToolCallPart,
  ToolResultMessage,
} from "../stores/transcript.ts";

export type Part = TextPart | ImagePart;

/** A user message whose content is always a list. */
export interface UserParts {
  role: "user";
  content: Part[];
  timestamp: number;
}

export type ModelMessage = UserParts | AssistantMessage | ToolResultMessage;

/** The roles that pi adds to those a model knows. */
type PiMessage = { timestamp: number } & (
  | { role: "custom"; content: string | Part[] }
  | { role: "branchSummary" | "compactionSummary"; summary: string }
  | {
      role: "bashExecution";
      command: string;
      output?: string;
      exitCode?: number;
      cancelled?: boolean;
      excludeFromContext?: boolean;
    }
);

const CALLED_OFF = "[This request was called off before I had answered. I will not go on with it unless asked.]";

export const textPart = (text: string): TextPart => ({ type: "text", text });

export function userNote(text: string, timestamp = 0): UserParts {
  return { role: "user", content: [textPart(text)], timestamp };
}

export function summaryNote(summary: string): UserParts {
  return userNote(`Summary of the conversation so far:\n<summary>\n${summary}\n</summary>`);
}

export function textOf(content: readonly AssistantMessage["content"][number][] | readonly Part[]): string {
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

/** Whether a user, or a trigger in a user's place, wrote this entry. What pi and its extensions add opens no turn. */
export function isPrompt(entry: Entry): entry is Extract<Entry, { type: "message" }> {
  return entry.type === "message" && entry.message.role === "user";
}

/** Undefined if the entry says nothing. The stored message itself is returned whenever it will do. */
export function modelMessage(entry: Entry): ModelMessage | undefined {
  switch (entry.type) {
    case "message":
      return fromMessage(entry.message, entry.run);
    case "custom_message":
      return fromUser(entry.content, Date.parse(entry.timestamp));
    case "branch_summary":
      return branchNote(entry.summary);
    default:
      return undefined;
  }
}

function fromMessage(message: Message | PiMessage, run: RunMark | undefined): ModelMessage | undefined {
  switch (message.role) {
    case "user":
    case "custom":
      // A run's message may be images alone, which are not stored.
      return fromUser(message.content, message.timestamp, run !== undefined);
    case "assistant":
      return fromAssistant(message, run);
    case "toolResult": {
      const content = usableParts(message.content, isPart);
      if (content.length === 0) return { ...message, content: [textPart("(no output)")] };
      return content === message.content ? message : { ...message, content };
    }
    case "bashExecution": {
      if (message.excludeFromContext) return undefined;
      const ending = message.cancelled ? "\n(cancelled)" : message.exitCode ? `\n(exit code ${message.exitCode})` : "";
      return userNote(`I ran this command:\n$ ${message.command}\n${message.output || "(no output)"}${ending}`);
    }
    case "branchSummary":
      return branchNote(message.summary);
    case "compactionSummary":
      return summaryNote(message.summary);
    default:
      return undefined;
  }
}

function branchNote(summary: string) {
  if (!summary) return undefined;
  return userNote(`Summary of a branch of this conversation that was left:\n<summary>\n${summary}\n</summary>`);
}

function fromUser(stored: string | Part[], timestamp: number, evenIfEmpty = false): UserParts | undefined {
  const content = usableParts(stored, isPart);
  return content.length > 0 || evenIfEmpty ? { role: "user", content, timestamp } : undefined;
}

function fromAssistant(message: AssistantMessage, run: RunMark | undefined): AssistantMessage | undefined {
  // OpenClaw notes what it sent as messages that no model wrote, even between a call and its result.
  if (message.provider === "openclaw" && ["delivery-mirror", "gateway-injected"].includes(message.model)) return;
  let content = usableParts(withPlainCalls(message.content), isAssistantPart);
  if (run?.partial) {
    // pi skips aborted messages, but the user has read this one.
    const text = message.content.length === 0 ? CALLED_OFF : (run.shown ?? textOf(content));
    return hasWords(text) ? { ...message, content: [textPart(text)], stopReason: "stop" } : undefined;
  }
  if (message.stopReason === "error" || message.stopReason === "aborted") return undefined;
  if (hasWords(run?.shown)) content = withText(content, run.shown);
  // Anthropic and OpenAI reject reasoning that nothing follows.
  const end = content.findLastIndex((part) => part.type !== "thinking") + 1;
  if (end === 0) return undefined;
  if (end < content.length) content = content.slice(0, end);
  return content === message.content ? message : { ...message, content };
}

/** OpenClaw's transcripts may hold a call in its provider's spelling. */
function withPlainCalls(content: AssistantMessage["content"]): AssistantMessage["content"] {
  if (!Array.isArray(content) || !content.some(isForeignCall)) return content;
  return content.map((part) => {
    if (!isForeignCall(part)) return part;
    const { input, ...call } = part as ToolCallPart & { input?: ToolCallPart["arguments"] };
    return { ...call, type: "toolCall", arguments: call.arguments ?? input };
  });
}

function isForeignCall(part: { type: string } | null): boolean {
  return part?.type === "toolUse" || part?.type === "functionCall";
}

/**
 * An answer that took several calls is its last call, with the whole text that the user saw in the place of its own.
 * The text keeps its signature, which on OpenAI's Responses holds the id that ties it to the reasoning before it.
 */
export function withText(content: AssistantMessage["content"], text: string): AssistantMessage["content"] {
  const ofType = (type: string) => content.filter((part) => part.type === type);
  const said = text ? [{ ...content.find((part) => part.type === "text"), ...textPart(text) }] : [];
  return [...ofType("thinking"), ...said, ...ofType("toolCall")];
}

/** The usage of a message that no provider has counted. */
export function noUsage(): AssistantMessage["usage"] {
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
}

function usableParts<P>(content: string | P[], usable: (part: P) => boolean): (P | TextPart)[] {
  if (!Array.isArray(content)) return hasWords(content) ? [textPart(content)] : [];
  return content.every(usable) ? content : content.filter(usable);
}

function hasWords(text: unknown): text is string {
  return typeof text === "string" && /\S/.test(text);
}

function isPart(part: Part | null): boolean {
  return part?.type === "text" ? hasWords(part.text) : part?.type === "image" && Boolean(part.data);
}

function isAssistantPart(part: AssistantMessage["content"][number] | null): boolean {
  if (part?.type === "text") return hasWords(part.text);
  return part?.type === "thinking" ? typeof part.thinking === "string" : part?.type === "toolCall";
}
