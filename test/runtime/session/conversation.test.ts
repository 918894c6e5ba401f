import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { firstValueFrom, map, toArray } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import {
  collect,
  gate,
  NO_COMMANDS,
  startBot,
  storedMessages,
  textsOf,
  toolNamed,
  transcriptFiles,
  WIRE_FORMATS,
} from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

describe.each(WIRE_FORMATS)("over %s", (api) => {
  test("a message gets its replies, a result and a bill", async () => {
    const { session, provider } = await startBot({
      api,
      steps: [{ text: "<think>Easy.</think>Hello there.", usage: { input: 7, output: 3 } }],
    });
    const run = session.send("Hi", { context: { chat: "secret-context" } });
    const reasoning = collect(run.reasoning$);
    const result = await run.result;

    expect(result).toMatchObject({
      status: "answered",
      payloads: [
        {
          text: "Hello there.",
          seq: 0,
          sessionKey: "chat",
          runId: run.id,
          trigger: "user",
          context: { chat: "secret-context" },
        },
      ],
      meta: {
        aborted: false,
        calls: [{ outcome: "ok", purpose: "answer" }],
        agentMeta: { provider: "scripted", model: "model", usage: { total: 10 } },
      },
    });
    expect(reasoning.join("")).toBe("Easy.");
    expect(await firstValueFrom(run.replies$.pipe(toArray()))).toEqual(result.payloads);
    expect(JSON.stringify(provider.requests[0].body)).not.toContain("secret-context");
  });

  test("a conversation with tools carries on after a restart, in a file that pi opens", async () => {
    const workspace = scratch();
    const { session, provider, runtime, restart, stateDir } = await startBot({
      api,
      defaults: { workspace },
      steps: [
        { text: "Writing.", toolCalls: [{ name: "write", arguments: { path: "a.txt", content: "one" } }] },
        { toolCalls: [{ name: "edit", arguments: { file_path: "a.txt", old_string: "one", new_string: "two" } }] },
        "Written.",
        { toolCalls: [{ name: "read", arguments: { path: "a.txt" } }] },
        ({ toolResults }) => `It says ${toolResults[0].text}.`,
      ],
    });
    expect(await textsOf(session.send("Write it"))).toEqual(["Writing.", "Written."]);
    await runtime.close();

    const again = (await restart()).session("chat");
    expect(await textsOf(again.send("Read it"))).toEqual(["It says two."]);
    expect(readFileSync(join(workspace, "a.txt"), "utf8")).toBe("two");
    expect(provider.requests.at(-1)!.messages[0].parts[0]).toBe("Write it");
    expect(new Set(provider.requests.map(({ system }) => system)).size).toBe(1);
    expect((await again.history()).map(({ role, text }) => `${role}: ${text}`)).toEqual([
      "user: Write it",
      "assistant: Writing.",
      "assistant: Written.",
      "user: Read it",
      "assistant: It says two.",
    ]);
    expect(SessionManager.open(transcriptFiles(stateDir)[0]).buildSessionContext().messages).toHaveLength(10);
  });
});

test("events and states come in the order that things happen", async () => {
  const { session } = await startBot({
    tools: [toolNamed("look")],
    steps: [{ toolCalls: [{ name: "look" }] }, "Seen."],
  });
  const states = collect(session.state$);
  const events = collect(session.events$);
  await session.send("Look").result;

  expect(states).toEqual(["idle", "preparing", "choosingProfile", "attempting", "delivering", "recording", "idle"]);
  const kinds = /^(run|agent|tool|message_end|reply)/;
  expect(events.map(({ type }) => type).filter((type) => kinds.test(type))).toEqual([
    ...["run_queued", "run_start", "agent_start", "message_end", "tool_execution_start", "tool_execution_end"],
    ...["message_end", "reply", "agent_end", "run_end"],
  ]);
});

test("the first block leaves while the model is still writing", async () => {
  const { opened, open } = gate();
  const { session } = await startBot({ steps: [{ text: "First paragraph.\n\nSecond one.", hold: opened }] });
  const run = session.send("Go", { chunking: { minChars: 5, maxChars: 100 } });
  const partials = collect(run.partials$);
  expect((await firstValueFrom(run.replies$)).text).toBe("First paragraph.");
  await vi.waitFor(() => expect(partials.at(-1)).toBe("Second one."));
  open();
  expect(await textsOf(run)).toEqual(["First paragraph.", "Second one."]);
});

