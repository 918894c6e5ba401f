import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { firstValueFrom } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { startWorker } from "../../../runtime/cluster/index.ts";
import { createRuntime } from "../../../runtime/index.ts";
import { collect, textsOf } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { eventually, said, startCluster } from "./rig.ts";

const postgres = usePostgres();
const LIBRARY = new URL("../../../dist/runtime/index.js", import.meta.url).href;

/** A host in a process of its own, with `runtime` at hand. */
function startHost(config: object, code: string, before = "") {
  const start = `const { createRuntime } = await import("${LIBRARY}");
    const runtime = await createRuntime(${JSON.stringify({ config, stateDir: scratch() })});`;
  return startNode(["--input-type=module", "-e", before + start + code]);
}

const withHook = (hook: string) =>
  `(await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});`;

test("a newer schema and an unreachable database are refused, by callers and workers alike", async (context) => {
  const server = await postgres(context);
  const { config, stateDir, schema, runtime } = await startCluster(server, { workers: 0 });
  await runtime.close();
  const refusals = () =>
    Promise.all([createRuntime, startWorker].map((start) => start({ config, stateDir }).catch((error) => error)));
  await server.query(`INSERT INTO ${schema}.migrations VALUES (99)`);
  expect(await refusals()).toMatchObject(
    Array(2).fill({ code: "newer_format", message: expect.stringContaining("Upgrade") }),
  );
  await server.stop();
  onTestFinished(() => server.start());
  expect(await refusals()).toMatchObject(
    Array(2).fill({ code: "storage", message: expect.stringContaining("cannot be reached") }),
  );
  await expect(startWorker({ stateDir })).rejects.toThrow("cluster.databaseUrl");
});

test("a message that could not be stored is not accepted, and can be sent again", async (context) => {
  const server = await postgres(context);
  const { session, schema, provider } = await startCluster(server, { respond: "Fine." });
  await server.query(`ALTER TABLE ${schema}.runs ADD CONSTRAINT full_disk CHECK (false)`);
  const refused = session.send("Hi", { messageId: "1" });
  await expect(refused.accepted).rejects.toMatchObject({ code: "storage" });
  expect((await refused.result).error).toMatchObject({ code: "storage", retryable: true });
  await server.query(`ALTER TABLE ${schema}.runs DROP CONSTRAINT full_disk`);
  expect([await textsOf(session.send("Hi", { messageId: "1" })), provider.requestCount]).toEqual([["Fine."], 1]);
});

test("a run whose worker cannot write is resumed, not failed", async (context) => {
  const server = await postgres(context);
  const { session, schema, provider } = await startCluster(server, { respond: "Fine." });
  await server.query(`ALTER TABLE ${schema}.replies ADD CONSTRAINT full_disk CHECK (false)`);
  const run = session.send("Hi");
  await provider.received(2);
  await server.query(`ALTER TABLE ${schema}.replies DROP CONSTRAINT full_disk`);
  expect(await textsOf(run)).toEqual(["Fine."]);
});

test("an abort that could not be stored holds, and reaches the worker later", async (context) => {
  const server = await postgres(context);
  const { session, provider, schema } = await startCluster(server, { respond: { end: "stall" } });
  const run = session.send("Go");
  await provider.received(1);
  await server.query(`ALTER TABLE ${schema}.runs ADD CONSTRAINT refuse CHECK (NOT aborted)`);
  run.abort();
  expect((await run.result).status).toBe("aborted");
  await server.query(`ALTER TABLE ${schema}.runs DROP CONSTRAINT refuse`);
  await eventually(() => expect([provider.openConnections, session.activeRuns()]).toEqual([0, []]));
});

test("replies come in order and once while every connection keeps being dropped", async (context) => {
  const server = await postgres(context);
  const parts = Array.from({ length: 24 }, (_, index) => `This is paragraph ${index}.`);
  const { session } = await startCluster(server, { respond: { text: parts.join("\n\n"), delayMs: 20 } });
  const heard: string[] = [];
  const { status } = await session.send("Go", {
    chunking: { minChars: 10, maxChars: 100 },
    async onBlockReply({ text, seq }) {
      heard.push(text);
      if (seq % 8 !== 3) return;
      await server.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pi-reactor'",
      );
    },
  }).result;
  expect([status, heard]).toEqual(["answered", parts]);
});

test("when a caller is killed its run goes on, and the next caller gets the reply in doubt and the rest", async (context) => {
  const parts = ["The first part.", "The second part.", "The third part."];
  const heard: string[] = [];
  const { runtime, config } = await startCluster(await postgres(context), {
    respond: parts.join("\n\n"),
    onBlockReply: ({ text }) => heard.push(text),
  });
  const { ended: died } = startHost(
    config,
    `runtime.session("chat").send("Go", { chunking: { minChars: 10, maxChars: 100 },
      onBlockReply: ({ seq }) => seq === 1 && process.kill(process.pid, "SIGKILL") });`,
  );
  expect((await died).stderr).toBe("");
  const results = await Promise.all((await runtime.resume()).map((run) => run.result));
  expect([results.map(({ status }) => status), heard]).toEqual([["answered"], parts.slice(1)]);
});

test("resuming takes nothing from a caller that is still there", async (context) => {
  const { session, restart } = await startCluster(await postgres(context), { workers: 0 });
  await session.send("Go").accepted;
  expect(await (await restart()).resume()).toEqual([]);
});

