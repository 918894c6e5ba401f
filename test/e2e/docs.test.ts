// Every `ts` block in the docs is a whole program, run here against the built package. Every `json5` block must load.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import JSON5 from "json5";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { z } from "zod";
import { parseConfig } from "../../runtime/config/load.ts";
import { configSchema } from "../../runtime/config/schema.ts";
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
  // The variable redirects only the key of the environment. One given in code needs the configuration.
  const stateDir = scratch();
  const config = JSON.stringify({ models: { providers: { anthropic: { baseUrl: provider.url } } } });
  for (const folder of [cwd, stateDir]) writeFileSync(join(folder, "config.json5"), config);
  const env = {
    ANTHROPIC_API_KEY: "sk-docs",
    ANTHROPIC_BASE_URL: provider.url,
    PI_REACTOR_STATE_DIR: stateDir,
    // An example that misses both still cannot reach a real provider.
    NODE_USE_ENV_PROXY: "1",
    HTTPS_PROXY: provider.url,
  };
  const { code, stderr } = await startNode(["example.ts"], { cwd, env, input: "" }).ended;
  expect(code, stderr).toBe(0);
  // A message that is refused is a result, not an exit code.
  const needsProvider = /\.send\(|runEmbeddedPiAgent\(/.test(content) && !content.includes("startScriptedProvider");
  if (needsProvider && !content.includes("process.stdin")) expect(provider.requestCount).toBeGreaterThan(0);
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

const words = new Set(pages.flatMap((page) => readFileSync(join(root, page), "utf8").match(/\w+/g) ?? []));

test("every key of the configuration is named", () => {
  const onlyForOpenClaw = ["email", "comment", "accountId", "dangerouslyAllowPrivateNetwork"];
  const keys = new Set<string>();
  z.toJSONSchema(configSchema, {
    io: "input",
    unrepresentable: "any",
    override({ jsonSchema }) {
      for (const key of Object.keys(jsonSchema.properties ?? {})) keys.add(key);
    },
  });
  expect(keys.difference(words)).toEqual(new Set(onlyForOpenClaw));
});

const entryPoints = Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).exports)
  .filter((path) => !/\*|json$/.test(path))
  .map((path) => join("pi-reactor", path));

test.each(entryPoints)("every export of %s is named", async (name) => {
  expect(Object.keys(await import(name)).filter((exported) => !words.has(exported))).toEqual([]);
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
