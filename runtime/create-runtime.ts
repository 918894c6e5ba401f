import type { Runtime, RuntimeOptions } from "./api.ts";
import { type LoadedConfig, loadConfig } from "./config/load.ts";
import { resolveStateDir } from "./config/state-dir.ts";
import { assembleRuntime } from "./runtime.ts";
import { checkOptionNames } from "./session/agents/option-names.ts";
import type { DriverHost } from "./session/driver.ts";
import { WarmSessions } from "./session/warm-sessions.ts";
import { openFileStores } from "./stores/files/file-stores.ts";
import type { BuiltinTool } from "./tools/tool.ts";

/** Rejects with a `ReactorError` if the configuration is wrong, or the state folder or the database cannot be used. */
export async function createRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  checkOptionNames("createRuntime", options);
  return createRuntimeWith(options, []);
}

/** For our own hosts, which bring built-in tools of their own. Those do not reach a cluster's workers. */
export async function createRuntimeWith(options: RuntimeOptions, builtins: readonly BuiltinTool[]): Promise<Runtime> {
  const stateDir = resolveStateDir(options.stateDir);
  const loaded = await loadConfig(options.config, stateDir);
  if (loaded.config.cluster.databaseUrl !== undefined) {
    // biome-ignore lint/style/noRestrictedImports: the configuration chooses the cluster, which is loaded only then
    const { createCaller } = await import("./cluster/caller/caller.ts");
    return createCaller(options, loaded, stateDir);
  }
  return createLocalRuntime(options, loaded, stateDir, builtins);
}

/** One that runs its own sessions, on a configuration that is already loaded. */
export async function createLocalRuntime(
  options: RuntimeOptions,
  loaded: LoadedConfig,
  stateDir: string,
  builtins: readonly BuiltinTool[] = [],
): Promise<Runtime> {
  const stores = await openFileStores(stateDir);
  const drivers = (host: DriverHost) => new WarmSessions(host, loaded.config.session);
  return assembleRuntime(options, { ...loaded, stateDir, stores, builtins, drivers });
}
