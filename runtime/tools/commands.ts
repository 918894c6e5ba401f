// The commands that an agent's sessions have started. Each session sees only its own.
import { randomBytes } from "node:crypto";
import { relative } from "node:path";
import { MAX_TIMER_MS } from "../async/timeout.ts";
import { MB, type SandboxLimits } from "../config/sandbox.ts";
import { watchDisk } from "../sandbox/disk-watch.ts";
import { createRoot } from "../sandbox/folder-workspace.ts";
import { watchMemory } from "../sandbox/memory-watch.ts";
import { type ProcessTree, startInTerminal, startPiped } from "../sandbox/process-tree.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { raiseShield } from "../sandbox/shield.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import { OutputTail } from "./output-tail.ts";
import type { ToolScope } from "./tool.ts";

const MAX_RUNNING = 16;
const MAX_FINISHED = 32;

/** Linux takes no single argument over 128 KB. */
const MAX_SCRIPT_BYTES = 120_000;

interface CommandRequest {
  readonly script: string;
  readonly workdir: string;
  readonly pty: boolean;
  readonly timeoutSeconds: number;
}

export class Command {
  readonly id = randomBytes(4).toString("hex");
  readonly output = new OutputTail();
  /** Resolves once the command runs. Rejects if it could not start. */
  readonly started: Promise<ProcessTree>;
  /** Never rejects. */
  readonly ended: Promise<void>;
  exitCode?: number;
  /** Why it was killed. */
  stopReason?: string;
  onOutput?: () => void;
  readonly request: CommandRequest;
  readonly byOwner: boolean;
  /** Of its workspace. */
  readonly root: string;

  constructor(
    request: CommandRequest,
    { isOwner, workspace }: ToolScope,
    start: (command: Command) => Promise<ProcessTree>,
  ) {
    this.request = request;
    this.byOwner = isOwner;
    this.root = workspace.root;
    this.started = start(this);
    this.ended = this.started
      .then(
        (tree) => tree.ended,
        () => 127,
      )
      .then((code) => {
        this.exitCode = code;
      });
  }

  get isRunning(): boolean {
    return this.exitCode === undefined;
  }

  get status(): string {
    return this.isRunning ? "running" : (this.stopReason ?? `exited with code ${this.exitCode}`);
  }

  async stop(reason: string): Promise<void> {
    if (!this.isRunning) return;
    this.stopReason ??= reason;
    const tree = await this.started.catch(() => undefined);
    this.exitCode ??= await tree?.kill();
  }
}

export function createCommands(
  sandboxFor: (workspace: Workspace) => Promise<Sandbox>,
  limits: SandboxLimits,
  keepMs: number,
) {
  const sessions = new Map<string, Map<string, Command>>();
  const of = (sessionKey: string) => [...(sessions.get(sessionKey)?.values() ?? [])];
  let closed = false;

  function forget(sessionKey: string, id: string) {
    const commands = sessions.get(sessionKey);
    if (commands?.delete(id) && commands.size === 0) sessions.delete(sessionKey);
  }

  async function startTree(command: Command, { workspace, isOwner, origin }: ToolScope): Promise<ProcessTree> {
    const { script, workdir, pty } = command.request;
    const [sandbox] = await Promise.all([sandboxFor(workspace), createRoot(workspace)]);
    const folder = workdir === "." ? "" : relative(workspace.root, await workspace.resolve(workdir));
    if (folder && !(await workspace.stat(workdir))?.isDirectory()) throw new Error(`${workdir} is not a folder.`);

    const breached = () => void command.stop("killed because the agent's instructions were replaced while it ran");
    const needsShield = workspace.shared && workspace.writable && !isOwner;
    const shield = needsShield ? await raiseShield(workspace, breached) : undefined;
    try {
      const atStart = await workspace.quota.room();
      if (command.stopReason) throw new Error(`The command was ${command.stopReason}.`);
      const readOnly = workspace.writable ? (shield?.readOnly ?? []) : "all";
      const maxFileBytes = workspace.writable ? atStart.fileBytes : limits.fileMb * MB;
      const launch = sandbox({ script, workspace, folder, readOnly, pty, maxFileBytes });
      const tree = await (pty ? startInTerminal : startPiped)(launch, (text) => {
        command.output.append(text);
        command.onOutput?.();
      });
      if (shield) void tree.ended.then(shield.lower);

      if (launch.needsWatching) {
        const session = JSON.stringify([origin.agentId, origin.sessionKey]);
        watchMemory(tree, session, limits, (why) => void command.stop(`killed because ${why}`));
      }
      if (!workspace.writable) return tree;
      return watchDisk(tree, workspace, atStart, (status) => {
        command.stopReason ??= status;
      });
    } catch (error) {
      shield?.lower();
      throw error;
    }
  }

  return {
    of,
    forget,
    any: () => sessions.size > 0,

    /** The command ends at its time limit, or when `signal` aborts, even after it has moved to the background. */
    start(request: CommandRequest, scope: ToolScope, signal: AbortSignal): Command {
      const { sessionKey } = scope.origin;
      if (closed) throw new Error("The runtime is closed.");
      if (Buffer.byteLength(request.script) > MAX_SCRIPT_BYTES) {
        throw new Error(`A command can be ${MAX_SCRIPT_BYTES} bytes long. Write it to a file and run that.`);
      }
      if (request.script.includes("\0")) throw new Error("A command cannot hold a NUL character.");
      const finished = of(sessionKey).filter((command) => !command.isRunning);
      if (of(sessionKey).length - finished.length >= MAX_RUNNING) {
        throw new Error(`This session already runs ${MAX_RUNNING} commands. Wait for one, or kill it.`);
      }
      for (const { id } of finished.slice(0, -MAX_FINISHED)) forget(sessionKey, id);

      const command = new Command(request, scope, (starting) => startTree(starting, scope));
      sessions.set(sessionKey, (sessions.get(sessionKey) ?? new Map()).set(command.id, command));
      const abort = () => void command.stop("aborted");
      const expire = () => void command.stop(`timed out after ${request.timeoutSeconds} s`);
      const timer = setTimeout(expire, Math.min(request.timeoutSeconds * 1000, MAX_TIMER_MS)).unref();
      signal.addEventListener("abort", abort);
      void command.ended.then(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
      });
      return command;
    },

    /** Keeps a background command's output for a while after it ends. */
    keep(sessionKey: string, { id, ended }: Command): void {
      void ended.then(() => setTimeout(forget, Math.min(keepMs, MAX_TIMER_MS), sessionKey, id).unref());
    },

    /** Ends the commands in a workspace, whichever session's they are: a subagent works in its parent's. */
    async vacate(root: string): Promise<void> {
      const commands = [...sessions.keys()].flatMap(of).filter((command) => command.root === root);
      await Promise.all(commands.map((command) => command.stop("killed because its workspace was erased")));
    },

    /** Ends one session's commands, or all of them for good. */
    async close(sessionKey?: string): Promise<void> {
      if (sessionKey === undefined) closed = true;
      const keys = sessionKey === undefined ? [...sessions.keys()] : [sessionKey];
      const commands = keys.flatMap(of);
      for (const key of keys) sessions.delete(key);
      await Promise.all(commands.map((command) => command.stop("killed because its session closed")));
    },
  };
}

export type Commands = ReturnType<typeof createCommands>;
