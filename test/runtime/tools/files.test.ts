import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { INSTRUCTION_FILES } from "../../../runtime/sandbox/instructions.ts";
import { rig, sharedRig } from "./scratch-toolbox.ts";
import { plant } from "./toolbox-rig.ts";

const openai = { model: "openai/gpt-5" };
const patch = (body: string) => ({ input: `*** Begin Patch\n${body}\n*** End Patch` });

test("a file goes by its relative, sandbox and host paths, and by links that stay inside", async () => {
  const { call, root } = sharedRig();
  await call("write", { path: "a/b/c.txt", content: "héllo" });
  symlinkSync("/workspace/a/b", join(root, "made-in-sandbox"));
  symlinkSync("b/c.txt", join(root, "a/near"));
  for (const path of [
    "a/../a/b/c.txt",
    "/workspace/a/b/c.txt",
    `${root}/a/b/c.txt`,
    "made-in-sandbox/c.txt",
    "a/near",
  ]) {
    expect(await call("read", { path })).toBe("héllo");
  }
  expect(await call("read", { path: "a" })).toBe("b/\nnear");
});

test("no path takes a file tool out of the workspace", async () => {
  const { call, root, folder } = sharedRig();
  plant(folder, { "shared-too/secret.md": "secret" });
  const outside = join(folder, "shared-too");
  symlinkSync(outside, join(root, "folder"));
  symlinkSync("../shared-too/secret.md", join(root, "file"));
  symlinkSync(join(outside, "new"), join(root, "dangling"));
  const paths = [
    "../shared-too/secret.md",
    `${outside}/secret.md`,
    "/workspace/../shared-too/secret.md",
    "~/secret.md",
  ];
  for (const path of [...paths, "folder/secret.md", "folder/new/deep", "none/../file", "file", "dangling"]) {
    const calls = {
      read: { path },
      memory_get: { path },
      write: { path, content: "x" },
      edit: { path, oldText: "secret", newText: "x" },
      apply_patch: patch(`*** Add File: ${path}\n+x`),
    };
    for (const [name, params] of Object.entries(calls)) {
      await expect(call(name, params, openai)).rejects.toThrow("outside the workspace");
    }
  }
  expect([readdirSync(outside), readFileSync(join(outside, "secret.md"), "utf8")]).toEqual([["secret.md"], "secret"]);
});

test("FIFOs, link loops, huge and binary files are refused in the model's own paths", async () => {
  const { call, root } = sharedRig();
  plant(root, { huge: "", binary: "a\0b", latin: Buffer.from("caf\xe9", "latin1") });
  truncateSync(join(root, "huge"), 2 ** 33);
  execFileSync("mkfifo", [join(root, "fifo")]);
  symlinkSync("loop", join(root, "loop"));
  await expect(call("read", { path: "fifo" })).rejects.toThrow("fifo: It is not a regular file.");
  await expect(call("write", { path: "fifo", content: "x" })).rejects.toThrow("fifo: It is not a regular file.");
  await expect(call("read", { path: "loop" })).rejects.toThrow("too many symbolic links");
  await expect(call("read", { path: "huge" })).rejects.toThrow("over the limit");
  await expect(call("read", { path: "binary" })).rejects.toThrow("binary file");
  await expect(call("read", { path: "none" })).rejects.toThrow(/^none: There is no such file\.$/);
  await expect(call("write", { path: "binary/a", content: "" })).rejects.toThrow("is a file, not a folder");
  await expect(call("write", { path: ".", content: "" })).rejects.toThrow("is a folder");
  await expect(call("edit", { path: "latin", oldText: "c", newText: "C" })).rejects.toThrow("not UTF-8");
});

