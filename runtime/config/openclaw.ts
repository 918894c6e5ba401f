// Where OpenClaw's configuration says something that ours has no word for. Paths are dotted, with no list indexes.
import { basename } from "node:path";
import { isRecord } from "./values.ts";

/** Real keys of OpenClaw's, each with the key of ours that it looks like a slip of. */
const LOOKALIKES = new Map(Object.entries({ x_search: "search", dms: "dm", gpus: "cpus", node: "mode" }));

export function isOpenClawKey(key: string, resembling: string): boolean {
  return LOOKALIKES.get(key) === resembling;
}

const SYNONYMS: readonly (readonly [path: RegExp, Readonly<Record<string, string>>])[] = [
  [/\.thinkingDefault$/, { adaptive: "medium", ultra: "xhigh" }],
  [/^messages\.queue\.mode$/, { queue: "steer", "steer-backlog": "steer", "steer+backlog": "steer" }],
];

/** Our nearest value for one of OpenClaw's. Any other comes back as it is. */
export function translate(path: string, value: unknown): unknown {
  if (typeof value === "string") {
    if (/^channels\.[^.]+\.streaming$/.test(path) && /^(partial|block|progress)$/.test(value)) return true;
    const synonyms = SYNONYMS.find(([where]) => where.test(path))?.[1];
    return synonyms && Object.hasOwn(synonyms, value) ? synonyms[value] : value;
  }
  if (path.endsWith(".subagents.model") && isRecord(value)) return value.primary;
  if (/^channels\.[^.]+\.streaming$/.test(path) && isRecord(value)) return value.mode !== "off";
  if (/\btools\b.*\.(deny|allow|alsoAllow)$/.test(path) && Array.isArray(value)) return withOurToolNames(value);
  if (path === "tools.exec" && isRecord(value) && "timeoutSeconds" in value) {
    const { timeoutSeconds, ...others } = value;
    return { timeoutSec: timeoutSeconds, ...others };
  }
  if (path === "env" && isRecord(value)) {
    const { vars, shellEnv: _, ...direct } = value;
    return { ...direct, ...(isRecord(vars) ? vars : {}) };
  }
  return value;
}

const OUR_GROUPS = ["sessions", "memory", "web", "automation", "messaging", "nodes", "media"];

/** OpenClaw's names for tools and sets of them, with ours. An MCP server's tools are named `<server>__<tool>`. */
const TOOL_NAMES = new Map([
  ["view_image", ["view_image", "image"]],
  ["automations", ["automations", "cron"]],
  ["bundle-mcp", ["*__*"]],
  ["group:plugins", ["*__*"]],
  ["group:openclaw", ["browser", ...OUR_GROUPS.map((name) => `group:${name}`)]],
]);

function withOurToolNames(names: readonly unknown[]): unknown[] {
  return names.flatMap((name) => TOOL_NAMES.get(String(name).toLowerCase()) ?? [name]);
}

const OTHER_SEARCH_PROVIDERS = /^(perplexity|gemini|grok|kimi|minimax|firecrawl|tavily|exa|duckduckgo|ollama)$/;

/** Whether a known key holds a feature that only OpenClaw has. Our default takes its place. */
export function isOpenClawFeature(path: string, value: unknown): boolean {
  if (path === "channels.modelByChannel") return true;
  if (path === "gateway.bind") return value === "auto" || value === "tailnet" || value === "custom";
  if (path.endsWith(".sandbox.backend")) return value === "ssh" || value === "openshell";
  if (path.startsWith("models.providers.") && path.endsWith(".api")) return value === "github-copilot";
  // The whole section goes, or its key would be sent to our default search provider.
  return path === "tools.web.search" && isRecord(value) && OTHER_SEARCH_PROVIDERS.test(String(value.provider));
}

/** OpenClaw's file is known by its name or its stamp. Where its defaults are stricter than ours, such a file gets them. */
export function isOpenClawFile(input: unknown, file = ""): boolean {
  if (/^openclaw\.json5?$/.test(basename(file))) return true;
  return isRecord(input) && (isRecord(input.meta) || isRecord(input.wizard));
}

/** The variable that a secret reference, `{ source: "env", id: "NAME" }`, stands for. */
export function referencedVariable(value: unknown): string | undefined {
  return isRecord(value) && value.source === "env" && typeof value.id === "string" ? value.id : undefined;
}
