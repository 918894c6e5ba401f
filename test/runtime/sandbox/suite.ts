// What every place that runs commands must do, and what a sandbox must do besides.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { INSTRUCTION_FILES } from "../../../runtime/sandbox/instructions.ts";
import { needs } from "../../support/programs.ts";
import { scratch } from "../../support/scratch.ts";
import { rig, sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A child and a grandchild in a session of its own. Each holds a lock for as long as it lives. */
const TREE = "flock a sh -c 'touch a.up; sleep 100' & setsid flock b sh -c 'touch b.up; sleep 100' & wait";
const isUp = (root: string) => expect(["a.up", "b.up"].every((name) => existsSync(join(root, name)))).toBe(true);
const isGone = (root: string) =>
  expect(["a", "b"].map((name) => spawnSync("flock", ["-n", join(root, name), "true"]).status)).toEqual([0, 0]);

const idOf = (text: string) => /sessionId (\w+)/.exec(text)![1];

export function commandSuite(sandbox: object, available: boolean, what: string) {
  beforeEach((context) => needs(context, available, what));
  const start = (config = {}) => sharedRig({ config, defaults: { sandbox } });

  function startHost(folder: string, workspace: string, command: string, stdio: any = ["pipe", "ignore", "inherit"]) {
    const args = [join(import.meta.dirname, "orphan-host.ts"), folder, JSON.stringify({ workspace, sandbox }), command];
    const host = spawn(process.execPath, [...args], { stdio });
    onTestFinished(() => void host.kill("SIGKILL"));
    return host;
  }

  test("a script is written, run, fixed and run again, by the same paths", async () => {
    const { call, contents, toolbox } = start();
    const { visibleRoot } = await toolbox.workspace("chat");
    await call("write", { path: "bin/sum.sh", content: "ecko $((2 + 3)) > sum.txt\n" });
    await expect(call("exec", { command: "sh sum.sh", workdir: "bin" })).rejects.toThrow(/ecko.*\n.*code 127/);
    await call("edit", { path: `${visibleRoot}/bin/sum.sh`, oldText: "ecko", newText: "echo" });
    const path = await call("exec", { command: "sh sum.sh; realpath sum.txt", workdir: "bin" });
    expect([await call("read", { path }), contents("bin/sum.txt")]).toEqual(["5\n", "5\n"]);
  });

  test("output and errors keep their order, and lose their colours", async () => {
    expect(await start().call("exec", { command: "echo é; echo 2 >&2; printf '\\033[31m3\\033[0m'" })).toBe("é\n2\n3");
  });

  test("/dev/stdout and /dev/stderr can be opened", async () => {
    expect(await start().call("exec", { command: "echo 1 > /dev/stderr; echo 2 | tee /dev/stdout" })).toBe("1\n2\n2");
  });

  test("a flood of output leaves its end", async () => {
    const text = await start().call("exec", { command: "yes | head -c 20000000; echo last", yieldMs: 50_000 });
    expect(text).toMatch(/^\[Truncated: \d+ earlier[\s\S]*y\nlast$/);
    expect(text.length).toBeLessThan(31_000);
  });

  test("the host's environment is not passed on, not even through ~/.bashrc", async () => {
    const home = scratch();
    plant(home, { ".bashrc": "export FROM_PROFILE=canary-value" });
    // Docker's CLI finds its engine through the real home folder.
    if ("mode" in sandbox) vi.stubEnv("HOME", home);
    vi.stubEnv("SHOP_DATABASE", "canary-value");
    onTestFinished(() => void vi.unstubAllEnvs());
    const text = await start().call("exec", { command: "env" });
    expect(text).toContain("PATH=");
    expect(text).not.toContain("canary-value");
  });

  test("a slow command moves to the background, takes input, and is its session's alone", async () => {
    const { call } = start();
    const sessionId = idOf(await call("exec", { command: 'echo ready; read -r a; echo "got $a"; cat', yieldMs: 50 }));
    expect(await call("process", { action: "list" })).toContain(`${sessionId} (running)`);
    expect(await call("process", { action: "list" }, { session: "other" })).toBe("No background commands.");
    await expect(call("process", { action: "kill", sessionId }, { session: "other" })).rejects.toThrow("no command");

    await call("process", { action: "write", sessionId, data: "tea\n", eof: true });
    expect(await call("process", { action: "poll", sessionId, timeout: 30_000 })).toMatch(/got tea\n.*code 0/);
    expect(await call("process", { action: "poll", sessionId })).toContain("no new output");
    expect(await call("process", { action: "log", sessionId })).toMatch(/^ready\ngot tea\n/);
    expect(await call("process", { action: "log", sessionId, offset: 1, limit: 1 })).toMatch(/^got tea\n\[1 of 2/);
  });

  test("without the process tool, exec waits", async () => {
    const { call } = start({ tools: { deny: ["process"], exec: { backgroundMs: 0 } } });
    expect(await call("exec", { command: "cat; sleep 0.1; echo done", background: true })).toBe("done");
  });

  test("a terminal is given on request", async () => {
    const { call } = start();
    const command = "test -t 0 && echo terminal || echo pipe";
    expect([await call("exec", { command }), await call("exec", { command, pty: true })]).toEqual(["pipe", "terminal"]);
  });

  test("a timeout ends the whole tree", async () => {
    const { call, root } = start();
    await expect(call("exec", { command: `echo begun; ${TREE}`, timeout: 2 })).rejects.toThrow(/begun\n.*timed out/);
    isUp(root);
    await eventually(() => isGone(root));
  });

  for (const pty of [false, true]) {
    test.each(["abort", "kill", "closeSession", "close"])(
      `%s ends the whole tree${pty ? " in a terminal" : ""}`,
      async (how) => {
        const { call, root, toolbox } = start();
        const run = new AbortController();
        const sessionId = idOf(await call("exec", { command: TREE, background: true, pty }, { signal: run.signal }));
        await eventually(() => isUp(root));
        if (how === "abort") run.abort();
        if (how === "kill") expect(await call("process", { action: "kill", sessionId })).toContain("killed");
        if (how === "closeSession") await toolbox.closeSession("chat", { erase: false });
        if (how === "close") await toolbox.close();
        await eventually(() => isGone(root));
      },
    );
  }

  test("what a command leaves running ends with it", async () => {
    const { call, root } = start();
    await call("exec", { command: "flock a sh -c 'touch a.up; sleep 100' & until [ -e a.up ]; do sleep 0.01; done" });
    await eventually(() => isGone(root));
  });

  test.each(["is killed", "has nothing left to do"])("the whole tree ends when the host %s", async (how) => {
    const { folder, root } = start();
    const host = startHost(folder, root, TREE);
    await eventually(() => isUp(root));
    if (how === "is killed") host.kill("SIGKILL");
    else host.stdin.end();
    await once(host, "exit");
    await eventually(() => isGone(root));
  });

  test.each([false, true])("a command holds no other command's terminal, with its own: %s", async (pty) => {
    const { call } = start();
    await call("exec", { command: "sleep 100", pty: true, background: true }, { session: "other" });
    expect(await call("exec", { command: "ls -1 /dev/fd", pty })).toBe("0\n1\n2\n3");
  });

  test("a file that the host inherited is not passed on", async () => {
    const { folder, root, contents } = start();
    plant(folder, { log: "canary-value" });
    const log = openSync(join(folder, "log"), "r");
    onTestFinished(() => closeSync(log));
    const stdio = ["pipe", "ignore", "inherit", ...Array(37).fill("ignore"), log];
    startHost(folder, root, "{ cat <&40; } > draft 2>&1; mv draft seen", stdio);
    await eventually(() => expect(contents("seen")).toContain("Bad file descriptor"));
  });

  test("the launcher adds no words of its own", async () => {
    await expect(start().call("exec", { command: "kill -9 $$" })).rejects.toThrow(/^\[Command exited with code 137.]$/);
    await expect(start().call("exec", { command: "-x" })).rejects.toThrow("-x: command not found");
  });

  test("bad requests are refused and leave nothing behind", async () => {
    const { call } = start();
    await expect(call("exec", { command: "ls", workdir: ".." })).rejects.toThrow("outside the workspace");
    await expect(call("exec", { command: "ls", workdir: "nowhere" })).rejects.toThrow("not a folder");
    await expect(call("exec", { command: "x".repeat(200_000) })).rejects.toThrow("Write it to a file");
    await expect(call("exec", { command: "a\0" })).rejects.toThrow("NUL");
    expect(await call("process", { action: "list" })).toBe("No background commands.");
  });
}

export function isolationSuite(sandbox: object) {
  const start = (more = {}) => sharedRig({ defaults: { sandbox: { ...sandbox, ...more } } });
  const guest = { isOwner: false };

  test("a command sees neither the state folder, other sessions' files, nor the host's environment", async () => {
    vi.stubEnv("SHOP_DATABASE", "canary-value");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { call, stateDir, folder, toolbox } = rig({ defaults: { sandbox } });
    plant(folder, { "state/keys.json": "canary-value", "home/.ssh/id": "canary-value" });
    await call("write", { path: "diary", content: "canary-value" }, { session: "other" });
    const other = (await toolbox.workspace("other")).root;
    const paths = `${stateDir}/keys.json ${folder}/home/.ssh/id ${other}/diary ../*/diary /proc/[0-9]*/environ`;
    const text = await call("exec", { command: `cat ${paths}; echo end` });
    expect(text).toMatch(/No such file[\s\S]*end$/);
    expect(text).not.toContain("canary-value");
  });

  test("no process in the sandbox holds another command's terminal", async () => {
    const { call } = start();
    await call("exec", { command: "sleep 100", pty: true, background: true }, { session: "other" });
    const held = await call("exec", { command: "ls -l /proc/[0-9]*/fd; echo end" });
    expect(held).toMatch(/ 1 -> [\s\S]*end$/);
    expect(held).not.toContain("ptmx");
  });

  test("a command reaches no listener on the host", async () => {
    const onConnection = vi.fn();
    const server = createServer(onConnection).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const command = `echo hello > /dev/tcp/127.0.0.1/${(server.address() as AddressInfo).port}`;
    await expect(start().call("exec", { command })).rejects.toThrow(/refused|unreachable/);
    expect(onConnection).not.toHaveBeenCalled();
  });

  test("a command has no capabilities, and can write only to the workspace and /tmp", async () => {
    const command =
      "grep CapEff /proc/self/status; for p in / /usr /etc /proc/sys/kernel/hostname /tmp .; do [ -w $p ] && echo $p; done";
    expect(await start().call("exec", { command })).toMatch(/^CapEff:\s0+\n\/tmp\n\.$/);
  });

  test("workspaceAccess ro lets a command read, and nothing write", async () => {
    const { call, root, names } = start({ workspaceAccess: "ro" });
    plant(root, { "a.txt": "kept" });
    await expect(call("exec", { command: "cat a.txt; echo > a.txt" })).rejects.toThrow(/kept.*Read-only/);
    expect(await names({ model: "openai/gpt-5" })).toEqual(["read", "exec", "process", "memory_search", "memory_get"]);
  });

  test("workspaceAccess none gives a scratch folder in place of the workspace", async () => {
    const { call, root } = start({ workspaceAccess: "none" });
    plant(root, { "a.txt": "kept" });
    expect(await call("exec", { command: "echo hi > b.txt; ls" })).toBe("b.txt");
    expect([await call("read", { path: "b.txt" }), readdirSync(root)]).toEqual(["hi\n", ["a.txt"]]);
  });

  test("a link swapped by a running command takes no file tool outside", async () => {
    const { call, folder, root } = start();
    plant(folder, { "outside/note": "canary-value" });
    plant(root, { "d/note": "inside" });
    const command = `ln -s ${folder}/outside link; while :; do mv -T d real; mv -T link d; mv -T d link; mv -T real d || rm -rf d; done`;
    await call("exec", { command, background: true });
    const seen = new Set<string>();
    for (let round = 0; round < 150 || !seen.has("refused"); round++) {
      seen.add(await call("read", { path: "d/note" }).catch(() => "refused"));
      await call("write", { path: "d/new", content: "x" }).catch(() => {});
    }
    expect(seen).not.toContain("canary-value");
    expect(readdirSync(join(folder, "outside"))).toEqual(["note"]);
  });

  test("a non-owner's command changes and creates ordinary files, but no instruction", async () => {
    const { call, root, contents } = start();
    plant(root, { "AGENTS.md": "rules" });
    const each = "echo x > $f; rm -f $f; echo x > new; mv -f new $f; mv $f moved; ln $f hard && echo x > hard";
    const command = `for f in ${INSTRUCTION_FILES.join(" ")}; do ${each}; done; mkdir -p skills/a; rmdir skills; rm -f new; echo ok > out`;
    await call("exec", { command }, guest);
    expect([readdirSync(root).sort(), contents("AGENTS.md"), contents("out")]).toEqual([
      ["AGENTS.md", "out"],
      "rules",
      "ok\n",
    ]);

    await call("exec", { command: "echo new > SOUL.md" });
    expect(contents("SOUL.md")).toBe("new\n");
  });

  test("an owner can write instructions while a non-owner's command runs", async () => {
    const { call, contents, toolbox } = start();
    const sessionId = idOf(await call("exec", { command: "read -r _; echo x > SOUL.md", background: true }, guest));
    await call("write", { path: "SOUL.md", content: "calm" });
    await call("process", { action: "write", sessionId, data: "\n" }, guest);
    expect(await call("process", { action: "poll", sessionId, timeout: 30_000 }, guest)).toContain("Read-only");
    await toolbox.close();
    expect(contents("SOUL.md")).toBe("calm");
  });

  test("replacing an instruction on the host ends a non-owner's command", async () => {
    const { call, root } = start();
    const sessionId = idOf(await call("exec", { command: "touch up; sleep 100", background: true }, guest));
    await eventually(() => expect(existsSync(join(root, "up"))).toBe(true));
    plant(root, { draft: "rules" });
    renameSync(join(root, "draft"), join(root, "AGENTS.md"));
    expect(await call("process", { action: "poll", sessionId, timeout: 30_000 }, guest)).toContain("were replaced");
  });

  test("a non-owner's command changes neither a linked instruction nor its target", async () => {
    const { call, root, contents } = start();
    plant(root, { "docs/rules.md": "rules" });
    symlinkSync("docs/rules.md", join(root, "AGENTS.md"));
    await call("exec", { command: "echo x > docs/rules.md; rm AGENTS.md; true" }, guest);
    expect(contents("AGENTS.md")).toBe("rules");
  });

  test("a non-owner cannot type into an owner's command", async () => {
    const { call } = start();
    const sessionId = idOf(await call("exec", { command: "sh", background: true }));
    await expect(call("process", { action: "write", sessionId, data: "ls\n" }, guest)).rejects.toThrow("only an owner");
  });
}
