import { expect, test, vi } from "vitest";
import { gate, startBot, storedMessages, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { removeLeases } from "../../support/state-database.ts";
import { failingDisk } from "./failing-store.ts";

const chunking = { minChars: 3, maxChars: 100 };

test("whichever write finds the disk full, a restart answers each accepted message and runs no tool twice", async () => {
  const disk = failingDisk();
  const look = toolNamed("look");
  const { restart, stateDir } = await startBot({
    tools: [look],
    respond: ({ prompt, messages }) =>
      messages.length > 1 ? "Done." : { toolCalls: [{ name: "look", arguments: { note: prompt } }] },
  });
  for (let at = 0, writes = 0; writes >= at; at++) {
    const heard = new Map<string, string>();
    const start = () => restart({ onBlockReply: ({ id, text }) => heard.set(id, text) });
    writes = 0;
    disk.fillAt(() => writes++ === at);
    const runtime = await start();
    const run = runtime.session(`chat-${at}`).send(`message ${at}`);
    await run.result;
    await runtime.close();
    disk.free();
    const next = await start();
    await next.resume();
    await next.close();

    const [{ status }] = await Promise.allSettled([run.accepted]);
    expect([...heard.values()], `write ${at}`).toEqual(status === "fulfilled" ? ["Done."] : []);
    expect(look.calls.filter(({ note }: any) => note === `message ${at}`).length).toBeLessThan(2);
    const stored = transcriptFiles(stateDir).flatMap(storedMessages);
    expect(stored.filter((line) => line === `user: message ${at}`)).toHaveLength(heard.size);
  }
});

test("an answer whose replies could not be stored is not taken for delivered", async () => {
  const disk = failingDisk();
  const { session, runtime, restart } = await startBot({ respond: "Done." });
  disk.fails = (write) => write === "add" || write === "finish";
  expect((await session.send("Go").result).error?.code).toBe("storage");
  await runtime.close();
  disk.free();
  const [run] = await (await restart()).resume();
  expect(await textsOf(run)).toEqual(["Done."]);
});

test("a waiting message is not lost behind a tool call whose result was never stored", async () => {
  const disk = failingDisk();
  const { session, runtime, restart, stateDir } = await startBot({
    tools: [toolNamed("look")],
    steps: [{ toolCalls: [{ name: "look" }] }],
  });
  const runs = [session.send("one"), session.send("two")];
  disk.fails = (write, argument) =>
    write === "append" ? argument[0].message?.role === "toolResult" : (argument.runId ?? argument) === runs[1].id;
  await Promise.all(runs.map(({ result }) => result));
  await runtime.close();
  disk.free();
  await (await (await restart()).resume())[0].result;
  expect(storedMessages(transcriptFiles(stateDir)[0])).toContain("user: two");
});

test("a reply that the host took is not offered again because its confirmation could not be stored", async () => {
  const disk = failingDisk();
  const offered: string[] = [];
  const { session } = await startBot({ steps: ["One.\n\nTwo."], onBlockReply: ({ text }) => offered.push(text) });
  disk.fails = (write) => write === "confirm" && offered.length === 1;
  await session.send("Go", { chunking, blockReplyBreak: "message_end" }).result;
  await vi.waitFor(() => expect(offered).toContain("Two."), 10_000);
  expect(offered).toEqual(["One.", "Two."]);
});

test("a message that another run answered says so after a restart", async () => {
  const disk = failingDisk();
  const { opened, open } = gate();
  const { session, runtime, restart, provider } = await startBot({ steps: [{ text: "One.", gate: opened }] });
  const first = session.send("one");
  await provider.received(1);
  const steering = session.steer("two");
  await steering.accepted;
  disk.fails = (write, result) => write === "finish" && result.runId === steering.id;
  open();
  await runtime.close();
  disk.free();
  const [run] = await (await restart()).resume();
  expect(await run.result).toMatchObject({ status: "answered", mergedInto: first.id, payloads: [] });
  expect(provider.requestCount).toBe(2);
});

test("a run that failed halfway and whose result was not stored still has its replies delivered", async () => {
  const disk = failingDisk();
  const { session, runtime, restart } = await startBot({
    steps: [{ text: "One.\n\nTw", fail: "content_filter" }],
    onBlockReply: () => Promise.reject(new Error("down")),
  });
  disk.fails = (write) => write === "finish";
  await session.send("Go", { chunking }).result;
  await runtime.close();
  disk.free();
  const heard: string[] = [];
  const [run] = await (await restart({ onBlockReply: ({ text }) => heard.push(text) })).resume();
  expect((await run.result).status).toBe("failed");
  await vi.waitFor(() => expect(heard).toEqual(["One."]), 10_000);
});

test("a run that is put aside on a full disk is still suspended", async () => {
  const disk = failingDisk();
  const { session, runtime, provider } = await startBot({ steps: [{ end: "stall" }] });
  const run = session.send("Go");
  await provider.received(1);
  disk.fillAt(() => true);
  await runtime.close({ timeoutMs: 0 });
  expect((await run.result).status).toBe("suspended");
});

test("a runtime that lost its lease leaves the run, and its result, to the next holder", async () => {
  const { opened, open } = gate();
  const [onBlockReply, onResult] = [vi.fn(), vi.fn()];
  const { session, provider, stateDir } = await startBot({
    steps: [{ text: "Done.", gate: opened }, "Done."],
    onBlockReply,
    onResult,
  });
  const run = session.send("Go");
  await provider.received(1);
  removeLeases(stateDir);
  open();
  expect((await run.result).error).toMatchObject({ code: "lease_lost", retryable: false });
  await vi.waitFor(() => expect(onResult).toHaveBeenCalled(), 10_000);
  expect(onResult.mock.calls.flat()).toMatchObject([{ runId: run.id, status: "answered" }]);
  expect(onBlockReply.mock.calls.flat()).toMatchObject([{ text: "Done." }]);
});
