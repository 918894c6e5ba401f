import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { cli } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";

test("the command keeps its compiled code among the user's own caches", async () => {
  const caches = scratch();
  await cli(["session", "list", "--state-dir", scratch()], { env: { XDG_CACHE_HOME: caches } });
  expect(globSync("pi-reactor/compiled/*/*", { cwd: caches }).length).toBeGreaterThan(50);
});
