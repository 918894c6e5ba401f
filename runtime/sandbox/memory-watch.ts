// Watches the memory and processes of bubblewrap's commands. A library cannot count on a cgroup, and resource limits
// will not do: they exempt root's processes, and count the 512 MB that Node reserves for each thread and hardly uses.
import { totalmem } from "node:os";
import { MB, type SandboxLimits } from "../config/sandbox.ts";
import type { ProcessTree } from "./process-tree.ts";
import { proportionalBytes, treeUsage } from "./tree-usage.ts";

const EVERY_MS = 100;

interface Watched {
  readonly pid: number;
  readonly session: string;
  readonly limits: SandboxLimits;
  kill(why: string): void;
}

/** The commands of the whole process, since all runtimes in it share one machine. */
const watched = new Set<Watched>();
let next: NodeJS.Timeout | undefined;

/** Calls `kill` once the commands of a session pass its limits, or those of all sessions half the machine's memory. */
export function watchMemory(
  { pid, ended }: ProcessTree,
  session: string,
  limits: SandboxLimits,
  kill: Watched["kill"],
) {
  const command = { pid, session, limits, kill };
  watched.add(command);
  void ended.then(() => watched.delete(command));
  if (!next) next = setTimeout(checkAll, EVERY_MS).unref();
}

async function checkAll(): Promise<void> {
  const machineBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2;
  const sessions = [];
  for (const commands of Map.groupBy(watched, ({ session }) => session).values()) {
    sessions.push(await checkSession(commands, machineBytes));
  }
  if (sum(sessions, "bytes") > machineBytes) largest(sessions, "bytes").killLargest("the machine is short of memory");
  next = watched.size > 0 ? setTimeout(checkAll, EVERY_MS).unref() : undefined;
}

async function checkSession(commands: readonly Watched[], machineBytes: number) {
  const { memoryMb, processes } = (commands[0] as Watched).limits;
  const usages = commands.map(({ pid, kill }) => {
    const usage = treeUsage(pid, processes);
    return { ...usage, kill, bytes: usage.residentBytes + usage.scratchBytes };
  });
  const killLargest = (why: string) => largest(usages, "bytes").kill(why);
  if (sum(usages, "threads") > processes) {
    largest(usages, "threads").kill(`a session's commands may have ${processes} processes and threads`);
  } else if (sum(usages, "bytes") > Math.min(memoryMb * MB, machineBytes)) {
    for (const usage of usages) usage.bytes = (await proportionalBytes(usage)) + usage.scratchBytes;
    if (sum(usages, "bytes") > memoryMb * MB) killLargest(`a session's commands may use ${memoryMb} MB of memory`);
  }
  return { bytes: sum(usages, "bytes"), killLargest };
}

function sum<Key extends string>(all: readonly Record<Key, number>[], key: Key): number {
  return all.reduce((total, one) => total + one[key], 0);
}

function largest<Key extends string, T extends Record<Key, number>>(all: readonly T[], key: Key): T {
  return all.reduce((a, b) => (b[key] > a[key] ? b : a));
}
