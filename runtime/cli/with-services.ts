import type { AgentOptions, RuntimeOptions } from "../api.ts";
import { type LoadedConfig, loadConfig } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { resolveStateDir } from "../config/state-dir.ts";
import { openStores } from "../open-stores.ts";
import { assembleRuntime, type RuntimeParts } from "../runtime.ts";
import type { AgentServices } from "../session/agents/agent-services.ts";
import { WarmSessions } from "../session/warm-sessions.ts";
import type { Stores } from "../stores/stores.ts";
import type { BuiltinTool } from "../tools/tool.ts";
import type { StoreFlags } from "./stored-session.ts";

export interface Services extends LoadedConfig {
  readonly stores: Stores;
  /** An agent's models, keys, tools and prompt, exactly as its runs would get them. */
  agent(id: string, options?: AgentOptions): AgentServices;
}

/** What a host brings to its runtime. */
export interface Additions extends Pick<RuntimeOptions, "channels"> {
  readonly builtins?: readonly BuiltinTool[];
}

/** Puts a runtime together to look at its parts, for as long as `use` takes. It runs no session. */
export async function withServices<T>(
  flags: StoreFlags,
  warn: (text: string) => void,
  use: (services: Services) => Promise<T>,
  additionsFor?: (config: Config) => Promise<Additions>,
): Promise<T> {
  const stateDir = resolveStateDir(flags.stateDir);
  const loaded = await loadConfig(flags.config, stateDir);
  const { channels, builtins } = (await additionsFor?.(loaded.config)) ?? {};
  const stores = await openStores(loaded.config, stateDir);
  let agent!: Services["agent"];
  const drivers: RuntimeParts["drivers"] = (host, servicesOf) => {
    agent = servicesOf;
    host.bus.all$.subscribe((event) => event.type === "notice" && warn(event.notice.text));
    return new WarmSessions(host, loaded.config.session);
  };
  let open: Pick<Stores, "close"> = stores;
  try {
    open = assembleRuntime({ channels }, { ...loaded, stateDir, stores, builtins, drivers });
    return await use({ ...loaded, stores, agent });
  } finally {
    await open.close();
  }
}
