import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { clipToTokens, headWithin } from "../../../runtime/context/clip.ts";
import { StatedWindows } from "../../../runtime/context/stated-window.ts";
import { contextLimits, estimateTokens, windowFault } from "../../../runtime/context/window.ts";
import { modelOf, settingsOf, words } from "./samples.ts";

const lines = (line: (n: number) => string) => Array.from({ length: 100 }, (_, n) => line(n)).join("\n");
const digest = (form: "hex" | "base64") => lines((n) => createHash("sha256").update(`${n}`).digest(form));

const SAMPLES = {
  English: lines(() => "The committee will meet on Thursday to discuss what should happen next."),
  Chinese: lines(() => "会议将于星期四举行，讨论下一步应该怎么做。"),
  Japanese: lines(() => "委員会は木曜日に集まり、次に何をすべきかを話し合います。"),
  Korean: lines(() => "위원회는 목요일에 모여 다음에 무엇을 할지 논의할 예정입니다."),
  "a table": lines((n) => `2026-03-${10 + (n % 20)},${(n * 7919) % 10_000}.${n},${n % 13}`),
  hashes: digest("hex"),
  base64: digest("base64"),
};

// Counted with OpenAI's cl100k_base.
test.each([
  ["English", 1300],
  ["Chinese", 2500],
  ["Japanese", 3000],
  ["Korean", 3000],
  ["a table", 1387],
  ["hashes", 3742],
  ["base64", 3200],
])("the estimate for %s is within a third of a tokenizer's count", (name, counted) => {
  expect(Math.abs(counted / estimateTokens(SAMPLES[name]) - 1)).toBeLessThan(1 / 3);
});

test("clipped text fits, and no character is cut in two", async () => {
  const pieces = fc.array(fc.constantFrom("word ", "漢字", "😀", "a1B2", "\n"), {
    minLength: 1,
    maxLength: 400,
    size: "max",
  });
  await fc.assert(
    fc.property(pieces, fc.integer({ min: 20, max: 400 }), (parts, tokens) => {
      const text = parts.join("");
      for (const clipped of [clipToTokens(text, tokens), headWithin(text, tokens)]) {
        expect(estimateTokens(clipped)).toBeLessThanOrEqual(tokens);
        expect(clipped).not.toMatch(/\p{Cs}/u);
        expect(clipped === text).toBe(estimateTokens(text) <= tokens);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  [200_000, {}, 180_000],
  [8000, {}, 6000],
  [200_000, { contextTokens: 40_000 }, 30_000],
  [200_000, { compaction: { reserveTokens: 5000 } }, 195_000],
  [200_000, { compaction: { reserveTokens: 5000, reserveTokensFloor: 30_000 } }, 170_000],
  [8000, { compaction: { reserveTokensFloor: 20_000 } }, 5000],
])("a window of %i with %j is compacted at %i", (window, settings, compactAt) => {
  expect(contextLimits(modelOf(window), settingsOf(settings), 2000).compactAt).toBe(compactAt);
});

test("only a window too small for the prompt is refused, with the remedy", () => {
  const check = (fixedTokens: number, prompt: string, settings = {}) =>
    windowFault({ model: modelOf(4000), settings: settingsOf(settings), fixedTokens, prompt })?.message;
  expect(check(3000, words(900))).toBeUndefined();
  expect(check(1000, words(3100))).toContain("Send a shorter message");
  expect(check(1000, "漢".repeat(3100))).toContain("Send a shorter message");
  expect(check(4000, "Hi")).toContain("Offer fewer tools");
  expect(check(2000, "Hi", { contextTokens: 1000 })).toContain("agents.defaults.contextTokens");
});

test.each([
  ["prompt is too long: 9000 tokens > 8192 maximum", 8192],
  ["This model's maximum context length is 8192 tokens. However, you requested 9000 tokens", 8192],
  ["The input token count (9000) exceeds the maximum number of tokens allowed (8192)", 8192],
  ["Prompt contains 9000 tokens, too large for model with 8192 maximum context length", 8192],
  ["request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192],
  ["prompt token count of 9000 exceeds the limit of 8192", 8192],
  ["prompt is too long: 210000 tokens > 200000 maximum", 100_000],
  ["This model's maximum context length is 512 tokens", 100_000],
  ["413 Request exceeds the maximum size of 32000 KB", 100_000],
])("after %j the window is %i", (message, window) => {
  const windows = new StatedWindows();
  windows.learn(modelOf(100_000), message, 1000);
  expect(windows.apply(modelOf(100_000)).contextWindow).toBe(window);
});
