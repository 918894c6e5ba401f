// Other libraries as subjects. They are installed in a scratch folder, and their subject files are copied beside them.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { here, type Subject } from "./harness.ts";

const dependencies = {
  ai: "7.1.24",
  "@ai-sdk/anthropic": "4.0.129",
  "@ai-sdk/openai-compatible": "3.0.103",
  "@mastra/core": "1.85.0",
  openclaw: "2026.4.25",
};

/** The only bundled plugins that OpenClaw cannot start without. With the others it runs npm in the middle of a turn. */
const CORE_PLUGINS = ["speech-core", "image-generation-core", "media-understanding-core"];

export function installPeers(): Subject[] {
  if (Number.parseInt(process.versions.node, 10) < 22) throw new Error("The peers need Node 22 or later.");
  const folder = join(tmpdir(), `pi-reactor-peers-${userInfo().username}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", dependencies }));
  execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], { cwd: folder });
  for (const part of ["peers", "subjects"]) cpSync(here(part), join(folder, part), { recursive: true });

  const dist = join(folder, "node_modules/openclaw/dist");
  const plugins = join(dist, "core-extensions");
  for (const name of CORE_PLUGINS) cpSync(join(dist, "extensions", name), join(plugins, name), { recursive: true });
  const peer = (name: string, file: string) => ({ name, file: join(folder, "peers", file), setting: { plugins } });
  return [peer("AI SDK", "ai-sdk"), peer("Mastra", "mastra"), peer("OpenClaw", "openclaw")];
}
