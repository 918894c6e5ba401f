// One agent's tools, from all their sources to the list that a run hands to pi.
import { LRUCache } from "lru-cache";
import type { AgentSettings } from "../config/agents.ts";
import { messageOf } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import type { ToolPolicy } from "../config/tools.ts";
import type { SharedStorage } from "../sandbox/shared-storage.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import { createWorkspaces } from "../sandbox/workspaces.ts";
import type { Chat } from "../stores/run.ts";
import { applyPatchTool } from "./apply-patch.ts";
import { editTool, type FileTools, readTool, writeTool } from "./files.ts";
import { type Approve, guard, type OwnTool, type ReadyTool } from "./guard.ts";
import { checkHostTools, fromHost, problemWith } from "./host-tools.ts";
import { createMcpServers } from "./mcp/servers.ts";
import { memoryGetTool, memorySearchTool } from "./memory.ts";
import { asksFor, profileOf, toolPolicy, unknownGroups, writesPatches } from "./policy.ts";
import { type Dialect, dialectOf, normaliseSchema, type Schema } from "./schema.ts";
import { createShell } from "./shell.ts";
import type { BuiltinTool, Tool, ToolScope } from "./tool.ts";

export type { ReadyTool };

export interface ToolboxOptions {
  readonly config: Config;
  readonly settings: AgentSettings;
  readonly agentId: string;
  readonly stateDir: string;
  readonly configFile?: string;
  /** Where the agent's keys are, if not in the state folder. */
  readonly agentDir?: string;
  /** For a cluster's worker. */
  readonly storage?: SharedStorage;
  readonly fileTools: FileTools;
  readonly builtins: readonly BuiltinTool[];
  readonly channelTools: readonly BuiltinTool[];
  readonly approve?: Approve;
  warn(text: string): void;
}

/** What the host has said in code of an agent's tools. */
interface Offer {
  readonly tools: readonly Tool[];
  readonly policy?: ToolPolicy;
  /** False for an agent that is only described in code. */
  readonly isConfigured: boolean;
}

export interface Toolbox {
  /**
   * `dir` takes the place of the configured workspace, and one that would expose the host's state is rejected.
   * A subagent works in the folder of `parentKey`, but is sandboxed by its own key.
   */
  workspace(sessionKey: string, dir?: string, parentKey?: string): Promise<Workspace>;
  /** The very same array for the same policy inputs. `extra` is known by its identity, so pass the same array. */
  select(scope: ToolScope, extra?: readonly Tool[]): Promise<readonly ReadyTool[]>;
  /** The same commands, browser and servers, with these tools of the host's. */
  offering(offer: Offer): Toolbox;
  /** Whether closing it would end a command, or lose the output of one. */
  hasCommands(): boolean;
  /** Ends the session's commands. `erase` also removes its own workspace. */
  closeSession(sessionKey: string, options: { readonly erase: boolean }): Promise<void>;
  close(): Promise<void>;
}

type Selections = LRUCache<string, Promise<readonly ReadyTool[]>>;

const NONE: readonly never[] = Object.freeze([]);

