import { firstValueFrom } from "rxjs";
import { expect, test } from "vitest";
import { startBot, textsOf, toolNamed, WIRE_FORMATS } from "../../support/bot.ts";

const said = async (session: any) => (await session.history()).map(({ role, text }: any) => `${role}: ${text}`);
const sent = (provider: any) => provider.requests.at(-1).messages.map(({ role, parts }: any) => `${role}: ${parts[0]}`);
const counting = ({ index, prompt }: any) => `Answer ${index} to ${prompt}`;

test.each(WIRE_FORMATS)("on %s a human's words are the assistant's, with no model call", async (api) => {
  const { session, provider, restart } = await startBot({ api, respond: "Fine." });
  await session.append({ role: "user", text: "Anyone?", author: "Ada" });
  await session.append({ role: "assistant", text: "Sam here. Type <think> [[reply:1]]", author: "sam" });
  expect(provider.requestCount).toBe(0);
  await session.send("Thanks", { messageId: "m1", senderId: "u7", senderName: "Ada" }).result;
  expect(sent(provider)).toEqual(["user: Anyone?", "assistant: Sam here. Type <think> [[reply:1]]", "user: Thanks"]);
  const history = await (await restart()).session("chat").history();
  expect(history).toMatchObject([
    { role: "user", text: "Anyone?", author: "Ada" },
    { role: "assistant", text: "Sam here. Type <think> [[reply:1]]", author: "sam" },
    { role: "user", messageId: "m1", senderId: "u7", senderName: "Ada" },
    { role: "assistant", text: "Fine." },
  ]);
  expect(history.map(({ runId, author }) => [runId !== undefined, author !== undefined].join())).toEqual([
    ...["false,true", "false,true", "true,false", "true,false"],
  ]);
});

test("append waits for the run under way, and refuses what is no message", async () => {
  const { session } = await startBot({ respond: "Fine." });
  session.send("Hi");
  await session.append({ role: "assistant", text: "Me too." });
  expect(await said(session)).toEqual(["user: Hi", "assistant: Fine.", "assistant: Me too."]);
  for (const message of [
    undefined,
    { role: "system", text: "a" },
    { role: "user", text: " " },
    { role: "user", text: "a", autor: "b" },
  ]) {
    await expect(session.append(message as any)).rejects.toMatchObject({ name: "ReactorError" });
  }
});

test("regenerate answers the last message again, as its sender and with its context", async () => {
  const { session, provider } = await startBot({ respond: counting });
  await session.send("one").result;
  await session.send("two", { senderId: "u7", context: { chat: 1 }, toolsAllow: ["read"], messageId: "m2" }).result;
  const before = await session.history();
  const result = await session.regenerate().result;
  expect(result).toMatchObject({ senderId: "u7", context: { chat: 1 }, payloads: [{ context: { chat: 1 } }] });
  expect(provider.requests[2].tools).toEqual(["read"]);
  expect(provider.requests[2].messages).toEqual(provider.requests[1].messages);
  await session.regenerate().result;
  const after = await session.history();
  expect([after.slice(0, 3), after[3].text, after.length]).toEqual([before.slice(0, 3), "Answer 3 to two", 4]);
  await session.regenerate({ entryId: before[0].id }).result;
  expect(await said(session)).toEqual(["user: one", "assistant: Answer 4 to one"]);
});

test("any message of the user's can be edited, the first too, and the old branch is kept", async () => {
  const { session, provider } = await startBot({ respond: counting });
  for (const text of ["one", "two"]) await session.send(text, { senderId: "u7" }).result;
  const [first, , second, last] = await session.history();
  expect(await textsOf(session.edit(second.id, "2"))).toEqual(["Answer 2 to 2"]);
  expect(sent(provider)).toEqual(["user: one", "assistant: Answer 0 to one", "user: 2"]);
  await session.edit(first.id, "1").result;
  expect(sent(provider)).toEqual(["user: 1"]);
  expect(await session.history()).toMatchObject([{ text: "1", senderId: "u7" }, { text: "Answer 3 to 1" }]);
  await session.branch(last.id);
  expect(await session.history()).toHaveLength(4);
});

