import * as fc from "fast-check";
import { assistant, call, image, result, text, user, words } from "./samples.ts";

const id = fc.constantFrom("a", "b", "c", "", "a|fc_1", "a.b", "a_b");
const said = fc.constantFrom(text("hi"), text(""), text(" \n"), text(words(400)), text("漢字😀".repeat(90)));
const thinking = fc.constant({ type: "thinking", thinking: "hm", thinkingSignature: "sig" });
const calls = fc
  .tuple(id, fc.constantFrom("read", "no such tool!", ""), fc.constantFrom({ path: "a.txt" }, null, [], "{"))
  .map((args) => call(...args));
const content = fc.array(fc.oneof(said, said, fc.constant(image)), { maxLength: 2 });
const stopReason = fc.constantFrom("stop", "stop", "toolUse", "toolUse", "length", "error", "aborted");

const entry = fc.oneof(
  fc.tuple(content, fc.constantFrom(undefined, { id: "r" })).map(([parts, run]) => user(parts, run)),
  fc
    .tuple(fc.array(fc.oneof(said, thinking, calls), { maxLength: 3 }), stopReason)
    .map(([parts, stopReason]) => assistant(parts, { stopReason })),
  fc.tuple(id, content, fc.boolean()).map(([id, parts, isError]) => result(id, parts, { isError })),
  fc.constantFrom<any>(
    { type: "model_change" },
    { type: "custom_message", customType: "note", content: "noted", display: false },
    { type: "branch_summary", fromId: "x", summary: "tried" },
    { type: "message", message: { role: "bashExecution", command: "ls" } },
    { type: "message", message: { role: "unheardOf" } },
  ),
);

/** Entries in any order, as crashes, other programs and odd servers leave them. */
export const anyHistory = fc.array(entry, { maxLength: 30, size: "max" });

/** The rules of Anthropic, OpenAI, Gemini and Mistral together. */
export function brokenRule(messages: readonly any[]): string | undefined {
  const ids = new Set<string>();
  let waiting: string[] = [];
  let last = "assistant";
  for (const { role, content, toolCallId } of messages) {
    if (content.length === 0 || content.some((part: any) => part.text?.trim() === "")) return "empty content";
    if (role === "toolResult") {
      if (waiting.shift() !== toolCallId) return "stray result";
    } else if (waiting.length > 0) return "missing result";
    else if ((role === "user") !== (last === "assistant")) return `${role} after ${last}`;
    if (content.at(-1).type === "thinking") return "reasoning that nothing follows";
    const calls = content.filter((part: any) => part.type === "toolCall");
    if (role === "assistant") waiting = calls.map(({ id }: any) => id);
    for (const { id, name, arguments: args } of calls) {
      const onWire = id.split("|")[0].replace(/[^\w-]/g, "_");
      if (!onWire || ids.has(onWire)) return "an id used twice";
      if (!/^[\w-]{1,64}$/.test(name) || args?.constructor !== Object) return "a malformed call";
      ids.add(onWire);
    }
    last = role;
  }
  return waiting.length > 0 || last === "assistant" ? "not the model's turn" : undefined;
}
