import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { scratch } from "./scratch.ts";

/** Node's arguments for running the `pi-reactor` command from source. */
export const COMMAND = [fileURLToPath(new URL("../../runtime/cli/main.ts", import.meta.url))];

/** Starts Node, and kills it when the test ends. `output` fills as it runs. With no `input`, stdin stays open. */
export function startNode(
  args: string[],
  { env = {}, input, cwd }: { env?: object; input?: string; cwd?: string } = {},
) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  if (input !== undefined) child.stdin.end(input);
  return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export const startCli: typeof startNode = (args, options) => startNode([...COMMAND, ...args], options);

export const cli = (...args: Parameters<typeof startNode>) => startCli(...args).ended;

export function configFile(config: object) {
  const file = join(scratch(), "config.json5");
  writeFileSync(file, JSON.stringify(config));
  return file;
}
