// Starts a process so that it, and all that it starts, can be ended: on request, when it exits, and when we die.
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { waitUpTo } from "../async/timeout.ts";
import { loadOptional } from "../config/optional-package.ts";
import type { Launch } from "./sandbox.ts";

/** How long to wait for a pipe that an escaped daemon holds open, and for a stuck clean-up. */
const DRAIN_MS = 1000;
const CLEAN_UP_MS = 10_000;

/**
 * Waits for its input to close, as it also does if this process is killed. Then it kills the group `$1` and every
 * descendant that has left the group, and runs the rest of its arguments.
 */
const WATCHDOG = `
  read -r _
  group=$1; shift
  kill -s STOP -- "-$group"
  tree=$(ps -A -o pid= -o ppid= -o pgid= | awk -v group="$group" '
    { parent[$1] = $2; if ($3 == group) doomed[$1] = 1 }
    END {
      do {
        grew = 0
        for (pid in parent) if (!(pid in doomed) && (parent[pid] in doomed)) { doomed[pid] = 1; grew = 1 }
      } while (grew)
      for (pid in doomed) print pid
    }')
  kill -s KILL -- "-$group" $tree
  [ $# -eq 0 ] || exec "$@"`;

/** Unless it has a terminal, it does not keep this process alive: whoever waits for it must. */
export interface ProcessTree {
  /** Of its first process. */
  readonly pid: number;
  /** The exit code, or 128 plus the signal, once the tree is gone and its output read. Never rejects. */
  readonly ended: Promise<number>;
  write(text: string): void;
  endInput(): void;
  /** Resolves as `ended` does. */
  kill(): Promise<number>;
}

type Listener = (text: string) => void;

export async function startPiped(launch: Launch, onOutput: Listener, onError = onOutput): Promise<ProcessTree> {
  const child = spawn(launch.file, launch.args, { env: launch.env, cwd: launch.cwd, detached: true });
  if (child.pid === undefined) throw await new Promise((resolve) => child.once("error", resolve));
  child.stdout.setEncoding("utf8").on("data", onOutput);
  child.stderr.setEncoding("utf8").on("data", onError);
  letGo(child);

  const endTree = watch(child.pid, launch);
  const closed = new Promise((resolve) => child.once("close", resolve));
  const exited = new Promise<number>((resolve) => {
    child.once("exit", (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
  });
  const ended = exited.then(async (code) => {
    await endTree();
    await waitUpTo(DRAIN_MS, closed);
    for (const pipe of child.stdio) pipe?.destroy();
    return code;
  });
  return {
    pid: child.pid,
    ended,
    write: (text) => void child.stdin.write(text),
    endInput: () => void child.stdin.end(),
    kill: () => killing(endTree, ended),
  };
}

export async function startInTerminal(launch: Launch, onOutput: Listener): Promise<ProcessTree> {
  const pty = await loadOptional("@lydell/node-pty", "A command with a terminal", () => import("@lydell/node-pty"));
  const terminal = pty.spawn(launch.file, [...launch.args], { env: launch.env, cwd: launch.cwd, cols: 120, rows: 30 });
  terminal.onData(onOutput);
  const endTree = watch(terminal.pid, launch);
  const ended = new Promise<number>((resolve) => {
    terminal.onExit(({ exitCode, signal }) => void endTree().then(() => resolve(signal ? 128 + signal : exitCode)));
  });
  return {
    pid: terminal.pid,
    ended,
    write: (text) => terminal.write(text),
    endInput: () => terminal.write("\x04"),
    kill() {
      // The fork may not have made its own group yet.
      if (launch.contained) terminal.kill("SIGKILL");
      return killing(endTree, ended);
    },
  };
}

/** Gives the function that ends the tree. It acts once, as the group's id may later be another's. */
function watch(group: number, launch: Launch): () => Promise<void> {
  const watchdog = launch.contained ? undefined : startWatchdog(group, launch);
  let ending: Promise<void> | undefined;
  async function end() {
    await watchdog?.();
    try {
      process.kill(-group, "SIGKILL");
    } catch {
      // The group is already empty.
    }
  }
  return () => (ending ??= end());
}

function startWatchdog(group: number, { cleanUp = [] }: Launch): () => Promise<void> {
  const args = ["-c", WATCHDOG, "pi-reactor-watchdog", String(group), ...cleanUp];
  const watchdog = spawn("/bin/sh", args, { cwd: "/", detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const done = new Promise((resolve) => watchdog.once("exit", resolve).once("error", resolve));
  letGo(watchdog);
  return () => {
    watchdog.stdin?.destroy();
    return waitUpTo(CLEAN_UP_MS, done);
  };
}

/** Holds the event loop open while a tree that was let go is dying. */
async function killing(endTree: () => Promise<void>, ended: Promise<number>): Promise<number> {
  await waitUpTo(CLEAN_UP_MS + DRAIN_MS, Promise.all([endTree(), ended]));
  return Promise.race([ended, 128 + constants.signals.SIGKILL]);
}

/** A broken pipe only means that the process has ended, which `exit` reports. */
function letGo(child: ChildProcess): void {
  child.unref();
  for (const pipe of child.stdio ?? []) (pipe as Socket | null)?.on("error", () => {}).unref();
}
