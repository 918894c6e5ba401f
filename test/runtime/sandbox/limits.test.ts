// Every command here would end by itself, well within what a small machine has, if its limit did nothing.
import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeEach, expect, test } from "vitest";
import { startBot } from "../../support/bot.ts";
import { needs } from "../../support/programs.ts";
import { scratch } from "../../support/scratch.ts";
import { hasBubblewrap, rig, sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

beforeEach((context) => needs(context, hasBubblewrap, "bubblewrap"));

function limited(limits: object, start: typeof rig = rig) {
  const made = start({ defaults: { sandbox: { limits } } });
  const exec = (command: string, session = "chat") => made.call("exec", { command, yieldMs: 60_000 }, { session });
  return { ...made, exec };
}

const fill = (file: string, mb: number) => `head -c ${mb}M /dev/zero > ${file}`;
const hold = (mb: number, seconds = 20) =>
  `node -e 'b = Buffer.alloc(${mb} << 20, 1); setTimeout(() => b, ${seconds}e3)'`;

test("node, with WebAssembly and workers, fits in the default limits", async () => {
  const script = `
    new WebAssembly.Memory({ initial: 1, maximum: 65536 });
    const held = Buffer.alloc(200 << 20, 1);
    const workers = Array.from({ length: 8 }, () => new worker_threads.Worker("setTimeout(() => {}, 500)", { eval: true }));
    Promise.all(workers.map((worker) => events.once(worker, "exit"))).then(() => console.log(6 * 7));`;
  expect(await limited({}).exec(`node -e '${script}'`)).toBe("42");
});

test("python's multiprocessing and a C build fit in the default limits", async (context) => {
  needs(context, existsSync("/usr/bin/python3") && existsSync("/usr/bin/cc"), "python3 and a C compiler");
  const { exec } = limited({});
  const pool = "import multiprocessing as m; print(sum(m.Pool(4).map(abs, [-20, -22])))";
  expect(await exec(`python3 -c '${pool}'`)).toBe("42");
  await expect(exec("echo 'int main() { return 42; }' > a.c && cc a.c && ./a.out")).rejects.toThrow("code 42");
});

test("/tmp and /dev/shm are bounded, and nothing else outside the workspace takes a file", async () => {
  expect(await limited({}).exec("df -m --output=size /tmp /dev/shm | xargs")).toBe("1M-blocks 1024 256");
  const { exec } = limited({ tmpMb: 4 });
  await expect(exec(fill("/tmp/a", 5))).rejects.toThrow("No space left");
  await expect(exec(fill("/dev/shm/a", 2))).rejects.toThrow("No space left");
  const writable = "for p in / /dev /dev/pts /usr/src /etc; do touch $p/a 2>/dev/null && echo $p; done; echo end";
  expect(await exec(writable)).toBe("end");
});

test("a file stops at its limit, in a command and in a file tool", async () => {
  const { exec, call } = limited({ fileMb: 1 });
  await expect(exec(fill("a", 3))).rejects.toThrow("a file may hold 1 MB");
  expect(await exec("wc -c < a")).toBe(String(2 ** 20));
  await expect(call("write", { path: "b", content: "b".repeat(2 ** 20 + 1) })).rejects.toThrow("may hold 1 MB");
});

test.each(["sleep 20", "true"])("many files stop at the workspace's limit, before %s", async (rest) => {
  const { exec, call } = limited({ workspaceMb: 8 });
  await exec(fill("earlier", 2));
  await new Promise((resolve) => setTimeout(resolve, 50));
  const command = `echo note > small; for n in 1 2 3 4; do ${fill("$n", 4)}; done; ${rest}`;
  await expect(exec(command)).rejects.toThrow(/the workspace may hold 8 MB.*removed: \d/);
  expect(Number(await exec("test -s earlier -a -s small && du -sk | cut -f1"))).toBeLessThanOrEqual(8192);
  expect(await call("write", { path: "a", content: "a" }, { session: "other" })).toMatch(/^Wrote/);
});

test("so do small files", async () => {
  const { exec } = limited({ workspaceMb: 2 });
  await expect(exec("for n in $(seq 60); do head -c 100K /dev/zero > $n; done")).rejects.toThrow("removed");
  expect(Number(await exec("du -sk | cut -f1"))).toBeLessThanOrEqual(2052);
});

test("in a full workspace nothing grows, but a command can make room", async () => {
  const { exec, call, toolbox } = limited({ workspaceMb: 1 });
  plant((await toolbox.workspace("chat")).root, { big: "x".repeat(2_000_000), note: "a long note" });
  await expect(call("write", { path: "new", content: "a" })).rejects.toThrow("the workspace may hold 1 MB");
  await expect(exec("echo a > new")).rejects.toThrow("the workspace may hold 1 MB");
  expect(await call("write", { path: "note", content: "short" })).toMatch(/^Wrote/);
  await exec("rm big");
  expect(await call("write", { path: "new", content: "a" })).toMatch(/^Wrote/);
});

test("in a shared workspace, only files that the command created are removed", async () => {
  const { exec, toolbox } = limited({ workspaceMb: 8 }, sharedRig);
  const { root } = await toolbox.workspace("chat");
  plant(root, { theirs: "x".repeat(2 ** 21) });
  await new Promise((resolve) => setTimeout(resolve, 50));
  await expect(exec(`touch theirs; for n in 1 2 3 4 5; do ${fill("$n", 1)}; ${fill("$n$n", 1)}; done`)).rejects.toThrow(
    "removed",
  );
  expect(readdirSync(root)).toContain("theirs");
});

test.each([
  ["one process", hold(300)],
  ["several processes", `for n in 1 2 3 4; do ${hold(90)} & done; wait`],
  ["files in /tmp", `${fill("/tmp/a", 280)}; sleep 20`],
])("%s cannot pass the memory limit, and another session goes on", async (_what, command) => {
  const { exec } = limited({ memoryMb: 256 });
  const other = exec(`${hold(50, 1)}; echo done`, "other");
  await expect(exec(command)).rejects.toThrow("may use 256 MB of memory");
  expect(await other).toBe("done");
});

test("memory that forked processes share counts once", async (context) => {
  needs(context, existsSync("/usr/bin/python3"), "python3");
  const script = "import os, time; held = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(1)";
  expect(await limited({ memoryMb: 256 }).exec(`python3 -c "${script}"; echo done`)).toBe("done");
});

test("processes stop at their limit", async () => {
  // The kernel refuses the forks, unless the host is root: then the command is killed.
  const command = "sh -c 'for n in $(seq 60); do sleep 20 & done; wait'";
  await expect(limited({ processes: 30 }).exec(command)).rejects.toThrow(/may have 30 processes|fork/i);
});

test("on a small disk, chats that fill their workspaces leave the stores room", { timeout: 120_000 }, async () => {
  const command = `for n in $(seq 12); do ${fill("$n", 8)}; done`;
  const { config } = await startBot({
    respond: ({ prompt, toolResults: [result] }) =>
      prompt === "Hi" || result ? "Hello." : { toolCalls: [{ name: "exec", arguments: { command } }] },
  });
  const disk = scratch();
  const host = [join(import.meta.dirname, "small-disk-host.ts"), JSON.stringify(config), disk];
  const mount = ["--dev-bind", "/", "/", "--size", String(64 * 2 ** 20), "--tmpfs", disk];
  const { stdout } = await promisify(execFile)("bwrap", [...mount, process.execPath, ...host]);
  const { statuses, freeMb } = JSON.parse(stdout);
  expect(statuses).toEqual(Array(9).fill("answered"));
  expect(freeMb).toBeGreaterThan(4);
  expect(freeMb).toBeLessThan(32);
});
