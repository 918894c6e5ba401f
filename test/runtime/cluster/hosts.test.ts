import { firstValueFrom, map } from "rxjs";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { deliveryMachine } from "../../../machines/delivery/chart.ts";
import { startWorker } from "../../../runtime/cluster/index.ts";
import { collect, gate, textsOf } from "../../support/bot.ts";
import { usePostgres } from "../../support/postgres.ts";
import { eventually, said, startCluster } from "./rig.ts";

const postgres = usePostgres();
const echo = ({ prompt }: any) => `Re ${prompt}`;
const chunking = { minChars: 10, maxChars: 100 };

test("a caller tries twelve times by the host's delivery chart, and again at resume()", async (context) => {
  let isDown = true;
  const onBlockReply = vi.fn(() => isDown && Promise.reject(new Error("down")));
  const { runtime, session, rows } = await startCluster(await postgres(context), {
    respond: echo,
    onBlockReply,
    charts: { delivery: deliveryMachine.provide({ delays: { redelivery: 1 } }) },
  });
  expect((await session.send("Hi").result).error?.message).toMatch(/^onBlockReply failed: down\. Not delivered/);
  await eventually(() => expect(onBlockReply).toHaveBeenCalledTimes(12));
  await runtime.session("other").send("Hi", { onBlockReply() {} }).result;
  expect(onBlockReply).toHaveBeenCalledTimes(12);
  isDown = false;
  await runtime.resume();
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  expect(onBlockReply).toHaveBeenCalledTimes(13);
});

test("an onResult that throws is called again, and no reply is", async (context) => {
  const [onBlockReply, onResult] = [vi.fn(), vi.fn().mockRejectedValueOnce(new Error("down"))];
  const { session, rows } = await startCluster(await postgres(context), { respond: echo, onBlockReply, onResult });
  await session.send("Hi").result;
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  expect([onBlockReply.mock.calls.length, onResult.mock.calls.length]).toEqual([1, 2]);
});

test.for(["early", "late"])("text$ runs ahead of the replies for a subscriber who comes %s", async (when, context) => {
  const held = gate();
  const text = "The first part.\n\n\n  The second  part goes on";
  const { session, provider } = await startCluster(await postgres(context), { respond: { text, hold: held.opened } });
  const run = session.send("Go", { chunking });
  if (when === "late") await provider.received(1).then(() => firstValueFrom(run.replies$));
  const pieces = collect(run.text$);
  await eventually(() => expect(pieces.join("")).toContain("The second"));
  expect(JSON.stringify(collect(run.replies$))).not.toContain("The second");
  held.open();
  expect([(await run.result).text, pieces.join("")]).toEqual([text, text]);
});

test.for([
  ["Second part.", "The first part.\n\nSecond part."],
  ["Another part.", "The first part.\n\nSecond\n\nAnother part."],
])("text$ loses nothing when the next worker goes on with %j", async ([rest, whole], context) => {
  const { session, workers, addWorker } = await startCluster(await postgres(context), {
    steps: [{ text: "The first part.\n\nSecond ", end: "stall" }, `The first part.\n\n${rest}`],
  });
  const run = session.send("Go", { chunking });
  const pieces = collect(run.text$);
  await eventually(() =>
    expect([pieces.join(""), collect(run.replies$).length]).toEqual([expect.stringContaining("Second"), 1]),
  );
  await workers[0].close({ timeoutMs: 0 });
  await addWorker();
  expect([(await run.result).text, pieces.join("")]).toEqual([`The first part.\n\n${rest}`, whole]);
});

test("another caller follows a run under way, by its id, by its message or from openRuns()", async (context) => {
  const held = gate();
  const text = "The first part.\n\n\nThe second part.";
  const onBlockReply = vi.fn();
  const { session, restart, provider } = await startCluster(await postgres(context), {
    respond: { text, hold: held.opened },
    onBlockReply,
  });
  const startOther = async () => (await restart()).session("chat");
  const early = await startOther();
  const options = { messageId: "m1", chunking, context: "ticket" };
  const run = session.send("Go", options);
  await firstValueFrom(run.replies$);
  const others = await Promise.all([startOther(), startOther(), startOther()]);
  const followed = [
    early.run(run.id)!,
    others[0].run(run.id)!,
    others[1].send("Go", options),
    ...(await others[2].openRuns()),
  ];
  expect([followed.map(({ id }) => id), early.run("other")]).toEqual([Array(4).fill(run.id), undefined]);
  const texts = followed.map(({ text$ }) => collect(text$));
  await eventually(() => expect(texts.map((pieces) => pieces.join(""))).toEqual(Array(4).fill("The first part.")));
  expect(others.flatMap((other) => other.activeRuns())).toEqual([]);

  held.open();
  expect(await Promise.all(followed.map(({ result }) => result))).toEqual(Array(4).fill(await run.result));
  expect(texts.map((pieces) => pieces.join(""))).toEqual(Array(4).fill(text));
  expect([onBlockReply.mock.calls.length, provider.requestCount, await early.openRuns()]).toEqual([2, 1, []]);
});

test("a known messageId with other text is refused on any caller, and its run is unharmed", async (context) => {
  const { session, restart, addWorker } = await startCluster(await postgres(context), { workers: 0, respond: echo });
  const other = (await restart()).session("chat");
  const run = session.send("One", { messageId: "1" });
  await run.accepted;
  const refusals = () =>
    Promise.all(
      [session, other].map((each) => each.send("Two", { messageId: "1" }).accepted.catch((error) => error.code)),
    );
  expect(await refusals()).toEqual(["message_conflict", "message_conflict"]);
  await addWorker();
  expect(await textsOf(run)).toEqual(["Re One"]);
  expect(await refusals()).toEqual(["message_conflict", "message_conflict"]);
  expect(await textsOf(other.send("One", { messageId: "1" }))).toEqual(["Re One"]);
});

