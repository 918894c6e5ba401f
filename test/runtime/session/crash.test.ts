import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { SqliteSession } from "../../../runtime/stores/sqlite/sqlite-session.ts";
import { collect, gate, startBot, storedMessages, textsOf, transcriptFiles } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { surviveFreezes, surviveKills } from "./crash-trial.ts";

const HOST = fileURLToPath(new URL("plain-host.mjs", import.meta.url));
const startHost = ({ config, stateDir }: any, messages: string[][] = []) =>
  startNode([HOST, JSON.stringify({ config, stateDir, messages })]);

/** The next runtime finds that each pending run has been started this often and never ended. */
function pretendCrashes(starts: number) {
  const { acquire } = SqliteSession.prototype;
  return vi.spyOn(SqliteSession.prototype, "acquire").mockImplementationOnce(async function (this: SqliteSession) {
    const lease = await acquire.call(this);
    for (const { request } of await this.inbox.pending(lease)) {
      for (let start = 0; start < starts; start++) await this.inbox.start(lease, request.id);
    }
    return lease;
  });
}

test("SIGKILL at seeded points loses nothing and repeats nothing", async () => {
  const places = [
    "in the append of assistant",
    "after the commit of a reply",
    "after the commit of an approval",
    "after the commit of a decision",
    "leaving an approved tool",
  ];
  expect((await surviveKills(places, 7)).sort()).toEqual(places.sort());
}, 120_000);

test("a host that wakes after others have taken over runs no tool and offers no reply", async () => {
  const places = ["after the commit of a reply", "leaving approveToolCall"];
  const frozen = await surviveFreezes(places, 7);
  expect(frozen.places.sort()).toEqual(places);
  expect(frozen.takeovers).toBeGreaterThan(0);
}, 120_000);

test("a message that keeps killing the process is given up on, and takes no other with it", async () => {
  let lives = 0;
  let innocentAsked = gate();
  const bot = await startBot({
    respond({ messages }) {
      const said = messages.map(({ text }) => text).join();
      if (said.includes("Again")) return "Fine.";
      if (said.includes("poison")) {
        return { toolCalls: [{ name: "explode" }], gate: lives < 4 ? innocentAsked.opened : undefined };
      }
      innocentAsked.open();
      return lives < 4 ? { end: "stall" } : { text: "A slow answer.", deltaSize: 1, delayMs: 20 };
    },
  });
  const messages = [
    ["a", "poison"],
    ["b", "innocent"],
  ];
  let printed = "";
  for (let code = null; code === null; ) {
    lives += 1;
    innocentAsked = gate();
    const ended = await startHost(bot, lives === 1 ? messages : []).ended;
    printed += ended.stdout;
    code = ended.code;
  }
  expect([lives, new Set(printed.trim().split("\n"))]).toEqual([5, new Set(["a crashed", "b answered"])]);
  expect(await textsOf(bot.runtime.session("a").send("Again"))).toEqual(["Fine."]);
}, 120_000);

test("a reply whose delivery may be what kills the process is not offered for ever", async () => {
  const onBlockReply = vi.fn(() => new Promise(() => {}));
  const { session, runtime, restart } = await startBot({ onBlockReply });
  session.send("Go");
  await vi.waitFor(() => expect(onBlockReply).toHaveBeenCalled(), 10_000);
  await runtime.close({ timeoutMs: 0 });

  pretendCrashes(4);
  const next = await restart();
  const [run] = await next.resume();
  expect((await run.result).error).toMatchObject({ code: "crashed", undelivered: [`${run.id}:0`] });
  await next.close();
  expect([await (await restart()).resume(), onBlockReply.mock.calls.length]).toEqual([[], 1]);
});

test("a result is offered through any number of clean restarts, but not through any number of crashes", async () => {
  const onResult = vi.fn(() => Promise.reject(new Error("down")));
  const { session, runtime, restart } = await startBot({ onResult });
  await session.send("Go").result;
  await runtime.close();
  const live = async () => {
    onResult.mockClear();
    const next = await restart();
    const events = collect(next.events$);
    await next.resume();
    await next.close();
    return JSON.stringify(events);
  };
  for (let life = 0; life < 10; life++) await live();
  expect(onResult).toHaveBeenCalled();

  pretendCrashes(8);
  expect(await live()).toContain("given up on");
  await live();
  expect(onResult).not.toHaveBeenCalled();
});

test("two processes on one session take turns, and a message that both send is one run", async () => {
  const bot = await startBot({ respond: ({ prompt }) => ({ text: `Re ${prompt}`, delayMs: 20 }) });
  const texts = ["a1", "a2", "a3", "b1", "b2", "b3", "both"];
  const hosts = ["a", "b"].map((name) =>
    startHost(
      bot,
      texts.flatMap((text) => (text === "both" || text.startsWith(name) ? [["chat", text]] : [])),
    ),
  );
  for (const { ended } of hosts) expect(await ended).toMatchObject({ code: 0, stderr: "" });

  const stored = storedMessages(transcriptFiles(bot.stateDir)[0]);
  const turns = stored.flatMap((line, place) => (place % 2 === 0 ? `${line}, ${stored[place + 1]}` : []));
  expect(turns.sort()).toEqual(texts.map((text) => `user: ${text}, assistant: Re ${text}`));
  expect(bot.provider.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 7, 9, 11, 13]);
});

test("a process that is waiting for a session finishes the run of the one that died holding it", async () => {
  const heard: string[] = [];
  const bot = await startBot({
    steps: [{ end: "stall" }, "One.", "Two."],
    onBlockReply: ({ text }) => heard.push(text),
  });
  const { child } = startHost(bot, [["chat", "one"]]);
  await bot.provider.received(1);
  const run = bot.session.send("two");
  child.kill("SIGKILL");
  await run.result;
  expect(heard).toEqual(["One.", "Two."]);
});

test("a process that stood still while another took over says nothing more when it wakes", async () => {
  const { opened, open } = gate();
  const bot = await startBot({ steps: [{ text: "Stale.", gate: opened }, "Fresh."] });
  const { child, ended } = startHost(bot, [["chat", "one"]]);
  await bot.provider.received(1);
  child.kill("SIGSTOP");
  expect(await textsOf((await bot.runtime.resume())[0])).toEqual(["Fresh."]);
  open();
  child.kill("SIGCONT");
  expect(await ended).toMatchObject({ code: 0, stdout: "" });
  expect(storedMessages(transcriptFiles(bot.stateDir)[0])).toEqual(["user: one", "assistant: Fresh."]);
});
