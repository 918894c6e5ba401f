import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { settingsFor } from "../../../runtime/config/agent-settings.ts";
import { parseConfig } from "../../../runtime/config/load.ts";
import type { ModelSpec } from "../../../runtime/models/model.ts";
import { fileTools } from "../../../runtime/pi/file-tools.ts";
import type { RunOptions } from "../../../runtime/stores/run.ts";
import type { ToolResult, ToolScope } from "../../../runtime/tools/tool.ts";
import { createToolbox, type ToolboxOptions } from "../../../runtime/tools/toolbox.ts";

export interface RigOptions extends Partial<Omit<ToolboxOptions, "config">> {
  config?: Record<string, any>;
  hostTools?: any[];
  /** `agents.defaults`. */
  defaults?: Record<string, any>;
}

export interface Caller extends RunOptions {
  session?: string;
  isOwner?: boolean;
  api?: string;
  signal?: AbortSignal;
  onUpdate?(partial: ToolResult): void;
}

export const textOf = ({ content }: ToolResult) => content.map((part) => ("text" in part ? part.text : "")).join("");

/** A real toolbox whose state lives in `folder`, called as a run would call it. */
export function rigIn(
  folder: string,
  { config: input = {}, defaults = {}, hostTools = [], ...options }: RigOptions = {},
) {
  const { config } = parseConfig({ ...input, agents: { ...input.agents, defaults } });
  const { agentId = "main", stateDir = join(folder, "state") } = options;
  const warnings: string[] = [];
  const toolbox = createToolbox({
    config,
    settings: settingsFor(config, agentId, {}),
    agentId,
    stateDir,
    fileTools,

    builtins: [],
    channelTools: [],
    warn: (text) => warnings.push(text),
    ...options,
  }).offering({ tools: hostTools, isConfigured: true });

  async function scope(caller: Caller = {}): Promise<ToolScope> {
    const { session = "chat", isOwner = true, model: ref = "anthropic/claude", api = "anthropic-messages" } = caller;
    const [provider, ...id] = ref.split("/");
    return {
      origin: { agentId, sessionKey: session, runId: "run", trigger: "user" },
      request: { ...caller, id: "run", prompt: "", receivedAt: 0, resumable: true },
      isOwner,
      model: { ref, provider, id: id.join("/"), api, input: ["text", "image"] } as unknown as ModelSpec,
      workspace: await toolbox.workspace(session),
      noteSent() {},
      askVision: async () => "",
    };
  }

  async function result(name: string, params: unknown, caller: Caller = {}) {
    const within = await scope(caller);
    const tool = (await toolbox.select(within)).find((offered) => offered.name === name);
    if (!tool) throw new Error(`${name} is not offered.`);
    return tool.execute(
      "call",
      tool.prepareArguments(params),
      caller.signal ?? new AbortController().signal,
      caller.onUpdate ?? (() => {}),
      within,
    );
  }

  return {
    toolbox,
    stateDir,
    warnings,
    scope,
    result,
    call: async (name: string, params: unknown, caller?: Caller) => textOf(await result(name, params, caller)),
    names: async (caller?: Caller) => (await toolbox.select(await scope(caller))).map(({ name }) => name),
  };
}

export function plant(root: string, files: Record<string, string | Uint8Array>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}
