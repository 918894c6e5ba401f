import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { rig, sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

afterEach(() => void vi.unstubAllEnvs());

/** Leaves on the PATH only a `docker` that records its arguments, and a `bwrap` that the kernel refuses. */
function fakeDocker(info = "echo 'linux [name=seccomp]'", run = "echo ran") {
  const bin = scratch();
  plant(bin, {
    docker: `#!/bin/sh\nprintf '%s\\0' "$@" > "${bin}/$1.args"\ncase $1 in\ninfo) echo >> "${bin}/probes"; ${info};;\nrun) ${run};;\nesac`,
    bwrap: "#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1",
  });
  for (const name of ["docker", "bwrap"]) chmodSync(join(bin, name), 0o755);
  symlinkSync("/bin/sleep", join(bin, "sleep"));
  vi.stubEnv("PATH", bin);
  const argsOf = (verb: string) =>
    readFileSync(join(bin, `${verb}.args`), "utf8")
      .split("\0")
      .slice(0, -1);
  const valuesOf = (flag: string) => argsOf("run").filter((_, at, args) => args[at - 1] === flag);
  return { bin, argsOf, valuesOf };
}

const auto = { defaults: { sandbox: { backend: "auto" } } };

test("where bubblewrap fails, a command runs in a locked-down container", async () => {
  const { argsOf, valuesOf } = fakeDocker();
  vi.stubEnv("SHOP_DATABASE", "canary-value");
  const { call, root } = sharedRig(auto);
  expect(await call("exec", { command: "echo '$HOME'" })).toBe("ran");

  const args = argsOf("run");
  expect(args).toEqual(expect.arrayContaining(["--rm", "--init", "--interactive", "--read-only"]));
  expect(["--network", "--cap-drop", "--security-opt", "--user", "--workdir", "--mount"].flatMap(valuesOf)).toEqual([
    "none",
    "ALL",
    "no-new-privileges",
    `${process.getuid!()}:${process.getgid!()}`,
    "/workspace",
    `type=bind,source=${root},target=/workspace`,
  ]);
  expect(args.slice(-7, -3)).toEqual(["--entrypoint", "/bin/sh", "debian:stable-slim", "-c"]);
  expect(args.at(-1)).toBe("echo '$HOME'");
  expect(["--memory", "--memory-swap", "--pids-limit", "--tmpfs", "--shm-size"].flatMap(valuesOf)).toEqual([
    ...["2048m", "2048m", "512", `/tmp:exec,mode=1777,size=${2 ** 30}`, String(2 ** 28)],
  ]);
  expect(valuesOf("--ulimit")).toEqual([expect.stringMatching(/^fsize=[1-9]\d+$/)]);
  expect(valuesOf("--env")).toContain("HTTPS_PROXY=");
  expect(args.join(" ")).not.toContain("canary-value");
});

test("settings, a rootless engine and a path with a comma reach the command line", async () => {
  const { valuesOf } = fakeDocker("echo 'linux [name=rootless]'");
  const workspace = join(scratch(), "a,b");
  const docker = { image: "node:22", network: "lab", memory: "1g", cpus: 1.5 };
  const { call } = rig({ defaults: { workspace, sandbox: { backend: "docker", workspaceAccess: "ro", docker } } });
  await call("exec", { command: "true" });
  expect(["--network", "--memory", "--cpus", "--user", "/bin/sh", "--mount"].flatMap(valuesOf)).toEqual([
    ...["lab", "1g", "1.5", "0:0", "node:22"],
    `type=bind,"source=${workspace}",target=/workspace,readonly`,
  ]);
});

test("sandbox.env stays off the command line, and an engine's mapping of users is turned off", async () => {
  const { argsOf, valuesOf } = fakeDocker("echo 'linux [name=userns]'", 'echo "$SHOP_TOKEN $HOME"');
  const env = { SHOP_TOKEN: "canary-value", HOME: "/workspace" };
  const { call } = rig({ defaults: { sandbox: { backend: "docker", env } } });
  expect(await call("exec", { command: "true" })).toBe(`canary-value ${process.env.HOME}`);
  expect(valuesOf("--env")).toEqual(expect.arrayContaining(["SHOP_TOKEN", "HOME=/workspace"]));
  expect(argsOf("run").join(" ")).not.toContain("canary-value");
  expect(valuesOf("--userns")).toEqual(["host"]);
});

test("a non-owner gets each instruction mounted read-only", async () => {
  const { valuesOf } = fakeDocker();
  const { call, root } = sharedRig(auto);
  await call("exec", { command: "true" }, { isOwner: false });
  expect(valuesOf("--mount")).toHaveLength(10);
  expect(valuesOf("--mount")).toContain(`type=bind,source=${root}/skills,target=/workspace/skills,readonly`);
});

test("closing removes the container, since killing the CLI would leave it running", async () => {
  const { bin, argsOf, valuesOf } = fakeDocker(undefined, 'echo > "$0.up"; sleep 100');
  const { call, toolbox } = sharedRig(auto);
  await call("exec", { command: "sleep 100", background: true });
  await vi.waitFor(() => expect(existsSync(join(bin, "docker.up"))).toBe(true), 30_000);
  await toolbox.close();
  expect(argsOf("rm")).toEqual(["rm", "--force", "--volumes", ...valuesOf("--name")]);
});

test("where no sandbox works, exec and process are left out with one warning, after one probe", async () => {
  const { bin } = fakeDocker("echo 'Cannot connect to the Docker daemon' >&2; exit 1");
  const { names, warnings } = rig(auto);
  expect(await names()).toEqual(["read", "write", "edit", "memory_search", "memory_get"]);
  await names({ isOwner: false });
  await rig(auto).names();
  expect(warnings).toEqual([expect.stringMatching(/No permissions.*Cannot connect.*Install bubblewrap/)]);
  expect(readFileSync(join(bin, "probes"), "utf8")).toBe("\n");
});
