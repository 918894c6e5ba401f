// The commands that an agent's sessions have started. Each session sees only its own.
import { randomBytes } from "node:crypto";
import { relative } from "node:path";
import { createRoot } from "../sandbox/folder-workspace.ts";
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

interface JobRequest {
  readonly script: string;
  readonly workdir: string;
  readonly pty: boolean;
  readonly timeoutSeconds: number;
}

export class Job {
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
  readonly request: JobRequest;
  readonly byOwner: boolean;

  constructor(request: JobRequest, byOwner: boolean, start: (job: Job) => Promise<ProcessTree>) {
    this.request = request;
    this.byOwner = byOwner;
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

export function createJobs(sandboxFor: (workspace: Workspace) => Promise<Sandbox>, keepMs: number) {
  const sessions = new Map<string, Map<string, Job>>();
  const of = (sessionKey: string) => [...(sessions.get(sessionKey)?.values() ?? [])];
  let closed = false;

  function forget(sessionKey: string, id: string) {
    const jobs = sessions.get(sessionKey);
    if (jobs?.delete(id) && jobs.size === 0) sessions.delete(sessionKey);
  }

  async function launch(job: Job, { workspace, isOwner }: ToolScope): Promise<ProcessTree> {
    const { script, workdir, pty } = job.request;
    const [sandbox] = await Promise.all([sandboxFor(workspace), createRoot(workspace)]);
    const folder = workdir === "." ? "" : relative(workspace.root, await workspace.resolve(workdir));
    if (folder && !(await workspace.stat(workdir))?.isDirectory()) throw new Error(`${workdir} is not a folder.`);

    const breached = () => void job.stop("killed because the agent's instructions were replaced while it ran");
    const needsShield = workspace.shared && workspace.writable && !isOwner;
    const shield = needsShield ? await raiseShield(workspace, breached) : undefined;
    try {
      if (job.stopReason) throw new Error(`The command was ${job.stopReason}.`);
      const readOnly = workspace.writable ? (shield?.readOnly ?? []) : "all";
      const tree = await (pty ? startInTerminal : startPiped)(
        sandbox({ script, workspace, folder, readOnly, pty }),
        (text) => {
          job.output.append(text);
          job.onOutput?.();
        },
      );
      if (shield) void tree.ended.then(shield.lower);
      return tree;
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
    start(request: JobRequest, scope: ToolScope, signal: AbortSignal): Job {
      const { sessionKey } = scope.origin;
      if (closed) throw new Error("The runtime is closed.");
      if (Buffer.byteLength(request.script) > MAX_SCRIPT_BYTES) {
        throw new Error(`A command can be ${MAX_SCRIPT_BYTES} bytes long. Write it to a file and run that.`);
      }
      if (request.script.includes("\0")) throw new Error("A command cannot hold a NUL character.");
      const finished = of(sessionKey).filter((job) => !job.isRunning);
      if (of(sessionKey).length - finished.length >= MAX_RUNNING) {
        throw new Error(`This session already runs ${MAX_RUNNING} commands. Wait for one, or kill it.`);
      }
      for (const { id } of finished.slice(0, -MAX_FINISHED)) forget(sessionKey, id);

      const job = new Job(request, scope.isOwner, (starting) => launch(starting, scope));
      sessions.set(sessionKey, (sessions.get(sessionKey) ?? new Map()).set(job.id, job));
      const abort = () => void job.stop("aborted");
      const expire = () => void job.stop(`timed out after ${request.timeoutSeconds} s`);
      const timer = setTimeout(expire, Math.min(request.timeoutSeconds * 1000, 2 ** 31 - 1)).unref();
      signal.addEventListener("abort", abort);
      void job.ended.then(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
      });
      return job;
    },

    /** Keeps a background command's output for a while after it ends. */
    keep(sessionKey: string, { id, ended }: Job): void {
      void ended.then(() => setTimeout(forget, Math.min(keepMs, 2 ** 31 - 1), sessionKey, id).unref());
    },

    /** Ends one session's commands, or all of them for good. */
    async close(sessionKey?: string): Promise<void> {
      if (sessionKey === undefined) closed = true;
      const keys = sessionKey === undefined ? [...sessions.keys()] : [sessionKey];
      const jobs = keys.flatMap(of);
      for (const key of keys) sessions.delete(key);
      await Promise.all(jobs.map((job) => job.stop("killed because its session closed")));
    },
  };
}

export type Jobs = ReturnType<typeof createJobs>;
