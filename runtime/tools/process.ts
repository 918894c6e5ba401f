import { waitUpTo } from "../async/timeout.ts";
import type { Command, Commands } from "./commands.ts";
import type { OwnTool } from "./guard.ts";
import { processArguments } from "./shell-habits.ts";
import { textResult } from "./tool.ts";

const MAX_WAIT_MS = 120_000;

interface ProcessParams {
  action: "list" | "poll" | "log" | "write" | "kill";
  sessionId?: string;
  timeout?: number;
  offset?: number;
  limit?: number;
  data?: string;
  eof?: boolean;
}

export function processTool(commands: Commands): OwnTool<ProcessParams> {
  return {
    name: "process",
    description: "Manage background commands: list, poll (new output), log (all output), write (to stdin), kill.",
    parameters: {
      type: "object",
      properties: {
        action: { type: "string", enum: ["list", "poll", "log", "write", "kill"] },
        sessionId: { type: "string" },
        timeout: { type: "integer", minimum: 0, description: "poll: ms to wait for it to end" },
        offset: { type: "integer", minimum: 0 },
        limit: { type: "integer", minimum: 0 },
        data: { type: "string", description: "write: end with \\n for Enter" },
        eof: { type: "boolean" },
      },
      required: ["action"],
    },
    prepareArguments: processArguments,
    async execute(_id, params, signal, _onUpdate, { origin, isOwner }) {
      const own = commands.of(origin.sessionKey);
      if (params.action === "list") return textResult(own.map(describe).join("\n") || "No background commands.");
      if (!params.sessionId) throw new Error(`${params.action} needs a sessionId. Try list.`);
      const command = own.find(({ id }) => id === params.sessionId);
      if (!command) throw new Error(`This session has no command with the sessionId ${params.sessionId}. Try list.`);
      const report = (text: string) =>
        textResult(`${text && `${text}\n`}[Command ${command.status}.]`, {
          status: command.isRunning ? "running" : "completed",
          sessionId: command.id,
          exitCode: command.exitCode,
        });

      switch (params.action) {
        case "poll": {
          const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
          await waitUpTo(Math.min(params.timeout ?? 0, MAX_WAIT_MS), Promise.race([command.ended, aborted]));
          return report(command.output.news() || "(no new output)");
        }
        case "log":
          return report(command.output.lines(params.offset, params.limit || 200));
        case "write": {
          // In a group's session, typing into an owner's shell would lend anyone the owner's rights.
          if (command.byOwner && !isOwner)
            throw new Error("An owner started this command, so only an owner can write to it.");
          if (!command.isRunning) throw new Error(`The command ${command.status}, so it takes no input.`);
          const tree = await command.started;
          // The Enter key sends a carriage return, which is all that a full-screen program listens for.
          if (params.data) tree.write(command.request.pty ? params.data.replace(/\r?\n/g, "\r") : params.data);
          if (params.eof) tree.endInput();
          return report(`Wrote ${Buffer.byteLength(params.data ?? "")} bytes.`);
        }
        case "kill":
          await command.stop("killed");
          return report(command.output.news());
      }
    },
  };
}

function describe({ id, status, request }: Command): string {
  return `${id} (${status}): ${request.script.slice(0, 100).replace(/\s+/g, " ")}`;
}
