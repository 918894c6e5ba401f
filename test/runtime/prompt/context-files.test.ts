import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { estimateTokens } from "../../../runtime/context/window.ts";
import { scratch } from "../../support/scratch.ts";
import { briefed } from "./briefed.ts";

const filesIn = (prompt: string) => [...prompt.matchAll(/^### (\S+\.md)$/gm)].map(([, name]) => name);

test("a new, changed or removed file shows in the very next turn", async () => {
  const { prompt, write, workspace } = await briefed();
  expect(filesIn(await prompt())).toEqual([]);
  for (const text of ["Say A.", "Say B.", "Say C."]) {
    write("SOUL.md", text);
    expect(await prompt()).toContain(`### SOUL.md\n${text}`);
  }
  rmSync(join(workspace, "SOUL.md"));
  expect(filesIn(await prompt())).toEqual([]);
});

test("MEMORY.md stays out of groups, and a subagent gets only the files about its work", async () => {
  const { prompt } = await briefed({ "AGENTS.md": "a", "SOUL.md": "s", "MEMORY.md": "m", "USER.md": " \n" });
  expect(filesIn(await prompt())).toEqual(["AGENTS.md", "SOUL.md", "MEMORY.md"]);
  expect(filesIn(await prompt({ chat: { channel: "x", groupId: "7" } }))).toEqual(["AGENTS.md", "SOUL.md"]);
  expect(filesIn(await prompt({}, "main:telegram:group:7"))).toEqual(["AGENTS.md", "SOUL.md"]);
  expect(filesIn(await prompt({ promptMode: "minimal" }))).toEqual(["AGENTS.md"]);
});

test.each([
  ["a byte-order mark and CRLF", "\ufeffZażółć\r\n漢字\r\n"],
  ["CR", "Zażółć\r漢字"],
  ["blank lines around it", "\n\nZażółć\n漢字\n\n\n"],
])("a file saved with %s reads the same", async (_, text) => {
  expect(await (await briefed({ "AGENTS.md": text })).prompt()).toContain("### AGENTS.md\nZażółć\n漢字\n\n## ");
});

test.each([
  ["AGENTS.md", Buffer.from("\ufeffBe kind.", "utf16le"), /left out.*UTF-16.*Save it as UTF-8/, false],
  ["AGENTS.md", Buffer.from("Be kind. Café", "latin1"), /characters of AGENTS.md are lost/, true],
  ["AGENTS.md", "Be kind.".repeat(600_000), /AGENTS.md is left out/, false],
  ["AGENTS.md/inner", "Be kind.", /AGENTS.md is left out/, false],
  ["agents.md", "Be kind.", /name it AGENTS.md/, false],
  ["AGENTS.md.txt", "Be kind.", /name it AGENTS.md/, false],
])("a fault in %s is told once, and stops no run (%#)", async (path, content, warning, included) => {
  const { prompt, warnings } = await briefed({ [path]: content });
  await prompt();
  expect((await prompt()).includes("Be kind.")).toBe(included);
  expect(warnings()).toEqual([expect.stringMatching(warning)]);
});

test("a link is followed inside the workspace only", async () => {
  const { prompt, workspace, warnings } = await briefed({ "CLAUDE.md": "INSIDE" });
  const outside = join(scratch(), "other.md");
  writeFileSync(outside, "OUTSIDE");
  symlinkSync("CLAUDE.md", join(workspace, "AGENTS.md"));
  symlinkSync(outside, join(workspace, "SOUL.md"));
  expect(await prompt()).toContain("### AGENTS.md\nINSIDE");
  expect(await prompt()).not.toContain("OUTSIDE");
  expect(warnings()).toEqual([expect.stringContaining("SOUL.md is left out")]);
});

test("long files keep both ends and share the limit, while short ones stay whole", async () => {
  const long = `START${"§".repeat(5000)}END`;
  const defaults = { bootstrapMaxChars: 2000, bootstrapTotalMaxChars: 3010 };
  const { prompt, warnings } = await briefed(
    { "AGENTS.md": long, "SOUL.md": long, "USER.md": "Ada, a vet" },
    { defaults },
  );
  const text = await prompt();
  expect(text.match(/START§+\n.*left out.*\n§+END/g)).toHaveLength(2);
  expect(text.match(/§/g)).toHaveLength(2 * (1500 - "STARTEND".length));
  expect(text).toContain("Ada, a vet");
  expect(warnings()).toHaveLength(2);
});

test("files take at most a quarter of a small window, in dense text too", async () => {
  const files = { "AGENTS.md": "会议将于星期四举行。".repeat(1000), "SOUL.md": "Be kind. ".repeat(30_000) };
  const { prompt } = await briefed(files, { models: [{ id: "local", contextWindow: 8000 }] });
  const [, section] = /### AGENTS.md(.*)## Runtime/s.exec(await prompt()) ?? [];
  expect(estimateTokens(section)).toBeGreaterThan(1500);
  expect(estimateTokens(section)).toBeLessThan(2100);
});
