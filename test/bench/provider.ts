// The provider that every subject talks to, in a process of its own. A prompt such as "text 1000 5" says what to send.
import { startScriptedProvider } from "../../runtime/testing/index.ts";

// The sentences are numbered, since one said over and over would be stopped as a loop.
const sentence = (n: number) => `The quick brown fox jumps over lazy dog ${n}.${n % 6 === 5 ? "\n\n" : " "}`;
let written = "";
let sentences = 0;
function prose(chars: number) {
  while (written.length < chars) written += sentence(sentences++);
  return written.slice(0, chars);
}

const provider = await startScriptedProvider({
  record: false,
  respond({ messages, key, toolResults }) {
    if (key?.startsWith("limited")) return { fail: "rate_limit", retryAfterSeconds: 3600 };
    if (toolResults.length > 0) return "Done.";
    // Some subjects put text of their own around the prompt.
    const asked = messages.findLast(({ text }) => /(text|tool|stall) \d/.test(text))?.text ?? "text 100 100";
    const [, kind, chars, deltaSize, delayMs] = [...asked.matchAll(/(text|tool|stall) (\d+) (\d+) ?(\d+)?/g)].at(-1)!;
    const pace = { deltaSize: Number(deltaSize), delayMs: delayMs === undefined ? undefined : Number(delayMs) };
    const text = prose(Number(chars));
    if (kind === "tool")
      return { ...pace, toolCalls: [{ name: "write", arguments: { path: "big.txt", content: text } }] };
    return { ...pace, text, ...(kind === "stall" && { end: "stall" }) };
  },
});
process.on("disconnect", () => process.exit());
process.send!(provider.url);
