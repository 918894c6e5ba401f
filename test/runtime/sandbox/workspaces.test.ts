import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { admitMedia } from "../../../runtime/sandbox/media.ts";
import { readPinned } from "../../../runtime/sandbox/pinned-files.ts";
import { scratch } from "../../support/scratch.ts";
import { rig, sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

test("each session has a folder of its own, made by its first write and erased with it", async () => {
  const { toolbox, call, names, stateDir } = rig();
  await names();
  expect(await call("read", { path: "." })).toBe("(empty folder)");
  expect(existsSync(stateDir)).toBe(false);

  const keys = ["a:b", "a/b", "A:B", "..", "../agents", "agent", "x".repeat(5000)];
  for (const session of keys) await call("write", { path: "who", content: session }, { session });
  await toolbox.closeSession("a/b", { erase: true });
  const read = keys.map((session) => call("read", { path: "who" }, { session }).catch(() => "gone"));
  expect(await Promise.all(read)).toEqual(keys.with(1, "gone"));
});

test("a workspace is erased however deep it is, and whatever is locked or linked in it", async () => {
  const { toolbox, call, folder } = rig();
  await call("write", { path: "deep/file", content: "x" });
  const { root } = await toolbox.workspace("chat");
  plant(folder, { "outside/kept": "" });
  symlinkSync(join(folder, "outside"), join(root, "deep/link"));
  mkdirSync(Buffer.concat([Buffer.from(`${root}/deep/`), Buffer.from([0xff])]), 0o500);
  for (let depth = 0; depth < 200; depth++) {
    mkdirSync(join(root, "above"));
    renameSync(join(root, "deep"), join(root, "above", "d".repeat(100)));
    renameSync(join(root, "above"), join(root, "deep"));
  }
  chmodSync(join(root, "deep"), 0o500);
  await toolbox.closeSession("chat", { erase: true });
  expect([existsSync(root), readdirSync(join(folder, "outside"))]).toEqual([false, ["kept"]]);
});

test.each([
  ["session", 4],
  ["agent", 2],
  ["shared", 1],
])("scope %s gives two sessions of two agents %i folders", async (scope, count) => {
  const folder = scratch();
  const boxes = ["one", "two"].map((agentId) => rig({ agentId, defaults: { sandbox: { scope } } }, folder).toolbox);
  const all = await Promise.all(boxes.flatMap((toolbox) => [toolbox.workspace("a"), toolbox.workspace("b")]));
  expect(new Set(all.map(({ root }) => root)).size).toBe(count);
  expect(all[0]!.shared).toBe(scope !== "session");
});

test("erasing a session leaves a shared workspace alone", async () => {
  const { toolbox, call, contents } = sharedRig();
  await call("write", { path: "a", content: "kept" });
  await toolbox.closeSession("chat", { erase: true });
  expect(contents("a")).toBe("kept");
});

test("non-main leaves only the main session outside the sandbox", async () => {
  const { toolbox, root } = sharedRig({ defaults: { sandbox: { mode: "non-main" } } });
  const all = await Promise.all(["main", "agent:main:main", "main:telegram:42"].map((key) => toolbox.workspace(key)));
  expect(all.map(({ visibleRoot }) => visibleRoot)).toEqual([root, root, "/workspace"]);
});

test("with no sandbox, a non-owner in a shared workspace gets no commands", async () => {
  const { names, warnings } = sharedRig({ defaults: { sandbox: { mode: "off" } } });
  expect(await names()).toContain("exec");
  expect(await names({ isOwner: false })).not.toContain("exec");
  expect(warnings).toEqual([expect.stringContaining("not owners")]);
});

test("a workspace that would expose the state or the configuration is refused", async () => {
  const folder = scratch();
  plant(folder, { "bot/config.json5": "{}", file: "" });
  symlinkSync(folder, join(folder, "link"));
  const { toolbox, stateDir } = rig({ configFile: join(folder, "bot/config.json5") }, folder);
  for (const dir of [folder, stateDir, "/", join(folder, "link")]) {
    await expect(toolbox.workspace("a", dir)).rejects.toThrow("contains the state folder");
  }
  await expect(toolbox.workspace("a", join(folder, "bot"))).rejects.toThrow("contains the configuration file");
  await expect(toolbox.workspace("a", join(stateDir, "agents/main"))).rejects.toMatchObject({
    code: "unsafe_workspace",
  });
  await expect(toolbox.workspace("a", join(folder, "file"))).rejects.toThrow("is a file");
  expect((await toolbox.workspace("a", join(stateDir, "workspace"))).shared).toBe(true);
});

test("media is admitted from the web, or from a regular file inside the workspace", async () => {
  const { toolbox, root, folder } = sharedRig();
  plant(folder, { "secret.png": "s", "shared/out/a b.png": "a" });
  symlinkSync(join(folder, "secret.png"), join(root, "link.png"));
  const workspace = await toolbox.workspace("chat");
  const admit = (url: string) => admitMedia(url, workspace);

  expect(await admit("https://example.com/a.png")).toBe("https://example.com/a.png");
  for (const url of [
    "./out/a b.png",
    "/workspace/out/a b.png",
    "file:///workspace/out/a%20b.png",
    `${root}/out/a b.png`,
  ]) {
    expect(readFileSync((await admit(url))!, "utf8")).toBe("a");
  }
  for (const url of ["../secret.png", `file://${folder}/secret.png`, "link.png", "out", "", "none.png", "data:,x"]) {
    expect(await admit(url)).toBeUndefined();
  }
});

test("a real path is not read once a link has taken the place of any part of it", async () => {
  const folder = scratch();
  plant(folder, { "outside/a": "secret" });
  mkdirSync(join(folder, "in"));
  symlinkSync("../outside", join(folder, "in/out"));
  symlinkSync("../outside/a", join(folder, "in/a"));
  for (const path of ["in/out/a", "in/a"]) {
    await expect(readPinned(join(folder, path), 100)).rejects.toMatchObject({ code: "ELOOP" });
  }
});

test("a workspace that holds the agent's keys is refused", async () => {
  const workspace = scratch();
  plant(workspace, { "agent/auth-profiles.json": "{}" });
  const { toolbox } = rig({ agentDir: join(workspace, "agent"), defaults: { workspace } });
  await expect(toolbox.workspace("chat")).rejects.toThrow("contains the keys");
});