test("a run whose worker is gone can be aborted or time out, and the next worker does not go on with it", async (context) => {
  const reported: unknown[] = [];
  const { runtime, session, provider, workers, addWorker } = await startCluster(await postgres(context), {
    respond: ({ prompt }: any) => (prompt === "Next" ? "Fine." : { text: "The first part.\n\nAnd", end: "stall" }),
    defaults: { blockStreamingChunk: { minChars: 10, maxChars: 100 } },
    onResult: ({ status }) => reported.push(status),
  });
  const states = collect(session.state$);
  const runs = [session.send("One"), session.send("Two")];
  await firstValueFrom(runs[0].replies$);
  const late = runtime.session("other").send("Three", { timeoutMs: 4000 });
  await Promise.race([provider.received(2), late.result]);
  await workers[0].close({ timeoutMs: 0 });

  await session.abort();
  expect(await Promise.all(runs.map((run) => run.result))).toMatchObject(Array(2).fill({ status: "aborted" }));
  expect([states.at(-1), session.activeRuns()]).toEqual(["idle", []]);
  expect((await late.result).error?.code).toBe("deadline");

  const before = provider.requestCount;
  await addWorker();
  expect(await textsOf(session.send("Next"))).toEqual(["Fine."]);
  await eventually(() => expect(reported.toSorted()).toEqual(["aborted", "aborted", "answered", "failed"]));
  expect(provider.requestCount).toBe(before + 1);
  expect(await said(session)).toEqual(["user: One", "assistant: The first part.", "user: Next", "assistant: Fine."]);
});

test("a caller's process lives while it has a run, and then ends by itself", async (context) => {
  const { config } = await startCluster(await postgres(context), { respond: { text: "Fine.", delayMs: 300 } });
  const { ended } = startHost(
    config,
    'runtime.session("chat").send("Go").replies$.subscribe((reply) => console.log(reply.text));',
  );
  expect(await ended).toMatchObject({ code: 0, stdout: "Fine.\n" });
});

test("a caller and a worker that have closed leave nothing to keep their process alive", async (context) => {
  const { config } = await startCluster(await postgres(context), { workers: 0 });
  const { ended } = startHost(
    config,
    `const { startWorker } = await import("${new URL("cluster/index.js", LIBRARY)}");
    const worker = await startWorker(${JSON.stringify({ config, stateDir: scratch() })});
    await runtime.resume();
    console.log((await runtime.session("chat").send("Go").result).status);
    await Promise.all([runtime, worker].map((each) => each.close({ timeoutMs: Infinity })));`,
  );
  expect(await ended).toMatchObject({ code: 0, stdout: "answered\n", stderr: "" });
});

test("one process on files loads nothing of the cluster", async () => {
  const hook =
    "export const resolve = (name, context, next) => /^pg|^[./]+cluster\\//.test(name) ? Promise.reject(new Error(name)) : next(name)";
  expect(await startHost({}, "await runtime.resume(); await runtime.close();", withHook(hook)).ended).toMatchObject({
    code: 0,
  });
});

test("a pg-boss that is too old is named as the cause", async (context) => {
  const { url } = await postgres(context);
  const hook = `export const resolve = (name, context, next) =>
    next(name === "pg-boss" ? "data:text/javascript,export default class {}" : name)`;
  const { ended } = startHost({ cluster: { databaseUrl: url } }, "", withHook(hook));
  expect((await ended).stderr).toContain("too old. Run: npm install pg pg-boss");
});

test("processes that start together set the database up once", async (context) => {
  const { url } = await postgres(context);
  const options = { config: { cluster: { databaseUrl: url, schema: "select" } }, stateDir: scratch() };
  const starts = [createRuntime, startWorker, createRuntime, startWorker, startWorker].map((start) => start(options));
  const outcomes = await Promise.allSettled(starts.map(async (started) => (await started).close()));
  expect(outcomes.filter(({ status }) => status === "rejected")).toEqual([]);
});

test("an outage holds neither a caller nor a worker past the deadline of its closing", async (context) => {
  const server = await postgres(context);
  const { runtime, session, provider, workers } = await startCluster(server, { respond: { end: "stall" } });
  const accepted = session.send("One");
  await provider.received(1);
  await server.stop();
  onTestFinished(() => server.start());
  const refused = session.send("Two");
  await Promise.all([runtime, ...workers].map((process) => process.close({ timeoutMs: 0 })));
  await expect(refused.accepted).rejects.toThrow("cannot be reached");
  expect((await accepted.result).status).toBe("suspended");
}, 19_000);

test("nor does a database that has fallen silent", async (context) => {
  const server = await postgres(context);
  const sockets: Socket[] = [];
  let isSilent = false;
  const link = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect(server.port, "127.0.0.1");
    sockets.push(near, far);
    near.on("error", () => {}).on("data", (data) => isSilent || far.write(data));
    far.on("error", () => {}).on("data", (data) => isSilent || near.write(data));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => {
    link.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(link, "listening");
  const url = server.url.replace(`:${server.port}/`, `:${(link.address() as any).port}/`);
  const { runtime, session, provider, workers } = await startCluster({ ...server, url }, { respond: { end: "stall" } });
  const accepted = session.send("One");
  await provider.received(1);
  isSilent = true;
  const refused = session.send("Two");
  await Promise.all([runtime, ...workers].map((process) => process.close({ timeoutMs: 0 })));
  await expect(refused.accepted).rejects.toThrow("cannot be reached");
  expect((await accepted.result).status).toBe("suspended");
}, 45_000);

test("with no worker, a compaction and a reset are refused, and the next worker does neither", async (context) => {
  const { session, workers, addWorker, provider } = await startCluster(await postgres(context), { respond: "Fine." });
  await session.send("One").result;
  await workers[0].close();
  const refusals = [session.compact(), session.reset()].map((asked) => asked.catch((error) => error.code));
  expect(await Promise.all(refusals)).toEqual(["no_worker", "no_worker"]);
  await addWorker();
  await session.send("Two").result;
  expect([(await said(session)).length, provider.requestCount]).toEqual([4, 2]);
}, 60_000);
