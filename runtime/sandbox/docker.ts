import { randomUUID } from "node:crypto";
import { join, posix } from "node:path";
import type { SandboxSettings } from "../config/sandbox.ts";
import { baseEnvironment, type Sandbox, scratchBytes, shellFor } from "./sandbox.ts";

/** The CLI copies these from its own configuration, passwords and all, unless they are given. */
const NO_PROXIES = Object.fromEntries(
  ["http", "https", "ftp", "all", "no"]
    .flatMap((kind) => [`${kind}_proxy`, `${kind.toUpperCase()}_PROXY`])
    .map((name) => [name, ""]),
);

/** Variables that would steer the CLI itself. */
const READ_BY_CLI = /^(HOME|PATH|(DOCKER|SSH|SSL|XDG|LD|DYLD)_.*|.*_PROXY)$/i;

/** What `docker info` lists among its security options. */
interface Engine {
  readonly rootless: boolean;
  readonly remapsUsers: boolean;
}

/** One container a command, so that removing it ends everything that the command started. */
export function docker(file: string, settings: SandboxSettings, { rootless, remapsUsers }: Engine): Sandbox {
  const { image, cpus, network = settings.network ? "bridge" : "none" } = settings.docker;
  const { pidsLimit = settings.limits.processes, memory = `${settings.limits.memoryMb}m` } = settings.docker;
  const { tmp, shm } = scratchBytes(settings.limits);
  // Files must belong to the host's user. A rootless engine maps the container's root to that user.
  const user = rootless ? "0:0" : `${process.getuid?.() ?? 1000}:${process.getgid?.() ?? 1000}`;
  // Any user of the machine can read a command line, so the values of `sandbox.env` go by the CLI's environment.
  const unlisted = Object.fromEntries(Object.entries(settings.env).filter(([name]) => !READ_BY_CLI.test(name)));
  const variable = ([name, value]: [string, string]) => [
    "--env",
    Object.hasOwn(unlisted, name) ? name : `${name}=${value}`,
  ];

  return ({ script, workspace: { root, visibleRoot }, folder, readOnly, pty, maxFileBytes }) => {
    const name = `pi-reactor-${randomUUID()}`;
    const [shell, ...shellArgs] = shellFor(script);
    const env = { ...NO_PROXIES, ...baseEnvironment(pty), HOME: "/tmp", ...settings.env };
    const kept = readOnly === "all" ? [] : readOnly;
    return {
      file,
      args: [
        ...["run", "--rm", "--init", "--interactive", ...(pty ? ["--tty"] : []), "--name", name],
        ...["--network", network, "--read-only", "--log-driver", "none"],
        ...["--tmpfs", `/tmp:exec,mode=1777,size=${tmp}`, "--shm-size", String(shm)],
        ...["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", user],
        // Mapped to a subordinate id, that user could not open the workspace.
        ...(remapsUsers ? ["--userns", "host"] : []),
        ...["--pids-limit", String(pidsLimit), "--ulimit", `fsize=${maxFileBytes}`, "--oom-score-adj", "1000"],
        // The second is memory and swap together.
        ...["--memory", String(memory), "--memory-swap", String(memory)],
        ...(cpus === undefined ? [] : ["--cpus", String(cpus)]),
        ...mount(root, visibleRoot, readOnly === "all"),
        ...kept.flatMap((entry) => mount(join(root, entry), posix.join(visibleRoot, entry), true)),
        ...Object.entries(env).flatMap(variable),
        ...["--workdir", posix.join(visibleRoot, folder), "--entrypoint", shell, image, ...shellArgs],
      ],
      // The CLI needs the host's environment to find its engine. The container gets only `--env`.
      env: { ...process.env, ...unlisted },
      cleanUp: [file, "rm", "--force", "--volumes", name],
    };
  };
}

/** `--mount` is a line of CSV, so a path with a comma in it must be quoted. */
function mount(source: string, target: string, readOnly: boolean): string[] {
  const fields = ["type=bind", `source=${source}`, `target=${target}`, ...(readOnly ? ["readonly"] : [])];
  return [
    "--mount",
    fields.map((field) => (/[",\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join(","),
  ];
}
