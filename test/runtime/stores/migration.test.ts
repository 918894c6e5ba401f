// released/0.1.0-killed is a state folder, and 0.1.0-killed.sql a cluster's database, as 0.1.0 left them at a kill -9.
// alice was reset, and has a subagent, a job and a setting. carol's reply was not delivered. dave's first message was
// being answered, and his second was waiting.
import { cpSync, existsSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { startWorker } from "../../../runtime/cluster/index.ts";
import { preferencesOf } from "../../../runtime/stores/chat-preferences.ts";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { openPostgresStores } from "../../../runtime/stores/postgres/postgres-stores.ts";
import { HOST } from "../../../runtime/stores/sqlite/holder.ts";
import type { Stores } from "../../../runtime/stores/stores.ts";
import { startBot } from "../../support/bot.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { header, holding } from "./samples.ts";
import { startChild } from "./start-child.ts";

const postgres = usePostgres();
const STRANGER = "alice:subagent:0123abcd";
const dave = { agentId: "main", key: "dave" };

function copyOfState() {
  const stateDir = scratch();
  cpSync(new URL("released/0.1.0-killed", import.meta.url), stateDir, { recursive: true });
  return stateDir;
}

async function opened(opening: Promise<Stores>) {
  const stores = await opening;
  onTestFinished(() => stores.close());
  return stores;
}

const places = {
  async files() {
    const stateDir = copyOfState();
    return { stateDir, cluster: undefined, args: [stateDir], open: () => opened(openFileStores(stateDir)) };
  },
  async PostgreSQL(context: TestContext) {
    const [server, schema] = [await postgres(context), newSchema()];
    const dump = readFileSync(new URL("released/0.1.0-killed.sql", import.meta.url), "utf8");
    await server.query(dump.replaceAll("pi_reactor", schema));
    // Whatever the clock says here, the killed process's leases are over.
    await server.query(`UPDATE ${schema}.sessions SET expires_at = '-infinity'; DELETE FROM ${schema}.callers`);
    const cluster = { databaseUrl: server.url, schema };
    return {
      stateDir: scratch(),
      cluster,
      args: [server.url, schema],
      open: () => opened(openPostgresStores(cluster)),
    };
  },
};

async function expectWhole(stores: Stores) {
  const runsOf = (key: string) => stores.session({ agentId: "main", key }).inbox.recent(99);
  const [subagent = "", ...others] = await stores.family.descendants("main", "alice");
  expect([subagent === STRANGER, others]).toEqual([false, []]);
  const listed = (await stores.list()).map(({ agentId, key }) => `${agentId}/${key}`);
  expect(listed.sort()).toEqual(
    ["Shop Inc/Bob", ...["alice", STRANGER, subagent, "carol", "dave"].map((key) => `main/${key}`)].sort(),
  );
  expect((await stores.unsettled()).map(({ key }) => key).sort()).toEqual(["carol", "dave"]);
  expect(await runsOf("alice")).toMatchObject(
    ["Hello.", "Done.", "There are seven.", "Done."].map((text) => ({
      ...{ settled: true, confirmed: 1, starts: 0, request: { prompt: "" } },
      ...{ replies: [{ text }], result: { text, payloads: [{ text }] } },
    })),
  );
  expect(await runsOf(subagent)).toMatchObject([{ request: { familyRoot: "alice" } }]);
  expect(await runsOf("carol")).toMatchObject([{ replies: [{ text: "Hello." }], confirmed: 0, settled: false }]);
  expect((await runsOf("dave")).map((run) => [run.request.prompt, run.starts, run.startedTools])).toEqual([
    ["Slow question", 1, undefined],
    ["Queued question", 0, undefined],
  ]);
  expect(await stores.jobs.all()).toMatchObject([{ sessionKey: "alice", prompt: "Water the plants" }]);
  expect(await stores.jobs.countOfAgent("main")).toBe(1);
  const archives = await stores.session({ agentId: "main", key: "alice" }).transcript.archives();
  expect(archives.map((one) => JSON.stringify(one))).toEqual([expect.stringContaining("Before the reset")]);
  await preferencesOf(stores, { agentId: "main", key: "alice" }).update((now) => ({ ...now, model: "m" }));
  expect(await preferencesOf(stores, { agentId: "main", key: "alice" }).read()).toMatchObject({
    thinkLevel: "high",
    model: "m",
  });
}

describe.each(Object.entries(places))("%s", (_name, place) => {
  test("all is migrated once, by however many start together", async (context) => {
    const { open } = await place(context);
    const all = await Promise.all([open(), open(), open()]);
    await Promise.all(all.map(expectWhole));
  });

  test("a kill at any step of the migration loses nothing", async (context) => {
    const { open, args } = await place(context);
    let kills = 0;
    while ((await startChild([`migrate:${kills + 1}`, ...args]).exited) !== 0) kills++;
    expect(kills).toBeGreaterThan(2);
    await expectWhole(await open());
  });

  test("unfinished runs are carried on, and a deletion takes the real family and nobody else", async (context) => {
    const { stateDir, cluster } = await place(context);
    const heard: unknown[] = [];
    const { runtime, config, provider } = await startBot({
      stateDir,
      config: cluster && { cluster },
      respond: ({ prompt }) => `Re: ${prompt}`,
      onBlockReply: ({ text, context }) => void heard.push(`${context} ${text}`),
    });
    const worker = cluster && (await startWorker({ config, stateDir }));
    onTestFinished(() => worker?.close({ timeoutMs: 0 }));
    await runtime.resume();
    const expected = ["1 Re: Slow question", "2 Re: Queued question", "3 Hello."];
    await vi.waitFor(() => expect(heard.toSorted()).toEqual(expected), 40_000);
    const again = await runtime.session("alice").send("Delegate", { messageId: "1" }).result;
    expect([again.payloads[0]?.text, provider.requestCount]).toEqual(["Done.", 2]);

    await runtime.session("alice").delete();
    expect((await runtime.sessions()).map(({ key }) => key).sort()).toEqual(["Bob", STRANGER, "carol", "dave"]);
    const left = globSync(["agents/**/{alice.*,*.journal}", "{cron,gateway}/**/*.json"], { cwd: stateDir });
    expect(left).toEqual([]);
  });
});

describe("a journal", () => {
  function spoiled(spoil: (text: string) => string) {
    const stateDir = copyOfState();
    const file = join(stateDir, "agents/main/sessions/dave.jsonl.journal");
    const text = spoil(readFileSync(file, "utf8"));
    writeFileSync(file, text);
    return { stateDir, file, text };
  }

  test.each<[string, (text: string) => string]>([
    ["a torn last line", (text) => `${text}{"type":"settle","run":"op`],
    ["bad lines in the middle", (text) => text.replace('{"type":"start"', 'null\n{"type":"run"}\n???{"type":"start"')],
    ["CRLF and a byte-order mark", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ])("with %s loses no run, and is kept as a backup", async (_case, spoil) => {
    const { stateDir, file, text } = spoiled(spoil);
    const stores = await opened(openFileStores(stateDir));
    await expectWhole(stores);
    const session = stores.session(dave);
    const { damage } = await holding(session, (lease) => session.transcript.open(lease, header()));
    expect(readFileSync(/kept as (.*)\.$/.exec(damage[0]!)![1]!, "utf8")).toBe(text);
    expect(existsSync(file)).toBe(false);
  });

  test.each<[string, (text: string) => string, string]>([
    ["a bad header", (text) => text.slice(5), "unreadable"],
    ["a newer version", (text) => text.replace('"version":1', '"version":2'), "newer_format"],
  ])("with %s is refused, left alone, and not overlooked", async (_case, spoil, code) => {
    const { stateDir, file, text } = spoiled(spoil);
    const stores = await opened(openFileStores(stateDir));
    await expect(stores.session(dave).acquire()).rejects.toMatchObject({
      code,
      message: expect.stringContaining(file),
    });
    expect(readFileSync(file, "utf8")).toBe(text);
    expect(await stores.unsettled()).toContainEqual(dave);
  });

  test("that 0.1.0 is still writing is left to it", async () => {
    const { stateDir, file } = spoiled((text) => text);
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    writeFileSync(file.replace(/journal$/, "lease"), JSON.stringify({ version: 1, pid: process.pid, host: HOST }));
    const stores = await opened(openFileStores(stateDir));
    await expect(stores.session(dave).acquire()).rejects.toThrow("0.1.0 is using it");
    expect(existsSync(file)).toBe(true);
  });

  test("beside a file of the host's choosing is migrated when that is used, and its archives are erased too", async () => {
    const folder = scratch();
    cpSync(join(copyOfState(), "agents/main/sessions"), folder, { recursive: true });
    const stores = await opened(openFileStores(scratch()));
    const session = stores.session({ agentId: "main", key: "k", file: join(folder, "alice.jsonl") });
    expect(await session.inbox.recent(9)).toHaveLength(4);
    await holding(session, async (lease) => {
      await session.transcript.restart(lease, header());
      expect(await session.transcript.archives()).toHaveLength(2);
      await session.erase(lease);
    });
    expect(globSync("alice.*", { cwd: folder })).toEqual([]);
  });
});
