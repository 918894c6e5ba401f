import { expect, test, vi } from "vitest";
import { type Tool, textResult } from "../../../runtime/tools/tool.ts";
import { png } from "../sandbox/png.ts";
import { rig } from "./scratch-toolbox.ts";
import { type Caller, type RigOptions, textOf } from "./toolbox-rig.ts";

function run(execute: (...call: Parameters<Tool["execute"]>) => any, options: RigOptions = {}, caller: Caller = {}) {
  const hostTools = [{ name: "probe", description: "", parameters: { type: "object" }, execute }];
  return rig({ hostTools, ...options }).result("probe", { n: 1 }, caller);
}

const never = () => new Promise<never>(() => {});
const circular: Record<string, unknown> = {};
circular.self = circular;

test("a host's tool gets its arguments and the origin, and nothing else of the run", async () => {
  const result = await run((_id, params, _signal, _onUpdate, origin) => textResult("ok", { params, origin }));
  const origin = { agentId: "main", sessionKey: "chat", runId: "run", trigger: "user" };
  expect(result).toEqual(textResult("ok", { params: { n: 1 }, origin }));
});

test.each([
  ["plain", textResult("plain")],
  [undefined, textResult("(no output)")],
  [0, textResult("0")],
  [{ content: "short" }, textResult("short")],
  [{ title: "t", content: "c" }, textResult('{"title":"t","content":"c"}')],
  [{ title: "t", content: [1] }, textResult('{"title":"t","content":[1]}')],
  [{ content: [null, { type: "text", text: "a" }] }, textResult("\na")],
  [textResult("a", { call() {}, big: 1n }), textResult("a", { big: "1" })],
  [textResult("a", circular), textResult("a")],
])("a result of any shape is put right: %#", async (returned, expected) => {
  expect(await run(() => returned)).toEqual(expected);
});

test("100 MB of text, details, image or error is cut down", async () => {
  const huge = "😀".repeat(25_000_000);
  const image = { type: "image", data: "A".repeat(100_000_000), mimeType: "image/png" };
  const result = await run(() => ({ content: [{ type: "text", text: `a${huge}z` }, image], details: { huge } }));
  expect(textOf(result)).toMatch(/^a😀+\n\[Truncated: \d+ .*\]\n😀+z\[An image was left out: it is over 20 MB\.\]$/u);
  expect(JSON.stringify(result).length).toBeLessThan(101_000);
  expect((await run(() => textResult("a", { bytes: Buffer.alloc(100_000_000) }))).details).toBeUndefined();
  expect((await run(() => Promise.reject(new Error(huge))).catch((error) => error.message)).length).toBeLessThan(
    41_000,
  );
});

test("an image comes through, typed by its content", async () => {
  const image = { type: "image", data: png(2, 2).toString("base64"), mimeType: "image/jpeg" };
  expect((await run(() => ({ content: [image] }))).content).toEqual([{ ...image, mimeType: "image/png" }]);
});

test.each([
  [new Error("boom"), "boom"],
  ["words", "words"],
  [{ status: 500 }, "status: 500"],
  [null, "null"],
])("throwing %o fails the call", async (thrown, words) => {
  const throwing = () => {
    throw thrown;
  };
  await expect(run(throwing)).rejects.toThrow(words);
});

test("a result marked isError fails the call", async () => {
  await expect(run(() => ({ ...textResult("no stock"), isError: true }))).rejects.toThrow("no stock");
});

test("a tool that hangs is timed out and told so", async () => {
  const execute = vi.fn<Tool["execute"]>(never);
  await expect(run(execute, { config: { tools: { timeoutSeconds: 0.02 } } })).rejects.toThrow("probe timed out");
  expect(execute.mock.calls[0]![2].aborted).toBe(true);
});

test("a tool that ignores an abort is left behind, and its late reports and failure go nowhere", async () => {
  const abort = new AbortController();
  const onUpdate = vi.fn();
  let finish = () => {};
  const stubborn: Tool["execute"] = (_id, _params, _signal, report) =>
    new Promise((_, reject) => {
      report(textResult("early"));
      finish = () => [report(textResult("late")), reject(new Error("late"))];
      abort.abort();
    });
  await expect(run(stubborn, {}, { signal: abort.signal, onUpdate })).rejects.toThrow("aborted");
  finish();
  expect(onUpdate.mock.calls).toEqual([[textResult("early")]]);
});

test("no tool starts after an abort, even one that comes while the host is asked", async () => {
  const execute = vi.fn();
  const abort = new AbortController();
  const approve = vi.fn(() => {
    abort.abort();
    return true;
  });
  for (const _ of [1, 2]) await expect(run(execute, { approve }, { signal: abort.signal })).rejects.toThrow("aborted");
  expect([execute.mock.calls.length, approve.mock.calls.length]).toEqual([0, 1]);
});

test.each([
  [() => false, "The host refused this call."],
  [() => undefined, "The host refused this call."],
  [() => ({ approved: false }) as never, "The host refused this call."],
  [() => "", "The host refused this call."],
  [async () => "ask Anna", "The host refused this call: ask Anna"],
  [() => Promise.reject(new Error("approvals are down")), "approvals are down"],
])("a call that the host does not approve never runs: %#", async (approve, words) => {
  const execute = vi.fn();
  await expect(run(execute, { approve })).rejects.toThrow(words);
  expect(execute).not.toHaveBeenCalled();
});

test("the host is shown the arguments that the tool will get, and its time is not the tool's", async () => {
  const approve = vi.fn((_call: unknown) => new Promise<boolean>((resolve) => setTimeout(resolve, 100, true)));
  await rig({ approve }).call("write", { file_path: "a", content: "b" });
  expect(approve.mock.calls[0]![0]).toMatchObject({
    callId: "call",
    name: "write",
    params: { path: "a" },
    origin: { sessionKey: "chat" },
  });
  expect(await run(() => "ok", { approve, config: { tools: { timeoutSeconds: 0.05 } } })).toEqual(textResult("ok"));
});
