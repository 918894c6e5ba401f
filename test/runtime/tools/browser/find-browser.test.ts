import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { browserSchema } from "../../../../runtime/config/browser.ts";
import { findChromium } from "../../../../runtime/tools/browser/find-browser.ts";
import { scratch } from "../../../support/scratch.ts";

test("only a file that can be run is taken from the PATH, for a configured bare name too", () => {
  const folder = scratch();
  mkdirSync(join(folder, "chromium"));
  writeFileSync(join(folder, "chromium-browser"), "", { mode: 0o644 });
  for (const name of ["google-chrome", "brave"]) writeFileSync(join(folder, name), "", { mode: 0o755 });
  vi.stubEnv("PATH", folder);
  onTestFinished(() => void vi.unstubAllEnvs());

  const found = (executablePath?: string) => findChromium(browserSchema.parse({ executablePath }));
  expect([found(), found("brave"), found("missing")]).toEqual([
    join(folder, "google-chrome"),
    join(folder, "brave"),
    "missing",
  ]);
});
