import { shorten } from "../../streams/graphemes.ts";
import { estimateTokens } from "../context/window.ts";

export interface Skill {
  readonly name: string;
  readonly description: string;
  /** Relative to the workspace, with forward slashes. */
  readonly path: string;
}

const MAX_DESCRIPTION_CHARS = 1024;

/** One line for each skill. Descriptions get shorter, and then skills are left out, until the list fits. */
export function listSkills(skills: readonly Skill[], maxTokens: number): { text: string; leftOut: number } {
  let lines: string[] = [];
  for (const chars of [MAX_DESCRIPTION_CHARS, 256, 80]) {
    lines = skills.map(({ name, path, description }) => `- ${name} (${path}): ${shorten(description, chars)}`);
    if (lines.reduce((sum, line) => sum + estimateTokens(line), 0) <= maxTokens) break;
  }
  let used = 0;
  const listed = lines.filter((line) => {
    used += estimateTokens(line);
    return used <= maxTokens;
  });
  const leftOut = lines.length - listed.length;
  if (leftOut > 0) listed.push(`- ${leftOut} more are in skills/.`);
  return { text: listed.join("\n"), leftOut };
}
