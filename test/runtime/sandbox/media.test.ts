import { existsSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { admitMedia } from "../../../runtime/sandbox/media.ts";
import { startBot } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";

test("a reply's file outlasts a change of the original and a restart, and is erased with the session", async () => {
  const [workspace, elsewhere] = [scratch(), scratch()];
  plant(workspace, { "out/chart.png": "the chart" });
  plant(elsewhere, { config: "a key" });
  const { runtime, session, restart } = await startBot({
    defaults: { workspace },
    steps: ["Here.\nMEDIA:out/chart.png"],
    onBlockReply: () => new Promise(() => {}),
  });
  await new Promise((resolve) => session.send("Show me").replies$.subscribe(resolve));
  await runtime.close({ timeoutMs: 0 });
  rmSync(join(workspace, "out/chart.png"));
  symlinkSync(join(elsewhere, "config"), join(workspace, "out/chart.png"));

  const paths: string[] = [];
  const next = await restart({ onBlockReply: ({ mediaUrls = [] }) => paths.push(...mediaUrls) });
  await Promise.all((await next.resume()).map(({ result }) => result));
  expect(paths.map((path) => [basename(path), readFileSync(path, "utf8")])).toEqual([["chart.png", "the chart"]]);
  await next.session("chat").delete();
  expect(existsSync(paths[0]!)).toBe(false);
});

test("a copy can be passed on by its own family, and by no other session", async () => {
  const { toolbox, root } = sharedRig();
  plant(root, { a: "first" });
  const copy = (await admitMedia("a", await toolbox.workspace("child", undefined, "parent")))!;
  expect(await admitMedia(copy, await toolbox.workspace("parent"))).toBe(copy);
  expect(await admitMedia(copy, await toolbox.workspace("other"))).toBeUndefined();
  plant(root, { a: "second" });
  const newer = (await admitMedia("a", await toolbox.workspace("parent")))!;
  expect([copy, newer].map((path) => readFileSync(path, "utf8"))).toEqual(["first", "second"]);
});

test("copies are held to the limits of a workspace", async () => {
  const { toolbox, root } = sharedRig({ defaults: { sandbox: { limits: { workspaceMb: 1 } } } });
  plant(root, { a: "a".repeat(700_000), b: "b".repeat(700_000) });
  const workspace = await toolbox.workspace("chat");
  await admitMedia("a", workspace);
  await expect(admitMedia("b", workspace)).rejects.toThrow(/^b could not be kept.*1 MB/);
});

test("a copy is cleared away after 30 days", async () => {
  const { toolbox, root } = sharedRig();
  plant(root, { old: "old", recent: "" });
  const workspace = await toolbox.workspace("chat");
  const [old, recent] = [(await admitMedia("old", workspace))!, (await admitMedia("recent", workspace))!];
  const day = 86_400_000;
  utimesSync(dirname(old), 0, new Date(Date.now() - 29 * day));
  vi.setSystemTime(Date.now() + 2 * day);
  onTestFinished(() => void vi.useRealTimers());
  await toolbox.workspace("another");
  await expect.poll(() => existsSync(old), { timeout: 10_000 }).toBe(false);
  expect(existsSync(recent)).toBe(true);
});
