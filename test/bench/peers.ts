// Other libraries as subjects. Each is installed in a scratch folder, and the subject files are copied beside it.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { here, type Subject } from "./harness.ts";

const PI = manifest.dependencies["@earendil-works/pi-ai"];
const AI_SDK = { ai: "7.1.24", "@ai-sdk/anthropic": "4.0.129", "@ai-sdk/openai-compatible": "3.0.105" };

/** Each peer's packages, by the name of its file in peers/. */
const PEERS: Record<string, object> = {
  "pi-durable": { "@earendil-works/pi-durable": PI, "@earendil-works/pi-ai": PI, "@earendil-works/chord": PI },
  "ai-sdk": AI_SDK,
  "ai-sdk-ui": AI_SDK,
  mastra: { ...AI_SDK, "@mastra/core": "1.85.0" },
  openclaw: { openclaw: "2026.4.25" },
};

export const PEER_NAMES = Object.keys(PEERS);

/** The only bundled plugins that OpenClaw cannot start without. With the others it runs npm in the middle of a turn. */
const CORE_PLUGINS = ["speech-core", "image-generation-core", "media-understanding-core"];

export function installPeers(chosen: string[]): Subject[] {
  return PEER_NAMES.filter((name) => chosen.includes(name)).map((name) => {
    const folder = join(tmpdir(), `pi-reactor-peers-${userInfo().username}`, name);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", dependencies: PEERS[name] }));
    execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], { cwd: folder });
    for (const part of ["peers", "subjects"]) cpSync(here(part), join(folder, part), { recursive: true });
    const setting = name === "openclaw" ? { plugins: corePlugins(folder) } : undefined;
    return { name, file: join(folder, "peers", name), setting };
  });
}

function corePlugins(folder: string): string {
  const dist = join(folder, "node_modules/openclaw/dist");
  const plugins = join(dist, "core-extensions");
  for (const name of CORE_PLUGINS) cpSync(join(dist, "extensions", name), join(plugins, name), { recursive: true });
  return plugins;
}