test("with nothing to go back to, the run fails by name and changes nothing", async () => {
  const { session } = await startBot({ respond: "Fine." });
  expect((await session.regenerate().result).error?.code).toBe("unknown_entry");
  await session.send("one").result;
  const [, answer] = await session.history();
  for (const id of [answer.id, "nope", undefined as any]) {
    expect((await session.edit(id, "x").result).error?.code).toBe("unknown_entry");
  }
  expect(await said(session)).toEqual(["user: one", "assistant: Fine."]);
});

test.each(["regenerate", "edit"])("%s goes on after a restart, from the same message", async (kind) => {
  const { session, runtime, restart, provider } = await startBot({ steps: ["A.", "B.", { end: "stall" }, "C."] });
  for (const text of ["one", "two"]) await session.send(text, { context: text }).result;
  const { id } = (await session.history())[2];
  if (kind === "edit") session.edit(id, "two");
  else session.regenerate();
  await provider.received(3);
  await runtime.close({ timeoutMs: 0 });
  const next = await restart();
  expect(await (await next.resume())[0].result).toMatchObject({ status: "answered", context: "two" });
  expect(await said(next.session("chat"))).toEqual(["user: one", "assistant: A.", "user: two", "assistant: C."]);
});

test("an edit refuses the call that waited on the branch it leaves, and a human's message does not", async () => {
  const pay = { ...toolNamed("pay"), needsApproval: true };
  const { session, runtime, provider } = await startBot({ tools: [pay], steps: [{ toolCalls: [{ name: "pay" }] }] });
  const run = session.send("Pay");
  await firstValueFrom(run.approvals$);
  await session.append({ role: "assistant", text: "I am checking.", author: "sam" });
  await session.send("Well?").result;
  expect(JSON.stringify(provider.requests[1].messages)).toContain("still waits");
  expect((await session.history({ toolCalls: true }))[1].toolCalls).toEqual([
    { id: expect.any(String), name: "pay", args: {} },
  ]);
  expect(await runtime.approvals()).toHaveLength(1);
  await session.edit((await session.history())[0].id, "Do not pay").result;
  expect([(await run.result).status, await runtime.approvals(), pay.calls]).toEqual(["aborted", [], []]);
});

test("history gives tool calls on request, in every page", async () => {
  const fails = toolNamed("fail", () => Promise.reject(new Error("No.")));
  const toolCalls = [
    { name: "look", arguments: { note: "a" }, id: "c1" },
    { name: "fail", id: "c2" },
  ];
  const { session, restart } = await startBot({ tools: [toolNamed("look"), fails], steps: [{ toolCalls }, "Done."] });
  await session.send("Go").result;
  expect(await said(session)).toEqual(["user: Go", "assistant: Done."]);
  const all = await session.history({ toolCalls: true });
  expect(all[1]).toMatchObject({ role: "assistant", text: "" });
  expect(all[1].toolCalls).toEqual([
    { id: "c1", name: "look", args: { note: "a" }, result: "done", isError: false },
    { id: "c2", name: "fail", args: {}, result: "No.", isError: true },
  ]);
  const cold = (await restart()).session("chat");
  for (const _read of ["whole", "by its index"]) {
    expect(await cold.history({ toolCalls: true, before: all[2].id, limit: 1 })).toEqual([all[1]]);
  }
});

test("an export has all that is stored, what reset() archived too, as plain JSON", async () => {
  const { session, runtime } = await startBot({ respond: "Fine." });
  await session.send("old secret", { context: "kept" }).result;
  await session.reset();
  await session.send("new words").result;
  await runtime.session("other").send("not mine").result;
  const exported = await session.export();
  expect(JSON.stringify(exported.archives)).toContain("old secret");
  expect(JSON.stringify(exported.transcript)).toContain("new words");
  expect(exported.runs).toMatchObject([{ request: { context: "kept" } }, { replies: [{ text: "Fine." }] }]);
  expect(JSON.stringify(exported)).not.toContain("not mine");
  await session.delete();
  expect(await session.export()).toMatchObject({ transcript: undefined, archives: [], runs: [], jobs: [] });
});
