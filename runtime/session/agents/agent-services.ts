import { join } from "node:path";
import type { ThinkLevel } from "../../../machines/failure.ts";
import type { AgentOptions, Hooks, RuntimeOptions } from "../../api.ts";
import type { ProfilePool } from "../../auth/pool.ts";
import { createProfilePool } from "../../auth/profiles.ts";
import { settingsFor } from "../../config/agent-settings.ts";
import type { AgentSettings } from "../../config/agents.ts";
import type { Config } from "../../config/schema.ts";
import { createModels, type Models } from "../../models/resolve.ts";
import { catalogue } from "../../pi/catalogue.ts";
import type { Extension } from "../../pi/extension-api.ts";
import { fileTools } from "../../pi/file-tools.ts";
import { oauth } from "../../pi/oauth.ts";
import { createPrompter, type Prompter } from "../../prompt/system-prompt.ts";
import type { SharedStorage } from "../../sandbox/shared-storage.ts";
import { agentFolder } from "../../stores/files/names.ts";
import type { Stores } from "../../stores/stores.ts";
import { messageTool } from "../../tools/message.ts";
import type { BuiltinTool } from "../../tools/tool.ts";
import { createToolbox, type Toolbox } from "../../tools/toolbox.ts";
import { AgentResources } from "./agent-resources.ts";
import { RefusedFields } from "./refused-fields.ts";

/** All that one agent's runs share. */
export interface AgentServices {
  readonly id: string;
  readonly config: Config;
  readonly settings: AgentSettings;
  /** The host gave it options in code. */
  readonly isCustom: boolean;
  readonly stateDir: string;
  readonly models: Models;
  readonly profiles: ProfilePool;
  readonly toolbox: Toolbox;
  readonly prompter: Prompter;
  readonly channels: NonNullable<RuntimeOptions["channels"]>;
  readonly extensions: readonly Extension[];
  readonly hooks: Hooks;
  /** The thinking levels that models turned out to accept, where that is not what was believed. */
  readonly thinkLevels: Map<string, readonly ThinkLevel[]>;
  readonly refusedFields: RefusedFields;
}

export interface AgentSource extends AgentOptions, Pick<RuntimeOptions, "channels" | "approveToolCall" | "extensions"> {
  readonly id: string;
  readonly config: Config;
  readonly configFile?: string;
  readonly stateDir: string;
  readonly agentDir?: string;
  /** The runtime's and the agent's together. */
  readonly hooks?: Hooks;
  readonly isCustom?: boolean;
  /** False for an agent that is only described in code. */
  readonly isConfigured?: boolean;
  readonly stores: Stores;
  /** For a cluster's worker. */
  readonly storage?: SharedStorage;
  builtins(settings: AgentSettings): BuiltinTool[];
  warn(text: string): void;
}

export function createAgentServices(source: AgentSource, resources = new AgentResources(source.config)): AgentServices {
  const { id, config, configFile, stateDir, stores, channels = [], isConfigured = true, warn } = source;
  const agentDir = source.agentDir ?? join(agentFolder(stateDir, id), "agent");
  const configured = settingsFor(config, id, source);
  const limits = Object.entries(source.budget ?? {}).filter(([, limit]) => limit !== undefined);
  const settings = { ...configured, budget: { ...configured.budget, ...Object.fromEntries(limits) } };
  const { redactor } = resources;
  const profiles = resources.pool(source.auth, () =>
    createProfilePool({ agentId: id, agentDir, config, stores, host: source.auth, catalogue, oauth, redactor, warn }),
  );
  const toolbox = resources.toolbox(settings.workspace, () =>
    createToolbox({
      config,
      settings,
      agentId: id,
      stateDir,
      configFile,
      agentDir,
      storage: source.storage,
      fileTools,
      builtins: source.builtins(settings),
      channelTools: channels.length > 0 ? [messageTool(channels)] : [],
      approve: source.approveToolCall,
      warn,
    }),
  );
  return {
    id,
    config,
    settings,
    isCustom: source.isCustom ?? false,
    stateDir,
    channels,
    models: createModels({ config, settings, catalogue }),
    profiles,
    toolbox: toolbox.offering({ tools: source.tools ?? [], policy: source.toolPolicy, isConfigured }),
    prompter: createPrompter({ settings, agentId: id, identity: source.systemPrompt, warn }),
    extensions: [...config.extensions, ...(source.extensions ?? [])],
    hooks: source.hooks ?? {},
    thinkLevels: new Map(),
    refusedFields: new RefusedFields(),
  };
}
