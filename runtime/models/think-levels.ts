import { THINK_LEVELS, type ThinkLevel } from "../../machines/failure.ts";
import type { ModelSpec } from "./model.ts";

/** Reads a `thinkingLevelMap` as pi does: `null` rules a level out, and `xhigh` and `max` must be named to be there. */
export function thinkLevelsOf({ reasoning, thinkingLevelMap: map }: Partial<ModelSpec>): ThinkLevel[] {
  if (!reasoning) return ["off"];
  return THINK_LEVELS.filter((level) =>
    level === "xhigh" || level === "max" ? Boolean(map?.[level]) : map?.[level] !== null,
  );
}
