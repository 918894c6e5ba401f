import { waitUpTo } from "../async/timeout.ts";
import type { ToolsConfig } from "../config/tools.ts";
import type { Commands } from "./commands.ts";
import type { OwnTool } from "./guard.ts";
import { execArguments } from "./shell-habits.ts";
import { changesDone } from "./text-files.ts";
import { textResult } from "./tool.ts";

const UPDATE_EVERY_MS = 500;

interface ExecParams {
  command: string;
  workdir?: string;
  timeout?: number;
  pty?: boolean;
  background?: boolean;
  yieldMs?: number;
}

/** Without the `process` tool nobody could come back to a command, so `exec` then waits for it. */
export function execTool(
  commands: Commands,
  settings: ToolsConfig["exec"],
  canBackground: boolean,
): OwnTool<ExecParams> {
  const backgroundParameters = {
    background: { type: "boolean", description: "Return at once. Use for servers, in place of &" },
    yieldMs: { type: "integer", minimum: 0, description: `Wait this long first (default ${settings.backgroundMs})` },
  };
  return {
    name: "exec",
    description: `Run a shell command in the workspace. What it starts ends with it.${
      canBackground ? " A slow one moves to the background: follow it with process." : ""
    }`,
    parameters: {
      type: "object",
      properties: {
        command: { type: "string" },
        workdir: { type: "string" },
        timeout: {
          type: "number",
          minimum: 0,
          description: `Seconds until it is killed (default ${settings.timeoutSec})`,
        },
        pty: { type: "boolean", description: "Give it a terminal" },
        ...(canBackground && backgroundParameters),
      },
      required: ["command"],
    },
    untimed: true,
    prepareArguments: execArguments,
    async execute(_id, params, signal, onUpdate, scope) {
      const { sessionKey } = scope.origin;
      const { command: script, workdir, timeout, pty = false, background, yieldMs = settings.backgroundMs } = params;
      const timeoutSeconds = timeout || settings.timeoutSec;
      await changesDone(scope.workspace, signal);
      const command = commands.start({ script, workdir: workdir || ".", pty, timeoutSeconds }, scope, signal);

      let updatedAt = 0;
      command.onOutput = () => {
        if (Date.now() - updatedAt < UPDATE_EVERY_MS) return;
        updatedAt = Date.now();
        onUpdate(textResult(command.output.latest()));
      };
      try {
        const tree = await command.started;
        if (!canBackground) tree.endInput();
        await waitUpTo(canBackground ? (background ? 0 : yieldMs) : Number.POSITIVE_INFINITY, command.ended);
      } catch (error) {
        commands.forget(sessionKey, command.id);
        throw error;
      }
      command.onOutput = undefined;

      const output = command.output.news();
      if (command.isRunning) {
        commands.keep(sessionKey, command);
        const note = `[Still running in the background, sessionId ${command.id}. Follow it with process.]`;
        return textResult(`${output}\n${note}`.trimStart(), { status: "running", sessionId: command.id });
      }
      commands.forget(sessionKey, command.id);
      if (command.exitCode !== 0 || command.stopReason)
        throw new Error(`${output}\n[Command ${command.status}.]`.replace(/^\n/, ""));
      return textResult(output, { status: "completed", exitCode: 0 });
    },
  };
}
