import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { inspect } from "node:util";
import pg from "pg";
import { expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { Database, type PostgresOptions } from "../../../runtime/stores/postgres/database.ts";
import { openPostgresStores } from "../../../runtime/stores/postgres/postgres-stores.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { startPgBouncer } from "./pgbouncer.ts";
import { address, approval, chain, counter, entry, header, holding, job, request, turn } from "./samples.ts";
import { startChild } from "./start-child.ts";

const postgres = usePostgres();

async function setUp(context: TestContext, options: Partial<PostgresOptions> = {}) {
  const server = await postgres(context);
  const schema = newSchema();
  const stores = await openPostgresStores({ databaseUrl: server.url, schema, ...options });
  onTestFinished(() => stores.close());
  return { server, schema, stores, session: stores.session(address) };
}

test("stores that start together migrate once, and a newer schema is refused", async (context) => {
  const server = await postgres(context);
  const options = { databaseUrl: server.url, schema: "order" };
  const all = await Promise.all(Array.from({ length: 6 }, () => openPostgresStores(options)));
  await turn(all[0]!.session(address), "r");
  await Promise.all(all.map((stores) => stores.close()));
  expect(await server.query('SELECT version FROM "order".migrations')).toEqual(
    [1, 2, 3].map((version) => ({ version })),
  );

  await server.query('INSERT INTO "order".migrations VALUES (99)');
  await expect(openPostgresStores(options)).rejects.toThrow(/version 99.*Upgrade/);
});

test("a wrong URL, password or schema name is explained without the password", async (context) => {
  const { port, url } = await postgres(context);
  for (const [options, words] of [
    [{ databaseUrl: `postgres://test:hunter2@127.0.0.1:${port}/postgres` }, "password authentication failed"],
    [{ databaseUrl: `postgres://test:hun/ter2@127.0.0.1:${port}/postgres` }, "percent-encoded"],
    [{ databaseUrl: "test:hunter2" }, "must look like"],
    [{ databaseUrl: url, schema: 'x"; --' }, "lower-case letters"],
  ] as const) {
    const error = await openPostgresStores(options).catch((thrown) => thrown);
    expect(error.message).toContain(words);
    expect(inspect(error, { depth: 9 })).not.toContain("ter2");
  }
});

test("while the database is away, opening fails at once and a write after its time", async (context) => {
  const { server, session } = await setUp(context, { outageMs: 200 });
  const lease = await session.acquire();
  await server.stop();
  onTestFinished(() => server.start());
  const unreachable = {
    code: "storage",
    message: expect.stringContaining(`${server.port}/postgres cannot be reached`),
  };
  await expect(openPostgresStores({ databaseUrl: server.url })).rejects.toMatchObject(unreachable);
  await expect(session.inbox.accept(lease, request("r"))).rejects.toMatchObject(unreachable);
});

test("a crash and a restart of the database fail no turn, store nothing twice and repeat no change", async (context) => {
  const { server, stores } = await setUp(context);
  let restarted = false;
  const change = vi.fn(async (current: { version: number; count: number }) => {
    await server.restart("immediate");
    await server.restart("fast");
    restarted = true;
    return { ...current, count: current.count + 1 };
  });
  const talk = async (key: string) => {
    const session = stores.session({ ...address, key });
    const ids: string[] = [];
    do {
      await turn(session, `r${ids.length}`, ids.at(-1) ?? null);
      ids.push(`r${ids.length}`);
    } while (!restarted);
    const entries = chain(...ids.flatMap((id) => [`${id}-asked`, id]));
    expect((await session.transcript.read())?.entries).toEqual(entries);
  };
  await Promise.all([stores.document(counter).update(change), ...["a", "b", "c", "d"].map(talk)]);
  expect(change).toHaveBeenCalledTimes(1);
  expect(await stores.document(counter).read()).toMatchObject({ count: 1 });
  expect(await stores.unsettled()).toEqual([]);
});

test("a write whose answer was lost takes effect once", async (context) => {
  const server = await postgres(context);
  let loseNext = false;
  const proxy = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1");
    client.pipe(upstream);
    // The server answers a statement only once it is committed.
    upstream.on("data", (data) => {
      if (loseNext && data.includes("SELECT 1\0")) {
        loseNext = false;
        upstream.destroy();
      } else client.write(data);
    });
    for (const [one, other] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      one.on("error", () => {}).on("close", () => other.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  const databaseUrl = server.url.replace(`:${server.port}/`, `:${(proxy.address() as AddressInfo).port}/`);
  const { session, schema } = await setUp(context, { databaseUrl });
  const unanswered = async <T>(write: () => Promise<T>) => {
    loseNext = true;
    const outcome = await write();
    expect(loseNext).toBe(false);
    return outcome;
  };

  await holding(session, async (lease) => {
    await session.transcript.open(lease, header());
    expect(await unanswered(() => session.inbox.accept(lease, request("r")))).toBeUndefined();
    expect(await unanswered(() => session.inbox.accept(lease, request("r")))).toMatchObject({ request: { id: "r" } });
    await unanswered(() => session.inbox.start(lease, "r"));
    await unanswered(() => session.transcript.append(lease, chain("a")));
    expect(await session.inbox.pending(lease)).toMatchObject([{ starts: 1 }]);
  });
  expect(await server.query(`SELECT line FROM ${schema}.transcript_lines ORDER BY line`)).toEqual([
    { line: 1 },
    { line: 2 },
  ]);
});

test("a live holder keeps its lease and its row lock; a frozen one loses both and is fenced", async (context) => {
  const [live, frozen] = [await setUp(context), await setUp(context)];
  const start = (scene: string, { server, schema }: typeof live) => startChild([scene, server.url, schema]);
  const [keeper, slowEditor] = [start("hold", live), start("holdDocument", live)];
  await Promise.all([keeper.next(), slowEditor.next()]);
  const [sleeper, editor] = [start("hold", frozen), start("holdDocument", frozen)];
  await Promise.all([sleeper.next(), editor.next()]);
  sleeper.signal("SIGSTOP");
  editor.signal("SIGSTOP");

  const { session, stores } = frozen;
  const increment = (current: { version: number; count: number }) => ({ ...current, count: current.count + 1 });
  const behindSlowEditor = live.stores.document(counter).update(increment);
  const [lease] = await Promise.all([session.acquire(), stores.document(counter).update(increment)]);
  await expect(live.session.acquire(AbortSignal.timeout(200))).rejects.toThrow(/timeout/);
  for (const child of [sleeper, editor, slowEditor]) {
    child.signal("SIGCONT");
    child.proceed();
  }

  expect(await sleeper.next()).toMatchObject(Array(3).fill({ code: "lease_lost" }));
  expect(await editor.next()).toMatchObject({ code: "storage" });
  expect(await behindSlowEditor).toMatchObject({ count: 0 });
  expect(await sleeper.exited).toBe(0);
  await session.transcript.append(lease, [entry("ours", null)]);
  expect((await session.transcript.read())?.entries).toEqual(chain("ours"));
  expect(await session.inbox.pending(lease)).toHaveLength(1);
  expect(await stores.document(counter).read()).toMatchObject({ count: 1 });
});

test("erasing leaves no row of the session, nor of its archives", async (context) => {
  const { server, schema, session } = await setUp(context);
  await turn(session, "r");
  await holding(session, async (lease) => {
    await session.transcript.restart(lease, header("s2"));
    await session.erase(lease);
  });
  for (const table of ["sessions", "transcript_lines", "runs", "replies"]) {
    expect(await server.query(`SELECT * FROM ${schema}.${table}`)).toEqual([]);
  }
});

test("what is done for one session, and at a start, has an index to go by", async (context) => {
  const { server, stores, session } = await setUp(context);
  const attempt = vi.spyOn(Database.prototype, "attempt");
  onTestFinished(() => attempt.mockRestore());
  const { jobs, family, approvals } = stores;
  await turn(session, "r");
  await Promise.all([
    jobs.add(job("j", 1)),
    jobs.countOfAgent("main"),
    jobs.ofSession("main", "chat"),
    jobs.due(1),
    jobs.dueAfter(1),
  ]);
  await Promise.all([
    family.descendants("main", "chat"),
    family.ancestors("main", "chat"),
    stores.summary("main", "chat"),
  ]);
  await Promise.all([stores.unsettled(), approvals.nextExpiry(), approvals.expired(1, 9), approvals.waiting(address)]);
  await holding(session, (lease) =>
    session.approvals.ask(lease, [approval("a", "r")]).then(() => session.erase(lease)),
  );
  await Promise.all([jobs.removeSession("main", "chat"), family.remove("main", ["chat"])]);

  // The tables are tiny, so the planner reads them whole unless it is told to do that only as a last resort.
  const client = new pg.Client({ connectionString: server.url, options: "-c enable_seqscan=off" });
  await client.connect();
  onTestFinished(() => client.end());
  expect(attempt.mock.calls.length).toBeGreaterThan(25);
  for (const [statement, values = []] of attempt.mock.calls) {
    const { rows } = await client.query(`EXPLAIN ${statement}`, [...values]);
    expect(JSON.stringify(rows), statement).not.toContain("Seq Scan");
  }
});

test("behind PgBouncer, session mode works, and transaction mode fails at start and is named", async (context) => {
  const server = await postgres(context);
  const urlFor = await startPgBouncer(context, server);
  const refusal = { code: "invalid_config", message: expect.stringContaining("PgBouncer in transaction mode") };
  await expect(openPostgresStores({ databaseUrl: urlFor("transaction") })).rejects.toMatchObject(refusal);
  const { session } = await setUp(context, { databaseUrl: urlFor("session") });
  await turn(session, "r");
  expect(await session.inbox.get("r")).toMatchObject({ settled: true });
});