test("silence is a success with no reply", async () => {
  const { session, provider } = await startBot({ steps: ["NO_REPLY"] });
  expect(await session.send("lol").result).toMatchObject({ status: "silent", payloads: [] });
  expect(provider.requestCount).toBe(1);
});

test("a subscriber that throws or rejects harms neither the run nor the process", async () => {
  const { session, runtime } = await startBot();
  const events = collect(runtime.events$);
  const run = session.send("Hi");
  const fail = () => {
    throw new Error("host bug");
  };
  run.replies$.subscribe(fail);
  run.replies$.subscribe(async () => fail());
  run.replies$.pipe(map(fail)).subscribe();
  session.state$.pipe(map(String)).subscribe(fail);
  runtime.events$.subscribe({ next: fail, complete: fail });

  expect((await run.result).status).toBe("answered");
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(events.filter((event) => event.type === "notice" && /host bug/.test(event.notice.text))).toHaveLength(1);
});

test("the same message id is one run, across restarts too", async () => {
  const onBlockReply = vi.fn();
  const { session, provider, runtime, restart } = await startBot({ onBlockReply });
  const first = session.send("Hi", { messageId: "7" });
  expect(session.send("Hi", { messageId: "7" })).toBe(first);
  const result = await first.result;
  expect(await textsOf(session.run(first.id)!)).toEqual(await textsOf(first));
  await runtime.close();

  const again = (await restart()).session("chat").send("Hi", { messageId: "7" });
  await again.accepted;
  expect(await again.result).toEqual(result);
  expect(await firstValueFrom(again.replies$)).toEqual(result.payloads[0]);
  expect([provider.requestCount, onBlockReply.mock.calls.length]).toEqual([1, 1]);
});

test("local media passes only from inside the workspace", async () => {
  const workspace = scratch();
  const outside = join(scratch(), "secret.png");
  writeFileSync(outside, "x");
  writeFileSync(join(workspace, "chart.png"), "x");
  const { session } = await startBot({
    config: NO_COMMANDS,
    defaults: { workspace },
    steps: [`Here.\nMEDIA:${outside}\nMEDIA:chart.png`],
  });
  const run = session.send("Show me");
  const mediaUrls = [expect.stringMatching(/\/chart\.png$/)];
  expect((await run.result).payloads).toMatchObject([{ text: "Here.", mediaUrls }]);
  expect(collect(run.notices$)).toMatchObject([{ kind: "warning", text: expect.stringContaining(outside) }]);
  expect((await session.history())[1].mediaUrls).toEqual(mediaUrls);
});

test("the history names no media that was refused", async () => {
  const { session } = await startBot({ steps: [`Here.\nMEDIA:${join(scratch(), "secret.png")}`] });
  await session.send("Show me").result;
  expect((await session.history())[1]).not.toHaveProperty("mediaUrls");
});

test("an answer of nothing but refused media is an empty reply, not silence", async () => {
  const { session } = await startBot({ steps: ["[[media:missing.png]]", "[[media:https://example.com/a.png]]"] });
  expect(await session.send("Show me").result).toMatchObject({
    payloads: [{ mediaUrls: ["https://example.com/a.png"] }],
    meta: { calls: [{ outcome: "empty_reply" }, { outcome: "ok" }] },
  });
});

test("replies carry the context as it was when the message was sent", async () => {
  const { runtime } = await startBot();
  const context = { chatId: 0 };
  const runs = [1, 2].map((chatId) =>
    runtime.session(`chat-${chatId}`).send("Hi", { context: Object.assign(context, { chatId }) }),
  );
  const results = await Promise.all(runs.map((run) => run.result));
  expect(results.map(({ payloads }) => payloads[0].context)).toEqual([{ chatId: 1 }, { chatId: 2 }]);
});

test("null stands for an option that is not given", async () => {
  const { session } = await startBot();
  const nulls: any = { timeoutMs: null, thinkLevel: null, model: null, images: null, chunking: null, context: null };
  expect((await session.send("Hi", null as any).result).status).toBe("answered");
  expect(await session.send("Hi", nulls).result).toMatchObject({ status: "answered", context: null });
});

