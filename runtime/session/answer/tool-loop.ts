import { hash } from "node:crypto";
import type { ToolCallPart, ToolResultMessage } from "../../stores/transcript.ts";

/** How often a call may bring the same result with nothing new in between. Waiting for something earns more. */
const MOST_REPEATS = { usual: 5, waiting: 20 };
const WAITING = /\b(?:sleep|wait(?:ing)?|running|pending|queued|processing|in[ _-]progress|not (?:yet|ready))\b/i;
/** In a longer result such a word says nothing about the call. */
const STATUS_CHARS = 500;

type Call = Pick<ToolCallPart, "name" | "arguments">;

/** Notices a run that goes round the same tool calls and learns nothing. */
export class ToolLoop {
  /** The calls under way, by id. */
  readonly #open = new Map<string, { key: string; waits: boolean }>();
  /** The latest result of each call. */
  readonly #results = new Map<string, string>();
  /** How many more times each call may be made. Any new result gives all of them a fresh start. */
  readonly #allowance = new Map<string, number>();
  /** The messages since the last new result, less the numbers in their text. */
  readonly #said = new Set<string>();
  #lastMessage = "";

  /** Whether these calls have all been made too often, for nothing. */
  isClosedBy(calls: readonly Call[]): boolean {
    return calls.length > 0 && calls.every((call) => (this.#allowance.get(callKey(call)) ?? 1) <= 0);
  }

  /** Notes a message whose calls are to run, and says whether it only repeats an earlier one, words and all. */
  begin(text: string, calls: readonly ToolCallPart[]): boolean {
    let keys = "";
    for (const call of calls) {
      const key = callKey(call);
      this.#open.set(call.id, { key, waits: WAITING.test(JSON.stringify(call.arguments).slice(0, STATUS_CHARS)) });
      keys += key;
    }
    const message = text.trim() + keys;
    const shape = text.trim().replace(/\d+/g, "0") + keys;
    const isRepeat = calls.length > 0 && (message === this.#lastMessage || this.#said.has(shape));
    this.#said.add(shape);
    this.#lastMessage = message;
    return isRepeat;
  }

  ended({ toolCallId, content, details }: ToolResultMessage): void {
    const call = this.#open.get(toolCallId);
    if (!call) return;
    this.#open.delete(toolCallId);
    const text = content.map((part) => (part.type === "text" ? part.text : part.data)).join();
    const result = hash("sha1", text);
    // A command that is still running may be polled for as long as the budget lasts.
    const isRunning = (details as { status?: unknown } | undefined)?.status === "running";
    if (isRunning || this.#results.get(call.key) !== result) {
      this.#allowance.clear();
      this.#said.clear();
    }
    this.#results.set(call.key, result);
    const waits = call.waits || (text.length <= STATUS_CHARS && WAITING.test(text));
    this.#allowance.set(call.key, (this.#allowance.get(call.key) ?? MOST_REPEATS[waits ? "waiting" : "usual"]) - 1);
  }
}

/** The same for two calls that differ only in the order of their arguments. */
export function callKey({ name, arguments: args }: Call): string {
  const sorted = Object.entries(args ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  return hash("sha1", JSON.stringify([name, sorted]));
}
