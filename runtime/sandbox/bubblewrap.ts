import { existsSync } from "node:fs";
import { lstat, readlink, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { SandboxSettings } from "../config/sandbox.ts";
import { contains } from "./paths.ts";
import { baseEnvironment, type Sandbox, scratchBytes, shellFor } from "./sandbox.ts";

const PROGRAMS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/** What programs need of /etc. The rest of it holds the host's accounts and secrets. */
const SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/fonts"];
const NETWORK_SETTINGS = [
  "/etc/resolv.conf",
  "/etc/hosts",
  "/etc/nsswitch.conf",
  "/etc/ssl/certs",
  "/etc/ssl/cert.pem",
  "/etc/pki/tls/certs",
  "/etc/pki/tls/cert.pem",
  // On Fedora and on Arch, the files above are links into these.
  "/etc/pki/ca-trust",
  "/etc/ca-certificates",
];

/** Files of the sandbox's own, without which `whoami`, Python's `getuser` and the name `localhost` would fail. */
const OWN_SETTINGS = {
  "/etc/passwd": `sandbox:x:${process.getuid?.()}:${process.getgid?.()}:Sandbox:/tmp:/bin/sh`,
  "/etc/group": `sandbox:x:${process.getgid?.()}:`,
  "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost",
};

const NODE_FOLDER = "/opt/node/bin";
const PATH = `/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:${NODE_FOLDER}`;

/** Namespaces of its own would let a command shed its read-only mounts. This needs bubblewrap 0.8. */
export const NO_NESTING = ["--unshare-user", "--disable-userns"];

/** The arguments that give a command the host's programs, read-only, and nothing else of the host. */
export async function isolation(): Promise<string[]> {
  const programs = await Promise.all(
    PROGRAMS.map(async (path) => {
      const stats = await lstat(path).catch(() => undefined);
      if (!stats) return [];
      return stats.isSymbolicLink() ? ["--symlink", await readlink(path), path] : ["--ro-bind", path, path];
    }),
  );
  return [
    // As root, bubblewrap keeps every capability unless told, and /proc/sys would be writable without any.
    ...["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"],
    ...["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"],
    ...programs.flat(),
    ...SETTINGS.flatMap(lend),
    ...(isLent(process.execPath) ? [] : ["--ro-bind", process.execPath, `${NODE_FOLDER}/node`]),
  ];
}

/**
 * Each command gets fresh namespaces, and when its first process ends the kernel ends the rest. It has no
 * `--new-session`: the launcher has already parted it from the host's terminal.
 */
export async function bubblewrap(
  { file, hardening }: { file: string; hardening: readonly string[] },
  { network, env, limits }: SandboxSettings,
  { secrets, pathPrepend }: { secrets: readonly string[]; pathPrepend: readonly string[] },
): Promise<Sandbox> {
  const home = /\/s?bin$/.test(homedir()) ? [] : [homedir()];
  const hasBash = existsSync("/bin/bash");
  // bubblewrap copies a file from a descriptor. A terminal's launcher passes none on, so a shell opens them.
  const own = Object.entries(OWN_SETTINGS).filter(([path]) => !(network && NETWORK_SETTINGS.includes(path)));
  const { tmp, shm } = scratchBytes(limits);
  // A bubblewrap too old for `hardening` may lack `--size` too. The watch on memory still counts these folders.
  const scratch = (path: string, bytes: number) => [
    ...(hardening.length > 0 ? ["--size", String(bytes)] : []),
    ...["--tmpfs", path],
  ];
  const opening = [
    // Should the machine run out of memory, the kernel is to end a command and not the host.
    "{ echo 1000 > /proc/self/oom_score_adj; } 2>/dev/null",
    `exec "$0" "$@" ${own.map((_, at) => `${at + 3}<<END`).join(" ")}`,
    ...own.map(([, text]) => `${text}\nEND`),
  ].join("\n");
  const fixed = [
    ...["-c", opening, file],
    ...hardening,
    ...(await isolation()),
    ...[...scratch("/tmp", tmp), ...scratch("/dev/shm", shm), "--remount-ro", "/dev"],
    ...own.flatMap(([path], at) => ["--file", String(at + 3), path]),
    // Images for Node put the application, and so its .env, in /usr/src.
    ...(await covers(["/usr/src", ...home, ...secrets])),
    ...(network ? ["--share-net", ...NETWORK_SETTINGS.flatMap(lend)] : []),
  ];
  return ({ script, workspace: { root, visibleRoot }, folder, readOnly, pty, maxFileBytes }) => ({
    file: "/bin/sh",
    args: [
      ...fixed,
      ...(readOnly === "all"
        ? ["--ro-bind", root, visibleRoot]
        : [
            "--bind",
            root,
            visibleRoot,
            ...readOnly.flatMap((name) => ["--ro-bind", join(root, name), join(visibleRoot, name)]),
          ]),
      ...["--remount-ro", "/", "--chdir", join(visibleRoot, folder), "--"],
      ...shellFor(script, { processes: limits.processes, fileBytes: maxFileBytes }, hasBash),
    ],
    // Not `--clearenv`: bubblewrap's own environment can be read from inside, in /proc/1.
    env: { ...baseEnvironment(pty), HOME: "/tmp", PATH: [...pathPrepend, PATH].join(":"), ...env },
    cwd: "/",
    contained: true,
    needsWatching: true,
  });
}

function lend(path: string): string[] {
  return ["--ro-bind-try", path, path];
}

function isLent(path: string): boolean {
  return PROGRAMS.some((folder) => contains(folder, path) && folder !== path);
}

/** Hides those of `paths` that lie among the host's programs. */
async function covers(paths: readonly string[]): Promise<string[]> {
  const real = await Promise.all(paths.map((path) => realpath(path).catch(() => "")));
  const hidden = [...new Set(real.filter(isLent))];
  const outermost = hidden.filter((path) => !hidden.some((other) => other !== path && contains(other, path)));
  const args = outermost.map(async (path) =>
    (await stat(path)).isDirectory() ? ["--tmpfs", path, "--remount-ro", path] : ["--ro-bind", "/dev/null", path],
  );
  return (await Promise.all(args)).flat();
}
