import { THINK_LEVELS, type ThinkLevel } from "../../machines/failure.ts";
import { claudeVersion } from "./claude.ts";
import type { ModelSpec } from "./model.ts";

/** Reads a `thinkingLevelMap` as pi does: `null` rules a level out, and `xhigh` and `max` must be named to be there. */
export function thinkLevelsOf({ reasoning, thinkingLevelMap: map }: Partial<ModelSpec>): ThinkLevel[] {
  if (!reasoning) return ["off"];
  return THINK_LEVELS.filter((level) =>
    level === "xhigh" || level === "max" ? Boolean(map?.[level]) : map?.[level] !== null,
  );
}

/** What the id says of a Claude or a Gemini that the catalogue knows nothing of, if it is called in its maker's format. */
export function levelMapById(id: string, api: string): ModelSpec["thinkingLevelMap"] {
  const gemini = Number(/gemini-(\d+)/.exec(id)?.[1]);
  if (api.startsWith("google") && gemini >= 3) return { off: null, minimal: null };
  const claude = claudeVersion(id);
  if (claude < 4.7 || (api !== "anthropic-messages" && api !== "bedrock-converse-stream")) return undefined;
  const alwaysThinks = /fable|mythos/.test(id) || (claude >= 5.5 && !id.includes("haiku"));
  return { xhigh: "xhigh", max: "max", ...(alwaysThinks && { off: null }) };
}
