// What sessions may rely on, whichever stores they are given.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, type TestContext, test } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { openPostgresStores } from "../../../runtime/stores/postgres/postgres-stores.ts";
import type { Stores } from "../../../runtime/stores/stores.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import {
  address,
  approval,
  chain,
  counter,
  entry,
  header,
  holding,
  job,
  reply,
  request,
  result,
  turn,
} from "./samples.ts";

const postgres = usePostgres();

/** Each gives a function that opens the same, initially empty, place as often as it is called. */
const places: Record<string, (context: TestContext) => Promise<() => Promise<Stores>>> = {
  async files() {
    const folder = scratch();
    return () => openFileStores(folder);
  },
  async PostgreSQL(context) {
    const options = { databaseUrl: (await postgres(context)).url, schema: newSchema() };
    return () => openPostgresStores(options);
  },
};

const AWKWARD = [
  ...["", ".", "..", "../../x", "a/b", "a\\b", "a\0b", "chat", "Chat", "chat ", "chat.jsonl", "con", "-rf", "'; --"],
  ...["\u00e9", "e\u0301", "\ud800", "\udc00", "\ufffd", "x".repeat(20_000), `${"x".repeat(20_000)}y`],
];

describe.each(Object.entries(places))("%s", (_name, place) => {
  /** Two runtimes' stores over one place, and the same session in each. */
  async function setUp(context: TestContext) {
    const open = await place(context);
    const [stores, others] = await Promise.all([open(), open()]);
    onTestFinished(async () => void (await Promise.all([stores.close(), others.close()])));
    return { stores, others, session: stores.session(address), rival: others.session(address) };
  }

  test("a session that was never written reads as nothing", async (context) => {
    const { stores, session } = await setUp(context);
    expect(await session.transcript.read()).toBeUndefined();
    expect(await session.inbox.recent(5)).toEqual([]);
    expect(await holding(session, (lease) => session.inbox.pending(lease))).toEqual([]);
    expect([await stores.list(), await stores.unsettled()]).toEqual([[], []]);
  });

  test("a transcript keeps its first header, and its entries in the order of the calls", async (context) => {
    const { session, rival } = await setUp(context);
    const entries = chain(...Array.from({ length: 30 }, (_, n) => `e${n}`));
    const lease = await session.acquire();
    await Promise.all([
      session.transcript.open(lease, header("first")),
      ...entries.map((one, n) => session.transcript.append(lease, [one], { sync: n % 3 === 0 })),
      lease.release(),
    ]);
    const expected = { header: { ...header("first"), sessionKey: "chat" }, entries, damage: [] };
    expect(await rival.transcript.read()).toEqual(expected);
    expect(await holding(rival, (held) => rival.transcript.open(held, header("second")))).toEqual(expected);
  });

  test("a session is found by its agent and key", async (context) => {
    const { stores } = await setUp(context);
    for (const key of ["a", "a:sub:1", "😀"]) await turn(stores.session({ agentId: "main", key }), "r");
    await turn(stores.session({ agentId: "other", key: "a:sub:9" }), "r");
    const all = await stores.list("main");
    expect(all).toHaveLength(3);
    for (const listed of all) expect(await stores.summary("main", listed.key)).toEqual(listed);
    expect(await stores.summary("main", "a:sub:9")).toBeUndefined();
  });

  test("appending to a transcript that does not exist is refused", async (context) => {
    const { session } = await setUp(context);
    const append = holding(session, (lease) => session.transcript.append(lease, chain("a")));
    await expect(append).rejects.toMatchObject({ code: "storage" });
  });

  test("any text is stored whole", async (context) => {
    const { session, rival } = await setUp(context);
    const text = 'NUL \0, lone \ud83d, pair 😀, "{a,b}" \\u0000 \\ \r\n \u2028 NULL';
    const asked = request(text + "x".repeat(10_000), { prompt: text, context: { [text]: text } });
    const replies = [reply(asked.id, 0, text)];
    await holding(session, async (lease) => {
      await session.transcript.open(lease, header(text));
      await session.transcript.append(lease, [entry("a", null, text)]);
      await session.inbox.accept(lease, asked);
      await session.outbox.add(lease, replies);
      await session.inbox.finish(lease, result(asked.id, replies));
    });
    expect(await rival.transcript.read()).toMatchObject({ header: { id: text }, entries: [entry("a", null, text)] });
    expect(await rival.inbox.recent(1)).toMatchObject([{ request: asked, replies, result: result(asked.id, replies) }]);
  });

  test("any string is a session key or an agent id of its own, and is listed as it was given", async (context) => {
    const { stores, others } = await setUp(context);
    const addresses = AWKWARD.flatMap((text) => [
      { agentId: "main", key: text },
      { agentId: text, key: "k" },
    ]);
    await Promise.all(
      addresses.map((one, n) => {
        const session = stores.session(one);
        return holding(session, async (lease) => {
          await session.transcript.open(lease, header(`s${n}`));
          await session.inbox.accept(lease, request("r"));
        });
      }),
    );
    const listed = (await others.list()).map(({ updatedAt: _time, bytes: _bytes, ...rest }) => rest);
    expect(new Set(listed)).toEqual(new Set(addresses.map((one, n) => ({ ...one, sessionId: `s${n}` }))));
    expect(new Set(await others.unsettled())).toEqual(new Set(addresses));
    expect(await others.list("..")).toMatchObject([{ agentId: "..", key: "k" }]);
    expect(await others.list("")).toMatchObject([{ agentId: "", key: "k" }]);
  });

  test("a listing gives the transcript's size and the time of its last entry", async (context) => {
    const { stores, session } = await setUp(context);
    await turn(session, "é");
    const { header: first, entries } = (await session.transcript.read())!;
    const bytes = Buffer.byteLength([first, ...entries].map((line) => `${JSON.stringify(line)}\n`).join(""));
    expect(await stores.list()).toEqual([
      { ...address, sessionId: "s1", bytes, updatedAt: expect.closeTo(Date.now(), -5) },
    ]);
  });

  test("a run is pending, with all that happened to it, until it is settled", async (context) => {
    const { stores, session, rival } = await setUp(context);
    const asked = request("r", {
      images: [{ data: "AAAA", mimeType: "image/png" }],
      context: { chat: 7 },
      digest: "d",
    });
    const replies = [reply("r", 0), reply("r", 1), reply("r", 2)];
    await holding(session, async (lease) => {
      expect(await session.inbox.accept(lease, asked)).toBeUndefined();
      await session.inbox.accept(lease, request("later"));
      await session.inbox.start(lease, "r");
      for (const call of ["a\0", "b", "b"]) await session.inbox.startTool(lease, "r", call);
      await session.outbox.add(lease, replies.slice(0, 2));
      await session.outbox.add(lease, replies.slice(1));
      await session.outbox.confirm(lease, "r", 2, { sync: false });
      await session.outbox.confirm(lease, "r", 1);
    });
    expect(await stores.unsettled()).toEqual([address]);

    const later = { request: request("later"), starts: 0, startedTools: [], replies: [], confirmed: 0, settled: false };
    const outcome = result("r", [...replies, reply("another", 0)]);
    await holding(rival, async (lease) => {
      expect(await rival.inbox.pending(lease)).toEqual([
        { request: asked, starts: 1, startedTools: ["a\0", "b"], replies, confirmed: 2, settled: false },
        later,
      ]);
      await rival.inbox.finish(lease, outcome);
      expect(await rival.inbox.pending(lease)).toMatchObject([{ result: outcome, settled: false }, later]);
      await rival.inbox.settle(lease, "r");
      expect(await rival.inbox.pending(lease)).toEqual([later]);
      expect(await stores.unsettled()).toEqual([address]);
      await rival.inbox.settle(lease, "later");
    });
    expect(await stores.unsettled()).toEqual([]);
    expect((await session.inbox.recent(2))[0]).toEqual({
      request: request("r", { prompt: "", context: { chat: 7 }, digest: "d" }),
      ...{ starts: 0, startedTools: ["a\0", "b"], replies, confirmed: 2, result: outcome, settled: true },
    });
    expect(await session.inbox.recent(1)).toMatchObject([{ request: { id: "later" } }]);
    expect(await session.inbox.recent(0)).toEqual([]);
  });

  test("a large message is kept whole until its run is settled, and sending its id again does not bring it back", async (context) => {
    const { session, rival } = await setUp(context);
    const asked = request("r", { images: [{ data: "A".repeat(1 << 20), mimeType: "image/png" }] });
    await holding(session, async (lease) => {
      await session.inbox.accept(lease, asked);
      expect((await session.inbox.accept(lease, asked))?.request).toEqual(asked);
      await session.inbox.settle(lease, "r");
      await session.inbox.accept(lease, asked);
    });
    expect((await rival.inbox.get("r"))?.request).toEqual(request("r", { prompt: "" }));
  });

  test("only starts that were neither finished nor suspended count", async (context) => {
    const { session } = await setUp(context);
    const { inbox } = session;
    await holding(session, async (lease) => {
      await inbox.accept(lease, request("r"));
      await Promise.all([inbox.start(lease, "r"), inbox.start(lease, "r"), inbox.suspend(lease, "r")]);
      expect(await inbox.pending(lease)).toMatchObject([{ starts: 1 }]);
      await Promise.all([inbox.start(lease, "r"), inbox.finish(lease, result("r")), inbox.finish(lease, result("r"))]);
      expect(await inbox.pending(lease)).toMatchObject([{ starts: 1 }]);
    });
  });

  test("a run can be finished and settled in one write", async (context) => {
    const { session, rival } = await setUp(context);
    const { inbox } = session;
    await holding(session, async (lease) => {
      await inbox.accept(lease, request("r"));
      await inbox.start(lease, "r");
      await inbox.finish(lease, result("r"), { settle: true });
    });
    const settled = { request: { prompt: "" }, starts: 0, result: result("r"), settled: true };
    expect(await rival.inbox.get("r")).toMatchObject(settled);
  });

  test("an id that is known gives its run, pending or settled, and changes nothing", async (context) => {
    const { session, rival } = await setUp(context);
    await turn(session, "done");
    for (const store of [session, rival]) {
      await holding(store, async (lease) => {
        await store.inbox.accept(lease, request("open"));
        const again = (id: string) => store.inbox.accept(lease, request(id, { prompt: "again" }));
        expect(await again("open")).toMatchObject({ request: request("open"), settled: false });
        expect(await again("done")).toMatchObject({ result: result("done", [reply("done", 0)]), settled: true });
        expect(await store.inbox.pending(lease)).toHaveLength(1);
      });
    }
  });

  test("writes about a run that is settled or unknown change nothing", async (context) => {
    const { session } = await setUp(context);
    await turn(session, "done");
    const before = await session.inbox.recent(9);
    await holding(session, async (lease) => {
      for (const id of ["done", "unknown"]) {
        await session.inbox.start(lease, id);
        await session.outbox.add(lease, [reply(id, 1)]);
        await session.inbox.finish(lease, result(id));
        await session.inbox.settle(lease, id);
      }
    });
    expect(await session.inbox.recent(9)).toEqual(before);
  });

  test("the latest 1,000 settled runs are remembered, older ones go, and a pending one never does", async (context) => {
    const { session, rival } = await setUp(context);
    const ids = Array.from({ length: 1060 }, (_, n) => `r${n}`);
    const oldest = ids.at(-1000)!;
    await holding(session, async (lease) => {
      await Promise.all(["waiting", ...ids].map((id) => session.inbox.accept(lease, request(id))));
      await session.inbox.finish(lease, result(oldest));
      await Promise.all(ids.map((id) => session.inbox.settle(lease, id)));
      expect(await session.inbox.accept(lease, request(oldest))).toMatchObject({ result: result(oldest) });
    });
    const remembered = (await rival.inbox.recent(Number.POSITIVE_INFINITY)).map((run) => run.request.id);
    expect(remembered.length).toBeLessThan(1040);
    expect([remembered[0], ...remembered.slice(-1000)]).toEqual(["waiting", ...ids.slice(-1000)]);
  });

  test("a restart empties the transcript and keeps the runs", async (context) => {
    const { stores, session, rival } = await setUp(context);
    await turn(session, "r");
    await holding(session, async (lease) => {
      await session.transcript.restart(lease, header("s2"));
      await session.transcript.append(lease, chain("new"));
    });
    expect(await rival.transcript.read()).toMatchObject({ header: { id: "s2" }, entries: chain("new") });
    expect(await stores.list()).toMatchObject([{ sessionId: "s2" }]);
    expect(await rival.inbox.recent(9)).toHaveLength(1);

    await holding(session, (lease) => session.transcript.restart(lease, header("s3")));
    expect(await rival.transcript.archives()).toMatchObject([
      { header: { id: "s1" }, entries: chain("r-asked", "r") },
      { header: { id: "s2" }, entries: chain("new") },
    ]);
    await holding(session, (lease) => session.erase(lease));
    expect(await rival.transcript.archives()).toEqual([]);
  });

  test("a run is parked until its last approval is decided, and the first decision stands", async (context) => {
    const { stores, others, session, rival } = await setUp(context);
    const asked = [approval("z\0", "r", 300), approval("a", "r", 200)];
    const [first, second] = asked.map((one) => ({ ...one, announced: false }));
    const pending = () => holding(rival, (lease) => rival.inbox.pending(lease));
    await holding(session, async (lease) => {
      await session.inbox.accept(lease, request("r"));
      await session.approvals.ask(lease, asked);
      await session.approvals.ask(lease, [{ ...asked[0]!, args: "other" }, approval("stray", "unknown")]);
    });
    expect([await pending(), await others.unsettled()]).toEqual([[], []]);
    expect(await rival.inbox.get("r")).toMatchObject({ parked: true, approvals: [first, second] });
    expect(await others.approvals.waiting()).toEqual([second, first]);
    expect(await others.approvals.waiting(address)).toEqual([first, second]);
    expect(await others.approvals.waiting({ ...address, key: "other" })).toEqual([]);
    expect(await others.approvals.nextExpiry()).toBe(200);
    expect(["r", "unknown"].map(await others.approvals.waitingRuns())).toEqual([true, false]);
    const fingerprint = await others.approvals.fingerprint();
    expect([await others.approvals.expired(199, 9), await others.approvals.expired(300, 1)]).toEqual([[], [second]]);

    await stores.approvals.announced("a");
    expect(await others.approvals.fingerprint()).toBe(fingerprint);
    const deciders = [stores, others, stores, others];
    const decided = await Promise.all(
      deciders.map((one, n) => one.approvals.decide("a", { approved: true, reason: `${n}` })),
    );
    expect(decided[0]).toMatchObject({ ...second, announced: true, decision: { approved: true } });
    expect([...decided, await others.approvals.get("a")]).toEqual(Array(5).fill(decided[0]));
    expect([await pending(), await others.approvals.nextExpiry()]).toEqual([[], 300]);
    expect(await others.approvals.fingerprint()).not.toBe(fingerprint);

    const decision = { approved: false, expired: true };
    await others.approvals.decide("z\0", decision);
    const [run] = await pending();
    expect([run?.parked, run?.approvals]).toEqual([undefined, [{ ...first, decision }, decided[0]]]);
    expect([await stores.unsettled(), await stores.approvals.nextExpiry()]).toEqual([[address], undefined]);
    expect([await stores.approvals.decide("unknown", decision), await rival.inbox.get("x")]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("settling removes a run's undecided approvals, and erasing all", async (context) => {
    const { stores, session } = await setUp(context);
    await holding(session, async (lease) => {
      for (const id of ["r", "other"]) await session.inbox.accept(lease, request(id));
      await session.approvals.ask(lease, [approval("a", "r"), approval("b", "r"), approval("c", "other")]);
      await stores.approvals.decide("a", { approved: true });
      await session.inbox.settle(lease, "r");
      expect(await stores.approvals.waiting()).toMatchObject([{ id: "c" }]);
      expect(await stores.approvals.get("a")).toMatchObject({ decision: { approved: true } });
      await session.erase(lease);
      await Promise.all([session.inbox.finish(lease, result("other")), session.inbox.settle(lease, "other")]);
    });
    const left = [await stores.approvals.waiting(), await stores.approvals.get("a"), await session.inbox.recent(9)];
    expect(left).toEqual([[], undefined, []]);
  });

  test("jobs are found by session and by time, and no change to one is lost", async (context) => {
    const { stores, others } = await setUp(context);
    const [late, early, paused] = [job("late", 30), job("early\0", 10), job("paused", 5, { paused: true })];
    const foreign = job("late", 20, { agentId: "other" });
    for (const one of [late, early, paused, foreign, late]) await stores.jobs.add(one);
    expect(await others.jobs.ofSession("main", "chat")).toEqual([late, early, paused]);
    expect([await others.jobs.due(20), await others.jobs.dueAfter(20)]).toEqual([[early, foreign], 30]);

    const delay = ({ jobs }: Stores) => jobs.change(late, (current) => ({ ...current, dueAt: current.dueAt + 1 }));
    await Promise.all([stores, others, stores, others].map(delay));
    await others.jobs.change(early, () => undefined);
    expect([await stores.jobs.dueAfter(20), await stores.jobs.countOfAgent("main")]).toEqual([34, 2]);
    await stores.jobs.removeSession("main", "chat");
    expect([await others.jobs.all(), await others.jobs.countOfAgent("main")]).toEqual([[foreign], 0]);
  });

  test("a family is who spawned whom, whatever the keys look like", async (context) => {
    const { stores, others } = await setUp(context);
    await turn(stores.session({ agentId: "main", key: "a:subagent:0123abcd" }), "r");
    await stores.family.add("main", "a", "b\0");
    await stores.family.add("main", "b\0", "c");
    await stores.family.add("other", "a", "d");
    expect((await others.family.descendants("main", "a")).sort()).toEqual(["b\0", "c"]);
    expect(await others.family.ancestors("main", "c")).toEqual(["b\0", "a"]);
    expect(await others.family.ancestors("main", "a:subagent:0123abcd")).toEqual([]);
    await others.family.remove("main", ["b\0", "c", "d"]);
    expect([await stores.family.descendants("main", "a"), await stores.family.descendants("other", "a")]).toEqual([
      [],
      ["d"],
    ]);
  });

  test("erasing removes one session, which can then begin again", async (context) => {
    const { stores, session, rival } = await setUp(context);
    await turn(session, "r");
    await turn(stores.session({ agentId: "main", key: "chat-2" }), "r");
    await holding(session, async (lease) => {
      await Promise.all([session.inbox.accept(lease, request("open")), session.erase(lease)]);
      expect([await rival.transcript.read(), await rival.inbox.recent(9)]).toEqual([undefined, []]);
      expect([await stores.list(), await stores.unsettled()]).toMatchObject([[{ key: "chat-2" }], []]);
      expect(await session.inbox.accept(lease, request("r"))).toBeUndefined();
      expect(await session.transcript.open(lease, header("s2"))).toMatchObject({ header: { id: "s2" }, entries: [] });
    });
    expect(await holding(rival, (lease) => rival.inbox.pending(lease))).toHaveLength(1);
  });

  test("a session has one holder at a time", async (context) => {
    const { session, rival } = await setUp(context);
    let holders = 0;
    const seen = await Promise.all(
      [session, rival, session, rival, session].map((store) =>
        holding(store, async () => {
          holders++;
          await sleep(15);
          return holders--;
        }),
      ),
    );
    expect(seen).toEqual([1, 1, 1, 1, 1]);
  });

  test("a wait for the lease ends on abort, and on closing", async (context) => {
    const { others, session, rival } = await setUp(context);
    await session.acquire();
    await expect(rival.acquire(AbortSignal.timeout(30))).rejects.toMatchObject({ name: "TimeoutError" });
    const waiting = expect(rival.acquire()).rejects.toMatchObject({ code: "closed" });
    await others.close();
    await waiting;
  });

  test("closing gives back every lease", async (context) => {
    const { stores, session, rival } = await setUp(context);
    await session.acquire();
    await stores.close();
    expect(await rival.acquire(AbortSignal.timeout(3000))).toMatchObject({ changed: true });
  });

  test("no write is made under a released lease, and releasing it twice harms no later holder", async (context) => {
    const { session, rival } = await setUp(context);
    await turn(session, "r");
    const old = await session.acquire();
    await old.release();
    await session.acquire();
    await old.release();
    const { transcript, inbox, outbox } = session;
    const writes = await Promise.allSettled([
      transcript.append(old, chain("a")),
      transcript.restart(old, header()),
      inbox.accept(old, request("late")),
      inbox.startTool(old, "r", "call"),
      session.approvals.ask(old, [approval("a", "r")]),
      inbox.settle(old, "r"),
      outbox.add(old, [reply("r", 1)]),
      session.erase(old),
    ]);
    for (const write of writes) expect(write).toMatchObject({ reason: { code: "lease_lost" } });
    await expect(rival.acquire(AbortSignal.timeout(50))).rejects.toThrow();
  });

  test("a lease says whether someone else has written since the last", async (context) => {
    const { session, rival } = await setUp(context);
    const changed = () => holding(session, async (lease) => lease.changed);
    await turn(session, "r1");
    expect([await changed(), await changed()]).toEqual([false, false]);
    await holding(rival, (lease) => rival.inbox.accept(lease, request("r2")));
    expect([await changed(), await changed()]).toEqual([true, false]);
    expect(await holding(session, (lease) => session.inbox.pending(lease))).toHaveLength(1);
    await holding(rival, (lease) => rival.transcript.append(lease, [entry("x", "r1")]));
    expect(await changed()).toBe(true);
    await holding(rival, (lease) => rival.erase(lease));
    expect(await changed()).toBe(true);
  });

  test("a document is the same object until someone changes it", async (context) => {
    const { stores, others } = await setUp(context);
    const document = stores.document(counter);
    const empty = await document.read();
    expect(empty).toEqual({ version: 1, count: 0 });
    expect(await document.read()).toBe(empty);
    for (const count of [1, 2, 3]) {
      await others.document(counter).update((current) => ({ ...current, count }));
      const value = await document.read();
      expect(value.count).toBe(count);
      expect(await document.update((current) => current)).toBe(value);
      expect(await document.read()).toBe(value);
    }
  });

  test("a removed document is empty for everyone, and a removal fails no update that it meets", async (context) => {
    const { stores, others } = await setUp(context);
    const [document, theirs] = [stores.document(counter), others.document(counter)];
    await document.remove();
    const updates = Array.from({ length: 20 }, () => theirs.update(({ count }) => ({ version: 1, count: count + 1 })));
    await Promise.all([...updates, ...updates.map(() => document.remove())]);
    await theirs.update(() => ({ version: 1, count: 5 }));
    expect(await document.read()).toEqual({ version: 1, count: 5 });
    await stores.document({ ...counter, parse: () => expect.unreachable("unknown version") }).remove();
    for (const each of [document, theirs]) expect(await each.read()).toEqual({ version: 1, count: 0 });
  });

  test("no update of a document is lost", async (context) => {
    const { stores, others } = await setUp(context);
    const documents = [stores.document(counter), stores.document(counter), others.document(counter)];
    const increment = async (current: { version: number; count: number }) => {
      await sleep(1);
      return { ...current, count: current.count + 1 };
    };
    await Promise.all(documents.flatMap((one) => Array.from({ length: 10 }, () => one.update(increment))));
    expect(await documents[0]?.read()).toEqual({ version: 1, count: 30 });
  });

  test("a change that throws, or a value that does not parse, overwrites nothing", async (context) => {
    const { stores } = await setUp(context);
    const document = stores.document(counter);
    await document.update(() => ({ version: 2, count: 5 }));
    const halfDone = document.update((current) => {
      current.count = 6;
      throw new Error("changed my mind");
    });
    await expect(halfDone).rejects.toThrow("changed my mind");
    const older = stores.document({ ...counter, parse: () => expect.unreachable("unknown version") });
    await expect(older.update((current) => current)).rejects.toThrow(/counter.*unknown version/);
    expect(await document.read()).toEqual({ version: 2, count: 5 });
  });
});
