// What a cluster adds to a turn, how soon it makes up for a dead worker, and what a second worker is worth.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, type Runtime } from "../../dist/runtime/index.js";
import { newSchema, startPostgres, type TestPostgres } from "../support/postgres-server.ts";
import { atMost, type Bench, figure, here, median, SMOKE, scratchFolder } from "./harness.ts";
import { configFor } from "./subjects/model.js";

const SHORT_TURN = "text 200 5";
/** Ten deltas over two seconds, give or take a half, so that turns do not end in waves. */
const slowTurn = (index: number) => `text 200 20 ${150 + ((index * 37) % 101)}`;
const CONCURRENCY = SMOKE ? 1 : 20;
const TURNS = SMOKE ? 2 : 100;

export async function cluster(bench: Bench) {
  const server = await startPostgres("-c shared_preload_libraries=pg_stat_statements -c pg_stat_statements.track=top");
  try {
    await server.query("CREATE EXTENSION pg_stat_statements");
    for (const measure of [latency, takeover, scaling]) await withCluster(bench, server, measure);
  } finally {
    await server.close();
  }
}

interface Rig extends Bench {
  server: TestPostgres;
  caller: Runtime;
  config: object;
  addWorker(): Promise<ChildProcess>;
}

async function withCluster(bench: Bench, server: TestPostgres, measure: (rig: Rig) => Promise<void>) {
  const config = configFor({ url: bench.url, api: "anthropic-messages" });
  const stateDir = scratchFolder();
  const cluster = { databaseUrl: server.url, schema: newSchema(), concurrency: CONCURRENCY };
  writeFileSync(join(stateDir, "config.json5"), JSON.stringify({ ...config, cluster }));
  const workers: ChildProcess[] = [];
  async function addWorker() {
    const args = [here("../../dist/runtime/cli/main.js"), "worker", "--state-dir", stateDir];
    const worker = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    workers.push(worker);
    await once(worker.stdout, "data");
    return worker;
  }
  const caller = await createRuntime({ stateDir, onBlockReply() {} });
  try {
    await measure({ ...bench, server, caller, config, addWorker });
  } finally {
    for (const worker of workers) worker.kill("SIGKILL");
    await caller.close({ timeoutMs: 0 });
  }
}

async function timeTurn(runtime: Runtime, key: string, prompt: string) {
  const started = performance.now();
  const { error } = await runtime.session(key).send(prompt).result;
  if (error) throw new Error(error.message);
  return performance.now() - started;
}

/** The pauses let the worker give the session back, so every turn goes through the queue. */
async function latency({ caller, config, server, addWorker, print }: Rig) {
  await addWorker();
  const local = await createRuntime({ config, stateDir: scratchFolder(), onBlockReply() {} });
  const times = new Map([local, caller].map((runtime) => [runtime, [] as number[]]));
  for (let round = -TURNS; round <= 2 * TURNS; round++) {
    for (const [runtime, all] of times) {
      const time = await timeTurn(runtime, `chat${Math.floor(round / 25)}`, SHORT_TURN);
      if (round >= 0) all.push(time);
      await sleep(15);
    }
  }
  await local.close();
  const [onFiles, onCluster] = [...times.values()].map(median);
  const added = onCluster - onFiles;
  const text = `files ${figure(onFiles)}, cluster ${figure(onCluster)}, added ${figure(added)}`;
  print("A turn from send to result, ms", text, atMost(added, 25, "ms"));

  await server.query("SELECT pg_stat_statements_reset()");
  for (let turn = 0; turn < TURNS; turn++) await timeTurn(caller, "counted", SHORT_TURN).then(() => sleep(15));
  const [{ calls, writes, ms }] = await server.query(
    `SELECT sum(calls) AS calls, sum(calls) FILTER (WHERE wal_records >= calls / 2.0) AS writes, sum(total_exec_time) AS ms
     FROM pg_stat_statements`,
  );
  const perTurn = `${figure(calls / TURNS)} (${figure(writes / TURNS)} write), executed in ${figure(ms / TURNS)} ms`;
  print("Statements for a turn with one reply", perTurn);
}

/** From the kill to the moment that another worker starts the run again. */
async function takeover({ caller, addWorker, print }: Rig) {
  const seconds: number[] = [];
  let worker = await addWorker();
  for (const key of SMOKE ? ["a"] : ["a", "b", "c"]) {
    const run = caller.session(key).send("stall 100 20");
    const nextCall = () =>
      new Promise((resolve) => run.events$.subscribe(({ type }) => type === "call_start" && resolve(0)));
    await nextCall();
    const heir = await addWorker();
    worker.kill("SIGKILL");
    const killedAt = performance.now();
    await nextCall();
    seconds.push((performance.now() - killedAt) / 1000);
    await caller.session(key).abort();
    worker = heir;
  }
  const longest = Math.max(...seconds);
  print(
    "Takeover after SIGKILL, s",
    `${figure(median(seconds))}, at most ${figure(longest)}`,
    atMost(longest, 15, "s"),
  );
}

async function scaling({ caller, addWorker, print }: Rig) {
  const keys = Array.from({ length: (SMOKE ? 6 : 15) * CONCURRENCY }, (_, index) => `chat${index}`);
  const rates: number[] = [];
  while (rates.length < 2) {
    await addWorker();
    await Promise.all(keys.slice(0, 4 * CONCURRENCY).map((key) => timeTurn(caller, key, SHORT_TURN)));
    const times = await Promise.all(keys.map((key, index) => timeTurn(caller, key, slowTurn(index))));
    // Leaves out the start and the end, when the workers are not full.
    const steady = times.toSorted((a, b) => a - b).slice(2 * CONCURRENCY, -2 * CONCURRENCY);
    rates.push((steady.length - 1) / ((steady.at(-1)! - steady[0]) / 1000));
  }
  const [one, two] = rates;
  const text = `one worker ${figure(one)}, two ${figure(two)} (${(two / one).toFixed(2)}×)`;
  print(`Turns a second, 2 s answers, ${CONCURRENCY} sessions a worker`, text, {
    text: "≥ 1.8 ×",
    met: two / one >= 1.8,
  });
}
