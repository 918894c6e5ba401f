import { MB, type SandboxLimits } from "../config/sandbox.ts";
import type { Workspace } from "./workspace.ts";

export interface Command {
  /** A shell command line. */
  readonly script: string;
  readonly workspace: Workspace;
  /** The working folder, relative to the workspace. */
  readonly folder: string;
  /** Entries of the workspace that the command may not change, or all of it. */
  readonly readOnly: readonly string[] | "all";
  readonly pty: boolean;
  /** No file that it writes can grow past this. */
  readonly maxFileBytes: number;
}

/** A host process to start. It will lead a process group of its own. */
export interface Launch {
  readonly file: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** It and all below it die with its process group and with this process, so it needs no watchdog. */
  readonly contained?: boolean;
  /** Nothing else limits the memory and processes of all that it starts, so they must be watched. */
  readonly needsWatching?: boolean;
  /** A program and its arguments that end whatever killing the process tree would leave behind. */
  readonly cleanUp?: readonly string[];
}

/** A place to run commands: bubblewrap, Docker, or the host itself. */
export type Sandbox = (command: Command) => Launch;

/** Node passes on what is not marked to close: files that the host inherited, and other commands' terminals. */
const CLOSE_THE_REST = `
  for fd in /dev/fd/*; do
    fd=\${fd##*/}
    case $fd in [3-9] | [1-9][0-9]*) eval "exec $fd>&-" ;; esac
  done`;

/** Without `--norc`, bash takes a socket on its input for a remote login and reads ~/.bashrc, secrets and all. */
const BASH = "/bin/bash --norc -c --";

/**
 * Node's pipes are sockets, which Linux will not open as /dev/stdout or /dev/stderr, so `cat` relays a real pipe.
 * It ends with the command, unless something left running holds the pipe: that gets a second.
 */
const RUN = `
  [ -S /proc/self/fd/1 ] || exec ${BASH} "$1"
  exec 3> >(exec cat); relay=$!
  exec >/dev/null 2>&1
  ${BASH} "$1" >&3 2>&3 3>&-; status=$?
  exec 3>&-
  { sleep 1; kill $relay; } &
  wait $relay; exit $status`;

/** What the kernel holds a command to. */
interface ResourceLimits {
  readonly fileBytes?: number;
  /** Linux counts them by user namespace, and exempts root. */
  readonly processes?: number;
}

/** A limit fails to be set only where a lower one is in force. bash counts files in KB, and sh in blocks of 512 bytes. */
function ulimits({ fileBytes, processes }: ResourceLimits, shell: "bash" | "sh"): string {
  const limits = {
    c: 0,
    f: fileBytes && Math.floor(fileBytes / (shell === "bash" ? 1024 : 512)),
    u: shell === "bash" ? processes : undefined,
  };
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  return given.map(([flag, value]) => `ulimit -${flag} ${value} 2>/dev/null; `).join("");
}

/** bash where there is one, with errors and output in the order written. Knowing that there is saves a process. */
export function shellFor(script: string, limits: ResourceLimits = {}, hasBash = false): [string, ...string[]] {
  const inBash = `exec 2>&1; ${ulimits(limits, "bash")}${CLOSE_THE_REST}${RUN}`;
  const launcher = `
    [ -x /bin/bash ] || { ${ulimits(limits, "sh")}exec /bin/sh -c -- "$1" 2>&1; }
    exec ${BASH} '${inBash}' bash "$1"`;
  return hasBash ? ["/bin/bash", "--norc", "-c", inBash, "bash", script] : ["/bin/sh", "-c", launcher, "sh", script];
}

/** /dev/shm is a quarter as large as /tmp. */
export function scratchBytes({ tmpMb }: SandboxLimits): { tmp: number; shm: number } {
  return { tmp: tmpMb * MB, shm: (tmpMb * MB) / 4 };
}

/** Nothing here pages or prompts unless it has a terminal. */
export function baseEnvironment(pty: boolean): Record<string, string> {
  return { LANG: "C.UTF-8", TERM: pty ? "xterm-256color" : "dumb", PAGER: "cat" };
}