test("a long file is read in pages", async () => {
  const { call, root } = sharedRig();
  plant(root, {
    long: `\uFEFF${Array.from({ length: 3000 }, (_, at) => at + 1).join("\n")}`,
    wide: "x".repeat(99_999),
  });
  expect(await call("read", { path: "long" })).toMatch(/^1\n[\s\S]*\n2000\n\n.*offset=2001/);
  expect(await call("read", { path: "long", offset: 2999, limit: 1 })).toMatch(/^2999\n\n\[1 more/);
  expect(await call("read", { path: "wide" })).toContain("Use exec");
});

test("Claude Code's parameter names work", async () => {
  const { call } = rig();
  await call("write", { file_path: "a", content: "one two one" });
  await call("edit", { file_path: "a", old_string: "one", new_string: "$&1", replace_all: true });
  await call("edit", { file_path: "a", edits: JSON.stringify([{ old_string: " two", new_string: "" }]) });
  expect(await call("read", { file_path: "a", limit: null })).toBe("$&1 $&1");
});

test("an edit keeps the byte order mark, line endings, mode and all other text", async () => {
  const { call, root, contents } = sharedRig();
  plant(root, { a: "\uFEFF“一，”  \r\nb\r\nc\r\nd\n" });
  chmodSync(join(root, "a"), 0o751);
  await call("edit", { path: "a", edits: [{ oldText: "b\nc", newText: "x\ny" }] });
  expect([contents("a"), statSync(join(root, "a")).mode & 0o777]).toEqual(["\uFEFF“一，”  \r\nx\r\ny\r\nd\n", 0o751]);
});

test.each([
  ["zz", "is not in a"],
  ["o", "more than once"],
  ["", "is empty"],
  ["ne t", "overlap"],
])("no edit applies when one seeks %j", async (oldText, problem) => {
  const { call, root, contents } = sharedRig();
  plant(root, { a: "one two" });
  const edits = ["one", oldText].map((text) => ({ oldText: text, newText: "x" }));
  await expect(call("edit", { path: "a", edits })).rejects.toThrow(problem);
  expect(contents("a")).toBe("one two");
});

test("parallel edits of one file all land", async () => {
  const { call, root, contents } = sharedRig();
  plant(root, { a: "abcdef" });
  await Promise.all(
    [..."abcdef"].map((oldText) => call("edit", { path: "a", oldText, newText: oldText.toUpperCase() })),
  );
  expect(contents("a")).toBe("ABCDEF");
});

test("a non-owner changes no instruction of a shared workspace, by any name", async () => {
  const { call, root, contents } = sharedRig();
  plant(root, { "docs/soul.md": "calm", "AGENTS.md": "rules" });
  symlinkSync("docs/soul.md", join(root, "SOUL.md"));
  symlinkSync("USER.md", join(root, "alias"));
  const guest = { isOwner: false, ...openai };
  for (const path of [
    ...INSTRUCTION_FILES,
    "agents.md",
    "skills",
    "skills/a/SKILL.md",
    "USER.md/a",
    "alias",
    "docs/soul.md",
  ]) {
    await expect(call("write", { path, content: "x" }, guest)).rejects.toThrow("only an owner");
  }
  await expect(call("edit", { path: "AGENTS.md", oldText: "rules", newText: "x" }, guest)).rejects.toThrow(
    "only an owner",
  );
  await expect(call("apply_patch", patch("*** Delete File: AGENTS.md"), guest)).rejects.toThrow("only an owner");

  await call("write", { path: "project/AGENTS.md", content: "ordinary" }, guest);
  await call("write", { path: "AGENTS.md", content: "new" });
  expect(contents("AGENTS.md")).toBe("new");
  expect(await rig().call("write", { path: "AGENTS.md", content: "mine" }, guest)).toContain("Wrote");
});

test("a patch adds, updates, moves and deletes", async () => {
  const { call, root, contents } = sharedRig();
  plant(root, { "run.py": "def a():\n  x = 1\ndef b():\n  x = 1\n", old: "bye" });
  chmodSync(join(root, "run.py"), 0o755);
  const body =
    "*** Add File: d/new\n+hi\n+\n\n*** Delete File: old\n*** Update File: run.py\n*** Move to: bin/run.py\n@@ def b():\n-  x = 1\n+  x = 2";
  await call("apply_patch", patch(body), openai);
  expect([contents("d/new"), contents("bin/run.py")]).toEqual(["hi\n\n", "def a():\n  x = 1\ndef b():\n  x = 2\n"]);
  expect([readdirSync(root).sort(), statSync(join(root, "bin/run.py")).mode & 0o777]).toEqual([["bin", "d"], 0o755]);
});

test.each([
  ["\uFEFFa\r\nb\r\n", " a\n-b\n+c", "\uFEFFa\r\nc\r\n"],
  ["a\nb", "@@\n+c", "a\nb\nc"],
  ["x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"],
  ["\ta  \n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "\ta  \n\nc\n"],
  ["f\na\nb\n", "@@ f\n f\n-a\n+A\n@@ f\n-b\n+B", "f\nA\nB\n"],
  ["f\na\n", "@@ f\n+n", "f\nn\na\n"],
  ["", "+a", "a\n"],
])("%j patched with %j is %j", async (before, hunks, after) => {
  const { call, root, contents } = sharedRig();
  plant(root, { a: before });
  await call("apply_patch", patch(`*** Update File: a\n${hunks}`), openai);
  expect(contents("a")).toBe(after);
});

test.each([
  ["*** Update File: b\n-none\n+x", "not in b"],
  ["*** Delete File: none", "no such file"],
  ["*** Add File: b\n+x", "already exists"],
  ["*** Delete File: link", "symbolic link"],
  ["stray words", "Line 7"],
  ["*** Add File: new/inside\n+x", "No file was changed"],
  ["*** Add File: SOUL.md\n+x", "No file was changed"],
])("a patch that ends in %j changes nothing", async (ending, problem) => {
  const { call, root, contents } = sharedRig();
  plant(root, { a: "1\n", b: "2\n" });
  symlinkSync("b", join(root, "link"));
  const body = `*** Update File: a\n-1\n+x\n*** Add File: new\n+x\n${ending}`;
  await expect(call("apply_patch", patch(body), { ...openai, isOwner: false })).rejects.toThrow(problem);
  expect([readdirSync(root).sort(), contents("a"), contents("b")]).toEqual([["a", "b", "link"], "1\n", "2\n"]);
});

test("notes are searched by keyword and read by line", async () => {
  const { call, root, folder } = sharedRig();
  plant(root, {
    "MEMORY.md": "\uFEFF# Work\r\nThe office is in the city.\r\n# Food\r\nAnna likes the Café Zürich.\r\n",
    "memory/2026/05.md": `用户喜欢喝绿茶。\n# Long\n${"filler ".repeat(500)}walrus`,
    "other.md": "zurich",
  });
  plant(folder, { "secret.md": "zurich" });
  symlinkSync(join(folder, "secret.md"), join(root, "memory/link.md"));
  const search = (query: string) => call("memory_search", { query, maxResults: 1 });

  expect(await search("the zurich cafes")).toBe("MEMORY.md, lines 3-4:\n# Food\nAnna likes the Café Zürich.");
  expect(await search("他喜欢什么茶")).toContain("memory/2026/05.md, lines 1-1");
  expect(await search("walrus")).toMatch(/lines 3-3:\n.{0,700}walrus$/);
  for (const query of ["penguin", "ice", "memory"]) expect(await search(query)).toBe("No notes match.");
  expect(await call("memory_get", { path: "MEMORY.md", from: 2, lines: 1 })).toMatch(/^The office[\s\S]*from=3/);
  await expect(call("memory_get", { path: "other.md" })).rejects.toThrow("not a note");
  expect(await rig().call("memory_search", { query: "anything" })).toBe("No notes match.");
});

test("a search says which notes it did not read", async () => {
  const { call, root } = sharedRig();
  plant(root, Object.fromEntries(Array.from({ length: 5001 }, (_, at) => [`memory/${10_000 + at}.md`, `n${at}x`])));
  truncateSync(join(root, "memory/15000.md"), 2 ** 30);
  expect(await call("memory_search", { query: "n1x n0x" })).toMatch(
    /^memory\/10001.md, lines 1-1:\nn1x\n\n\[Not searched.*15000.md, memory\/10000.md and all older/,
  );
});

const NOTES = [
  ...["Anna is allergic to nuts.", "Two babies were born.", "She bakes on Sundays.", "He runs a shop."],
  ...[
    "The car is red.",
    "我对花生严重过敏。",
    "東京タワーの近くに住んでいます。",
    "고양이가 아파요.",
    "У Бори аллергия.",
  ],
  "Bob has an allergy.",
];

test.each([
  ["allergies", [0, 9]],
  ["allergy", [9, 0]],
  ["allergic", [0, 9]],
  ["baby", [1]],
  ["baking", [2]],
  ["running", [3]],
  ["cars", [4]],
  ["care", []],
  ["花生过敏", [5]],
  ["ﾀﾜｰ", [6]],
  ["고양이를", [7]],
  ["аллергию", [8]],
  ['" OR (*', []],
])("a search for %s finds the word's other forms, the best first", async (query, found) => {
  const { call, root } = sharedRig();
  const text = NOTES.map((note) => `# ${note}\n`).join("");
  plant(root, { "MEMORY.md": Buffer.from(`\ufeff${text}`, "utf16le") });
  const lines = (await call("memory_search", { query })).matchAll(/lines (\d+)/g);
  expect(Array.from(lines, ([, line]) => Number(line) - 1)).toEqual(found);
});
