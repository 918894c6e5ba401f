import { onTestFinished, vi } from "vitest";
import { startWorker, type WorkerOptions } from "../../../runtime/cluster/index.ts";
import { startBot } from "../../support/bot.ts";
import { configFile, startNode } from "../../support/cli.ts";
import { newSchema, type TestPostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";

export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 40_000, interval: 25 });

export const calls = (name: string, args: object = {}) => ({ toolCalls: [{ name, arguments: args as any }] });

type Options = NonNullable<Parameters<typeof startBot>[0]> & { workers?: number; cluster?: object };

/** `startBot` as a cluster's caller, with `workers` in this process that have the same tools. */
export async function startCluster(server: TestPostgres, { workers = 1, cluster, ...options }: Options = {}) {
  const schema = newSchema();
  const config = { ...options.config, cluster: { databaseUrl: server.url, schema, ...cluster } };
  const bot = await startBot({ ...options, config });
  const shared = { config: bot.config, stateDir: bot.stateDir, tools: options.tools };
  async function addWorker(more: WorkerOptions = {}) {
    const worker = await startWorker({ ...shared, ...more });
    onTestFinished(() => worker.close({ timeoutMs: 0 }));
    return worker;
  }
  return {
    ...bot,
    schema,
    addWorker,
    workers: await Promise.all(Array.from({ length: workers }, () => addWorker())),
    rows: (table: string, rest = "") => server.query(`SELECT * FROM ${schema}.${table} ${rest}`),
  };
}

/** The built command: from source, each process would take seconds to start. */
export const BUILT = new URL("../../../dist/runtime/cli/main.js", import.meta.url).pathname;

export async function spawnWorker(config: object) {
  const started = startNode([BUILT, "worker", "--config", configFile(config), "--state-dir", scratch()]);
  await eventually(() => {
    if (!started.output.stdout.includes("Working on")) throw new Error(`No worker: ${started.output.stderr}`);
  });
  return started;
}

export async function said(session: { history(options: object): Promise<any[]> }) {
  return (await session.history({ limit: 1000 })).map(({ role, text }) => `${role}: ${text}`);
}
