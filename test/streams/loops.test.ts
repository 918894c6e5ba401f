import { expect, test } from "vitest";
import { LoopGuard } from "../../streams/loop-guard.ts";
import { split } from "./support.ts";

function guarded(text: string, wasCutOff = false) {
  const [first, ...others] = [text.length, 1, 7].map((size) => {
    let shown = "";
    const guard = new LoopGuard((piece) => {
      shown += piece;
    });
    for (const delta of split(text, size)) guard.write(delta);
    guard.end(wasCutOff);
    return { isLoop: guard.isLooping, shown };
  });
  expect(others).toEqual([first, first]);
  return first!;
}

const numbered = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join("");
const REFRAIN = "And the river runs on, and the river runs on, down to the sea.\n\n";

test.each([
  ["a sentence", "I will send the report in a moment. "],
  ["two sentences", "I am sorry about that. Let me try once more.\n\n"],
  ["a word", "the "],
  ["Chinese", "我马上把报告发给你。"],
  ["a passage with a refrain", numbered(12, (index) => `Verse ${index}.\n${REFRAIN}`)],
])("%s without end is a loop, and little more than two copies of it are let through", (_name, unit) => {
  const { isLoop, shown } = guarded(`Here it is.\n\n${unit.repeat(Math.max(8, 6000 / unit.length))}`);
  expect(isLoop).toBe(true);
  expect(shown.length).toBeLessThan(2 * unit.length + 160);
});

test.each([
  ["a song", numbered(100, (index) => `Verse ${index} of the song.\n${REFRAIN.repeat(4)}`)],
  ["lines that were asked for", "I will not talk in class.\n".repeat(100)],
  ["a table", `| Day | Open |\n|---|---|\n${"| any day | from nine |\n".repeat(500)}`],
  ["code", `\`\`\`js\n${"await nextStep();\n".repeat(1000)}\`\`\``],
  ["a counting song", numbered(99, (index) => `${99 - index} bottles on the wall. Take one down, pass it around.\n`)],
  ["numbers", "0, 0, 0, 1,\n".repeat(1000)],
])("%s is no loop, and loses nothing", (_name, text) => {
  expect(guarded(text)).toEqual({ isLoop: false, shown: text });
});

test("fewer repeats are a loop if only the output limit stopped them, and endless data is one in the end", () => {
  expect(guarded("I will send the report. ".repeat(40), true).isLoop).toBe(true);
  expect(guarded("I will send the report. ".repeat(5), true).isLoop).toBe(false);
  expect(guarded("!".repeat(70_000)).isLoop).toBe(true);
});

test.each([
  ["a counter", numbered(600, (index) => `Attempt ${index}: I will check the file again.\n\n`)],
  ["a time", numbered(600, (index) => `[12:${index % 60}:${index % 7}] Still thinking about it. One moment!\n`)],
  ["a counter in Chinese", numbered(900, (index) => `第${index}次：我马上把报告发给你。`)],
  ["one sign", "!".repeat(9000)],
  ["one emoji", "😀".repeat(9000)],
])("repeats with %s are a loop if only the output limit stopped them", (_name, text) => {
  const { isLoop, shown } = guarded(text, true);
  expect([isLoop, shown.length < 4300]).toEqual([true, true]);
  expect(guarded(text)).toEqual({ isLoop: false, shown: text });
});

test.each([
  ["a table", numbered(600, (index) => `| ${index} | open all the day |\n`)],
  ["sums", numbered(900, (index) => `7 x ${index} = ${7 * index}\n`)],
  ["code", `\`\`\`sh\n${numbered(600, (index) => `echo this is line ${index}\n`)}`],
  ["a list that gave way to prose", `${numbered(600, (index) => `Day ${index} is a day of rest.\n`)}That is all. Now`],
])("numbered lines of %s lose nothing to the output limit", (_name, text) => {
  expect(guarded(text, true)).toEqual({ isLoop: false, shown: text });
});
