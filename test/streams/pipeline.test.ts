import { describe, expect, test } from "vitest";
import type { AgentEvent } from "../../streams/index.ts";
import { fencesOf, message, run } from "./support.ts";

const chunking = { minChars: 1 };
const thinking = (delta: string): AgentEvent => ({ type: "message_update", kind: "thinking", delta });

test.each([
  ["Hello", "shown"],
  ["[[media:/a.png]]", "shown"],
  ["NO_REPLY", "silent"],
  ["", "empty"],
  ["<think>Hm.</think> [[voice]]", "empty"],
  ["HEARTBEAT_OK", "empty"],
])("%j ends as %s, after its replies", (text, verdict) => {
  expect(run(message(text)).all.at(-1)).toMatchObject({ type: "message_end", ending: "stop", verdict });
});

test.each([
  ["NO_REPLY", "silent"],
  ["I would say NO_REPLY", "empty"],
])("with enforceFinalTag, an untagged %j ends as %s", (text, verdict) => {
  expect(run(message(text), { enforceFinalTag: true }).all).toMatchObject([{ verdict }]);
});

test("a quiet heartbeat is silent, in its partials too", () => {
  expect(run(message("All well. HEARTBEAT_OK"), { heartbeat: true }).all).toMatchObject([{ verdict: "silent" }]);
});

test("a heartbeat sends no narration", () => {
  expect(run([...message("Checking.", "toolUse"), ...message("HEARTBEAT_OK")], { heartbeat: true }).texts).toEqual([]);
});

test("completing in the middle of a message sends nothing more", () => {
  expect(run(message("A\n\nB").slice(0, -1), { chunking }).texts).toEqual(["A"]);
});

test("message_end holds blocks until the message is whole", () => {
  const options = { chunking, blockReplyBreak: "message_end" } as const;
  expect(run(message("A\n\nB").slice(0, -1), options)).toMatchObject({ texts: [], partials: ["A", "A\n\nB"] });
  expect(run(message("A\n\nB"), options).texts).toEqual(["A", "B"]);
});

test("finalAnswerOnly drops the narration of messages that call tools", () => {
  const events = [...message("Let me look.\n\nOne moment.", "toolUse"), ...message("Noon.")];
  expect(run(events, { chunking, finalAnswerOnly: true })).toMatchObject({ texts: ["Noon."], partials: [] });
});

test("two text parts of a message do not run together", () => {
  expect(run([...message("One.").slice(0, -1), ...message("Two.").slice(1)]).texts).toEqual(["One.\n\nTwo."]);
});

test("coalescing joins blocks with the white space that parted them, and ends with the message", () => {
  const options = { chunking: { minChars: 1, breakPreference: "sentence" }, coalesceDelayMs: 60_000 } as const;
  expect(run([...message("One. Two.\n\nThree."), ...message("Four.")], options).texts).toEqual([
    "One. Two.\n\nThree.",
    "Four.",
  ]);
});

describe("partials", () => {
  const partials = (text: string) => run(message(text, "stop", 1), { chunking }).partials;

  test("are snapshots of the text not yet delivered", () => {
    expect(partials("ab\n\ncd")).toEqual(["a", "ab", "c", "cd"]);
  });

  test("never show half a tag, directive, token or character", () => {
    expect(partials("NO_REPLY")).toEqual([]);
    expect(partials("a<think>b</think>[[voice]]😀\nMEDIA:/a.png\nHEARTBEAT_OK")).toEqual(["a", "a😀"]);
  });

  test("are not made when nobody wants them", () => {
    expect(run(message("Hello"), { wantsPartials: () => false }).partials).toEqual([]);
  });
});

describe("reasoning", () => {
  const events = message("<think>two</think>Hi", "stop", 8).toSpliced(1, 0, thinking("one "));

  test.each([
    [undefined, ["one ", "t", "wo"]],
    ["stream", ["one ", "t", "wo"]],
    ["on", ["one two"]],
    ["off", []],
  ] as const)("at level %s", (reasoningLevel, reasoning) => {
    expect(run(events, { reasoningLevel })).toMatchObject({ reasoning, texts: ["Hi"] });
  });

  test("text is no thought if the provider sent the reasoning apart", () => {
    const options = { startsInThinking: () => true };
    expect(run(message("Hm.</think>Hi"), options).texts).toEqual(["Hi"]);
    expect(run(message("Hi").toSpliced(1, 0, thinking("Hm.")), options).texts).toEqual(["Hi"]);
  });
});

describe("tools", () => {
  const call = { toolCallId: "1", toolName: "exec" };
  const events = (text: string, command = "ls\n  -l"): AgentEvent[] => [
    { type: "tool_execution_start", ...call, args: { command, env: { KEY: "secret" } } },
    { type: "tool_execution_update", ...call, text },
    { type: "tool_execution_end", ...call, text, isError: true },
  ];

  test.each([
    [{}, [undefined, undefined, undefined]],
    [{ verboseLevel: "on" }, ["exec: `ls -l`", undefined, undefined]],
    [{ verboseLevel: "full" }, ["exec: `ls -l`", undefined, "exec failed: `ls -l`\n```\ndenied\n```"]],
    [{ verboseLevel: "full", toolResultFormat: "plain" }, ["exec: ls -l", undefined, "exec failed: ls -l\ndenied"]],
  ] as const)("with %j", (options, texts) => {
    const { tools } = run(events("denied\n"), options);
    expect(tools.map(({ text }) => text)).toEqual(texts);
    expect(tools.at(-1)).toMatchObject({ phase: "end", name: "exec", summary: "exec: ls -l", isError: true });
  });

  test("output can neither leave its fence nor exceed a block", () => {
    const { tools } = run(events("```\n@everyone\n".repeat(500), "echo `id`"), { verboseLevel: "full" });
    const text = tools.at(-1)?.text ?? "";
    expect(text).toMatch(/^exec failed: `` echo `id` ``\n````\n.*…\n````$/s);
    expect(fencesOf(text)).toHaveLength(1);
    expect(text.length).toBeLessThanOrEqual(1200);
  });
});
