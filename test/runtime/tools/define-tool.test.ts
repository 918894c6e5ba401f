import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../runtime/index.ts";
import type { ToolScope } from "../../../runtime/tools/tool.ts";
import { collect, toolNamed } from "../../support/bot.ts";
import { rig } from "./scratch-toolbox.ts";
import { startCaller } from "./through-runtime.ts";

const define = (parts: object) =>
  defineTool({ name: "refund", description: "Refund.", input: z.object({}), execute: () => "done", ...parts });

const input = z.object({
  order: z.string().refine((order) => order !== "0", "there is no order 0"),
  cents: z.number().default(100),
});

test("a tool gets the arguments as its schema makes them, and the model hears what is wrong with others", async () => {
  const { call } = await startCaller({ tools: [define({ input, execute: (args: unknown) => args })] });
  expect(await call("refund", { order: "17" })).toBe('{"order":"17","cents":100}');
  expect(await call("refund", { order: "0" })).toBe("order: there is no order 0");
});

test("a tool with a JSON Schema is held to it", async () => {
  const schema = { type: "object", properties: { cents: { type: "number" } }, required: ["cents"] };
  const { call } = await startCaller({ tools: [define({ input: schema })] });
  expect([await call("refund", { cents: 1 }), await call("refund", {})]).toEqual([
    "done",
    expect.stringMatching("cents"),
  ]);
});

test("a tool knows its call, and can report progress", async () => {
  const calls: any[] = [];
  const execute = (_args: unknown, call: any) => void call.progress(`Call ${calls.push(call)}`);
  const { session, provider } = await startCaller({ tools: [define({ execute })] });
  provider.queue({ toolCalls: [{ id: "call_7", name: "refund", arguments: {} }] });
  const run = session.send("Refund", { senderId: "u7", context: { shop: 1 } });
  const events = collect(run.events$);
  await run.result;
  expect(calls).toMatchObject([
    {
      callId: "call_7",
      senderId: "u7",
      sessionKey: "chat",
      runId: run.id,
      context: { shop: 1 },
      signal: { aborted: false },
    },
  ]);
  expect(events).toContainEqual(expect.objectContaining({ type: "tool_execution_update", text: "Call 1" }));
});

test.each([
  [{ content: "A note", details: "and more" }, '{"content":"A note","details":"and more"}'],
  [{ isError: true, count: 3n }, '{"isError":true,"count":"3"}'],
  [[1, 2], "[1,2]"],
  [false, "false"],
  [undefined, "(no output)"],
  [{ content: [{ type: "text", text: "A result" }] }, "A result"],
])("what a tool returns reaches the model whole: %#", async (value, text) => {
  expect(await rig({ hostTools: [define({ execute: () => value })] }).call("refund", {})).toBe(text);
});

test.each([
  [{ input: z.string() }, "must describe an object"],
  [{ input: z.union([z.object({}), z.string()]) }, "must describe an object"],
  [{ input: { type: "array" } }, "must describe an object"],
  [{ input: { order: z.string() } }, "must describe an object"],
  [{ input: undefined }, "must be a Standard Schema"],
  [{ input: z.object({ at: z.date() }) }, "cannot be written as a JSON Schema"],
  [{ input: { "~standard": { vendor: "old", validate() {} } } }, "gives no JSON Schema"],
  [{ needApproval: true }, 'nearest is "needsApproval"'],
  [{ needsApproval: "yes" }, "a boolean or a function"],
  [{ execute: undefined }, "needs an execute function"],
])("a malformed tool is refused at once: %#", (parts, words) => {
  expect(() => define(parts)).toThrow(words);
});

test("a union of objects, or one with a name, is an object", () => {
  expect(define({ input: z.union([z.object({ a: z.string() }), z.object({})]) }).parameters).toHaveProperty("anyOf");
  expect(define({ input: z.object({}).meta({ id: "Refund" }) }).name).toBe("refund");
});

async function asks(options: Parameters<typeof rig>[0], name: string, args: object) {
  const { toolbox, scope } = rig(options);
  const within = await scope({ model: "openai/gpt-5" });
  const tool = (await toolbox.select(within)).find((offered) => offered.name === name)!;
  let verdict: Promise<boolean> | undefined;
  const startCall: ToolScope["startCall"] = async ({ needsApproval }) => {
    verdict = needsApproval();
    throw new Error(`Held: ${await verdict}`);
  };
  const call = tool.execute("call", args, new AbortController().signal, () => {}, { ...within, startCall });
  await expect(call).rejects.toThrow(/^Held|refused/);
  return verdict;
}

test("where nobody can be asked, a call that needs approval does not run", async () => {
  const erase = { ...toolNamed("erase"), needsApproval: true };
  await expect(rig({ hostTools: [erase] }).call("erase", {})).rejects.toThrow("needs a person's approval");
  expect(erase.calls).toEqual([]);
});

test("needsApproval goes by the checked arguments, and refuses when it throws or gives no answer", async () => {
  const ask = (needsApproval: unknown, args: object = { order: "17" }) =>
    asks({ hostTools: [define({ input, needsApproval })], config: { tools: { timeoutSeconds: 0.2 } } }, "refund", args);
  const isLarge = ({ cents }: { cents: number }) => cents >= 100;
  expect([await ask(undefined), await ask(true), await ask(isLarge)]).toEqual([false, true, true]);
  expect(await ask(isLarge, { order: "17", cents: 5 })).toBe(false);
  await expect(ask(true, { order: "0" })).rejects.toThrow("there is no order 0");
  await expect(ask(() => Promise.reject(new Error("no rules")))).rejects.toThrow("refused: no rules");
  await expect(ask(() => {})).rejects.toThrow("not true or false");
  await expect(ask(() => new Promise(() => {}))).rejects.toThrow("no answer");
});

test("tools.ask lists names, groups and patterns, and a tool's own rule cannot waive it", async () => {
  const options = {
    config: { tools: { ask: ["write", "group:memory", "crm__*"] } },
    hostTools: [{ ...toolNamed("crm__erase"), needsApproval: () => false }],
  };
  expect(await asks(options, "write", { path: "a", content: "" })).toBe(true);
  expect(await asks(options, "apply_patch", { input: "" })).toBe(true);
  expect(await asks(options, "memory_search", { query: "a" })).toBe(true);
  expect(await asks(options, "crm__erase", {})).toBe(true);
  expect(await asks(options, "read", { path: "a" })).toBe(false);
});

test("the types of tools are as test/runtime/tools/tool-types.ts expects", { timeout: 120_000 }, () => {
  const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --types node".split(" ");
  const file = join(import.meta.dirname, "tool-types.ts");
  const { stdout, status } = spawnSync("npx", ["tsc", ...flags, "--target", "esnext", "--module", "nodenext", file]);
  expect([stdout.toString(), status]).toEqual(["", 0]);
});
