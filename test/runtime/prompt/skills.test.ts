import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSkills } from "../../../runtime/prompt/skill-files.ts";
import { scratch } from "../../support/scratch.ts";
import { briefed, skill } from "./briefed.ts";

const listed = (prompt: string) => [...prompt.matchAll(/^- (.+) \(skills\/.*?\): /gm)].map(([, name]) => name);

test.each([
  ["description: Use when: asked", "Use when: asked"],
  ["description: Use when:\n  asked, or: told", "Use when: asked, or: told"],
  ["description: Use\nwhen asked", "Use when asked"],
  ["description: Posts to #general", "Posts to #general"],
  ["description: `gh` helper", "`gh` helper"],
  ["description: [Beta] helper", "[Beta] helper"],
  ['description: "Quick" helper', '"Quick" helper'],
  ['description: "Says \\"hi\\"" # why', 'Says "hi"'],
  ["description: 'It''s fine'", "It's fine"],
  ["description: >-\n  Folded\n  lines\n# a comment\nlicense: MIT", "Folded lines"],
  ["description: |\n  Triggers:\n  - one", "Triggers: - one"],
  ["Description:查询天气", "查询天气"],
  ["description: Fine\nmetadata.owner: me", "Fine"],
  ["  version: 1\n  description: Indented", "Indented"],
  ["argument-hint: [a] [b]\ndescription: Fine", "Fine"],
  ['description: Fine\nmetadata:\n  {\n    "openclaw": { "description": "no", },\n  }', "Fine"],
])("front matter of %j is read", async (matter, description) => {
  const path = "skills/folder/SKILL.md";
  const loaded = await loadSkills([{ path, text: `---\n${matter}\n---\ndescription: of the body\n---` }]);
  expect(loaded).toEqual({ skills: [{ name: "folder", description, path }], problems: [] });
});

test("a name that looks like a number stays as it was typed", async () => {
  const { skills } = await loadSkills([{ path: "skills/a.md", text: "---\nname: 007\ndescription: Spy\n---" }]);
  expect(skills[0].name).toBe("007");
});

test("skills are found in every usual place, and listed without their bodies", async () => {
  const { prompt, warnings } = await briefed({
    "skills/2048/SKILL.md": skill("2048"),
    "skills/flat.md": "---\ndescription: Flat.\n---",
    "skills/group/inner/SKILL.md": skill("inner"),
    "skills/lower/skill.md": skill("lower"),
    "skills/my skill/SKILL.md": `\ufeff\r\n${skill("windows").replaceAll("\n", " \r\n")}`,
    "skills/my skill/examples/SKILL.md": skill("example"),
    "skills/manual/SKILL.md": skill("manual", "By hand.\ndisable-model-invocation: true"),
    "skills/.git/SKILL.md": skill("hidden"),
    "skills/README.md": "About these skills",
    "skills/pack.zip": "PK\0",
  });
  const text = await prompt();
  expect(listed(text)).toEqual(["2048", "flat", "inner", "lower", "windows"]);
  expect(text).toContain("- windows (skills/my skill/SKILL.md): Does windows.\n");
  expect(text).not.toContain("THE BODY");
  expect(warnings()).toEqual([]);
});

test("a faulty skill is left out with a warning, and the rest stay", async () => {
  const { prompt, warnings, workspace } = await briefed({
    "skills/a/SKILL.md": skill("a"),
    "skills/a copy/SKILL.md": skill("a"),
    "skills/bare/SKILL.md": "# No front matter",
  });
  const outside = scratch();
  writeFileSync(join(outside, "SKILL.md"), skill("outside"));
  symlinkSync(outside, join(workspace, "skills/linked"));
  expect(listed(await prompt())).toEqual(["a"]);
  expect(warnings().join("\n")).toMatch(/linked.*cannot be listed.*a copy.*same name.*bare.*description:/s);
});

test("a skill that is added or edited shows in the very next turn", async () => {
  const { prompt, write } = await briefed({ "skills/group/a/notes.txt": "" });
  expect(await prompt()).not.toContain("## Skills");
  write("skills/group/a/SKILL.md", skill("a", "First."));
  expect(await prompt()).toContain("First.");
  write("skills/group/a/SKILL.md", skill("a", "Later."));
  expect(await prompt()).toContain("Later.");
});

test("only the chosen skills are offered, and none to a model that cannot read them", async () => {
  const files = { "skills/a/SKILL.md": skill("a"), "skills/b/SKILL.md": skill("b") };
  const { prompt } = await briefed(files, { defaults: { skills: ["b"] } });
  expect(listed(await prompt())).toEqual(["b"]);
  expect(listed(await prompt({ disableTools: true }))).toEqual([]);
});

test("many skills get shorter descriptions, and only then are some left out", async () => {
  const many = Array.from({ length: 100 }, (_, n) => [`skills/s${n}/SKILL.md`, skill(`s${n}`, "word ".repeat(200))]);
  const models = ["large", { id: "small", contextWindow: 8000 }];
  const { prompt, warnings } = await briefed(Object.fromEntries(many), { models });
  expect(listed(await prompt())).toHaveLength(100);
  expect(warnings()).toEqual([]);
  expect(await prompt({ model: "scripted/small" })).toMatch(/^- \d+ more are in skills\/\.$/m);
  expect(warnings()).toEqual([expect.stringContaining("skills do not fit")]);
});
