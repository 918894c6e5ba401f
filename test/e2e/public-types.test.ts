import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratch } from "../support/scratch.ts";

const root = new URL("../../", import.meta.url);
const { exports } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));
const entries = Object.values<any>(exports).flatMap(({ types }) => types?.replace("*", "telegram") ?? []);

// They do not compile without `skipLibCheck`, and would tie a host to this version of pi.
test.each(entries)("%s reaches none of pi's types", (entry) => {
  const ways = new Map([[new URL(entry, root).href, entry]]);
  const leaks: string[] = [];
  for (const [file, way] of ways) {
    for (const [, name] of readFileSync(new URL(file), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)) {
      const next = name.startsWith(".") && new URL(name.replace(/\.ts$/, ".d.ts"), file).href;
      if (next && !ways.has(next)) ways.set(next, `${way} → ${name}`);
      if (name.startsWith("@earendil-works/")) leaks.push(`${way} → ${name}`);
    }
  }
  expect(ways.size).toBeGreaterThan(1);
  expect(leaks).toEqual([]);
});

test("an inline extension's `pi` is typed, and a factory that asks for pi's own type fits too", () => {
  const cwd = scratch();
  const here = (path: string) => fileURLToPath(new URL(path, root));
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(here("."), join(cwd, "node_modules/pi-reactor"));
  for (const name of ["@types", "@earendil-works"])
    symlinkSync(here(`node_modules/${name}`), join(cwd, "node_modules", name));
  writeFileSync(
    join(cwd, "host.mts"),
    `import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
    import { createRuntime } from "pi-reactor";
    await createRuntime({
      extensions: [
        (pi: ExtensionAPI) => pi.registerFlag("quiet", { type: "boolean" }),
        (pi) => {
          pi.on("input", ({ text }) => ({ action: "transform", text: text.trim() }));
          pi.on("input", async ({ text }) => { if (!text) return { action: "handled" }; });
          pi.on("tool_call", ({ toolName }, { cwd }) => (toolName === "write" ? { block: true, reason: cwd } : undefined));
          pi.on("tool_result", () => ({ content: [{ type: "text", text: "Hidden." }] }));
          pi.on("turn_end", ({ turnIndex }) => console.log(turnIndex));
          pi.registerTool({
            name: "double", label: "Double", description: "Doubles.", parameters: {},
            execute: async (_id, { n }: { n: number }) => ({ content: [{ type: "text", text: String(n * 2) }] }),
          });
          // @ts-expect-error
          pi.on("imput", () => {});
          // @ts-expect-error
          pi.on("input", ({ toolName }) => {});
          // @ts-expect-error
          pi.on("input", () => ({ action: "transform" }));
        },
      ],
    });`,
  );
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext", "--types", "node", "host.mts"];
  const { stdout, status } = spawnSync(process.execPath, [here("node_modules/typescript/bin/tsc"), ...flags], { cwd });
  expect([String(stdout), status]).toEqual(["", 0]);
});
