import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseConfig } from "../../../runtime/config/load.ts";
import { openStores } from "../../../runtime/open-stores.ts";
import { createNotesReader } from "../../../runtime/prompt/workspace-notes.ts";
import { admitMedia } from "../../../runtime/sandbox/media.ts";
import { joinSharedStorage } from "../../../runtime/sandbox/shared-storage.ts";
import { scratch } from "../../support/scratch.ts";
import { rig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

/** Gives the function that starts a worker's tools. All have the same stores, and each the state folder that it names. */
async function cluster(defaults = {}) {
  const stores = await openStores(parseConfig({}).config, scratch());
  onTestFinished(() => stores.close());
  return async (stateDir = scratch()) => {
    const storage = await joinSharedStorage(stores, stateDir);
    onTestFinished(storage.close);
    return rig({ stateDir, storage, defaults });
  };
}

function waitMinutes(minutes: number) {
  vi.setSystemTime(Date.now() + minutes * 60_000);
  onTestFinished(() => void vi.useRealTimers());
}

test("workers that share the state folder keep their file tools", async () => {
  const [start, stateDir] = [await cluster(), scratch()];
  const [one, two] = await Promise.all([start(stateDir), start(stateDir)]);
  await one.call("write", { path: "a", content: "note" });
  expect(await two.call("read", { path: "a" })).toBe("note");
});

test("workers that share none leave out the file tools, say why, and send no file", async () => {
  const start = await cluster();
  const first = await start();
  await first.call("write", { path: "MEMORY.md", content: "note" });
  for (const { names, warnings, toolbox } of [await start(), first]) {
    expect(await names()).toEqual([]);
    expect(warnings.at(-1)).toMatch(/left out.*does not share the folder.*Mount the same storage/);
    const workspace = await toolbox.workspace("chat");
    expect([await workspace.stat("MEMORY.md"), await admitMedia("MEMORY.md", workspace)]).toEqual([
      undefined,
      undefined,
    ]);
  }
  waitMinutes(3);
  expect(await first.call("read", { path: "MEMORY.md" })).toBe("note");
});

test("a session deleted on another disk's worker leaves nothing on the first", async () => {
  const start = await cluster();
  const first = await start();
  for (const session of ["chat", "kept"])
    await first.call("write", { path: "MEMORY.md", content: "note" }, { session });
  const copy = (await admitMedia("MEMORY.md", await first.toolbox.workspace("chat")))!;
  await (await start()).toolbox.closeSession("chat", { erase: true });
  waitMinutes(3);
  expect([await first.call("read", { path: "." }), existsSync(copy)]).toEqual(["(empty folder)", false]);
  expect(await first.call("read", { path: "MEMORY.md" }, { session: "kept" })).toBe("note");
});

test("a new disk takes the old one's place as the warning says", async () => {
  const start = await cluster();
  await start();
  const next = await start();
  await next.names();
  const [, id, path] = /write (\S+) into (\S+)\.$/.exec(next.warnings[0]!)!;
  plant("/", { [path!]: `${id}\r\n` });
  waitMinutes(3);
  expect(await next.names()).toContain("write");
});

test("a configured workspace that all share is enough for the file tools, even if a command empties it", async () => {
  const workspace = scratch();
  const start = await cluster({ workspace });
  const [one, two] = [await start(), await start()];
  await Promise.all([one.names(), two.names()]);
  for (const name of readdirSync(workspace)) rmSync(join(workspace, name));
  writeFileSync(join(workspace, "a"), "note");
  expect([await one.call("read", { path: "a" }), await (await start()).call("read", { path: "a" })]).toEqual([
    "note",
    "note",
  ]);
  await expect(admitMedia("a", await two.toolbox.workspace("chat"))).rejects.toThrow("does not share");
});

test("a configured workspace that is not shared shows no run its files", async () => {
  const workspace = scratch();
  const start = await cluster({ workspace });
  const first = await start();
  await first.call("write", { path: "MEMORY.md", content: "old" });
  // As the next worker's own copy would be.
  rmSync(join(workspace, ".pi-reactor-storage"));
  for (const { toolbox, names, warnings } of [await start(), first]) {
    expect([await names(), (await createNotesReader(() => {})(await toolbox.workspace("chat"))).files]).toEqual([
      [],
      [],
    ]);
    expect(warnings.at(-1)).toMatch(/^Context files.*does not share the folder/);
  }
});