test("nothing is picked up from the workspace or from pi's home folder", async () => {
  const [workspace, home] = [scratch(), scratch()];
  const marker = join(scratch(), "ran");
  for (const folder of [join(workspace, ".pi"), home]) {
    mkdirSync(join(folder, "extensions"), { recursive: true });
    writeFileSync(
      join(folder, "extensions", "x.js"),
      `require("fs").writeFileSync(${JSON.stringify(marker)}, ""); module.exports = () => {};`,
    );
    writeFileSync(join(folder, "SYSTEM.md"), "PLANTED");
    writeFileSync(
      join(folder, "settings.json"),
      JSON.stringify({ packages: ["npm:x"], npmCommand: ["touch", marker] }),
    );
  }
  vi.stubEnv("PI_CODING_AGENT_DIR", home);
  for (const extensions of [[], [() => {}]]) {
    const { session, provider } = await startBot({ defaults: { workspace }, extensions });
    expect((await session.send("/skill:x hello").result).status).toBe("answered");
    expect(provider.requests[0].system).not.toContain("PLANTED");
    expect(provider.requests[0].prompt).toBe("/skill:x hello");
  }
  vi.unstubAllEnvs();
  expect(existsSync(marker)).toBe(false);
});

test("50 agents at once each send only their own key and see only their own files", async () => {
  const { runtime, provider } = await startBot({
    respond: ({ prompt, key, toolResults }) =>
      toolResults.length > 0
        ? `${prompt}|${key}|${toolResults.map(({ text }) => (/^mine-\d+$/.test(text) ? text : "refused")).join("|")}`
        : {
            toolCalls: ["note.txt", `../${(Number(prompt) + 1) % 50}/note.txt`].map((path) => ({
              name: "read",
              arguments: { path },
            })),
          },
  });
  const root = scratch();
  const ids = Array.from({ length: 50 }, (_, id) => String(id));
  const answers = ids.map((id) => {
    const workspace = join(root, id);
    mkdirSync(workspace);
    writeFileSync(join(workspace, "note.txt"), `mine-${id}`);
    return textsOf(
      runtime
        .agent(`tenant-${id}`, { workspace, auth: { scripted: `key-${id}` }, toolPolicy: { profile: "coding" } })
        .session("chat")
        .send(id),
    );
  });
  expect(await Promise.all(answers)).toEqual(ids.map((id) => [`${id}|key-${id}|mine-${id}|refused`]));
  expect(provider.requests.filter(({ key, prompt }) => key !== `key-${prompt}`)).toEqual([]);
});

test("reset starts afresh, branch goes back, and delete erases everything", async () => {
  const { session, provider, runtime, stateDir } = await startBot({ respond: ({ prompt }) => `Re: ${prompt}` });
  const asked = () => provider.requests.at(-1)!.messages.map(({ parts }) => parts[0]);
  await session.send("one").result;
  await session.send("two").result;

  await session.branch((await session.history())[1].id);
  await session.send("three").result;
  expect(asked()).toEqual(["one", "Re: one", "three"]);
  expect(storedMessages(transcriptFiles(stateDir)[0])).toContain("user: two");
  await expect(session.branch("nope")).rejects.toThrow(/no entry "nope"/);

  await session.reset();
  await session.send("four").result;
  expect(asked()).toEqual(["four"]);

  const erased = session.delete();
  const after = session.send("five");
  await erased;
  await after.result;
  expect(asked()).toEqual(["five"]);
  await session.delete();
  expect([await runtime.sessions(), await session.history()]).toEqual([[], []]);
});

test("a session that was put away comes back unnoticed", async () => {
  const { session, provider } = await startBot({ config: { session: { idleMinutes: 0 } } });
  const replies = collect(session.replies$);
  const first = session.send("one");
  await first.result;
  await vi.waitFor(() => expect(session.run(first.id)).toBeUndefined());
  await session.prewarm();
  await session.send("two").result;
  expect([replies.length, provider.requests[1].messages.length]).toEqual([2, 3]);
});

test("two runtimes on one state folder take turns, and each sees what the other wrote", async () => {
  const { session, provider, restart } = await startBot();
  const other = (await restart()).session("chat");
  await Promise.all([session.send("one").result, other.send("two").result]);
  await session.send("three").result;
  await other.send("four").result;
  expect(provider.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 7]);
});

test("an answer that took two calls keeps the id that OpenAI's Responses gave its text", async () => {
  const { session, provider } = await startBot({
    api: "openai-responses",
    respond: ({ index }) => (index === 0 ? { text: "The first half, ", finish: "length" } : "and the second."),
  });
  await session.send("Hello").result;
  await session.send("Thanks").result;
  const said = (provider.requests.at(-1)!.body.input as any[]).find(({ role }) => role === "assistant");
  expect(said.content[0].text).toBe("The first half, and the second.");
  // pi makes up `msg_<position>` for a text that has none.
  expect(said.id).not.toMatch(/^msg_\d+$/);
});
