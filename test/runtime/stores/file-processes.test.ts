import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { scratch } from "../../support/scratch.ts";
import { queryState } from "../../support/state-database.ts";
import { address, chain, counter, entry, header, holding, request, turn } from "./samples.ts";
import { startChild } from "./start-child.ts";

async function setUp() {
  const state = scratch();
  const stores = await openFileStores(state);
  const folder = join(state, "agents/main/sessions");
  return { state, stores, folder, file: join(folder, "chat.jsonl"), session: stores.session(address) };
}

test("a holder that was killed leaves what it accepted, and its lease is free before it would go stale", async () => {
  const { state, stores, session, folder } = await setUp();
  const child = startChild(["hold", state]);
  await child.next();
  child.signal("SIGKILL");
  await child.exited;
  queryState(state, `UPDATE sessions SET renewed_at = ${Date.now() + 3000}`);

  expect(await stores.unsettled()).toEqual([address]);
  const lease = await session.acquire(AbortSignal.timeout(3000));
  expect(await session.inbox.pending(lease)).toMatchObject([{ request: { id: "held" } }]);
  await lease.release();
  expect(readdirSync(folder).sort()).toEqual(["chat.jsonl"]);
});

test("a live holder keeps its lease; a frozen one loses it, and can write nothing when it wakes", async () => {
  const [live, frozen] = [await setUp(), await setUp()];
  const sleeper = startChild(["hold", frozen.state]);
  const editor = startChild(["holdDocument", frozen.state]);
  await Promise.all([startChild(["hold", live.state]).next(), sleeper.next(), editor.next()]);
  const waitInVain = expect(live.session.acquire(AbortSignal.timeout(5500))).rejects.toThrow(/timeout/);
  sleeper.signal("SIGSTOP");
  editor.signal("SIGSTOP");

  const { session, stores } = frozen;
  const lease = await session.acquire();
  await stores.document(counter).update((current) => ({ ...current, count: 1 }));
  for (const child of [sleeper, editor]) {
    child.signal("SIGCONT");
    child.proceed();
  }
  expect(await sleeper.next()).toMatchObject(Array(3).fill({ code: "lease_lost" }));
  expect(await editor.next()).toMatchObject({ code: "storage" });
  await sleeper.exited;

  await session.transcript.append(lease, chain("ours"));
  expect(await session.transcript.open(lease, header())).toMatchObject({ entries: chain("ours"), damage: [] });
  expect(await session.inbox.pending(lease)).toHaveLength(1);
  expect(await stores.document(counter).read()).toMatchObject({ count: 1 });
  await Promise.all([lease.release(), waitInVain]);
});

test("processes that race for a stale lease and then for every write lose none", async () => {
  const { state, stores, session } = await setUp();
  await holding(session, (lease) => session.transcript.open(lease, header()));
  queryState(state, "UPDATE sessions SET renewed_at = 1, host = 'elsewhere'");
  const children = [1, 2, 3].map(() => startChild(["race", state]));
  await Promise.all(children.map((child) => child.next()));
  for (const child of children) child.proceed();

  expect(await Promise.all(children.map((child) => child.exited))).toEqual([0, 0, 0]);
  const entries = chain(...Array.from({ length: 75 }, (_, n) => `e${n}`));
  expect(await session.transcript.read()).toMatchObject({ entries, damage: [] });
  expect(await stores.document(counter).read()).toMatchObject({ count: 75 });
});

test("behind a process that is frozen in a commit, writes wait without blocking and then fail, and nothing is lost", async () => {
  const { state, stores } = await setUp();
  const other = stores.session({ ...address, key: "other" });
  const lease = await other.acquire();
  await other.inbox.accept(lease, request("before"));
  const child = startChild(["freeze", state]);
  await child.next();

  let refusal: unknown;
  const refused = other.inbox.accept(lease, request("refused")).catch((error) => (refusal = error));
  await sleep(200);
  expect([refusal, await stores.unsettled()]).toEqual([undefined, [{ ...address, key: "other" }]]);
  expect(await refused).toMatchObject({ code: "storage", message: expect.stringContaining("locked for 10 s") });

  // Its holder could not renew the lease meanwhile, and must not lose it for that.
  const rival = (await openFileStores(state)).session({ ...address, key: "other" }).acquire(AbortSignal.timeout(2000));
  const patient = other.inbox.accept(lease, request("after"));
  child.signal("SIGCONT");
  await Promise.all([patient, expect(rival).rejects.toThrow(/timeout/)]);
  expect((await other.inbox.pending(lease)).map((run) => run.request.id)).toEqual(["before", "after"]);
  await stores.close();
});

test("those who are given the same file exclude each other and share its runs, whatever their state folders", async () => {
  const [one, two] = [await setUp(), await setUp()];
  const [folder, link] = [scratch(), join(scratch(), "link")];
  symlinkSync(one.folder, link);
  const chosen = { ...address, file: join(folder, "talk.jsonl") };
  await turn(one.session, "r");
  await turn(one.stores.session(chosen), "r");
  for (const [ours, file] of [
    [chosen, chosen.file],
    [address, one.file],
    [address, join(link, "chat.jsonl")],
  ] as const) {
    const theirs = two.stores.session({ agentId: "main", key: "another name", file });
    await holding(one.stores.session(ours), () =>
      expect(theirs.acquire(AbortSignal.timeout(50))).rejects.toThrow(/timeout/),
    );
    expect(await holding(theirs, (lease) => theirs.inbox.accept(lease, request("r")))).toMatchObject({ settled: true });
  }
});

test("a write that is cut short is refused by name, and leaves nothing behind", async () => {
  const { state, stores, session, file } = await setUp();
  await stores.document(counter).update((current) => ({ ...current, count: 1 }));
  const refusal = (name: string) => ({ code: "storage", message: expect.stringContaining(name) });
  expect(await startChild(["overflow", state], "-f 4096").next()).toEqual([
    ...[refusal(file), refusal("pi-reactor.sqlite"), refusal("pi-reactor.sqlite")],
    ...["stored", "stored"],
  ]);
  await holding(session, async (lease) => {
    expect(await session.transcript.open(lease, header())).toMatchObject({
      entries: [entry("small", null)],
      damage: [],
    });
    expect(await session.inbox.pending(lease)).toMatchObject([{ request: { id: "small" } }]);
  });
  expect(await stores.document(counter).read()).toEqual({ version: 1, count: 1 });
});

test("1,000 sessions in flight need no more than 128 descriptors", async () => {
  expect(await startChild(["crowd", scratch()], "-n 128").next()).toBe(1000);
});

test("a lease that is still held does not keep the process alive", async () => {
  const { state, session } = await setUp();
  expect(await startChild(["abandon", state]).exited).toBe(0);
  await turn(session, "next", "r");
  expect(await session.inbox.recent(9)).toHaveLength(2);
});