export function createToolbox(options: ToolboxOptions): Toolbox {
  const { config, agentId, fileTools, builtins, channelTools } = options;
  const warn = onceEach(options.warn);
  const agentPolicy = config.agents.list.find(({ id }) => id === agentId)?.tools;
  const workspaces = createWorkspaces(options);
  const shell = createShell({ ...options, exec: config.tools.exec, warn });
  let mcpChanges = 0;
  const mcp = createMcpServers(config.mcp.servers, { warn, onToolsChanged: () => mcpChanges++ });

  async function pipeline(scope: ToolScope, group: ToolPolicy | undefined, offer: Offer, extensions: readonly Tool[]) {
    const { model, workspace, isOwner, request } = scope;
    const { sandboxed, writable, unavailable } = workspace;
    const policies = [config.tools, agentPolicy, offer.policy, group];
    for (const name of policies.flatMap(unknownGroups)) {
      warn(`The tool policy names "${name}", which is not a group of tools. See docs/tools.md.`);
    }
    const allows = toolPolicy({
      ...policiesOf(offer),
      group,
      model,
      sandboxed,
      isOwner,
      toolsAllow: request.toolsAllow,
    });

    // 1. The base tools, held inside the workspace.
    const base = [readTool(fileTools), ...(writable ? [writeTool, editTool] : [])];
    // 2. In place of pi's bash, commands in the sandbox; and patches, for the models that write them.
    const patches = writable && writesPatches(model, config.tools) ? [applyPatchTool] : [];
    const replacements = [...patches, ...(await shell.toolsFor(scope, allows))];
    // 3. The built-in tools.
    const canSee = options.settings.imageModel !== undefined || model.input.includes("image");
    const builtIn = builtins.filter(({ needsVision }) => canSee || !needsVision);
    const onFiles = [...base, ...replacements, memorySearchTool, memoryGetTool];
    if (unavailable && (workspace.shared || onFiles.some(allows))) {
      warn(`Context files, and the tools for files and commands, are left out. ${unavailable}`);
    }
    // 4. What the host brought: channels, MCP servers, extensions and its own. Of two with one name, the later wins.
    const adopt = (tools: readonly Tool[]) => tools.filter(isUsable).map(fromHost);
    const [ofExtensions, ofHost] = [adopt(extensions), adopt(offer.tools)];
    const brought = [...channelTools, ...adopt(mcp.tools()), ...ofExtensions, ...ofHost];
    // Which extension a tool is from is not known here, so one from the configuration makes them all suspect.
    const inCode = config.extensions.length > 0 ? ofHost : [...ofExtensions, ...ofHost];
    const all = new Map<string, OwnTool>(
      [...(unavailable ? [] : onFiles), ...builtIn, ...brought].map((tool) => [tool.name, tool]),
    );
    // 5. Policy.
    const allowed = [...all.values()].filter((tool) =>
      allows({
        name: tool.name,
        ownerOnly: tool.ownerOnly,
        inEveryProfile: brought.includes(tool),
        isGivenInCode: inCode.includes(tool),
      }),
    );
    // 6. Schemas that the provider accepts, and 7. the guard: approval, abort, time limit and bounded results.
    const guarding = { timeoutSeconds: config.tools.timeoutSeconds, approve: options.approve, fileTools };
    return allowed.flatMap((tool) => {
      const schema = schemaOf(tool, dialectOf(model));
      return schema ? [guard(tool, schema, { ...guarding, alwaysAsks: asksFor(policies, tool.name) })] : [];
    });
  }

  function policiesOf({ policy, isConfigured }: Offer) {
    return { global: config.tools, agent: agentPolicy, inCode: policy, isConfigured };
  }

  function isUsable(tool: Tool): boolean {
    const problem = problemWith(tool);
    if (problem) warn(`The tool "${tool.name}" is left out: it ${problem}.`);
    return !problem;
  }

  function schemaOf({ name, parameters }: OwnTool, dialect: Dialect): Schema | undefined {
    try {
      return normaliseSchema(parameters, dialect);
    } catch (error) {
      warn(`The tool "${name}" is left out: its schema cannot be read (${messageOf(error)}).`);
      return undefined;
    }
  }

  /** One tool that fails to let go must not keep the others from it. */
  async function release(sessionKey?: string) {
    const closings = [shell, ...builtins, ...channelTools].map(async (holder) => holder.close?.(sessionKey));
    for (const closing of await Promise.allSettled(closings)) {
      if (closing.status === "rejected") warn(`A tool failed to close: ${messageOf(closing.reason)}`);
    }
  }

  function offering(offer: Offer): Toolbox {
    checkHostTools(offer.tools);
    const { hasCommands } = shell;
    return { workspace: workspaces.open, select: selecting(offer), offering, hasCommands, closeSession, close };
  }

  function selecting(offer: Offer): Toolbox["select"] {
    const mayUseMcp = profileOf(policiesOf(offer)) !== undefined || offer.policy?.alsoAllow !== undefined;
    const selections = new WeakMap<readonly Tool[], Selections>();
    return async (scope, extra = NONE) => {
      const { model, workspace, isOwner, request } = scope;
      if (request.disableTools) return NONE;
      if (model.tools === false) {
        warn(`${model.ref} does not support tools, so it answers without them.`);
        return NONE;
      }
      if (mayUseMcp) await mcp.ready();
      const { groupKey, group } = groupPolicy(config, request.chat);
      const { sandboxed, writable, shared, unavailable } = workspace;
      const key = JSON.stringify([
        model.ref,
        model.api,
        sandboxed,
        writable,
        shared,
        unavailable,
        isOwner,
        groupKey,
        request.toolsAllow,
        mcpChanges,
      ]);

      const extras = extra.length > 0 ? extra : NONE;
      const known: Selections = selections.get(extras) ?? new LRUCache({ max: 128 });
      selections.set(extras, known);
      const selection = known.get(key) ?? pipeline(scope, group, offer, extra);
      known.set(key, selection);
      return selection;
    };
  }

  async function closeSession(sessionKey: string, { erase }: { readonly erase: boolean }) {
    await release(sessionKey);
    if (erase) await workspaces.erase(sessionKey, shell.vacate);
  }

  async function close() {
    await Promise.all([release(), mcp.close()]);
  }

  return offering({ tools: NONE, isConfigured: true });
}

/** A group chat's own policy, or else the one for all of that channel's groups. */
function groupPolicy({ channels }: Config, chat: Chat | undefined): { groupKey?: string[]; group?: ToolPolicy } {
  if (chat?.groupId === undefined) return {};
  const groups = channels[chat.channel]?.groups;
  const id = groups?.[chat.groupId]?.tools ? chat.groupId : "*";
  const group = groups?.[id]?.tools;
  return group ? { groupKey: [chat.channel, id], group } : {};
}

function onceEach(warn: (text: string) => void): (text: string) => void {
  const said = new Set<string>();
  return (text) => {
    if (!said.has(text)) warn(text);
    said.add(text);
  };
}
