// Keys that mean something here, put where they mean nothing. To ignore one would drop a setting that was meant.
import { agentSchema } from "./agents.ts";

const HOMES = new Map([
  ["providers", "models.providers"],
  ["mcpServers", "mcp.servers"],
  ["agents.defaults.tools", "tools"],
  ["agents.defaults.fallbacks", "agents.defaults.model.fallbacks"],
  ["agents.defaults.systemPrompt", "agents.defaults.promptSections.identity"],
  ["agents.list.fallbacks", "agents.list[].model.fallbacks"],
  ["agents.list.systemPrompt", "agents.list[].promptSections.identity"],
]);

/** Where an unknown key belongs. Paths are dotted, with no list indexes. */
export function homeOf(path: string): string | undefined {
  // OpenClaw has a section of this name at the top.
  if (path === "skills") return undefined;
  const [, inEntry] = /^agents\.entries\.[^.]+\.([^.]+)$/.exec(path) ?? [];
  if (inEntry) return HOMES.get(`agents.list.${inEntry}`)?.replace("list[]", "entries.<id>");
  const key = path.replace(/^agents\./, "");
  if (Object.hasOwn(agentSchema.shape, key)) return `agents.defaults.${key}`;
  return HOMES.get(path) ?? HOMES.get(`agents.defaults.${key}`);
}
