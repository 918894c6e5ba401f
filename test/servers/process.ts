import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { retry } from "../../runtime/async/retry.ts";

export function onPath(program: string): string | undefined {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));
  return candidates.find((path) => existsSync(path));
}

export interface ServerProcess extends AsyncDisposable {
  readonly url: string;
  /** All that it has printed. */
  log(): string;
  /** Kills it, with the processes that it started. */
  kill(): Promise<void>;
}

interface Launch {
  readonly program: string;
  readonly port: number;
  /** A path that answers with 200 once it is ready. */
  readonly health: string;
  /** `home` is an empty folder, which is removed with the server. */
  prepare(home: string): { args: string[]; env?: object };
}

export async function startServer({ program, port, health, prepare }: Launch): Promise<ServerProcess> {
  const home = mkdtempSync(join(tmpdir(), "pi-reactor-server-"));
  const { args, env } = prepare(home);
  const child = spawn(program, args, {
    env: { PATH: process.env.PATH, HOME: home, OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1", ...env },
    detached: true,
  });
  let log = "";
  for (const output of [child.stdout, child.stderr]) {
    output.setEncoding("utf8").on("data", (text) => {
      log += text;
    });
  }
  const closed = once(child, "close");
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const url = `http://127.0.0.1:${port}`;

  async function kill() {
    if (isRunning()) process.kill(-child.pid!, "SIGKILL");
    await closed;
    rmSync(home, { recursive: true, force: true });
  }

  async function checkHealth() {
    const response = await fetch(url + health);
    if (!response.ok) throw new Error(await response.text());
  }

  try {
    await retry(checkHealth, { firstMs: 20, maxMs: 200, withinMs: 50_000, when: isRunning });
  } catch (cause) {
    await kill();
    throw new Error(`${program} did not start:\n${log}`, { cause });
  }
  return { url, log: () => log, kill, [Symbol.asyncDispose]: kill };
}
