// Decides where a session's commands run, and whether it gets `exec` and `process` at all.
import type { AgentSettings } from "../config/agents.ts";
import { expandHome } from "../config/state-dir.ts";
import type { ToolsConfig } from "../config/tools.ts";
import { findSandbox } from "../sandbox/find-sandbox.ts";
import { host } from "../sandbox/host.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import { createCommands } from "./commands.ts";
import { execTool } from "./exec.ts";
import type { OwnTool } from "./guard.ts";
import { processTool } from "./process.ts";
import type { ToolScope } from "./tool.ts";

interface ShellOptions {
  readonly settings: Pick<AgentSettings, "sandbox">;
  readonly exec: ToolsConfig["exec"];
  readonly stateDir: string;
  readonly configFile?: string;
  warn(text: string): void;
}

export function createShell({ settings: { sandbox: settings }, exec, stateDir, configFile, warn }: ShellOptions) {
  const pathPrepend = exec.pathPrepend.map(expandHome);
  const secrets = configFile ? [stateDir, configFile] : [stateDir];
  // Started now, so that the probe overlaps the rest of start-up.
  const finding = settings.mode === "off" ? undefined : findSandbox(settings, { secrets, pathPrepend });

  async function sandboxFor({ sandboxed }: Workspace) {
    if (!sandboxed) return host(settings.env, pathPrepend);
    const sandbox = (await finding)?.sandbox;
    if (!sandbox) throw new Error("No sandbox works on this host.");
    return sandbox;
  }

  async function obstacle({ workspace, isOwner }: ToolScope): Promise<string | undefined> {
    if (!workspace.sandboxed) {
      if (isOwner || !workspace.shared) return undefined;
      return "for senders who are not owners: outside a sandbox, a command could change the shared workspace's context files. Turn the sandbox on, or make the sender an owner.";
    }
    const found = await finding;
    if (found?.sandbox) return undefined;
    return `because no sandbox works (${found?.problems.join("; ")}). Install bubblewrap (apt install bubblewrap) or start Docker, or set agents.defaults.sandbox.mode to "off" to run commands on the host.`;
  }

  const commands = createCommands(sandboxFor, settings.limits, exec.cleanupMs);
  return {
    async toolsFor(scope: ToolScope, allows: (tool: { name: string }) => boolean): Promise<OwnTool[]> {
      const canBackground = allows({ name: "process" });
      if (!canBackground && !allows({ name: "exec" })) return [];
      const why = await obstacle(scope);
      if (why) warn(`The tools exec and process are left out ${why}`);
      return why ? [] : [execTool(commands, exec, canBackground), processTool(commands)];
    },
    hasCommands: commands.any,
    vacate: commands.vacate,
    close: commands.close,
  };
}
