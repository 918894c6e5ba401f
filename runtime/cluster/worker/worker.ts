// A process that runs a cluster's sessions, with the same session logic as a runtime on files.
import type { AgentOptions, Runtime, RuntimeOptions } from "../../api.ts";
import { configuredChannels } from "../../channels/configured.ts";
import { ReactorError } from "../../config/error.ts";
import { loadConfig } from "../../config/load.ts";
import { resolveStateDir } from "../../config/state-dir.ts";
import { assembleRuntime } from "../../runtime.ts";
import { joinSharedStorage, type SharedStorage } from "../../sandbox/shared-storage.ts";
import { checkOptionNames } from "../../session/agents/option-names.ts";
import type { DriverHost } from "../../session/driver.ts";
import { Connection } from "../connection.ts";
import { forgetCallers } from "../postgres/callers.ts";
import { unattended } from "../postgres/open-work.ts";
import { workerDrivers } from "./worker-drivers.ts";

/** Replies and results go to callers, so a worker has no callbacks for them. */
export interface WorkerOptions extends Omit<RuntimeOptions, "onBlockReply" | "onResult"> {
  /** An agent's keys, tools and hooks, as callers give them to `runtime.agent`. Asked before each run. */
  readonly agents?: (id: string) => AgentOptions | undefined | Promise<AgentOptions | undefined>;
}

/** Its `events$` and `inspect` show the runs that it is running. `close` hands back those unfinished at the deadline. */
export type Worker = Pick<
  Runtime,
  "config" | "stateDir" | "ignoredKeys" | "events$" | "lifecycle$" | "inspect" | "redact" | "close"
>;

/** Resolves once it is taking work. Rejects with a `ReactorError` if the configuration or the database will not do. */
export async function startWorker(options: WorkerOptions = {}): Promise<Worker> {
  checkOptionNames("createRuntime", options, ["agents"]);
  if ((options as RuntimeOptions).onBlockReply || (options as RuntimeOptions).onResult) {
    throw new ReactorError("invalid_option", "A worker calls no onBlockReply or onResult. Give them to createRuntime.");
  }
  const { config, stateDir, ignoredKeys, events$, lifecycle$, inspect, redact, close } =
    await startWorkerRuntime(options);
  return { config, stateDir, ignoredKeys, events$, lifecycle$, inspect, redact, close };
}

/** What the worker's own sessions send, to subagents or on a schedule, goes through this runtime to any worker. */
export async function startWorkerRuntime(options: WorkerOptions): Promise<Runtime> {
  const stateDir = resolveStateDir(options.stateDir);
  const loaded = await loadConfig(options.config, stateDir);
  const channels = await configuredChannels(loaded.config, options.channels);
  const connection = await Connection.open(loaded.config.cluster);
  const { database, queues, stores } = connection;
  let storage: SharedStorage | undefined;
  const close = () => {
    storage?.close();
    return connection.close();
  };
  let ring = async () => {};
  let host: DriverHost | undefined;
  let drivers: ReturnType<typeof workerDrivers> | undefined;
  let runtime: Runtime | undefined;

  /** Makes up for a process that died between storing something and telling pg-boss. */
  async function upkeep(): Promise<void> {
    await queues.enqueue(await unattended(database));
    await forgetCallers(database);
    await host?.resumeApprovals?.();
    await ring();
  }

  try {
    storage = await joinSharedStorage(stores, stateDir);
    const forAgents = { ...options, channels, storage };
    runtime = assembleRuntime(forAgents, {
      ...loaded,
      stateDir,
      stores: { ...stores, close },
      alarm: { set: (at) => queues.setAlarm(at), onRing: (given) => (ring = given) },
      drivers(given, servicesOf) {
        host = given;
        drivers = workerDrivers(options, connection, loaded.config, host, servicesOf);
        return drivers;
      },
    });
    await queues.keepTime(ring, upkeep);
    await upkeep();
    drivers?.start();
    return runtime;
  } catch (error) {
    await (runtime?.close() ?? close());
    throw database.explain(error);
  }
}