test("a compaction by hand has its instructions, and reaches the caller's onResult", async (context) => {
  const onResult = vi.fn();
  const { session, provider } = await startCluster(await postgres(context), {
    respond: ({ prompt }: any) => (prompt.length > 9 ? "A summary." : "word ".repeat(150)),
    defaults: { compaction: { keepRecentTokens: 1 } },
    onResult,
  });
  for (const prompt of "abcdefgh") await session.send(prompt).result;
  const compacted = await session.compact({ instructions: "Keep the ducats." });
  expect(compacted).toMatchObject({ compacted: true, result: { summary: expect.stringContaining("A summary.") } });
  expect(JSON.stringify(provider.requests.slice(8))).toContain("Keep the ducats.");
  await eventually(() =>
    expect(onResult.mock.lastCall).toMatchObject([{ trigger: "compaction", meta: compacted.meta }]),
  );
});

test("files reach the worker", async (context) => {
  const { session, provider } = await startCluster(await postgres(context), { respond: "Read." });
  await session.send("Look", { files: [{ name: "costs.csv", data: Buffer.from("rope,12") }] }).result;
  expect(provider.requests[0].messages[0].text).toContain("rope,12");
});

test("transformInput runs once, on the caller, in order, and the original is in no table", async (context) => {
  const server = await postgres(context);
  const transformInput = async ({ text }: { text: string }) => {
    if (text === "Spam") throw new Error("No spam.");
    if (text.includes("4111")) await new Promise((resolve) => setTimeout(resolve, 100));
    return { text: `<${text.replace("4111 1111", "card")}>` };
  };
  const { session, addWorker, rows } = await startCluster(server, { workers: 0, respond: echo, transformInput });
  const runs = ["My 4111 1111", "Spam", "Next"].map((text) => session.send(text));
  await expect(runs[1].accepted).rejects.toMatchObject({ code: "rejected" });
  await runs[2].accepted;
  expect(JSON.stringify(await rows("runs"))).not.toContain("4111 1111");
  await addWorker({ transformInput });
  await runs[2].result;
  expect(await said(session)).toEqual([
    "user: <My card>",
    "assistant: Re <My card>",
    "user: <Next>",
    "assistant: Re <Next>",
  ]);
});

test("append, edit, regenerate and export work from a caller", async (context) => {
  const { session, provider } = await startCluster(await postgres(context), { workers: 2, respond: echo });
  session.send("One", { context: "ticket" });
  await session.append({ role: "assistant", text: "Ada here \0 \ud800.", author: "Ada" });
  const history = await session.history();
  expect(history.slice(1)).toMatchObject([
    { text: "Re One" },
    { text: expect.stringContaining("Ada here"), author: "Ada" },
  ]);

  expect(await session.edit(history[0].id, "Two").result).toMatchObject({ text: "Re Two", context: "ticket" });
  provider.queue("Once more.");
  await session.regenerate().result;
  expect(await said(session)).toEqual(["user: Two", "assistant: Once more."]);
  expect((await session.edit("nowhere", "Three").result).error?.code).toBe("unknown_entry");
  await session.reset();
  expect(JSON.stringify((await session.export()).archives)).toMatch(/Ada here.*Once more/);
});

test("transformReplies runs on the worker, and one that lacks it refuses the run", async (context) => {
  const transformReplies = () => map((reply: any) => ({ ...reply, text: reply.text.replace("4111", "****") }));
  const { session, workers, addWorker, provider } = await startCluster(await postgres(context), {
    respond: "It is 4111.",
    transformReplies,
  });
  const { error } = await session.send("Hi").result;
  expect(error).toMatchObject({ code: "worker_lacks", message: expect.stringContaining("transformReplies") });
  expect(provider.requestCount).toBe(0);
  await workers[0].close();
  await addWorker({ transformReplies });
  const run = session.send("Hi");
  const pieces = collect(run.text$);
  expect([await textsOf(run), pieces.join("")]).toEqual([["It is ****."], "It is ****."]);
});

test.for([{ aproveToolCall: () => false }, { onResult() {} }])("startWorker refuses %o", async (options) => {
  await expect(startWorker(options as object)).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringContaining(Object.keys(options)[0]),
  });
});

test("typed output is repaired on the worker, and transformed on the caller", async (context) => {
  const { session } = await startCluster(await postgres(context), { steps: ['{"cents":"many"}', '{"cents":250}'] });
  const output = z.object({ cents: z.number().transform((cents) => cents / 100) });
  expect(await session.send("How much?", { output }).result).toMatchObject({
    text: '{"cents":250}',
    output: { cents: 2.5 },
  });
});

test("beforeModelCall runs on the worker, and one that lacks it refuses the run", async (context) => {
  const beforeModelCall = (): never => {
    throw new Error("Over quota.");
  };
  const { runtime, workers, addWorker, provider } = await startCluster(await postgres(context));
  const session = runtime.agent("acme", { beforeModelCall }).session("chat");
  const { error } = await session.send("Hi").result;
  expect(error).toMatchObject({ code: "worker_lacks", message: expect.stringContaining("own beforeModelCall") });
  await workers[0].close();
  await addWorker({ agents: () => ({ beforeModelCall }) });
  expect([(await session.send("Hi").result).error?.code, provider.requestCount]).toEqual(["call_refused", 0]);
});
