import { expect, test, vi } from "vitest";
import { gate, startBot, textsOf } from "../../support/bot.ts";

const calls = (name: string, ...all: object[]) => ({
  toolCalls: all.map((args) => ({ name, arguments: args as any })),
});
const spawn = (task: string) => calls("sessions_spawn", { task });
const toolText = ({ toolResults }: any) => toolResults.map(({ text }: any) => text).join("\n");
const waitFor = (check: () => unknown) => vi.waitFor(check, 20_000);

/** Answers by the start of the prompt, and a tool's result with that result. */
function script(answers: Record<string, any>) {
  return (request: any) => {
    if (request.toolResults.length > 0) return toolText(request);
    const answer = Object.entries(answers).find(([start]) => request.prompt.startsWith(start))?.[1];
    return typeof answer === "function" ? answer(request) : answer;
  };
}

test("a subagent works in its parent's folder with fewer rights, and its result reaches the parent's chat", async () => {
  const heard: any[] = [];
  const { session, provider } = await startBot({
    onBlockReply: (reply) => heard.push(reply),
    respond: script({
      Write: calls("write", { path: "a.txt", content: "forty-two" }),
      Delegate: spawn("Read a.txt"),
      Read: calls("read", { path: "a.txt" }),
      "The subagent": ({ prompt }: any) => `Report: ${prompt.split("\n").at(-1)}`,
    }),
  });
  await session.send("Write").result;
  await session.send("Delegate", { context: "chat-7", toolsAllow: ["read", "cron", "sessions_spawn"] }).result;
  await waitFor(() =>
    expect(heard.at(-1)).toMatchObject({
      text: "Report: forty-two",
      sessionKey: "chat",
      trigger: "session",
      context: "chat-7",
    }),
  );

  expect(heard.find(({ trigger }) => trigger === "subagent")).not.toHaveProperty("context");
  const child = provider.requests.find(({ prompt }) => prompt.startsWith("Read"))!;
  expect(child.tools).toEqual(["read"]);
  expect(child.system.length).toBeLessThan(provider.requests[0].system.length);
});

test("the number of subagents at work is limited, and abort cascades", async () => {
  const { session, provider, runtime } = await startBot({
    defaults: { subagents: { maxChildrenPerAgent: 2 } },
    respond: script({
      Go: calls("sessions_spawn", ...["Wait", "Wait", "Wait"].map((task) => ({ task }))),
      Wait: { end: "stall" },
    }),
  });
  const [said] = await textsOf(session.send("Go"));
  expect(said.match(/Started|at work already/g)).toEqual(["Started", "Started", "at work already"]);
  await provider.received(4);
  await session.abort();
  await waitFor(() => expect(provider.openConnections).toBe(0));
  await runtime.close();
  expect(provider.requestCount).toBe(4);
});

test("a session sees, sends to and deletes its subagents, and no other session", async () => {
  let child = "";
  const { session, runtime } = await startBot({
    respond: script({
      Go: spawn("Task"),
      List: calls("sessions_list", {}),
      Status: calls("session_status", {}),
      Send: () =>
        calls("sessions_send", ...[child, "other", "chat"].map((sessionKey) => ({ sessionKey, message: "More" }))),
      More: "More done.",
      History: () => calls("sessions_history", { sessionKey: child }, { sessionKey: "other" }),
    }),
  });
  const ask = async (prompt: string) => (await textsOf(session.send(prompt))).join("\n");
  await runtime.session("other").send("Secret").result;
  child = /chat:subagent:\w+/.exec(await ask("Go"))![0];

  expect((await ask("List")).match(/^\S+(?=: )/gm)!.sort()).toEqual(["chat", child]);
  expect(await ask("Status")).toContain("model: scripted/model");
  expect(await ask("Send")).toMatch(/^More done\.\nThere is no session "other".*\nA session cannot send to itself/);
  expect(await ask("History")).toMatch(/assistant: More done\.\nThere is no session "other"/);
  await session.delete();
  expect((await runtime.sessions()).map(({ key }) => key)).toEqual(["other"]);
});

test("a subagent that a restart interrupted still reports, once", async () => {
  const { opened, open } = gate();
  const heard: string[] = [];
  const { session, runtime, provider, restart } = await startBot({
    onBlockReply: ({ text, trigger }) => trigger === "session" && heard.push(text),
    respond: script({ Go: spawn("Task"), Task: { text: "Result.", gate: opened }, "The subagent": "Reported." }),
  });
  await session.send("Go").result;
  await provider.received(3);
  await runtime.close({ timeoutMs: 0 });
  open();
  const next = await restart();
  await next.resume();
  await next.close();
  expect(heard).toEqual(["Reported."]);
});

test("a subagent that ends as its parent is deleted does not bring the parent back", async () => {
  const { session, runtime } = await startBot({
    respond: (request) =>
      request.prompt.startsWith("Task") ? "Done." : request.toolResults.length > 0 ? { end: "stall" } : spawn("Task"),
  });
  await new Promise((resolve) => {
    runtime.events$.subscribe((event: any) => {
      if (event.state === "recording" && event.sessionKey !== "chat") resolve(session.delete());
    });
    session.send("Go");
  });
  await runtime.close();
  expect(await runtime.sessions()).toEqual([]);
});

test("a key that is spelled like a subagent's is no family, and a reset takes the real subagents along", async () => {
  const stranger = "chat:subagent:0123abcd";
  const { session, runtime } = await startBot({
    defaults: { subagents: { maxSpawnDepth: 2 } },
    respond: script({
      Go: spawn("Delegate"),
      Delegate: spawn("Task"),
      List: calls("sessions_list", {}),
      History: calls("sessions_history", { sessionKey: stranger }),
    }),
  });
  const keys = async () => (await runtime.sessions()).map(({ key }) => key).sort();
  await runtime.session(stranger).send("Secret").result;
  await session.send("Go").result;
  await waitFor(async () => expect(await keys()).toHaveLength(4));
  expect((await textsOf(session.send("List"))).join()).not.toContain(stranger);
  expect(await textsOf(session.send("History"))).toEqual([expect.stringContaining("There is no session")]);
  await session.reset();
  expect(await keys()).toEqual(["chat", stranger]);
  await session.delete();
  expect(await keys()).toEqual([stranger]);
});
