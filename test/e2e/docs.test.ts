// Every `ts` block in the docs is a whole program, run here against the built package. Every `json5` block must load.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import JSON5 from "json5";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { parseConfig } from "../../runtime/config/load.ts";
import { startProvider } from "../support/bot.ts";
import { startNode } from "../support/cli.ts";
import { hostProject } from "../support/host-project.ts";
import { scratch } from "../support/scratch.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const pages = [
  "README.md",
  ...readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const tokensOf = (page: string) => new MarkdownIt().parse(readFileSync(join(root, page), "utf8"), {});

const blocks = (language: string) =>
  pages.flatMap((page) =>
    tokensOf(page).flatMap(({ type, info, content, map }) =>
      type === "fence" && info === language ? { place: `${page}:${map![0] + 1}`, content } : [],
    ),
  );

test.each(blocks("ts"))("the example at $place runs", async ({ content }) => {
  const provider = await startProvider();
  const cwd = hostProject();
  writeFileSync(join(cwd, "example.ts"), content);
  const env = { ANTHROPIC_API_KEY: "sk-docs", ANTHROPIC_BASE_URL: provider.url, PI_REACTOR_STATE_DIR: scratch() };
  const { code, stderr } = await startNode(["example.ts"], { cwd, env, input: "" }).ended;
  expect(code, stderr).toBe(0);
});

test("the examples compile under strict TypeScript", () => {
  const cwd = hostProject();
  for (const { place, content } of blocks("ts")) writeFileSync(join(cwd, `${place.replace(/\W/g, "-")}.ts`), content);
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const { status, stdout } = spawnSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc")], {
    cwd,
    encoding: "utf8",
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});

test.each(blocks("json5"))("the configuration at $place loads whole", ({ content }) => {
  const filled = content
    .replace(/\$\{\w*URL\}/g, "postgres://localhost/db")
    .replace(/\$\{\w+\}/g, "a-value-long-enough-to-be-a-token");
  expect(parseConfig(JSON5.parse(filled)).ignored).toEqual([]);
});

/** As GitHub names a heading. */
const anchorsOf = (page: string) =>
  tokensOf(page).flatMap((token, index, all) =>
    token.type === "heading_open"
      ? all[index + 1].content
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-")
      : [],
  );

test.each(pages)("the links in %s lead somewhere", (page) => {
  const broken = tokensOf(page)
    .flatMap((token) => token.children ?? [])
    .flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? [])
    .map(String)
    .filter((link) => {
      if (/^\w+:/.test(link)) return false;
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
  expect(broken).toEqual([]);
});
