import fs, { globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import promises from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { Database } from "../../../runtime/stores/sqlite/database.ts";
import { startBot } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { queryState } from "../../support/state-database.ts";
import { address, approval, entry, holding, job, reply, request, result, turn } from "./samples.ts";

async function setUp() {
  const state = scratch();
  const stores = await openFileStores(state);
  onTestFinished(() => stores.close());
  return { state, stores };
}

function spy<T extends object>(owner: T, name: keyof T) {
  const watched = vi.spyOn(owner as any, name as string);
  syncBuiltinESMExports();
  onTestFinished(() => {
    watched.mockRestore();
    syncBuiltinESMExports();
  });
  return watched;
}

const bytesIn = (state: string) =>
  globSync("pi-reactor.sqlite*", { cwd: state })
    .map((name) => readFileSync(join(state, name), "latin1"))
    .join();

const call = (name: string, args: any) => ({ toolCalls: [{ name, arguments: args }] });

test("erasing leaves no trace, also where rows have been moved from page to page", async () => {
  const { state, stores } = await setUp();
  const lengths = fc.sample(fc.integer({ min: 1, max: 150 }), { seed: 3, numRuns: 997 });
  let drawn = 0;
  const sessions = Array.from({ length: 60 }, (_, n) => {
    const key = `<secret ${n}>`;
    return {
      key,
      store: stores.session({ ...address, key }),
      text: () => key.repeat(lengths[drawn++ % lengths.length]!),
    };
  });
  await Promise.all(
    sessions.map(({ key, store, text }) =>
      holding(store, async (lease) => {
        for (const id of Array.from({ length: 20 }, (_, n) => `${key} ${n}`)) {
          const replies = [reply(id, 0, text())];
          await store.inbox.accept(lease, request(id, { prompt: text(), context: text() }));
          await store.approvals.ask(lease, [{ ...approval(id, id), args: text() }]);
          await stores.approvals.decide(id, { approved: false, reason: text() });
          await stores.jobs.add(job(id, 9e12, { sessionKey: key, prompt: text() }));
          await store.outbox.add(lease, replies);
          await Promise.all([store.inbox.finish(lease, result(id, replies)), store.inbox.settle(lease, id)]);
        }
      }),
    ),
  );
  for (const { key, store } of sessions.filter((_, n) => n % 2 === 0)) {
    await Promise.all([holding(store, (lease) => store.erase(lease)), stores.jobs.removeSession("main", key)]);
  }
  const found = new Set(bytesIn(state).match(/<secret \d+>/g));
  expect(found).toEqual(new Set(sessions.filter((_, n) => n % 2 === 1).map(({ key }) => key)));
});

test("delete(), resume(), sessions_list and cron add read no folder and scan no table, and delete() leaves no trace", async () => {
  const answers: Record<string, any> = {
    Go: call("sessions_spawn", { task: "Secret task" }),
    List: call("sessions_list", {}),
    Remind: call("cron", { action: "add", in: "1h", prompt: "Secret job" }),
  };
  const { runtime, stateDir } = await startBot({
    respond: ({ prompt, toolResults }) => (toolResults.length === 0 && answers[prompt]) || "Secret answer",
  });
  const session = runtime.session("Secret key");
  const watched = [spy(Database.prototype, "run"), spy(Database.prototype, "all")];
  const listings = [spy(promises, "readdir"), spy(fs, "readdirSync")];
  await session.send("Hello").result;
  await session.reset();
  for (const prompt of Object.keys(answers)) await session.send(prompt).result;
  await runtime.resume();
  expect(bytesIn(stateDir)).toContain("Secret");
  await session.delete();

  const folders = listings.flatMap(({ mock }) => mock.calls.map(([folder]) => String(folder)));
  expect(folders.filter((folder) => /(agents|sessions)$/.test(folder))).toEqual([]);
  expect(globSync("agents/main/sessions/*", { cwd: stateDir })).toEqual([]);
  const statements = new Set(watched.flatMap(({ mock }) => mock.calls.map(([sql]) => String(sql))));
  const scans = [...statements].flatMap((sql) => {
    const plan = queryState(stateDir, `EXPLAIN QUERY PLAN ${sql.replaceAll("EXISTS (SELECT 1 FROM held)", "true")}`);
    return plan.map(({ detail }) => detail).filter((step) => /^SCAN|AUTOMATIC|^SEARCH \w+$/.test(step));
  });
  expect(statements.size).toBeGreaterThan(25);
  // Each of these has only the work in hand: one row, the arguments, one family, the runs and approvals that wait.
  expect(
    scans.filter(
      (step) =>
        !/^SCAN (CONSTANT ROW|migrated|found|.*VIRTUAL TABLE|.*INDEX (pending_runs|undecided_approvals))/.test(step),
    ),
  ).toEqual([]);
  expect(bytesIn(stateDir)).not.toMatch(/secret/i);
});

test("sessions that write together share commits and syncs", async () => {
  const { stores } = await setUp();
  const sessions = Array.from({ length: 100 }, (_, n) => stores.session({ ...address, key: `k${n}` }));
  const leases = await Promise.all(sessions.map((session) => session.acquire()));
  const [statements, syncs] = [spy(Database.prototype, "run"), spy(fs, "fdatasyncSync")];
  const syncing = spy(Database.prototype, "sync");
  await Promise.all(
    sessions.flatMap(({ inbox }, n) => [inbox.accept(leases[n]!, request("r")), inbox.start(leases[n]!, "r")]),
  );
  // The leases' renewal may come in between.
  expect(statements.mock.calls.filter(([sql]) => sql === "COMMIT").length).toBeLessThan(4);
  expect(new Set(syncing.mock.results.map(({ value }) => value)).size).toBeLessThan(3);
  expect(syncs.mock.calls.length).toBeLessThan(3);
});

test("a write that the database refuses fails alone, and a transcript's append beside it is made once", async () => {
  const { state, stores } = await setUp();
  const session = stores.session(address);
  await turn(session, "r");
  queryState(
    state,
    "CREATE TRIGGER fault BEFORE INSERT ON runs WHEN new.message LIKE '%bad%' BEGIN SELECT raise(ROLLBACK, 'no'); END",
  );
  const outcomes = await holding(session, (lease) =>
    Promise.allSettled([
      session.inbox.accept(lease, request("first")),
      session.transcript.append(lease, [entry("next", "r")]),
      session.inbox.accept(lease, request("bad")),
      session.inbox.start(lease, "first"),
    ]),
  );
  expect(outcomes.map((one) => (one.status === "rejected" ? one.reason.code : "stored"))).toEqual([
    "stored",
    "stored",
    "storage",
    "stored",
  ]);
  expect(await session.inbox.get("first")).toMatchObject({ starts: 1 });
  expect(await session.transcript.read()).toMatchObject({ entries: { length: 3 }, damage: [] });
});

test("a database that is damaged or newer is refused by name and left alone", async () => {
  const [damaged, newer] = [scratch(), scratch()];
  const file = join(damaged, "pi-reactor.sqlite");
  writeFileSync(file, "Dear diary, ".repeat(200));
  await expect(openFileStores(damaged)).rejects.toMatchObject({
    code: "unreadable",
    message: expect.stringContaining(file),
  });
  expect(readFileSync(file, "utf8")).toBe("Dear diary, ".repeat(200));
  await (await openFileStores(newer)).close();
  queryState(newer, "PRAGMA user_version = 99");
  await expect(openFileStores(newer)).rejects.toMatchObject({ code: "newer_format" });
});

test("a host may give each session a folder, and remove one and use it again", async () => {
  const { stores } = await setUp();
  const root = scratch();
  const sessions = Array.from({ length: 40 }, (_, n) =>
    stores.session({ ...address, file: join(root, `${n}/talk.jsonl`) }),
  );
  for (const id of ["r1", "r2"]) for (const session of sessions) await turn(session, id);
  // A database has a log only while it is open.
  expect(globSync("*/*-wal", { cwd: root }).length).toBeLessThan(20);
  rmSync(join(root, "39"), { recursive: true });
  await turn(sessions[39]!, "r3");
  expect(await sessions[39]!.inbox.recent(9)).toMatchObject([{ request: { id: "r3" } }]);
});
