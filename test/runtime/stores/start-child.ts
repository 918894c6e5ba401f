import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const script = fileURLToPath(new URL("child.ts", import.meta.url));

/** Starts a scene of child.ts, under `ulimit <limit>` if one is given. */
export function startChild(args: readonly string[], limit?: string) {
  const shell = `${limit ? `ulimit ${limit} && ` : ""}exec "$@"`;
  const child = spawn("sh", ["-c", shell, "sh", process.execPath, script, ...args], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    exited: once(child, "exit").then(([code]) => code),
    next: async () => JSON.parse((await lines.next()).value),
    proceed: () => void child.stdin.write("\n"),
    signal: (name: NodeJS.Signals) => void child.kill(name),
  };
}
