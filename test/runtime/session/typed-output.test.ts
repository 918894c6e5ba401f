import { map } from "rxjs";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { collect, gate, NO_COMMANDS, startBot, storedMessages, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { failingDisk } from "./failing-store.ts";

const output = z.object({ topic: z.enum(["bill", "bug"]), note: z.string().optional() });
const RIGHT = '{"topic":"bug"}';
const calling = (name: string) => ({ text: "Let me look.", toolCalls: [{ name }] });

test("no tag, directive or block rule touches the answer, in the result, the history or the next request", async () => {
  const note = `[[reply:1]] <think>x</think> </think> NO_REPLY\nMEDIA:a.png \`\`\` } { "\n\n${"A long one. ".repeat(50)}`;
  const json = JSON.stringify({ topic: "bug", note }, null, 2);
  const { session, provider } = await startBot({ steps: [json, "Fine."] });
  const run = session.send("Triage", { output, enforceFinalTag: true, chunking: { minChars: 10, maxChars: 50 } });
  const pieces = collect(run.text$);
  expect(await run.result).toMatchObject({ status: "answered", output: { note }, payloads: [{ text: json }] });
  expect(pieces.join("")).toBe(json);
  expect((await session.history()).at(-1)!.text).toBe(json);

  expect(await session.send("And?").result).not.toHaveProperty("output");
  expect(provider.requests[0].system).toContain('"enum":["bill","bug"]');
  expect(provider.requests[1].messages[1].text).toBe(json);
  expect(JSON.stringify(provider.requests[1].body)).not.toContain('"bill"');
});

test.each([
  `\`\`\`json\n${RIGHT}\n\`\`\``,
  `Here it is, with {braces} and a " mark:\r\n\`\`\`\r\n${RIGHT}\r\n\`\`\`\r\nAnything {else}?`,
  `<think>Is it {"topic":"bill"}? Or { "</think>\n${RIGHT}`,
  `Perhaps {"topic":"bill"}, or { no.\n</think>${RIGHT}`,
  `\ufeff<final>${RIGHT}</final><thinking>{"topic":"bill"}</thinking>`,
  '{"topic":"bug","note":null}',
])("the JSON is read out of %j", async (text) => {
  const { session } = await startBot({ steps: [text] });
  const result = await session.send("Triage", { output }).result;
  expect([result.output, result.text, result.meta.calls.length]).toEqual([{ topic: "bug" }, RIGHT, 1]);
});

test("a wrong answer is no reply, is repaired, and leaves no trace", async () => {
  const steps = ["It is a bug.", '{"topic":"crash"}', RIGHT, "Fine."];
  const { session, provider, stateDir } = await startBot({ steps, config: NO_COMMANDS });
  const states = collect(session.state$);
  const run = session.send("Triage", { output });
  const [pieces, partials, notices] = [collect(run.text$), collect(run.partials$), collect(run.notices$)];
  const result = await run.result;
  expect(result).toMatchObject({ output: { topic: "bug" }, payloads: [{ text: RIGHT }] });
  expect(result.meta.calls.map(({ outcome }) => outcome)).toEqual(["invalid_output", "invalid_output", "ok"]);
  expect([pieces, partials, notices.map(({ kind }) => kind)]).toEqual([[RIGHT], [], ["repairing", "repairing"]]);
  expect(states.filter((state) => state === "repairing")).toHaveLength(2);
  expect(provider.requests[2].messages.slice(1).map(({ text }) => text)).toEqual([
    steps[1],
    expect.stringContaining("topic: "),
  ]);
  await session.send("And?").result;
  expect(provider.requests[3].messages).toHaveLength(3);
  expect(storedMessages(transcriptFiles(stateDir)[0])[1]).toBe(`assistant: ${RIGHT}`);
});

test.each(["NO_REPLY", `[${RIGHT}]`, `<think>${RIGHT}`, '{"topic":"bug",}', `{"inner":${RIGHT}`])(
  "%j three times fails the run",
  async (respond) => {
    const { session, provider } = await startBot({ respond, models: ["main", "spare"] });
    const result = await session.send("Triage", { output }).result;
    expect(result).toMatchObject({ status: "failed", error: { code: "invalid_output" }, payloads: [], text: "" });
    expect(provider.requests).toHaveLength(3);
    expect(await session.history()).toHaveLength(1);
  },
);

test("a Standard Schema refines and transforms, once, and what is stored stays JSON", async () => {
  const toDate = vi.fn((day: string) => new Date(day));
  const day = z.string().refine(async (text) => text.startsWith("2027"), "It must be in 2027.");
  const onResult = vi.fn();
  const { session, provider } = await startBot({ steps: ['{"day":"1999-01-01"}', '{"day":"2027-01-01"}'], onResult });
  const send = () => session.send("When?", { messageId: "m", output: z.object({ day: day.transform(toDate) }) }).result;
  expect((await send()).output).toEqual({ day: new Date("2027-01-01") });
  expect(toDate).toHaveBeenCalledOnce();
  expect(provider.requests[1].prompt).toContain("It must be in 2027.");
  await vi.waitFor(() => expect(onResult.mock.calls[0][0].output).toEqual({ day: "2027-01-01" }));
  expect((await send()).output).toEqual({ day: new Date("2027-01-01") });
});

test("an answer that broke off, or hit the output limit, is made whole", async () => {
  const steps = [{ text: '{"topic":"bi', end: "cut" }, { text: '{"topic":"b', finish: "length" }, 'ug"}'] as const;
  const { session, provider } = await startBot({ steps, api: "openai-completions" });
  expect((await session.send("Triage", { output }).result).text).toBe(RIGHT);
  expect(provider.requests.map(({ body }) => "response_format" in body)).toEqual([true, true, false]);
});

test.each([
  ["Unknown parameter: 'response_format'.", false],
  ["Invalid schema for response_format 'output': too deep.", true],
  ["Function calling is not supported with a response mime type", true],
])("after the refusal %j, the run goes on with the schema in the prompt", async (message, triesAgain) => {
  const steps = [{ error: { status: 400, message } }, RIGHT, RIGHT];
  const { session, provider } = await startBot({ steps, api: "openai-completions" });
  const { meta, status } = await session.send("Triage", { output }).result;
  expect([status, meta.calls[0].outcome]).toEqual(["answered", "unsupported_field"]);
  await session.send("Again", { output }).result;
  expect(provider.requests.map(({ body }) => "response_format" in body)).toEqual([true, false, triesAgain]);
  expect(provider.requests[1].tools).not.toEqual([]);
});

test("it works with tools, and across an approval and a restart", async () => {
  const refund = { ...toolNamed("refund"), needsApproval: true };
  const asked = gate();
  const steps = [calling("refund"), "Done!", RIGHT];
  const { runtime, session, restart } = await startBot({ steps, tools: [refund], onApproval: asked.open });
  session.send("Triage", { output });
  await asked.opened;
  await runtime.close();
  const next = await restart();
  const [{ id }] = await next.approvals();
  const result = await (await next.decide(id, { approved: true })).result;
  expect(result).toMatchObject({ output: { topic: "bug" }, text: RIGHT });
  expect((await next.session("chat").history()).map(({ text }) => text)).toEqual(["Triage", RIGHT]);
});

test("a tool call that is written as text is made, but not one that stands in a string of the answer", async () => {
  const look = toolNamed("look");
  const written = "<tool_call><function=look><parameter=note>x</parameter></function></tool_call>";
  const steps = [written, `Here: ${JSON.stringify({ topic: "bug", note: written })}`];
  const { session } = await startBot({ steps, tools: [look] });
  expect((await session.send("Triage", { output }).result).output).toEqual({ topic: "bug", note: written });
  expect(look.calls).toEqual([{ note: "x" }]);
});

test("an answer that left before its message was stored is not asked for again", async () => {
  const disk = failingDisk();
  const { runtime, session, restart, provider } = await startBot({ steps: [RIGHT] });
  disk.fillAt((write) => write === "append" && provider.requests.length > 0);
  await session.send("Triage", { output }).result;
  await runtime.close({ timeoutMs: 0 });
  disk.free();
  const next = await restart();
  const [run] = await next.resume();
  expect(await run.result).toMatchObject({ output: { topic: "bug" }, payloads: [{ text: RIGHT }] });
  expect(provider.requests).toHaveLength(1);
  expect((await next.session("chat").history()).at(-1)!.text).toBe(RIGHT);
});

test.each(["steer", "collect"] as const)("it shares no run in the mode %s", async (queueMode) => {
  const held = gate();
  const steps = [{ text: RIGHT, hold: held.opened }, "Second.", RIGHT];
  const { session, provider } = await startBot({ steps, config: { messages: { queue: { debounceMs: 0 } } } });
  const runs = [session.send("One", { output })];
  await provider.received(1);
  runs.push(session.send("Two", { queueMode }) as never, session.send("Three", { queueMode, output }));
  await Promise.all(runs.map(({ accepted }) => accepted));
  held.open();
  expect(await Promise.all(runs.map(async ({ result }) => (await result).text))).toEqual([RIGHT, "Second.", RIGHT]);
});

test("the value holds only what passed transformReplies", async () => {
  const respond = '{"topic":"bug","note":"4111"}';
  const transformReplies = ({ context }: any) => map((reply: any) => ({ text: reply.text.replace(context, "****") }));
  const { session } = await startBot({ respond, transformReplies });
  expect((await session.send("One", { output, context: "4111" }).result).output).toMatchObject({ note: "****" });
  const broken = await session.send("Two", { output, context: "bug" }).result;
  expect(broken.error).toMatchObject({ code: "invalid_output", message: expect.stringContaining("transformReplies") });
});

test.each([
  [z.string(), /output must describe an object/],
  [{ type: "array" }, /output must describe an object/],
  ["json", /output must be a Standard Schema/],
  [z.object({ when: z.date() }), /cannot be written as a JSON Schema/],
  [{ type: "object", properties: { a: { $ref: "#/nowhere" } } }, /no valid JSON Schema/],
])("a schema that cannot be used is refused (%#)", async (schema, message) => {
  const { session, provider } = await startBot();
  await expect(session.send("Triage", { output: schema as never }).accepted).rejects.toThrow(message);
  expect(provider.requests).toEqual([]);
});

test("a tool is forced until the model has called one, whatever comes between", async () => {
  const tools = [toolNamed("look"), { ...toolNamed("refund"), needsApproval: true }];
  const asked = gate();
  const steps = [{ fail: "overloaded" }, calling("look"), { end: "stall" }, calling("refund"), "Done."] as const;
  const bot = await startBot({ steps, tools, api: "openai-completions", onApproval: asked.open });
  bot.session.send("Go", { streamParams: { toolChoice: "required" } });
  await bot.provider.received(3);
  await bot.runtime.close({ timeoutMs: 0 });
  const next = await bot.restart();
  await next.resume();
  await asked.opened;
  const [{ id }] = await next.approvals();
  expect((await (await next.decide(id, { approved: true })).result).status).toBe("answered");
  const choices = bot.provider.requests.map(({ body }) => body.tool_choice);
  expect(choices).toEqual(["required", "required", undefined, undefined, undefined]);
});
