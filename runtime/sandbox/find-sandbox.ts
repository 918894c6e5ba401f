// Being installed proves nothing: kernels forbid user namespaces, and engines are stopped. So each is tried, once.
import { execFile } from "node:child_process";
import { access, constants } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../config/error.ts";
import type { SandboxSettings } from "../config/sandbox.ts";
import { bubblewrap, isolation, NO_NESTING } from "./bubblewrap.ts";
import { docker } from "./docker.ts";
import type { Sandbox } from "./sandbox.ts";

const PROBE_TIMEOUT_MS = 10_000;

const probes = new Map<string, Promise<{ file: string; output: string }>>();

/** The first back end that works, or why none does. `secrets` are host paths to keep hidden. Never rejects. */
export async function findSandbox(
  settings: SandboxSettings,
  options: { secrets: readonly string[]; pathPrepend: readonly string[] },
): Promise<{ sandbox?: Sandbox; problems: string[] }> {
  const backends = {
    async bubblewrap() {
      const trial = [...(await isolation()), "/bin/sh", "-c", ":"];
      const tryWith = async (hardening: string[]) => ({
        ...(await probe("bwrap", [...hardening, ...trial])),
        hardening,
      });
      return bubblewrap(await tryWith(NO_NESTING).catch(() => tryWith([])), settings, options);
    },
    async docker() {
      const { file, output } = await probe("docker", ["info", "--format", "{{.OSType}} {{.SecurityOptions}}"]);
      if (!output.startsWith("linux")) throw new Error("no engine for Linux containers answers");
      return docker(file, settings, {
        rootless: output.includes("rootless"),
        remapsUsers: output.includes("name=userns"),
      });
    },
  };
  const problems: string[] = [];
  for (const name of settings.backend === "auto" ? (["bubblewrap", "docker"] as const) : [settings.backend]) {
    try {
      return { sandbox: await backends[name](), problems };
    } catch (error) {
      const { stderr } = error as { stderr?: string };
      problems.push(`${name}: ${(stderr?.trim() || messageOf(error)).split("\n")[0]?.slice(0, 200)}`);
    }
  }
  return { problems };
}

function probe(program: string, args: readonly string[]) {
  const { PATH = "" } = process.env;
  async function run() {
    const file = await locate(program, PATH);
    const { stdout } = await promisify(execFile)(file, args, {
      timeout: PROBE_TIMEOUT_MS,
      killSignal: "SIGKILL",
    });
    return { file, output: stdout };
  }
  const key = JSON.stringify([program, args, PATH]);
  const result = probes.get(key) ?? run();
  probes.set(key, result);
  return result;
}

async function locate(program: string, searchPath: string): Promise<string> {
  const files = searchPath
    .split(delimiter)
    .filter(isAbsolute)
    .map((folder) => join(folder, program));
  const found = await Promise.all(
    files.map((file) =>
      access(file, constants.X_OK).then(
        () => file,
        () => undefined,
      ),
    ),
  );
  const file = found.find((candidate) => candidate !== undefined);
  if (file === undefined) throw new Error("not installed");
  return file;
}
