import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { botWith } from "./chat.ts";
import { assistant, call, conversationOf, modelOf, result, user, words } from "./samples.ts";

const MINUTE = 60_000;

/** A turn at that minute, whose result is 20,000 characters. */
const turn = (minute: number, toolName = "read") => [
  user(`ask ${minute}`),
  assistant(call(`c${minute}`, toolName), { timestamp: minute * MINUTE }),
  result(`c${minute}`, words(5000), { toolName }),
  assistant("done", { timestamp: minute * MINUTE }),
];
const sixTurns = (toolName?: string) => [0, 1, 2, 3, 4, 5].flatMap((minute) => turn(minute, toolName));

function pruned(settings: object = {}, history = sixTurns()) {
  return conversationOf([...history, user("now")], { contextPruning: { mode: "cache-ttl", ...settings } });
}

const at = (minute: number, window = 60_000) => ({ now: minute * MINUTE, model: modelOf(window) });

function states({ messages }: any) {
  const state = (text: string) => (/removed/.test(text) ? "cleared" : /left out/.test(text) ? "trimmed" : "whole");
  return messages.flatMap(({ role, content }: any) => (role === "toolResult" ? state(content[0].text) : [])).join(" ");
}

const UNTOUCHED = "whole whole whole whole whole whole";

test("nothing is pruned while the cache lives, while the window is roomy, or by default", () => {
  expect(states(pruned().build(at(9)))).toBe(UNTOUCHED);
  expect(states(pruned().build(at(11, 200_000)))).toBe(UNTOUCHED);
  expect(states(conversationOf([...sixTurns(), user("now")]).build(at(11)))).toBe(UNTOUCHED);
});

test("once it has expired, results before the last three assistant messages are trimmed", () => {
  expect(states(pruned().build(at(11)))).toBe("trimmed trimmed trimmed trimmed trimmed whole");
});

test("if that is not enough, the oldest are cleared until it is", () => {
  const settings = { minPrunableToolChars: 1000, hardClearRatio: 0.13 };
  expect(states(pruned(settings).build(at(11)))).toBe("cleared cleared trimmed trimmed trimmed whole");
  expect(states(pruned({ ...settings, hardClear: { enabled: false } }).build(at(11)))).not.toContain("cleared");
  expect(states(pruned({ hardClearRatio: 0.13 }).build(at(11)))).not.toContain("cleared");
});

test("tools are chosen by pattern, and deny wins", () => {
  const statesFor = (tools: object) => states(pruned({ tools }, sixTurns("web_fetch")).build(at(11)));
  expect(statesFor({ allow: ["WEB_*"] })).toContain("trimmed");
  expect(statesFor({ allow: ["exec"] })).toBe(UNTOUCHED);
  expect(statesFor({ allow: ["web_*"], deny: ["*fetch"] })).toBe(UNTOUCHED);
});

test("the prefix stays the same until the next expiry, across a restart too", () => {
  const { add, build, rebuild } = pruned();
  let last = build(at(11)).messages;
  add(assistant("ok", { timestamp: 11 * MINUTE }));
  for (const minute of [12, 15, 19]) {
    const [prompt, ...answer] = turn(minute);
    add(prompt);
    const { messages } = build(at(minute));
    expect(messages.slice(0, last.length)).toEqual(last);
    expect(rebuild(at(minute)).messages).toEqual(messages);
    add(...answer);
    last = messages;
  }
  add(user("much later"));
  expect(states(build(at(30)))).toBe(`${"trimmed ".repeat(8)}whole`);
});

test("a pruned request leaves the transcript whole", async () => {
  const { session, file, requests } = await botWith(sixTurns(), {
    models: [{ id: "model", contextWindow: 60_000 }],
    defaults: { contextPruning: { mode: "cache-ttl" } },
  });
  const before = readFileSync(file, "utf8");
  await session.send("Back again").result;
  expect(requests()[0].tokens).toBeLessThan(12_000);
  expect(readFileSync(file, "utf8").startsWith(before)).toBe(true);
});
