import fs, { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { lockFile } from "../../../runtime/stores/files/lock.ts";
import { scratch } from "../../support/scratch.ts";

function setUp() {
  const folder = scratch();
  const lease = (name: string) => join(folder, `${name}.lease`);
  async function lock(name: string) {
    const held = await lockFile(join(folder, name));
    onTestFinished(() => held.release());
    return held;
  }
  return { folder, lease, lock };
}

test("locks held together are one file, and each outlives the others and their heartbeats", async () => {
  const { folder, lease, lock } = setUp();
  const [first, second, third] = await Promise.all(["a", "b", "c"].map(lock));
  const { nlink, mtimeMs } = statSync(lease("c"));
  expect(nlink).toBe(3);

  first.release();
  await expect.poll(() => statSync(lease("c")).mtimeMs, { timeout: 10_000 }).toBeGreaterThan(mtimeMs);
  expect(() => first.check()).toThrow(expect.objectContaining({ code: "lease_lost" }));
  for (const held of [second, third]) {
    held.check();
    held.release();
  }
  expect(readdirSync(folder)).toEqual([]);
});

test("a lock that is taken over is lost alone, and its taker's file is neither shared nor removed", async () => {
  const { folder, lease, lock } = setUp();
  const [taken, kept] = await Promise.all(["a", "b"].map(lock));
  writeFileSync(join(folder, "claim"), "the taker");
  renameSync(join(folder, "claim"), lease("a"));

  const later = await lock("c");
  expect(() => taken.check()).toThrow(expect.objectContaining({ code: "lease_lost" }));
  kept.check();
  later.check();
  taken.release();
  expect([readFileSync(lease("a"), "utf8"), statSync(lease("a")).nlink]).toEqual(["the taker", 1]);
});

test("a name that is taken over just as it is made stays the taker's", async () => {
  const { folder, lease, lock } = setUp();
  await lock("a");
  const { linkSync } = fs;
  const link = vi.spyOn(fs, "linkSync").mockImplementationOnce((source, path) => {
    linkSync(source, path);
    writeFileSync(join(folder, "claim"), "the taker");
    renameSync(join(folder, "claim"), path);
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    link.mockRestore();
    syncBuiltinESMExports();
  });

  const giveUp = () => {
    if (link.mock.calls.length > 0) throw new Error("Still waiting.");
  };
  await expect(lockFile(join(folder, "b"), giveUp)).rejects.toThrow("Still waiting.");
  expect(readFileSync(lease("b"), "utf8")).toBe("the taker");
});
